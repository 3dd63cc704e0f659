package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// Only pointers, slices, maps and interfaces count towards the depth: no type contains itself without one.

// mayBeNull reports whether some value of t is stored as null.
func mayBeNull(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface || is[record.Value](t)
}

func (c *planner) pointer(p *plan) error {
	target, err := c.plan(p.typ.Elem())
	var start []byte
	if !p.key && mayBeNull(p.typ.Elem()) {
		start = pack.StartList(nil, 1) // tells a pointer to nil from a nil pointer
	}
	p.write = func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error) {
		if at = *(*unsafe.Pointer)(at); at == nil {
			return appendNull(dst), nil
		}
		if depth == deepest {
			return nil, errTooDeep
		}
		return target.write(append(dst, start...), at, depth+1)
	}
	p.read = func(r *reader, at unsafe.Pointer, depth int) error {
		switch {
		case r.Null():
			return nil
		case depth == deepest:
			return errTooDeep
		case !r.Skip(start):
			return p.misfit(r.Value())
		}
		made := reflect.New(target.typ).UnsafePointer()
		*(*unsafe.Pointer)(at) = made
		return target.read(r, made, depth+1)
	}
	return err
}

// writeList appends the n values that start at first.
func (p *plan) writeList(dst []byte, first unsafe.Pointer, n, depth int) (_ []byte, err error) {
	dst = pack.StartList(dst, n)
	for i, size := 0, p.typ.Size(); i < n && err == nil; i++ {
		dst, err = p.write(dst, unsafe.Add(first, uintptr(i)*size), depth)
	}
	return dst, err
}

func (c *planner) array(p *plan, of reflect.Type, n int) error {
	item, err := c.plan(of)
	p.write = func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error) {
		return item.writeList(dst, at, n, depth)
	}
	p.read = func(r *reader, at unsafe.Pointer, depth int) (err error) {
		if stored, ok := r.List(); !ok {
			return p.misfit(r.Value())
		} else if stored != n {
			return fmt.Errorf("the stored list of %d does not fit %v", stored, p.typ)
		}
		for i, size := 0, of.Size(); i < n && err == nil; i++ {
			err = item.read(r, unsafe.Add(at, uintptr(i)*size), depth)
		}
		return err
	}
	return err
}

func (c *planner) slice(p *plan) error {
	item, err := c.plan(p.typ.Elem())
	size := p.typ.Elem().Size()
	p.write = func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error) {
		s := *(*[]struct{})(at)
		if s == nil && !p.key {
			return appendNull(dst), nil
		}
		if depth == deepest {
			return nil, errTooDeep
		}
		return item.writeList(dst, unsafe.Pointer(unsafe.SliceData(s)), len(s), depth+1)
	}
	p.read = func(r *reader, at unsafe.Pointer, depth int) (err error) {
		if r.Null() {
			return nil
		}
		n, ok := r.List()
		if !ok {
			return p.misfit(r.Value())
		}
		if depth == deepest {
			return errTooDeep
		}
		s := p.value(at)
		if n == 0 {
			s.Set(reflect.MakeSlice(p.typ, 0, 0))
		}
		for i := 0; i < n && err == nil; i++ {
			if i == s.Cap() { // in steps, since n may be damaged and the items large
				s.Grow(min(n-i, max(i, 1, 4096/int(size+1))))
			}
			s.SetLen(i + 1)
			err = item.read(r, unsafe.Add(s.UnsafePointer(), uintptr(i)*size), depth+1)
		}
		return err
	}
	return err
}

// table is a map's plan. A map with plain strings for keys is an object, and any other a list of pairs.
type table struct {
	*plan
	keys, values *plan
}

var startPair = pack.StartList(nil, 2)

func (c *planner) entries(p *plan) (err error) {
	t := table{plan: p}
	if t.keys, err = c.plan(p.typ.Key()); err != nil {
		return err
	}
	t.values, err = c.plan(p.typ.Elem())
	write, read := t.writePairs, t.readPairs
	if p.typ.Key().Kind() == reflect.String {
		write, read = t.writeObject, t.readObject
	}
	p.write = func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error) {
		m := p.value(at)
		if m.IsNil() {
			return appendNull(dst), nil
		}
		if depth == deepest {
			return nil, errTooDeep
		}
		return write(dst, m, depth+1)
	}
	p.read = func(r *reader, at unsafe.Pointer, depth int) error {
		if r.Null() {
			return nil
		}
		if depth == deepest {
			return errTooDeep
		}
		m := p.value(at)
		m.Set(reflect.MakeMap(p.typ))
		return read(r, m, depth+1)
	}
	return err
}

func (t *table) writeObject(dst []byte, m reflect.Value, depth int) (_ []byte, err error) {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	dst = pack.StartObject(dst, names)
	value := reflect.New(t.values.typ)
	for i := 0; i < len(keys) && err == nil; i++ {
		value.Elem().Set(m.MapIndex(keys[i]))
		dst, err = t.values.write(dst, value.UnsafePointer(), depth)
	}
	return dst, err
}

func (t *table) readObject(r *reader, m reflect.Value, depth int) error {
	names, ok := r.Names()
	if !ok {
		return t.misfit(r.Value())
	}
	key, value := reflect.New(t.keys.typ).Elem(), reflect.New(t.values.typ)
	for _, name := range names {
		value.Elem().SetZero()
		if err := t.values.read(r, value.UnsafePointer(), depth); err != nil {
			return err
		}
		key.SetString(name)
		m.SetMapIndex(key, value.Elem())
	}
	return nil
}

func (t *table) writePairs(dst []byte, m reflect.Value, depth int) (_ []byte, err error) {
	dst = pack.StartList(dst, m.Len())
	key, value := reflect.New(t.keys.typ), reflect.New(t.values.typ)
	for entries := m.MapRange(); err == nil && entries.Next(); {
		key.Elem().SetIterKey(entries)
		value.Elem().SetIterValue(entries)
		if dst, err = t.keys.write(append(dst, startPair...), key.UnsafePointer(), depth); err == nil {
			dst, err = t.values.write(dst, value.UnsafePointer(), depth)
		}
	}
	return dst, err
}

func (t *table) readPairs(r *reader, m reflect.Value, depth int) error {
	n, ok := r.List()
	if !ok {
		return t.misfit(r.Value())
	}
	key, value := reflect.New(t.keys.typ), reflect.New(t.values.typ)
	for range n {
		if !r.Skip(startPair) {
			return t.misfit(record.List(nil))
		}
		key.Elem().SetZero()
		value.Elem().SetZero()
		if err := t.keys.read(r, key.UnsafePointer(), depth); err != nil {
			return err
		}
		if !key.Elem().Comparable() {
			return t.misfit(record.List(nil))
		}
		if err := t.values.read(r, value.UnsafePointer(), depth); err != nil {
			return err
		}
		m.SetMapIndex(key.Elem(), value.Elem())
	}
	return nil
}
