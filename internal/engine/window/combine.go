package window

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
)

// buckets is how many there are; see [Bundle]. It is stored. With fewer, more of a window is in
// memory while it closes; with more, each batch and window takes more calls and timers.
const buckets = 64

// Bundle is what some records of one batch come to, for one owner and slice. An owner is a key of the
// engine's, and has the state and timers. That of sessions is their key. Other windows end at the same
// times for all keys, so their owner is a bucket of keys, and one timer closes a window for all of those.
type Bundle struct {
	owner       string
	slice       int64
	first, last int64  // times of records
	entries     []byte // see table.go
}

// A combiner passes its partials on before the batch's end once they are this many, or hold this many records.
const (
	mostPartials = 1 << 13
	mostRecords  = 1 << 16
)

// combiner is one worker's side of a step.
type combiner[K, T, A, Out any] struct {
	*Step[K, T, A, Out]
	worker *engine.Worker
	named  *engine.Step
	keyOf  func(T, connector.Origin) (K, error)
	add    func(*A, T) error
	inlet  func(Bundle) error
	values *valueCodec[A]

	partials []partial[A]
	drafts   []draft // in the order of their first records
	records  int
	// A partial's name is its key and then its slice. The strings are made of the memory of names.
	names    []byte
	byName   index
	byBucket index // of drafts, by owner and slice
	recent   int   // the partial that was used last
	slice    int64 // of the last record
	encoded  []byte
}

const sliceBytes = 8 // of a name

// partial is the accumulator of one key and slice.
type partial[A any] struct {
	name        string
	value       A
	draft, next int // of the draft's partials, or 0
}

// draft is a bundle whose entries are still a list of partials.
type draft struct {
	Bundle
	origin     engine.Origin
	head, tail int
}

// Combine returns a worker's instance of the step that takes the records, which is the one named.
func (s *Step[K, T, A, Out]) Combine(w *engine.Worker, named *engine.Step) func(T) error {
	c := &combiner[K, T, A, Out]{
		Step: s, worker: w, named: named, keyOf: s.Key(), add: s.Add(w), inlet: s.keyed.Inlet(w), values: newValueCodec(s.values),
	}
	w.AtEnd(c.flush)
	return c.take
}

// longestKey leaves room for what makes an owner of it.
const longestKey = state.MaxKey - 8

func (c *combiner[K, T, A, Out]) take(v T) error {
	t, watermark := c.worker.Time()
	switch {
	case c.Shape.Whole():
	case t == merge.Dawn:
		return engine.ErrNoTime
	case c.Shape.late(t, watermark):
		engine.Late(c.worker, c.named, v)
		return nil
	case uint64(t-c.Shape.start(c.slice)) >= uint64(c.Shape.width):
		c.slice = c.Shape.slice(t)
	}
	key, err := c.keyOf(v, c.worker)
	if err != nil {
		return err
	}
	start := len(c.names)
	names, err := c.keys.Append(c.names, key)
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	} else if len(names)-start > longestKey {
		return fmt.Errorf("the key is longer than %d KiB; use a hash of it", state.MaxKey>>10)
	}
	names = binary.LittleEndian.AppendUint64(names, uint64(c.slice))
	c.names = names[:start]
	at, name := c.recent, names[start:]
	found := at < len(c.partials) && c.partials[at].name == string(name)
	var hash uint32
	if !found {
		hash = hashOf(name)
		at = c.byName.find(hash, func(i int) bool { return c.partials[i].name == string(name) })
		if found = at >= 0; !found {
			at = len(c.partials)
			c.partials = append(c.partials, partial[A]{})[:at] // it counts only once add has succeeded
		}
	}
	p := &c.partials[:at+1][at]
	if err := c.add(&p.value, v); err != nil {
		return err
	}
	if c.recent = at; !found {
		p.name = unsafe.String(&name[0], len(name))
		c.partials, c.names = c.partials[:at+1], names
		c.byName.add(hash, at)
		c.enlist(at, p.name[:len(name)-sliceBytes], t)
	}
	d := &c.drafts[p.draft]
	d.first, d.last = min(d.first, t), max(d.last, t)
	c.worker.Absorb()
	if c.records++; c.records >= mostRecords || len(c.partials) >= mostPartials {
		c.flush()
	}
	return nil
}

// enlist puts a new partial, which the record in hand has begun, into its draft.
func (c *combiner[K, T, A, Out]) enlist(at int, key string, t int64) {
	p, owner, slice := &c.partials[at], key, c.slice
	if c.Shape.session {
		owner = strings.Clone(key)
	} else {
		bucket := state.Hash(bytesOf(key)) % buckets
		hash := uint32((uint64(slice)*buckets + bucket) * 0x9e3779b97f4a7c15 >> 32)
		owner = string([]byte{'0' + byte(bucket)})
		if i := c.byBucket.find(hash, func(i int) bool { return c.drafts[i].slice == slice && c.drafts[i].owner == owner }); i >= 0 {
			d := &c.drafts[i]
			p.draft, c.partials[d.tail].next, d.tail = i, at, at
			return
		}
		c.byBucket.add(hash, len(c.drafts))
	}
	p.draft = len(c.drafts)
	c.drafts = slices.Grow(c.drafts, 1)[:p.draft+1]
	d := &c.drafts[p.draft]
	d.Bundle, d.head, d.tail = Bundle{owner: owner, slice: slice, first: t, last: t}, at, at
	c.worker.Locate(&d.origin)
}

func (c *combiner[K, T, A, Out]) flush() {
	if len(c.partials) == 0 {
		return
	}
	for i := range c.drafts {
		d := &c.drafts[i]
		c.worker.Resume(c.named, &d.origin, func() error { return c.send(d) })
	}
	clear(c.partials)
	clear(c.drafts)
	c.byName.reset()
	c.byBucket.reset()
	c.partials, c.drafts, c.names, c.records = c.partials[:0], c.drafts[:0], c.names[:0], 0
}

// send takes the memory of entries from blocks that are never used again.
func (c *combiner[K, T, A, Out]) send(d *draft) error {
	const block = 16 << 10
	if c.encoded = c.encoded[len(c.encoded):]; cap(c.encoded) < block/16 {
		c.encoded = make([]byte, 0, block)
	}
	for at, more := d.head, true; more; at, more = c.partials[at].next, at != d.tail {
		p := &c.partials[at]
		value, err := c.values.encode(p.value)
		if err != nil {
			return err
		}
		key := p.name[:len(p.name)-sliceBytes]
		if c.Shape.session { // its owner says which
			key = ""
		}
		c.encoded = appendEntry(c.encoded, key, value)
	}
	d.entries = slices.Clip(c.encoded)
	return c.inlet(d.Bundle)
}
