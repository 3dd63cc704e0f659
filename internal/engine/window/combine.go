package window

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/keep"
)

// Partial is what some records of one batch, key and slice come to. A dead letter shows what is exported.
type Partial[K, A any] struct {
	Key         K
	Value       A
	slice       int64
	first, last int64 // times of records
}

// A combiner passes its partials on before the batch's end once they are this many, or hold this many records.
const (
	mostPartials = 1 << 12
	mostRecords  = 1 << 16
)

// combiner is one worker's side of a step.
type combiner[K, T, A, Out any] struct {
	*Step[K, T, A, Out]
	worker *engine.Worker
	named  *engine.Step
	keyOf  func(T, connector.Origin) (K, error)
	add    func(*A, T) error
	inlet  func(Partial[K, A]) error
	copier *keep.Copier[K]

	partials []located[K, A] // in the order of their first records
	records  int
	// index finds a partial by its key and slice. Its strings are made of the memory of names.
	index  map[string]int
	names  []byte
	recent string // the name that was used last
	at     int    // and its partial
}

type located[K, A any] struct {
	Partial[K, A]
	name   string
	origin engine.Origin
}

// Combine returns a worker's instance of the step that takes the records, which is the one named.
func (s *Step[K, T, A, Out]) Combine(w *engine.Worker, named *engine.Step) func(T) error {
	c := &combiner[K, T, A, Out]{
		Step: s, worker: w, named: named, keyOf: s.Key(), add: s.Add(w), inlet: s.keyed.Inlet(w),
		copier: keep.NewCopier[K](false), index: map[string]int{},
	}
	w.AtEnd(c.flush)
	return c.take
}

func (c *combiner[K, T, A, Out]) take(v T) error {
	t, watermark := c.worker.Time()
	var slice int64
	switch {
	case c.Shape.Whole():
		t = 0
	case t == merge.Dawn:
		return engine.ErrNoTime
	case c.Shape.late(t, watermark):
		engine.Late(c.worker, c.named, v)
		return nil
	default:
		slice = c.Shape.slice(t)
	}
	key, err := c.keyOf(v, c.worker)
	if err != nil {
		return err
	}
	start := len(c.names)
	names, err := c.keys.Append(c.names, key)
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	} else if len(names)-start > state.MaxKey {
		return fmt.Errorf("the key is longer than %d KiB; use a hash of it", state.MaxKey>>10)
	}
	names = binary.LittleEndian.AppendUint64(names, uint64(slice))
	c.names = names[:start]
	if name := names[start:]; string(name) != c.recent {
		at, found := c.index[string(name)]
		if !found {
			return c.begin(v, key, names, Partial[K, A]{slice: slice, first: t, last: t})
		}
		c.at, c.recent = at, c.partials[at].name
	}
	p := &c.partials[c.at]
	if err := c.add(&p.Value, v); err != nil {
		return err
	}
	p.first, p.last = min(p.first, t), max(p.last, t)
	c.taken()
	return nil
}

// begin makes a partial of v. Its name is what names has past the combiner's.
func (c *combiner[K, T, A, Out]) begin(v T, key K, names []byte, fresh Partial[K, A]) error {
	at := len(c.partials)
	partials := append(c.partials, located[K, A]{Partial: fresh}) //nolint:gocritic // it counts only if add succeeds
	p := &partials[at]
	c.partials = partials[:at]
	if err := c.add(&p.Value, v); err != nil {
		return err
	}
	p.Key, _ = c.copier.Copy(key)
	p.name = unsafe.String(&names[len(c.names)], len(names)-len(c.names))
	c.worker.Locate(&p.origin)
	c.partials, c.names, c.index[p.name], c.recent, c.at = partials, names, at, p.name, at
	c.taken()
	return nil
}

func (c *combiner[K, T, A, Out]) taken() {
	c.worker.Absorb()
	if c.records++; c.records >= mostRecords || len(c.partials) >= mostPartials {
		c.flush()
	}
}

func (c *combiner[K, T, A, Out]) flush() {
	if len(c.partials) == 0 {
		return
	}
	for i := range c.partials {
		p := &c.partials[i]
		c.worker.Resume(c.named, &p.origin, func() error { return c.inlet(p.Partial) })
	}
	clear(c.partials)
	clear(c.index)
	c.partials, c.names, c.recent, c.records = c.partials[:0], c.names[:0], "", 0
}
