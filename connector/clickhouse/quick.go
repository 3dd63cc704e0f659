package clickhouse

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// way is what [quick] does for a step.
type way uint8

const (
	otherValue way = iota // it stops
	noField
	longValue
	keyValue
	stringValue
	longMember
	keyMember
	otherMember
)

func (s *step) chooseWay(to *dataType, members []schema.Member) {
	long := to.width == 8 && (to.kind == intKind || to.kind == timeKind && to.scale%3 == 0)
	if s.least, s.most = to.least, to.most; long && to.kind == timeKind {
		// These are the Unix times whose size tells the column's own unit.
		if s.least, s.most = 0, to.most*powers[to.scale]; to.scale > 0 {
			s.least = powers[to.scale+8]
		}
	}
	switch {
	case s.slot < 0:
		s.way = noField
	case s.direct != nil && long && members[s.slot].Type.Kind() == reflect.Int64:
		s.way = longMember
	case s.direct != nil && to.holdsKeys() && members[s.slot].Type.Kind() == reflect.String:
		s.way = keyMember
	case s.direct != nil:
		s.way = otherMember
	case long:
		s.way = longValue
	case to.holdsKeys():
		s.way = keyValue
	case to.kind == stringKind:
		s.way = stringValue
	}
}

// quick takes steps for as long as their fields need no conversion, or are members
// of the struct that can be read directly. It returns how many it took.
func quick(columns []column, steps []step, members unsafe.Pointer, values []record.Value) int {
	columns = columns[:len(steps)]
	for i := range steps {
		s, c := &steps[i], &columns[i]
		switch s.way {
		case noField:
			c.putZero()
		case longValue:
			v := values[s.slot]
			if n := v.Int(); v.Kind() != record.KindInt || n < s.least || n > s.most {
				return i
			}
			c.putLong(v.Int())
		case keyValue:
			if values[s.slot].Kind() != record.KindText {
				return i
			}
			c.putKey(values[s.slot].Text())
		case stringValue:
			if values[s.slot].Kind() != record.KindText {
				return i
			}
			c.putString(values[s.slot].Text())
		case keyMember:
			c.putKey(*(*string)(unsafe.Add(members, s.offset)))
		case longMember:
			if n := *(*int64)(unsafe.Add(members, s.offset)); n >= s.least && n <= s.most {
				c.putLong(n)
				continue
			}
			fallthrough
		case otherMember:
			if !s.direct(c, unsafe.Add(members, s.offset)) {
				return i
			}
		default:
			return i
		}
	}
	return len(steps)
}
