package avro

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// action is how a value gets into Go's memory.
type action uint8

const (
	skip action = iota
	// convert reads a dynamic value and stores it as schema.NewFill would. The
	// others are short cuts that give the same.
	convert
	storeBool
	storeInt32
	storeInt64
	storeFloat32
	storeFloat64
	storeString
	fillPointer
	fillSlice
	fillStruct
	fillDefault
	choose
)

// target is a plan bound to a Go type. It serves one goroutine.
type target struct {
	action action
	plan   *plan

	set      func(unsafe.Pointer, record.Value) error
	item     *target
	branches []*target
	members  []member
	chunk    chunk
}

type member struct {
	*target
	offset uintptr
}

type binding struct {
	plan *plan
	to   reflect.Type
}

type binder struct {
	structs map[binding]*target
	borrows bool // some string is part of the data
	// err is the fault of the Go type, and bad that of the data.
	err, bad error
}

var shortCuts = map[[2]uint]action{
	{uint(booleanKind), uint(reflect.Bool)}:   storeBool,
	{uint(intKind), uint(reflect.Int32)}:      storeInt32,
	{uint(longKind), uint(reflect.Int64)}:     storeInt64,
	{uint(intKind), uint(reflect.Int64)}:      storeInt64,
	{uint(floatKind), uint(reflect.Float32)}:  storeFloat32,
	{uint(doubleKind), uint(reflect.Float64)}: storeFloat64,
	{uint(stringKind), uint(reflect.String)}:  storeString,
}

func (b *binder) bind(p *plan, to reflect.Type) *target {
	t, goKind := &target{plan: p}, to.Kind()
	if !schema.Plain(to) {
		goKind = reflect.Invalid
	} else if goKind == reflect.Int && to.Size() == 8 {
		goKind = reflect.Int64
	}
	// A float32 takes a float as it is, and an integer the number that a time is stored as.
	if p.kind == convertKind && (goKind == reflect.Float32 && p.as.meaning == plain && p.item.kind == floatKind ||
		goKind >= reflect.Int && goKind <= reflect.Uint64 && p.as.kind <= longKind) {
		p = stored(p)
		t.plan = p
	}
	switch t.action = shortCuts[[2]uint{uint(p.kind), uint(goKind)}]; {
	case t.action != skip || p.kind == nullKind:
		b.borrows = b.borrows || t.action == storeString
	case p.kind == unionKind || p.kind == optionalKind:
		t.action = choose
		for _, branch := range p.branches {
			t.branches = append(t.branches, b.bind(branch, to))
		}
	case p.kind == defaultKind:
		t.action, t.item = fillDefault, b.bind(p.item, to)
	case goKind == reflect.Pointer:
		t.action, t.item, t.chunk = fillPointer, b.bind(p, to.Elem()), newChunk(to.Elem())
	case goKind == reflect.Slice && p.kind == arrayKind:
		t.action, t.item, t.chunk = fillSlice, b.bind(p.item, to.Elem()), newChunk(to.Elem())
	case goKind == reflect.Struct && p.kind == recordKind:
		return b.bindStruct(t, to)
	default:
		var err error
		if t.set, err = schema.NewSetter(to); err != nil {
			b.err = located(p.path, err)
		}
		t.action = convert
	}
	return t
}

// stored returns the plan for the number that p's value is in the reader's schema.
func stored(p *plan) *plan {
	if !p.recount {
		return p.item
	}
	return &plan{kind: convertKind, path: p.path, item: p, convert: func(_ *decoder, v record.Value) (record.Value, error) {
		if n, ok := lower(nil, p.as, v); ok {
			return n, nil
		}
		return v, refuse(p.as, v)
	}}
}

func (b *binder) bindStruct(t *target, to reflect.Type) *target {
	if known := b.structs[binding{t.plan, to}]; known != nil {
		return known
	}
	b.structs[binding{t.plan, to}] = t
	members, err := schema.Members(to)
	if err != nil {
		b.err = err
	}
	names := t.plan.shape.Names()
	slots := schema.Slots(members, t.plan.shape)
	if len(names) > 0 && t.plan.path == "" && !slices.ContainsFunc(slots, func(slot int) bool { return slot >= 0 }) && err == nil {
		b.bad = fmt.Errorf("%v has none of the fields of the record %s, which start with %q", to, t.plan.as.Name, names[0])
	}
	t.action = fillStruct
	for _, s := range t.plan.steps {
		m := member{target: &target{plan: s.plan}}
		if i := slices.Index(slots, s.slot); s.slot >= 0 && i >= 0 {
			m = member{b.bind(s.plan, members[i].Type), members[i].Offset}
		}
		t.members = append(t.members, m)
	}
	return t
}

// store reads a value into the zero one at to.
func (d *decoder) store(t *target, i int, to unsafe.Pointer) int {
	switch p := t.plan; t.action {
	case storeBool:
		*(*bool)(to), i = d.boolean(p, i)
	case storeInt32:
		var n int64
		n, i = d.int(p, i)
		*(*int32)(to) = int32(n)
	case storeInt64:
		*(*int64)(to), i = d.long(p, i)
	case storeFloat32:
		*(*float32)(to), i = d.float(p, i)
	case storeFloat64:
		*(*float64)(to), i = d.double(p, i)
	case storeString:
		var b []byte
		b, i = d.text(p, i)
		*(*string)(to) = borrow(b)
	case fillPointer:
		*(*unsafe.Pointer)(to) = t.chunk.take(1)
		return d.store(t.item, i, *(*unsafe.Pointer)(to))
	case fillSlice:
		return d.slice(t, i, to)
	case fillStruct:
		return d.structs(t, i, to, 1, 0)
	case choose:
		branch, i := d.branch(p, i)
		if branch < 0 {
			return i
		}
		return d.store(t.branches[branch], i, to)
	case fillDefault:
		data := d.data
		d.data = p.data
		d.store(t.item, 0, to)
		d.data = data
	default:
		var v record.Value
		if v, i = d.value(p, i); t.action == convert && d.broken == nil {
			if err := t.set(to, v); err != nil {
				d.reject(p, err)
			}
		}
	}
	return i
}

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// structs fills n structs that are size bytes apart.
func (d *decoder) structs(of *target, i int, first unsafe.Pointer, n int, size uintptr) int {
	if !d.enter(of.plan, n) {
		return len(d.data)
	}
	data := d.data
	for at := range uintptr(n) {
		for _, m := range of.members {
			t, to := m.target, unsafe.Add(first, at*size+m.offset)
			if t.action == choose && t.plan.kind == optionalKind && i < len(data) && data[i]&^2 == 0 {
				if i++; data[i-1] == t.plan.null {
					continue
				}
				t = t.branches[data[i-1]>>1]
			}
			switch t.action {
			case storeInt64:
				*(*int64)(to), i = d.long(t.plan, i)
			case storeString:
				var b []byte
				b, i = d.text(t.plan, i)
				*(*string)(to) = borrow(b)
			case fillSlice:
				i = d.slice(t, i, to)
			default:
				i = d.store(t, i, to)
			}
		}
	}
	d.depth--
	return i
}

type sliceHeader struct {
	first          unsafe.Pointer
	length, extent int
}

var noItems struct{}

func (d *decoder) slice(t *target, i int, to unsafe.Pointer) int {
	s, size := sliceHeader{first: unsafe.Pointer(&noItems)}, t.chunk.size
	for {
		if i < len(d.data) && d.data[i] == 0 {
			i++
			break
		}
		var n int
		if n, i = d.block(t.plan, i); n == 0 {
			break
		}
		if s.length == 0 {
			s.first, s.extent = t.chunk.take(n), n
		} else if s.length+n > s.extent {
			s = t.chunk.grow(s, n)
		}
		first := unsafe.Add(s.first, uintptr(s.length)*size)
		switch s.length += n; t.item.action {
		case fillStruct:
			i = d.structs(t.item, i, first, n, size)
		case storeString:
			for at, items := 0, unsafe.Slice((*string)(first), n); at < n; at++ {
				var b []byte
				b, i = d.text(t.item.plan, i)
				items[at] = borrow(b)
			}
		default:
			for at := range uintptr(n) {
				i = d.store(t.item, i, unsafe.Add(first, at*size))
			}
		}
	}
	*(*sliceHeader)(to) = s
	return i
}
