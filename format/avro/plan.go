package avro

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// Besides a kind, a plan can be one of these.
const (
	optionalKind = unionKind + 1 + iota // a union of null and item
	convertKind                         // item, and then convert
	defaultKind                         // item, read from data and not from the message
)

// plan says how to read a writer's type as a reader's. It never changes.
type plan struct {
	kind kind
	null byte // how an optional's null branch is written; the other is null^2
	size int  // of a fixed
	// least is no more than the bytes that a value takes.
	least int
	// path names the place in messages. A named type has that of its first use.
	path string
	as   *node // the reader's type, or nil if the value is passed over

	item     *plan
	branches []*plan
	steps    []step
	shape    *record.Shape
	symbols  []record.Value // null where the reader lacks one
	convert  func(*decoder, record.Value) (record.Value, error)
	recount  bool // the writer's time is in another unit than the reader's
	data     []byte
}

// step reads one field of a record.
type step struct {
	*plan
	slot int // or -1
}

// newPlan resolves two schemas. reader may be nil.
func newPlan(writer, reader *parsed) (*plan, error) {
	if reader == nil {
		reader = writer
	} else if err := avro.CheckCompatibility(writer.source, reader.source); err != nil {
		return nil, fmt.Errorf("the schema that is set cannot read it: %s", strings.TrimPrefix(err.Error(), "avro: "))
	}
	c := compiler{records: map[[2]*node]*plan{}}
	p := c.compile(writer.root, reader.root, "")
	return p, c.err
}

type compiler struct {
	records map[[2]*node]*plan
	err     error
}

// compile takes an r of nil for a value that is passed over, and so never checked.
func (c *compiler) compile(w, r *node, path string) *plan {
	p := &plan{kind: w.kind, path: path, size: w.Size, least: leastSize(w)}
	if w.kind == unionKind {
		for i, branch := range w.branches {
			target := r
			if r == w {
				target = branch
			}
			p.branches = append(p.branches, c.compile(branch, target, path))
			if len(w.branches) == 2 && branch.kind == nullKind {
				p.kind, p.null = optionalKind, byte(2*i)
			}
		}
		if p.kind == optionalKind {
			p.item = p.branches[1-p.null/2]
		}
		return p
	}
	if r != nil {
		if r = match(w, r); r == nil || misreads(w, r) {
			c.err = fmt.Errorf("the schema that is set cannot read it: field %q has no type for %v", path, w)
		}
	}
	switch p.as = r; {
	case w.kind == recordKind:
		return c.record(p, w, r)
	case w.item != nil && r == nil:
		p.item = c.compile(w.item, nil, path)
	case w.item != nil:
		p.item = c.compile(w.item, r.item, path)
	case r == nil:
		p.kind = cmp.Or(map[kind]kind{stringKind: bytesKind, enumKind: longKind}[w.kind], w.kind)
	case w.kind == enumKind:
		p.symbols = make([]record.Value, len(w.Symbols))
		for i, symbol := range w.Symbols {
			if r.shape.Index(symbol) >= 0 {
				p.symbols[i] = record.Text(symbol)
			} else if r.HasEnumDefault {
				p.symbols[i] = record.Text(r.EnumDefault)
			}
		}
	default:
		if w.kind == stringKind || w.kind == bytesKind {
			p.kind = r.kind
		}
		if convert := conversion(w, r); convert != nil {
			return &plan{kind: convertKind, path: path, as: r, item: p, convert: convert, least: p.least, recount: w.meaning != plain && w.unit != r.unit}
		}
	}
	return p
}

// leastSize leaves out a record's fields.
func leastSize(n *node) int {
	switch n.kind {
	case nullKind, recordKind:
		return 0
	case fixedKind:
		return min(n.Size, math.MaxInt32)
	case floatKind:
		return 4
	case doubleKind:
		return 8
	default:
		return 1
	}
}

// match returns the type, among r's branches if it has any, that reads w.
func match(w, r *node) *node {
	candidates := r.branches
	if r.kind != unionKind {
		candidates = []*node{r}
	}
	named := w.kind == recordKind || w.kind == enumKind || w.kind == fixedKind
	for _, fits := range []func(*node) bool{
		func(r *node) bool {
			return r.kind == w.kind && (!named || fullName(r.SchemaNode) == fullName(w.SchemaNode))
		},
		func(r *node) bool {
			return r.kind == w.kind && slices.ContainsFunc(append([]string{r.Name}, r.Aliases...), func(name string) bool { return shortName(name) == shortName(w.Name) })
		},
		func(r *node) bool {
			return w.kind >= intKind && w.kind < r.kind && r.kind <= doubleKind || min(w.kind, r.kind) == stringKind && max(w.kind, r.kind) == bytesKind
		},
	} {
		if i := slices.IndexFunc(candidates, fits); i >= 0 && (w.kind != fixedKind || w.Size == candidates[i].Size) {
			return candidates[i]
		}
	}
	return nil
}

// misreads reports whether r would take what w stores for something else.
func misreads(w, r *node) bool {
	if r.meaning == plain || w.meaning == plain && w.kind != stringKind || w.meaning == date && r.meaning == timestamp {
		return false
	}
	return w.meaning != r.meaning
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

func (c *compiler) record(p *plan, w, r *node) *plan {
	if known := c.records[[2]*node{w, r}]; known != nil {
		return known
	}
	c.records[[2]*node{w, r}] = p
	var wanted []field
	if r != nil {
		p.shape, wanted = r.shape, r.fields
	}
	filled := make([]bool, len(wanted))
	for _, f := range w.fields {
		slot := p.shape.Index(f.Name)
		if slot < 0 {
			slot = slices.IndexFunc(wanted, func(to field) bool { return slices.Contains(to.Aliases, f.Name) && w.shape.Index(to.Name) < 0 })
		}
		var to *node
		if slot >= 0 {
			to, filled[slot] = wanted[slot].of, true
		}
		p.steps = append(p.steps, step{c.compile(f.of, to, join(p.path, f.Name)), slot})
	}
	for _, s := range p.steps {
		p.least = min(p.least+s.least, math.MaxInt32)
	}
	for slot, f := range wanted {
		if filled[slot] {
			continue
		}
		path := join(p.path, f.Name)
		data, err := new(encoder).value(nil, f.of, f.fallback)
		if err != nil {
			c.err = fmt.Errorf("the schema that is set cannot read it: field %q has no default that fits", path)
		}
		p.steps = append(p.steps, step{&plan{kind: defaultKind, path: path, data: data, item: c.compile(f.of, f.of, path)}, slot})
	}
	return p
}

// conversion returns what makes a scalar of w's into one of r's, or nil.
func conversion(w, r *node) func(*decoder, record.Value) (record.Value, error) {
	// The writer knows what its numbers count.
	unit := r.unit
	if w.meaning == r.meaning {
		unit = w.unit
	}
	total := func(f func(record.Value) record.Value) func(*decoder, record.Value) (record.Value, error) {
		return func(_ *decoder, v record.Value) (record.Value, error) { return f(v), nil }
	}
	switch {
	case r.meaning == decimal:
		return func(_ *decoder, v record.Value) (record.Value, error) { return scalar.Decimal(v.Text(), r.Scale) }
	case r.meaning == bigDecimal:
		return readBigDecimal
	case r.meaning == uuid:
		return func(d *decoder, v record.Value) (record.Value, error) {
			return scalar.UUID(d.slab.Bytes(scalar.UUIDLength), v.Text()), nil
		}
	case r.meaning == duration:
		return func(_ *decoder, v record.Value) (record.Value, error) { return scalar.Duration(v.Text()) }
	case r.meaning == date:
		return total(func(v record.Value) record.Value { return scalar.Date(v.Int()) })
	case r.meaning == timeOfDay:
		return total(func(v record.Value) record.Value { return scalar.TimeOfDay(v.Int(), unit) })
	case r.meaning == timestamp && w.meaning == date:
		return total(func(v record.Value) record.Value { return record.Timestamp(scalar.Date(v.Int()).Time()) })
	case r.meaning == timestamp:
		return total(func(v record.Value) record.Value { return record.Timestamp(scalar.Time(v.Int(), unit)) })
	case r.kind == floatKind:
		return total(func(v record.Value) record.Value { return scalar.Single(float32(v.Float())) })
	case r.kind == doubleKind && w.kind < floatKind:
		return total(func(v record.Value) record.Value { return record.Float(v.Float()) })
	}
	return nil
}

// readBigDecimal reads a coefficient as bytes, and then its scale.
func readBigDecimal(_ *decoder, v record.Value) (record.Value, error) {
	inner, at := decoder{data: []byte(v.Text())}, new(plan)
	coefficient, i := inner.bytes(at, 0)
	scale, _ := inner.long(at, i)
	if inner.broken != nil || scale < -scalar.MaxScale {
		return record.Value{}, errors.New("it is not a big-decimal")
	}
	v, err := scalar.Decimal(record.Bytes(coefficient).Text(), int(max(scale, 0)))
	if d := v.Decimal(); scale < 0 {
		d.Scale = int(scale)
		v = record.Decimal(cast.Rescale(d, 0))
	}
	return v, err
}
