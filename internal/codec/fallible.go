package codec

import (
	"encoding"
	"reflect"
	"time"

	"github.com/weir/weir/record"
)

// MayFail reports whether Append can fail for some values of T.
func (*Codec[T]) MayFail() bool { return mayFail(reflect.TypeFor[T](), map[reflect.Type]bool{}) }

// mayFail looks for interfaces, marshalers, and types that may nest without end. outer holds those around t.
func mayFail(t reflect.Type, outer map[reflect.Type]bool) bool {
	switch p := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[record.Record]() || t == reflect.TypeFor[record.Value]():
		return false
	case outer[t] || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return true
	}
	outer[t] = true
	defer delete(outer, t)
	switch t.Kind() {
	case reflect.Map:
		return mayFail(t.Key(), outer) || mayFail(t.Elem(), outer)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return mayFail(t.Elem(), outer)
	case reflect.Struct:
		for f := range t.Fields() {
			if mayFail(f.Type, outer) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}
