// Package reshape sets and removes the fields of records without allocating.
package reshape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

// Draft is a record that is being changed. It owns its top level, and shares the
// values with the record that it was loaded from.
type Draft struct {
	shape  *record.Shape
	values []record.Value
}

// Load makes d a copy of r.
func (d *Draft) Load(r record.Record) {
	d.shape, d.values = r.Shape(), append(d.values[:0], r.Values()...)
}

// Record returns d as it is, until it next changes.
func (d *Draft) Record() record.Record { return record.New(d.shape, d.values) }

// Field is a path to a field, for one goroutine. What Set or Remove does to nested
// objects is valid until its next call.
type Field struct {
	path  []string // all of it, for messages
	depth int
	inner *Field

	draft  Draft // of the object that inner is in
	object record.Record

	last  *place
	known map[*record.Shape]*place
}

// place is where a field is in one shape.
type place struct {
	shape *record.Shape
	slot  int           // or -1
	other *record.Shape // with the field if shape lacks it, and otherwise without
}

// mostShapes bounds a field's memory when its records' shapes never repeat.
const mostShapes = 256

// NewField returns the field at path, which is not empty.
func NewField(path []string) *Field {
	var f *Field
	for depth := range slices.Backward(path) {
		f = &Field{path: path, depth: depth, inner: f, known: map[*record.Shape]*place{}}
	}
	return f
}

func (f *Field) find(shape *record.Shape) *place {
	if f.last != nil && f.last.shape == shape {
		return f.last
	}
	if f.last = f.known[shape]; f.last == nil {
		if len(f.known) == mostShapes {
			clear(f.known)
		}
		f.last = &place{shape: shape, slot: shape.Index(f.path[f.depth])}
		f.known[shape] = f.last
	}
	return f.last
}

// Set gives the field a value. It goes last if it is new, and objects on its
// path are made where they are missing or null.
func (f *Field) Set(d *Draft, v record.Value) error {
	p := f.find(d.shape)
	if f.inner != nil {
		var parent record.Value
		if p.slot >= 0 {
			parent = d.values[p.slot]
		}
		if !parent.IsNull() && parent.Kind() != record.KindObject {
			return fmt.Errorf("%s is of type %v, not an object", strings.Join(f.path[:f.depth+1], "."), parent.Kind())
		}
		f.draft.Load(parent.Record())
		if err := f.inner.Set(&f.draft, v); err != nil {
			return err
		}
		v = f.changedObject()
	}
	if p.slot >= 0 {
		d.values[p.slot] = v
		return nil
	}
	if p.other == nil {
		p.other = record.NewShape(append(slices.Clone(p.shape.Names()), f.path[f.depth])...)
	}
	d.shape, d.values = p.other, append(d.values, v)
	return nil
}

// Remove takes the field out, if it is there.
func (f *Field) Remove(d *Draft) {
	switch p := f.find(d.shape); {
	case p.slot < 0:
	case f.inner == nil:
		if p.other == nil {
			p.other = record.NewShape(slices.Delete(slices.Clone(p.shape.Names()), p.slot, p.slot+1)...)
		}
		d.shape, d.values = p.other, slices.Delete(d.values, p.slot, p.slot+1)
	case d.values[p.slot].Kind() == record.KindObject:
		f.draft.Load(d.values[p.slot].Record())
		f.inner.Remove(&f.draft)
		d.values[p.slot] = f.changedObject()
	}
}

func (f *Field) changedObject() record.Value {
	f.object = f.draft.Record()
	return record.Object(&f.object)
}
