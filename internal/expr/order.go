package expr

import (
	"cmp"
	"math"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// kinds is a set of kinds of value.
type kinds uint16

const (
	booleans   kinds = 1 << record.KindBool
	integers   kinds = 1<<record.KindInt | 1<<record.KindUint
	floats     kinds = 1 << record.KindFloat
	exacts           = integers | 1<<record.KindDecimal
	numbers          = exacts | floats
	texts      kinds = 1 << record.KindText
	blobs      kinds = 1 << record.KindBytes
	dates      kinds = 1 << record.KindDate
	times            = dates | 1<<record.KindTimestamp
	intervals  kinds = 1 << record.KindInterval
	lists      kinds = 1 << record.KindList
	objects    kinds = 1 << record.KindObject
	everything       = ^kinds(1 << record.KindNull)
)

func (s kinds) has(k record.Kind) bool { return s>>(k&15)&1 != 0 }

// both reports whether a and b are of kinds in s.
func (s kinds) both(a, b record.Value) bool { return s.has(a.Kind()) && s.has(b.Kind()) }

// order returns -1, 0 or 1. Null equals null and sorts last. Text is read as
// the type of the other side.
func (e *Evaluator) order(a, b record.Value) int {
	ka, kb := a.Kind(), b.Kind()
	switch {
	case ka == kb && (texts | blobs).has(ka):
		return strings.Compare(a.Text(), b.Text())
	case ka == record.KindInt && kb == record.KindInt:
		return cmp.Compare(a.Int(), b.Int())
	case a.IsNull() || b.IsNull():
		return orderBools(a.IsNull(), b.IsNull())
	case exacts.both(a, b):
		return orderExact(cast.Exact(a), cast.Exact(b))
	case numbers.both(a, b):
		x, y := a.Float(), b.Float()
		if math.IsNaN(x) || math.IsNaN(y) {
			return orderBools(math.IsNaN(x), math.IsNaN(y))
		}
		return cmp.Compare(x, y)
	case times.both(a, b):
		return a.Time().Compare(b.Time())
	case booleans.both(a, b):
		return orderBools(a.Bool(), b.Bool())
	case intervals.both(a, b):
		return orderPeriods(a.Interval(), b.Interval())
	case lists.both(a, b):
		return e.orderLists(a.List(), b.List())
	case objects.both(a, b):
		return e.orderRecords(a.Record(), b.Record())
	case ka == record.KindText:
		if read, ok := readLike(a, kb); ok {
			return e.order(read, b)
		}
	case kb == record.KindText:
		if read, ok := readLike(b, ka); ok {
			return e.order(a, read)
		}
	}
	e.failf("cannot compare %s with %s; cast one side, with try_cast if it may fail", described(a), described(b))
	return 0
}

var readAs = map[record.Kind]cast.Type{
	record.KindBool: cast.Boolean, record.KindBytes: cast.Blob, record.KindInterval: cast.Interval,
	record.KindDate: cast.Timestamp, record.KindTimestamp: cast.Timestamp,
}

func readLike(text record.Value, kind record.Kind) (record.Value, bool) {
	if !numbers.has(kind) {
		t, ok := readAs[kind]
		if !ok {
			return null, false
		}
		return t.Try(text)
	}
	if v, ok := cast.ExactNumber(text.Text()); ok {
		return v, true
	}
	return cast.Double.Try(text)
}

func orderBools(a, b bool) int { return cmp.Compare(truthOf(a), truthOf(b)) }

func orderExact(a, b record.Fixed) int {
	if a, b = align(a, b); a.Big == nil && b.Big == nil {
		return cmp.Compare(a.Small, b.Small)
	}
	return cast.Big(a).Cmp(cast.Big(b))
}

// orderPeriods counts a month as 30 days.
func orderPeriods(a, b record.Period) int {
	split := func(p record.Period) (days, micros int64) {
		days, micros = floorDivide(p.Micros, cast.DayMicros)
		return days + 30*int64(p.Months) + int64(p.Days), micros
	}
	daysA, microsA := split(a)
	daysB, microsB := split(b)
	return cmp.Or(cmp.Compare(daysA, daysB), cmp.Compare(microsA, microsB))
}

func (e *Evaluator) orderLists(a, b []record.Value) int {
	for i := range min(len(a), len(b)) {
		if o := e.order(a[i], b[i]); o != 0 {
			return o
		}
	}
	return cmp.Compare(len(a), len(b))
}

// orderRecords matches fields by name, and takes a missing one as null.
func (e *Evaluator) orderRecords(a, b record.Record) int {
	for i, name := range a.Shape().Names() {
		if o := e.order(a.Values()[i], b.Get(name)); o != 0 {
			return o
		}
	}
	for i, name := range b.Shape().Names() {
		if a.Shape().Index(name) < 0 && !b.Values()[i].IsNull() {
			return 1
		}
	}
	return 0
}
