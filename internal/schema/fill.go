package schema

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// NewFill returns a function, for one goroutine, that makes a T of a record. Only
// a [record.Record] borrows from it. A null or missing field leaves the zero
// value, and one that T lacks is passed over. If [Of] fails for T, so does each call.
func NewFill[T any]() func(r record.Record) (T, error) {
	if same, ok := any(func(r record.Record) (record.Record, error) { return r, nil }).(func(record.Record) (T, error)); ok {
		return same
	}
	if _, err := Of[T](); err != nil {
		return func(record.Record) (none T, _ error) { return none, err }
	}
	fill, held, from := filler(reflect.TypeFor[T]()), new(T), new(record.Record)
	return func(r record.Record) (none T, _ error) {
		*held, *from = none, r
		if err := fill(unsafe.Pointer(held), record.Object(from)); err != nil {
			return none, err
		}
		return *held, nil
	}
}

// JSON returns a row as a dead letter of a T holds it.
func JSON[T any](row record.Record) json.RawMessage {
	if v, err := NewFill[T]()(row); err == nil && reflect.TypeFor[T]() != reflect.TypeFor[record.Record]() {
		if text, err := json.Marshal(&v); err == nil {
			return text
		}
	}
	return row.AppendJSON(nil)
}

// Match returns the index of the member that takes a field, or -1. Failing the
// very name, it goes by the name without case and underscores.
func Match(members []Member, name string) int {
	if i := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return i
	}
	bare := strings.ReplaceAll(name, "_", "")
	return slices.IndexFunc(members, func(m Member) bool { return strings.EqualFold(strings.ReplaceAll(m.Name, "_", ""), bare) })
}

// setter stores a value that is not null where there is a zero one.
type setter func(unsafe.Pointer, record.Value) error

func misfit(v record.Value, t reflect.Type) error {
	return fmt.Errorf("%s does not fit a %v", cast.Show(v), t)
}

// filler takes a type that [Of] has passed.
func filler(t reflect.Type) setter {
	switch formOf(t) {
	case boolForm:
		return through(cast.Boolean, t, record.Value.Bool)
	case intForm:
		return map[int]setter{8: setInt[int8](t), 16: setInt[int16](t), 32: setInt[int32](t), 64: setInt[int64](t)}[t.Bits()]
	case uintForm:
		return map[int]setter{8: setInt[uint8](t), 16: setInt[uint16](t), 32: setInt[uint32](t), 64: setInt[uint64](t)}[t.Bits()]
	case floatForm:
		if t.Bits() == 32 {
			return setFloat32(t)
		}
		return through(cast.Double, t, record.Value.Float)
	case stringForm:
		return func(p unsafe.Pointer, v record.Value) error { *(*string)(p) = text(v); return nil }
	case bytesForm:
		return func(p unsafe.Pointer, v record.Value) error {
			switch s := text(v); {
			case t.Kind() == reflect.Slice:
				*(*[]byte)(p) = []byte(s)
			case len(s) == t.Len():
				copy(unsafe.Slice((*byte)(p), len(s)), s)
			default:
				return misfit(v, t)
			}
			return nil
		}
	case timeForm:
		return through(cast.Timestamp, t, record.Value.Time)
	case durationForm:
		return setDuration(t)
	case decimalForm:
		return setDecimal(t)
	case valueForm:
		return func(p unsafe.Pointer, v record.Value) error { *(*record.Value)(p) = v.Clone(); return nil }
	case recordForm:
		return expecting(record.KindObject, t, func(p unsafe.Pointer, v record.Value) error {
			*(*record.Record)(p) = v.Record().Clone()
			return nil
		})
	case textForm:
		return func(p unsafe.Pointer, v record.Value) error {
			if target, ok := reflect.NewAt(t, p).Interface().(encoding.TextUnmarshaler); ok {
				return target.UnmarshalText([]byte(text(v)))
			}
			return errors.New(t.String() + " has no UnmarshalText")
		}
	case optionalForm:
		inner, valid := filler(t.Field(0).Type), t.Field(1).Offset
		return func(p unsafe.Pointer, v record.Value) error {
			*(*bool)(unsafe.Add(p, valid)) = true
			return inner(p, v)
		}
	case pointerForm:
		inner := filler(t.Elem())
		return func(p unsafe.Pointer, v record.Value) error {
			*(*unsafe.Pointer)(p) = reflect.New(t.Elem()).UnsafePointer()
			return inner(*(*unsafe.Pointer)(p), v)
		}
	case listForm:
		return expecting(record.KindList, t, fillList(t))
	case mapForm:
		return expecting(record.KindObject, t, fillMap(t))
	case structForm:
		return expecting(record.KindObject, t, fillStruct(t))
	default:
		return func(p unsafe.Pointer, v record.Value) error {
			d := json.NewDecoder(bytes.NewReader(v.AppendJSON(nil)))
			if holdsLong(v) {
				d.UseNumber()
			}
			return d.Decode(reflect.NewAt(t, p).Interface())
		}
	}
}

// holdsLong reports whether v has a number that a float64 in an interface would round.
func holdsLong(v record.Value) bool {
	return DoubleRounds(Whole(v)) || slices.ContainsFunc(v.List(), holdsLong) || slices.ContainsFunc(v.Record().Values(), holdsLong)
}

// text returns a copy of a text or blob, or the spelling of another value.
func text(v record.Value) string {
	if v.Kind() == record.KindText || v.Kind() == record.KindBytes {
		return strings.Clone(v.Text())
	}
	return string(v.AppendText(nil))
}

func expecting(kind record.Kind, t reflect.Type, set setter) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		if v.Kind() != kind {
			return misfit(v, t)
		}
		return set(p, v)
	}
}

func (set setter) unlessNull(p unsafe.Pointer, v record.Value) error {
	if v.IsNull() {
		return nil
	}
	return set(p, v)
}

func fillList(t reflect.Type) setter {
	item, size, items := filler(t.Elem()), t.Elem().Size(), sequence(t)
	return func(p unsafe.Pointer, v record.Value) error {
		list := v.List()
		if t.Kind() == reflect.Slice {
			reflect.NewAt(t, p).Elem().Set(reflect.MakeSlice(t, len(list), len(list)))
		}
		first, n := items(p)
		if n != len(list) {
			return misfit(v, t)
		}
		for i, v := range list {
			if err := item.unlessNull(unsafe.Add(first, uintptr(i)*size), v); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	}
}

func fillMap(t reflect.Type) setter {
	item := filler(t.Elem())
	return func(p unsafe.Pointer, v record.Value) error {
		r, m := v.Record(), reflect.MakeMap(t)
		for i, name := range r.Shape().Names() {
			value := reflect.New(t.Elem())
			if err := item.unlessNull(value.UnsafePointer(), r.Values()[i]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			m.SetMapIndex(reflect.ValueOf(strings.Clone(name)).Convert(t.Key()), value.Elem())
		}
		reflect.NewAt(t, p).Elem().Set(m)
		return nil
	}
}

func fillStruct(t reflect.Type) setter {
	members, _ := Members(t) // Of has seen its error
	setters := make([]setter, len(members))
	for i, m := range members {
		setters[i] = filler(m.Type)
	}
	var shape *record.Shape
	var slots []int
	return func(p unsafe.Pointer, v record.Value) error {
		r := v.Record()
		if r.Shape() != shape {
			shape, slots = r.Shape(), Slots(members, r.Shape())
		}
		for i, slot := range slots {
			if slot < 0 {
				continue
			}
			if err := setters[i].unlessNull(unsafe.Add(p, members[i].Offset), r.Values()[slot]); err != nil {
				return fmt.Errorf("%s: %w", members[i].Name, err)
			}
		}
		return nil
	}
}
