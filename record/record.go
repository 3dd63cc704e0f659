// Package record is the dynamic record that pipeline files work on.
//
// A [Record] is a [Shape], which names its fields, and one [Value] for each.
// Records with the same fields share a shape, so code that handles many of them
// resolves a name to a slot once for each shape and not once for each record.
//
// Inside a pipeline, records borrow the memory of their batch and are valid
// only during the call that receives them; [Record.Clone] gives one to keep.
// The functions passed to weir.Map, weir.Filter and the like get clones.
package record

import (
	"errors"
	"slices"
)

// Shape is the names of a record's fields, in order. It never changes. The nil
// Shape has no fields.
type Shape struct {
	names []string
	keys  []string       // each name as JSON writes it: {"first": and then ,"next":
	slots map[string]int // only for shapes too wide to search
}

const widestSearched = 16

// NewShape returns a shape with the given names, which must be distinct.
func NewShape(names ...string) *Shape {
	s := &Shape{names: slices.Clone(names), keys: make([]string, len(names))}
	var text []byte
	for i, name := range names {
		start, lead := len(text), byte(',')
		if i == 0 {
			lead = '{'
		}
		text = append(appendQuoted(append(text, lead), name), ':')
		s.keys[i] = borrow(text[start:])
	}
	if len(names) > widestSearched {
		s.slots = make(map[string]int, len(names))
		for i, name := range names {
			s.slots[name] = i
		}
	}
	return s
}

// Names returns the names of the fields. The caller must not change them.
func (s *Shape) Names() []string {
	if s == nil {
		return nil
	}
	return s.names
}

// Index returns the slot of the named field, or -1.
func (s *Shape) Index(name string) int {
	if s == nil || s.slots == nil {
		return slices.Index(s.Names(), name)
	}
	if i, ok := s.slots[name]; ok {
		return i
	}
	return -1
}

// Record is an ordered set of named values. The zero Record has no fields.
type Record struct {
	shape  *Shape
	values []Value
}

// New returns a record that is valid until values changes. It panics unless
// there is one value for each name in shape.
func New(shape *Shape, values []Value) Record {
	if len(values) != len(shape.Names()) {
		panic("record: the number of values differs from the number of names")
	}
	return Record{shape, values}
}

// Shape returns the names of r's fields.
func (r Record) Shape() *Shape { return r.shape }

// Values returns r's values, in the order of its shape. The caller must not
// change them.
func (r Record) Values() []Value { return r.values }

// Get returns the named field, or null if r has none.
func (r Record) Get(name string) Value {
	if i := r.shape.Index(name); i >= 0 {
		return r.values[i]
	}
	return Value{}
}

// With returns a record like r in which the named field is v. A new field goes
// last. It allocates; [New] with a shared shape is the fast way to build many.
func (r Record) With(name string, v Value) Record {
	values := slices.Clone(r.values)
	if i := r.shape.Index(name); i >= 0 {
		values[i] = v
		return Record{r.shape, values}
	}
	return Record{NewShape(append(slices.Clip(r.shape.Names()), name)...), append(values, v)}
}

// Clone returns a copy of r that borrows nothing.
func (r Record) Clone() Record {
	r, _ = new(Arena).Record(r)
	return r
}

// String returns r as JSON.
func (r Record) String() string { return string(r.AppendJSON(nil)) }

// MarshalJSON implements [encoding/json.Marshaler].
func (r Record) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (r *Record) UnmarshalJSON(text []byte) error {
	v, n, err := new(Parser).Parse(text)
	if err != nil {
		return err
	}
	if n < len(text) || v.Kind() != KindObject {
		return errors.New("a record must be one JSON object")
	}
	*r = v.Record().Clone()
	return nil
}
