package codec

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/pack"
)

type field struct {
	name   string
	offset uintptr
	plan   *plan
}

func (f *field) read(r *reader, at unsafe.Pointer, depth int) error {
	if err := f.plan.read(r, unsafe.Add(at, f.offset), depth); err != nil {
		return inField(f.name, err)
	}
	return nil
}

func (c *planner) fields(p *plan) error {
	var fields []field
	var names []string
	for f := range p.typ.Fields() {
		if f.Name == "_" {
			continue
		}
		inner, err := c.plan(f.Type)
		if err != nil {
			return inField(f.Name, err)
		}
		if f.Type.Size() == 0 {
			f.Offset = 0 // no pointer may lie past the struct's end
		}
		fields, names = append(fields, field{f.Name, f.Offset, inner}), append(names, f.Name)
	}
	start := pack.StartObject(nil, names)
	if p.key {
		start = pack.StartList(nil, len(fields))
	}
	p.write = func(dst []byte, at unsafe.Pointer, depth int) (_ []byte, err error) {
		dst = append(dst, start...)
		for i := range fields {
			f := &fields[i]
			if dst, err = f.plan.write(dst, unsafe.Add(at, f.offset), depth); err != nil {
				return nil, inField(f.name, err)
			}
		}
		return dst, nil
	}
	p.read = func(r *reader, at unsafe.Pointer, depth int) error {
		if !r.Skip(start) {
			return p.readByName(r, fields, at, depth)
		}
		for i := range fields {
			if err := fields[i].read(r, at, depth); err != nil {
				return err
			}
		}
		return nil
	}
	return nil
}

// readByName reads what another version of the struct stored.
func (p *plan) readByName(r *reader, fields []field, at unsafe.Pointer, depth int) error {
	shape, ok := r.Object()
	if !ok {
		return p.misfit(r.Value())
	}
	known := len(fields) == 0 || len(shape.Names()) == 0
	for _, name := range shape.Names() {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			r.Value()
			continue
		}
		known = true
		if err := fields[i].read(r, at, depth); err != nil {
			return err
		}
	}
	if !known {
		return fmt.Errorf("%v has none of the stored fields (%s)", p.typ, strings.Join(shape.Names(), ", "))
	}
	return nil
}
