package schema

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/record"
)

// Plain reports whether t is a number, boolean, string, pointer, list or struct
// with no meaning of its own, so that a decoder may fill it by its kind.
func Plain(t reflect.Type) bool {
	switch formOf(t) {
	case boolForm, intForm, uintForm, floatForm, stringForm, pointerForm, listForm, structForm:
		return true
	default:
		return false
	}
}

// NewSetter returns a function, for one goroutine, that stores a value in a zero
// t as [NewFill] would.
func NewSetter(t reflect.Type) (func(unsafe.Pointer, record.Value) error, error) {
	if _, err := typeOf(t, nil); err != nil {
		return nil, err
	}
	return filler(t).unlessNull, nil
}

// Slots returns, for each member, the slot of the field that fills it, or -1.
func Slots(members []Member, shape *record.Shape) []int {
	slots := make([]int, len(members))
	for i, m := range members {
		slots[i] = shape.Index(m.Name)
	}
	for slot, name := range shape.Names() {
		if i := Match(members, name); i >= 0 && slots[i] < 0 {
			slots[i] = slot
		}
	}
	return slots
}
