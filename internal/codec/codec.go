// Package codec stores Go values and keys of any type, with no setup.
//
// A value is stored in the form of package pack, so it can be shown without its type. A struct
// is an object with the Go names of all its fields, exported or not. It may gain, lose and
// reorder fields between runs; any other stored value that does not fit is an error. A type
// that has its own methods to marshal and unmarshal, as binary or text, is stored by those.
//
// What comes back is equal to what went in, except that a time keeps its offset but not its zone's
// name, and that pointers to one value become pointers to copies. Values nest up to 1,000 deep.
package codec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// Codec stores values of one type. It is safe for concurrent use.
type Codec[T any] struct {
	plan *plan
	key  bool
	// A plan works on a pointer, which would move each argument and result to the heap.
	places sync.Pool // of *place[T]
}

type place[T any] struct {
	value  T
	reader reader
}

// For returns the codec of T, or an error that names the part of T that cannot be stored.
func For[T any]() (*Codec[T], error) { return newCodec[T](false) }

// ForKey is like For, but equal keys get equal bytes, whatever their types; see [pack.AppendKey].
// A struct, array or slice is the list of its parts, unless they are bytes. A pointer is null
// or what it points to. A key that is read back is equal to the original as a key: its time is
// in UTC, its nil slice is empty, and so on.
func ForKey[K any]() (*Codec[K], error) { return newCodec[K](true) }

func newCodec[T any](key bool) (*Codec[T], error) {
	p, err := planOf(reflect.TypeFor[T](), key)
	if err != nil {
		return nil, cannotStore[T](key, err)
	}
	return &Codec[T]{plan: p, key: key, places: sync.Pool{New: func() any { return new(place[T]) }}}, nil
}

func cannotStore[T any](key bool, err error) error {
	if key {
		return fmt.Errorf("cannot use %v as a key: %w", reflect.TypeFor[T](), err)
	}
	return fmt.Errorf("cannot store %v: %w", reflect.TypeFor[T](), err)
}

// Append appends v. With an error it returns dst.
func (c *Codec[T]) Append(dst []byte, v T) ([]byte, error) {
	switch p := any(&v).(type) {
	case *record.Value:
		return appendValue(dst, *p, c.key), nil
	case *string:
		return pack.Append(dst, record.Text(*p)), nil
	case *int:
		return appendValue(dst, record.Int(int64(*p)), c.key), nil
	case *int64:
		return appendValue(dst, record.Int(*p), c.key), nil
	}
	at := c.places.Get().(*place[T])
	at.value = v
	out, err := c.plan.write(dst, unsafe.Pointer(&at.value), 0)
	at.value = *new(T)
	c.places.Put(at)
	if err != nil {
		return dst, cannotStore[T](c.key, err)
	}
	return out, nil
}

// Read returns a value that borrows nothing. Records in it, and the dynamic values of a key, come from a [record.Arena].
func (c *Codec[T]) Read(data []byte) (T, error) {
	var zero T
	at := c.places.Get().(*place[T])
	at.reader.Start(data)
	err := c.plan.read(&at.reader, unsafe.Pointer(&at.value), 0)
	if rest, damage := at.reader.Rest(); err != nil || damage != nil || len(rest) > 0 {
		// Damage can look like a value of another type, so it is ruled out first.
		_, whole := Show(data)
		err = cmp.Or(whole, damage, err)
	}
	v := at.value
	at.value = zero
	at.reader.Start(nil)
	c.places.Put(at)
	if err != nil {
		return zero, fmt.Errorf("cannot read a stored value as %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

// IsNull reports whether a key is a null value or a nil pointer.
func IsNull(key []byte) bool { return pack.IsNull(key) }

// Show returns a stored value or key, for a reader that does not know its type. It borrows nothing.
func Show(data []byte) (record.Value, error) {
	v, rest, err := new(pack.Reader).Read(data)
	if err == nil && len(rest) > 0 {
		return record.Value{}, errors.New("a stored value is damaged: more follows its end")
	}
	return v.Clone(), err
}
