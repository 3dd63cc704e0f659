package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/pile"
	"github.com/weir/weir/record"
)

// NewView returns a function, for one goroutine, that shows a T as a record. That
// borrows from v and is valid until the next call. Structs, slices and pointers
// take neither reflection nor allocation. If [Of] fails for T, so does each call.
func NewView[T any]() func(v T) (record.Record, error) {
	if same, ok := any(func(r record.Record) (record.Record, error) { return r, nil }).(func(T) (record.Record, error)); ok {
		return same
	}
	if _, err := Of[T](); err != nil {
		return func(T) (record.Record, error) { return record.Record{}, err }
	}
	w, held := new(viewer), new(T)
	show := w.compile(reflect.TypeFor[T]())
	return func(v T) (record.Record, error) {
		*held, w.values, w.records, w.err = v, w.values[:0], w.records[:0], nil
		shown := show(unsafe.Pointer(held))
		if w.err == nil && shown.Kind() != record.KindObject {
			w.err = fmt.Errorf("the record is of type %v, and has no fields", shown.Kind())
		}
		return shown.Record(), w.err
	}
}

type viewer struct {
	values  []record.Value
	records []record.Record
	err     error
}

func (w *viewer) object(shape *record.Shape, values []record.Value) record.Value {
	r := &pile.Take(&w.records, 1)[0]
	*r = record.New(shape, values)
	return record.Object(r)
}

func (w *viewer) note(err error) {
	if w.err == nil {
		w.err = err
	}
}

type shower func(unsafe.Pointer) record.Value

func showInt[N int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](p unsafe.Pointer) record.Value {
	return record.Int(int64(*(*N)(p)))
}

// sequence returns where the items of a slice or an array are, and how many.
func sequence(t reflect.Type) func(unsafe.Pointer) (unsafe.Pointer, int) {
	if t.Kind() == reflect.Array {
		n := t.Len()
		return func(p unsafe.Pointer) (unsafe.Pointer, int) { return p, n }
	}
	return func(p unsafe.Pointer) (unsafe.Pointer, int) {
		s := *(*[]struct{})(p)
		return unsafe.Pointer(unsafe.SliceData(s)), len(s)
	}
}

// compile takes a type that [Of] has passed.
func (w *viewer) compile(t reflect.Type) shower {
	switch formOf(t) {
	case boolForm:
		return func(p unsafe.Pointer) record.Value { return record.Bool(*(*bool)(p)) }
	case intForm:
		return map[int]shower{8: showInt[int8], 16: showInt[int16], 32: showInt[int32], 64: showInt[int64]}[t.Bits()]
	case uintForm:
		whole := func(p unsafe.Pointer) record.Value { return record.Uint(*(*uint64)(p)) }
		return map[int]shower{8: showInt[uint8], 16: showInt[uint16], 32: showInt[uint32], 64: whole}[t.Bits()]
	case floatForm:
		if t.Bits() == 32 {
			return func(p unsafe.Pointer) record.Value { return record.Float(float64(*(*float32)(p))) }
		}
		return func(p unsafe.Pointer) record.Value { return record.Float(*(*float64)(p)) }
	case stringForm:
		return func(p unsafe.Pointer) record.Value { return record.Text(*(*string)(p)) }
	case bytesForm:
		items := sequence(t)
		return func(p unsafe.Pointer) record.Value {
			first, n := items(p)
			return record.Bytes(unsafe.Slice((*byte)(first), n))
		}
	case timeForm:
		return func(p unsafe.Pointer) record.Value { return record.Timestamp(*(*time.Time)(p)) }
	case durationForm:
		return func(p unsafe.Pointer) record.Value {
			return record.Interval(record.Period{Micros: (*time.Duration)(p).Microseconds()})
		}
	case decimalForm:
		return func(p unsafe.Pointer) record.Value { return record.Decimal(*(*record.Fixed)(p)) }
	case valueForm:
		return func(p unsafe.Pointer) record.Value { return *(*record.Value)(p) }
	case recordForm:
		return func(p unsafe.Pointer) record.Value { return record.Object((*record.Record)(p)) }
	case textForm:
		return func(p unsafe.Pointer) record.Value {
			text, err := reflect.NewAt(t, p).Interface().(encoding.TextMarshaler).MarshalText()
			w.note(err)
			return record.BorrowText(text)
		}
	case optionalForm:
		inner, valid := w.compile(t.Field(0).Type), t.Field(1).Offset
		return func(p unsafe.Pointer) record.Value {
			if !*(*bool)(unsafe.Add(p, valid)) {
				return record.Value{}
			}
			return inner(p)
		}
	case pointerForm:
		inner := w.compile(t.Elem())
		return func(p unsafe.Pointer) record.Value {
			if p = *(*unsafe.Pointer)(p); p == nil {
				return record.Value{}
			}
			return inner(p)
		}
	case listForm:
		return w.list(t)
	case mapForm:
		return w.entries(t)
	case structForm:
		return w.fields(t)
	default:
		return func(p unsafe.Pointer) (v record.Value) {
			text, err := json.Marshal(reflect.NewAt(t, p).Interface())
			if err == nil {
				err = v.UnmarshalJSON(text)
			}
			w.note(err)
			return v
		}
	}
}

func (w *viewer) list(t reflect.Type) shower {
	item, size, items := w.compile(t.Elem()), t.Elem().Size(), sequence(t)
	return func(p unsafe.Pointer) record.Value {
		first, n := items(p)
		values := pile.Take(&w.values, n)
		for i := range values {
			values[i] = item(unsafe.Add(first, uintptr(i)*size))
		}
		return record.List(values)
	}
}

func (w *viewer) entries(t reflect.Type) shower {
	item := w.compile(t.Elem())
	var shape *record.Shape
	return func(p unsafe.Pointer) record.Value {
		m := reflect.NewAt(t, p).Elem()
		keys := m.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		names, values := make([]string, len(keys)), pile.Take(&w.values, len(keys))
		for i, key := range keys {
			copied := reflect.New(t.Elem())
			copied.Elem().Set(m.MapIndex(key))
			names[i], values[i] = key.String(), item(copied.UnsafePointer())
		}
		if !slices.Equal(names, shape.Names()) {
			shape = record.NewShape(names...)
		}
		return w.object(shape, values)
	}
}

func (w *viewer) fields(t reflect.Type) shower {
	type field struct {
		offset uintptr
		show   shower
	}
	members, _ := Members(t) // Of has seen its error
	names, fields := make([]string, len(members)), make([]field, len(members))
	for i, m := range members {
		names[i], fields[i] = m.Name, field{m.Offset, w.compile(m.Type)}
	}
	shape := record.NewShape(names...)
	return func(p unsafe.Pointer) record.Value {
		values := pile.Take(&w.values, len(fields))
		for i, f := range fields {
			values[i] = f.show(unsafe.Add(p, f.offset))
		}
		return w.object(shape, values)
	}
}
