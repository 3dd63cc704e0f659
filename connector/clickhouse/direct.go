package clickhouse

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/weir/weir/record"
)

// direct adds a struct's field to a column without making a value of it. When it
// reports false, the column must be truncated, and [column.add] has the last word.
type direct func(c *column, field unsafe.Pointer) bool

// directFor returns nil unless the Go type is plain and near to the column's.
func directFor(from reflect.Type, to *dataType) direct {
	kind := from.Kind()
	spelled := kind == reflect.String || kind == reflect.Slice && from.Elem() == reflect.TypeFor[byte]()
	switch {
	case kind == reflect.Pointer:
		return directPointer(directFor(from.Elem(), to))
	case to.kind == nullableKind:
		inner := directFor(from, to.parts[0])
		if inner == nil {
			return nil
		}
		return func(c *column, p unsafe.Pointer) bool {
			c.data = append(c.data, 0)
			return inner(&c.inner[0], p)
		}
	case from == reflect.TypeFor[time.Time]() && (to.kind == timeKind || to.kind == dateKind):
		return func(c *column, p unsafe.Pointer) bool {
			t := (*time.Time)(p)
			return c.addInstant(t.Unix(), int64(t.Nanosecond()))
		}
	case reflect.PointerTo(from).NumMethod() > 0: // it may spell itself
		return nil
	case spelled && to.kind == stringKind: // a slice starts as a string does
		return func(c *column, p unsafe.Pointer) bool { c.putString(*(*string)(p)); return true }
	case spelled && to.holdsKeys():
		return func(c *column, p unsafe.Pointer) bool { c.putKey(*(*string)(p)); return true }
	case kind == reflect.String:
		return func(c *column, p unsafe.Pointer) bool { return c.add(record.Text(*(*string)(p))) == nil }
	case kind == reflect.Bool:
		return func(c *column, p unsafe.Pointer) bool { return c.add(record.Bool(*(*bool)(p))) == nil }
	case kind == reflect.Float64 && to.kind == floatKind:
		return func(c *column, p unsafe.Pointer) bool { return c.addFloat(*(*float64)(p)) }
	case kind == reflect.Float32 && to.kind == floatKind:
		return func(c *column, p unsafe.Pointer) bool { return c.addFloat(float64(*(*float32)(p))) }
	case kind == reflect.Slice && to.kind == arrayKind && from.Elem() != reflect.TypeFor[byte]():
		return directSlice(directFor(from.Elem(), to.parts[0]), from.Elem().Size())
	case directIntegers[kind] != nil:
		return directIntegers[kind](to)
	}
	return nil
}

var directIntegers = map[reflect.Kind]func(*dataType) direct{
	reflect.Int: directInt[int], reflect.Int8: directInt[int8], reflect.Int16: directInt[int16],
	reflect.Int32: directInt[int32], reflect.Int64: directInt[int64],
	reflect.Uint8: directInt[uint8], reflect.Uint16: directInt[uint16], reflect.Uint32: directInt[uint32],
	reflect.Uint64: func(*dataType) direct {
		return func(c *column, p unsafe.Pointer) bool { return c.add(record.Uint(*(*uint64)(p))) == nil }
	},
}

//go:noinline // or its closure would inline nothing
func directInt[N int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](to *dataType) direct {
	switch to.kind {
	case intKind:
		return func(c *column, p unsafe.Pointer) bool { return c.addInt(int64(*(*N)(p))) }
	case timeKind, dateKind:
		return func(c *column, p unsafe.Pointer) bool { return c.addUnix(int64(*(*N)(p))) }
	default:
		return func(c *column, p unsafe.Pointer) bool { return c.add(record.Int(int64(*(*N)(p)))) == nil }
	}
}

//go:noinline // or its closure would inline nothing
func directPointer(inner direct) direct {
	if inner == nil {
		return nil
	}
	return func(c *column, p unsafe.Pointer) bool {
		if p = *(*unsafe.Pointer)(p); p == nil {
			return c.addNull() == nil
		}
		return inner(c, p)
	}
}

//go:noinline // or its closure would inline nothing
func directSlice(item direct, size uintptr) direct {
	if item == nil {
		return nil
	}
	return func(c *column, p unsafe.Pointer) bool {
		items, inner := *(*[]struct{})(p), &c.inner[0]
		for i := range items {
			if !item(inner, unsafe.Add(unsafe.Pointer(unsafe.SliceData(items)), uintptr(i)*size)) {
				return false
			}
		}
		c.putEnd(len(items))
		return true
	}
}
