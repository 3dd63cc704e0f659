package expr

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// site is one mention of a field in one evaluator. It remembers the field's
// slot in the shapes that it met last.
type site struct {
	last   placement
	recent [8]placement
	oldest int
	watch  *watch
}

type placement struct {
	shape *record.Shape
	slot  int // -1 if the shape lacks the field
}

// noShape fills a new cache, because nil is the shape of the empty record.
var noShape = record.NewShape()

func newSite(n *node) *site {
	s := &site{last: placement{noShape, -1}, watch: n.watch}
	for i := range s.recent {
		s.recent[i] = s.last
	}
	return s
}

// slot returns where records of the given shape have the field, or -1.
func (s *site) slot(shape *record.Shape) int {
	if shape != s.last.shape {
		s.turnTo(shape)
	}
	return s.last.slot
}

func (s *site) turnTo(shape *record.Shape) {
	for _, p := range &s.recent {
		if p.shape == shape {
			s.last = p
			return
		}
	}
	s.last = placement{shape, s.watch.lookUp(shape)}
	s.recent[s.oldest], s.oldest = s.last, (s.oldest+1)%len(s.recent)
}

// slotOf is apart from site.slot so that both are small enough to inline.
func slotOf(values []record.Value, slot int) record.Value {
	if uint(slot) < uint(len(values)) {
		return values[slot]
	}
	return record.Value{}
}

//go:noinline // or its closure would inline nothing
func compileField(n *node) code {
	s := newSite(n)
	return func(e *Evaluator) record.Value { return slotOf(e.record.Values(), s.slot(e.record.Shape())) }
}

func compileMember(n *node) code {
	s := newSite(n)
	if n.args[0].op == opField {
		outer := newSite(n.args[0])
		return func(e *Evaluator) record.Value {
			v := slotOf(e.record.Values(), outer.slot(e.record.Shape()))
			if v.Kind() != record.KindObject {
				return e.noMember(n, v)
			}
			r := v.Record()
			return slotOf(r.Values(), s.slot(r.Shape()))
		}
	}
	parent := compile(n.args[0])
	return func(e *Evaluator) record.Value {
		v := parent(e)
		if v.Kind() != record.KindObject {
			return e.noMember(n, v)
		}
		r := v.Record()
		return slotOf(r.Values(), s.slot(r.Shape()))
	}
}

// noMember is the value of n if its parent v is no object.
func (e *Evaluator) noMember(n *node, v record.Value) record.Value {
	switch {
	case v.IsNull() || n.flavor == jsonValue:
		return null
	case v.Kind() == record.KindText:
		return e.failf("%s%s: %s is text, not an object; if it holds JSON, read it with json(...) first", n.watch.parent, n.name, cast.Show(v))
	default:
		return e.failf("%s%s: %s is not an object", n.watch.parent, n.name, described(v))
	}
}

// watch is what all evaluators have learnt about one field.
type watch struct {
	parent, name string // the parent ends in a dot, or is empty
	offset       int

	found   atomic.Bool
	misses  atomic.Int64
	mu      sync.Mutex
	nearest string
}

// searchedShapes bounds the search for a near name, for input whose shapes never repeat.
const searchedShapes = 1000

func (p *parser) watch(parent, name string, offset int) *watch {
	key := parent + "\x00" + name
	if p.watched[key] == nil {
		p.watched[key] = &watch{parent: parent, name: name, offset: offset}
		p.watches = append(p.watches, p.watched[key])
	}
	return p.watched[key]
}

func (w *watch) lookUp(shape *record.Shape) int {
	slot := shape.Index(w.name)
	switch {
	case w.found.Load():
	case slot >= 0:
		w.found.Store(true)
	case w.misses.Load() < searchedShapes:
		near := suggest.Nearest(w.name, shape.Names())
		w.mu.Lock()
		w.nearest = suggest.Nearest(w.name, []string{w.nearest, near})
		w.mu.Unlock()
		w.misses.Add(1)
	}
	return slot
}

// Unseen is a field that an expression names and no record had.
type Unseen struct {
	Field   string // with its parents, as in shipping.contry
	Nearest string // likewise; empty if no name is near
	Offset  int    // of the first mention
}

// Unseen returns the fields that evaluators of x looked for and never found.
// It may be called while they run.
func (x *Expr) Unseen() []Unseen {
	var unseen []Unseen
	for _, w := range x.watches {
		if w.misses.Load() == 0 || w.found.Load() {
			continue
		}
		u := Unseen{Field: w.parent + w.name, Offset: w.offset}
		w.mu.Lock()
		if w.nearest != "" {
			u.Nearest = w.parent + w.nearest
		}
		w.mu.Unlock()
		unseen = append(unseen, u)
	}
	return unseen
}
