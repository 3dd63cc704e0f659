package avro

import (
	"cmp"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// reader makes values of T by one plan, for one goroutine.
type reader[T any] struct {
	// read takes a position in the decoder's data, and returns the next.
	read func(d *decoder, i int) (T, int)
	// keeps says that the values hold on to the data, which must then never change.
	keeps bool
}

func newReader[T any](p *plan) (reader[T], error) {
	var r reader[T]
	switch read := any(&r.read).(type) {
	case *func(*decoder, int) (record.Value, int):
		*read = func(d *decoder, i int) (record.Value, int) { return d.value(p, i) }
		return r, nil
	case *func(*decoder, int) (record.Record, int):
		*read = func(d *decoder, i int) (record.Record, int) {
			v, i := d.value(p, i)
			if v.Kind() != record.KindObject {
				d.reject(p, fmt.Errorf("a record must be an Avro record or map, but this is of type %v", v.Kind()))
			}
			return v.Record(), i
		}
		return r, nil
	}
	b, held := binder{structs: map[binding]*target{}}, new(T)
	t := b.bind(p, reflect.TypeFor[T]())
	r.keeps = b.borrows
	r.read = func(d *decoder, i int) (zero T, _ int) {
		*held = zero
		i = d.store(t, i, unsafe.Pointer(held))
		return *held, i
	}
	return r, cmp.Or(fault.Mark(b.err, fault.Fatal), b.bad)
}
