package codec

import (
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// plan is how one type is stored. at points to a value of it, which for read is zero.
type plan struct {
	typ   reflect.Type
	key   bool
	write func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error)
	read  func(r *reader, at unsafe.Pointer, depth int) error
}

type reader struct {
	pack.Reader
	records record.Arena
}

type planID struct {
	typ reflect.Type
	key bool
}

var plans sync.Map // planID to *plan

func planOf(t reflect.Type, key bool) (*plan, error) {
	if p, ok := plans.Load(planID{t, key}); ok {
		return p.(*plan), nil
	}
	p, err := (&planner{key, map[reflect.Type]*plan{}}).plan(t)
	if err == nil {
		plans.Store(planID{t, key}, p)
	}
	return p, err
}

type planner struct {
	key bool
	// seen also has the plans that are being made, for the types that contain themselves.
	seen map[reflect.Type]*plan
}

func (c *planner) plan(t reflect.Type) (*plan, error) {
	if p, ok := c.seen[t]; ok {
		return p, nil
	}
	p := &plan{typ: t, key: c.key}
	c.seen[t] = p
	if t != reflect.TypeFor[time.Time]() && p.marshaled() {
		return p, nil
	}
	switch {
	case is[time.Time](t):
		p.time()
	case is[record.Value](t):
		scalar(p, func(v record.Value) record.Value { return v }, func(v record.Value) (record.Value, bool) { return v.Clone(), true })
		if p.key { // steps read one for each result, and soon drop it
			p.read = func(r *reader, at unsafe.Pointer, _ int) error {
				*(*record.Value)(at), _ = r.records.Value(r.Value())
				return nil
			}
		}
	case is[record.Record](t):
		p.record()
	case p.basic():
	case t.Kind() == reflect.Struct:
		return p, c.fields(p)
	case t.Kind() == reflect.Pointer:
		return p, c.pointer(p)
	case t.Kind() == reflect.Slice:
		return p, c.slice(p)
	case t.Kind() == reflect.Array:
		return p, c.array(p, t.Elem(), t.Len())
	case t.Kind() == reflect.Complex64:
		return p, c.array(p, reflect.TypeFor[float32](), 2)
	case t.Kind() == reflect.Complex128:
		return p, c.array(p, reflect.TypeFor[float64](), 2)
	case t.Kind() == reflect.Map && c.key:
		return nil, fmt.Errorf("%v is a map; use a struct, or a sorted slice", t)
	case t.Kind() == reflect.Map:
		return p, c.entries(p)
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		p.dynamic()
	default:
		what := map[reflect.Kind]string{reflect.Chan: "a channel", reflect.Func: "a function", reflect.Interface: "an interface", reflect.UnsafePointer: "an address"}
		return nil, fmt.Errorf("%v is %s; use plain data, or give the type that holds it MarshalBinary and UnmarshalBinary methods", t, what[t.Kind()])
	}
	return p, nil
}

// is reports whether t is the struct S, or is defined as it.
func is[S any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[S]())
}

// value returns the value at at, which may be set even if it is an unexported field.
func (p *plan) value(at unsafe.Pointer) reflect.Value { return reflect.NewAt(p.typ, at).Elem() }

func appendValue(dst []byte, v record.Value, key bool) []byte {
	if key {
		return pack.AppendKey(dst, v)
	}
	return pack.Append(dst, v)
}

func appendNull(dst []byte) []byte { return pack.Append(dst, record.Value{}) }
