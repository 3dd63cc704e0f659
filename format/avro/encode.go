package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// encoder writes values for one goroutine.
type encoder struct {
	// loose lets a field have the name that a Go struct would read it by.
	loose   bool
	depth   int
	misses  int // branches of unions that were tried in vain
	room    [32]byte
	layouts []layout // by the number of a record's node
}

const maxMisses = 1 << 20

// datum appends a whole message or row, or returns dst as it was.
func (e *encoder) datum(dst []byte, n *node, v record.Value) ([]byte, error) {
	e.misses = 0
	out, err := e.value(dst, n, v)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// layout says where the fields of a record's type are in a shape.
type layout struct {
	shape  *record.Shape
	slots  []int // for each field, or -1
	extras []int // the slots that no field takes
}

// misfit is the error for a value that the schema has no place for.
type misfit struct{ path, problem string }

func (m *misfit) Error() string { return located(m.path, errors.New(m.problem)).Error() }

func under(name string, err error) error {
	if m, ok := errors.AsType[*misfit](err); ok {
		m.path = strings.TrimSuffix(name+"."+m.path, ".")
	}
	return err
}

func refuse(n *node, v record.Value) error {
	return &misfit{problem: fmt.Sprintf("%s does not fit %v", cast.Show(v), n)}
}

func appendBytes(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// value appends v. After an error, what it has appended is of no use.
func (e *encoder) value(dst []byte, n *node, v record.Value) (_ []byte, err error) {
	switch kind := v.Kind(); {
	case n.kind == unionKind:
		return e.union(dst, n, v)
	case n.kind == nullKind || kind == record.KindNull:
		if n.kind == nullKind && kind == record.KindNull {
			return dst, nil
		}
	case n.kind == recordKind && kind == record.KindObject:
		return e.record(dst, n, v.Record())
	case n.kind == arrayKind && kind == record.KindList:
		return e.items(dst, n, nil, v.List())
	case n.kind == mapKind && kind == record.KindObject:
		return e.items(dst, n, v.Record().Shape().Names(), v.Record().Values())
	case n.kind == enumKind && kind == record.KindText:
		if i := n.shape.Index(v.Text()); i >= 0 {
			return binary.AppendVarint(dst, int64(i)), nil
		}
	case n.kind <= fixedKind:
		if out, ok := e.scalar(dst, n, v); ok {
			return out, nil
		}
	}
	return dst, refuse(n, v)
}

func (e *encoder) items(dst []byte, n *node, keys []string, items []record.Value) (_ []byte, err error) {
	if len(items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(items)))
	}
	for i, item := range items {
		if keys != nil {
			dst = appendBytes(dst, keys[i])
		}
		if dst, err = e.value(dst, n.item, item); err != nil {
			return dst, err
		}
	}
	return append(dst, 0), nil
}

// suits says how well a branch holds a value of a kind: 0 as it is, 1 as another
// type of the sort, and 2 at best by conversion.
func suits(n *node, kind record.Kind) int {
	switch {
	case n.kind == floatKind && kind == record.KindFloat, n.kind == mapKind && kind == record.KindObject:
		return 1
	case n.kind == enumKind && kind == record.KindText, n.kind == arrayKind && kind == record.KindList,
		n.kind == recordKind && kind == record.KindObject, n.kind <= fixedKind && n.holds.Kind == kind:
		return 0
	case n.holds.Kind >= record.KindInt && n.holds.Kind <= record.KindDecimal && kind >= record.KindInt && kind <= record.KindDecimal:
		return 1
	default:
		return 2
	}
}

// union takes the first of the branches that suit v best and hold it.
func (e *encoder) union(dst []byte, n *node, v record.Value) ([]byte, error) {
	var first error
	for rank := range 3 {
		for i, branch := range n.branches {
			if (branch.kind == nullKind) != v.IsNull() || suits(branch, v.Kind()) != rank {
				continue
			}
			out, err := e.value(binary.AppendVarint(dst, int64(i)), branch, v)
			if err == nil {
				return out, nil
			}
			// Each level of nested unions would multiply the tries.
			if e.misses++; e.misses > maxMisses {
				return dst, err
			}
			if first == nil && (rank == 0 || len(n.branches) <= 2) {
				first = err
			}
		}
	}
	if first == nil {
		first = refuse(n, v)
	}
	return dst, first
}

func (e *encoder) layout(n *node, shape *record.Shape) layout {
	if n.number >= len(e.layouts) {
		e.layouts = append(e.layouts, make([]layout, n.number+1-len(e.layouts))...)
	}
	if l := e.layouts[n.number]; l.shape == shape && l.slots != nil {
		return l
	}
	l, taken := layout{shape: shape, slots: make([]int, len(n.fields))}, make([]bool, len(shape.Names()))
	members := make([]schema.Member, len(n.fields))
	for i, f := range n.fields {
		members[i].Name, l.slots[i] = f.Name, shape.Index(f.Name)
	}
	if e.loose {
		l.slots = schema.Slots(members, shape)
	}
	for _, slot := range l.slots {
		if slot >= 0 {
			taken[slot] = true
		}
	}
	for slot := range taken {
		if !taken[slot] {
			l.extras = append(l.extras, slot)
		}
	}
	e.layouts[n.number] = l
	return l
}

func (e *encoder) record(dst []byte, n *node, r record.Record) (_ []byte, err error) {
	if e.depth >= maxDepth {
		return dst, errDepth
	}
	l, values := e.layout(n, r.Shape()), r.Values()
	for _, slot := range l.extras {
		if !values[slot].IsNull() {
			name := r.Shape().Names()[slot]
			return dst, &misfit{name, "the schema has no such field" + suggest.Hint(name, n.shape.Names())}
		}
	}
	e.depth++
	defer func() { e.depth-- }()
	for i, slot := range l.slots {
		f := &n.fields[i]
		v := f.fallback
		if slot >= 0 {
			v = values[slot]
		}
		if dst, err = e.value(dst, f.of, v); err != nil {
			if slot < 0 && !f.HasDefault {
				return dst, &misfit{f.Name, "it is missing, and has no default"}
			}
			return dst, under(f.Name, err)
		}
	}
	return dst, nil
}

func (e *encoder) scalar(dst []byte, n *node, v record.Value) ([]byte, bool) {
	to := &n.holds
	if n.meaning != plain {
		// What a logical type is stored as passes as it is.
		if to = &physical[n.kind]; v.Kind() != to.Kind {
			var ok bool
			if v, ok = lower(e.room[:0], n, v); !ok {
				return dst, false
			}
		}
	}
	ok := true
	if v.Kind() != to.Kind || to.Bits == 32 {
		v, ok = scalar.Fit(to, v)
	}
	switch n.kind {
	case booleanKind:
		if v.Bool() {
			return append(dst, 1), ok
		}
		return append(dst, 0), ok
	case intKind, longKind:
		return binary.AppendVarint(dst, v.Int()), ok
	case floatKind:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), ok
	case doubleKind:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), ok
	case fixedKind:
		return append(dst, v.Text()...), ok && len(v.Text()) == n.Size
	default:
		return appendBytes(dst, v.Text()), ok && (n.kind == bytesKind || utf8.ValidString(v.Text()))
	}
}

// lower returns what a logical type stores for v, which may borrow room.
func lower(room []byte, n *node, v record.Value) (record.Value, bool) {
	switch n.meaning {
	case uuid:
		s := v.Text()
		b, err := hex.AppendDecode(room, []byte(strings.ReplaceAll(s, "-", "")))
		return record.Bytes(b), err == nil && len(s) == scalar.UUIDLength
	case bigDecimal:
		exact, ok := v, true
		if v.Kind() != record.KindDecimal {
			exact, ok = cast.ExactNumber(string(v.AppendText(nil)))
		}
		d := cast.Exact(exact)
		size := scalar.DecimalSize(d)
		return record.Bytes(binary.AppendVarint(scalar.AppendDecimal(binary.AppendVarint(room, int64(size)), d, size), int64(d.Scale))), ok
	case timeOfDay:
		v, ok := cast.Interval.Try(v)
		p := v.Interval()
		return record.Int(p.Micros / n.unit.Microseconds()), ok && p.Months == 0 && p.Days == 0 && p.Micros >= 0 && p.Micros <= cast.DayMicros
	default:
	}
	v, ok := scalar.Fit(&n.holds, v)
	switch t := v.Time(); {
	case !ok:
		return v, false
	case n.meaning == decimal:
		size := scalar.DecimalSize(v.Decimal())
		if n.kind == fixedKind {
			size = max(size, n.Size)
		}
		return record.Bytes(scalar.AppendDecimal(room, v.Decimal(), size)), true
	case n.meaning == duration:
		return record.Bytes(scalar.AppendDuration(room, v.Interval())), true
	case n.meaning == date:
		return record.Int(scalar.Days(v)), true
	case n.unit == time.Millisecond:
		return record.Int(t.UnixMilli()), true
	case n.unit == time.Microsecond:
		return record.Int(t.UnixMicro()), true
	default:
		return record.Int(t.UnixNano()), time.Unix(0, t.UnixNano()).Equal(t)
	}
}
