package aggregate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// Tally is the states of a plan's aggregates for some of a window's records. It borrows
// nothing, and is zero before the first. Apart from the rounding of doubles, how the records are
// divided among tallies makes no difference once those are merged.
type Tally struct {
	// Label is the caller's. A merge keeps the first.
	Label record.Value
	cells []cell
}

type cell struct {
	state
	at int64 // the event time of the record that a pick has kept
	contents
}

// pending is what a record is about to do to a cell.
type pending struct {
	in     input
	next   state // for a function that has merge
	counts bool
}

// Empty reports whether t has had no record.
func (t *Tally) Empty() bool { return t.cells == nil }

// Fold counts r in t. With an error it returns which expression has failed, and t is as it was.
func (w *Worker) Fold(t *Tally, r record.Record, from connector.Origin) (failed int, err error) {
	cells, n := t.cells, len(w.pending)
	if cells == nil {
		if len(w.free) < n {
			w.free = make([]cell, max(n, 128))
		}
		cells = w.free[:n:n]
	}
	for i := range w.pending {
		a, p := &w.plan.Aggregates[i], &w.pending[i]
		var rival *input
		if a.skipsLosers && cells[i].Count > 0 {
			rival = &cells[i].input
		}
		switch p.counts, err = w.calls[i].input(&p.in, r, from, a.function, rival); {
		case !p.counts:
		case a.merge != nil:
			if p.next, _, err = a.add(state{}, p.in); err == nil && cells[i].Count > 0 {
				p.next, err = a.merge(cells[i].state, p.next)
			}
		case a.bag != nil:
			err = a.bag.accepts(p.in.Value)
		}
		if err != nil {
			return a.user, fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	if t.cells == nil {
		t.cells, w.free = cells, w.free[n:]
	}
	for i := range w.pending {
		if p := &w.pending[i]; p.counts {
			w.commit(w.plan.Aggregates[i].function, &cells[i], p, from)
		}
	}
	return 0, nil
}

func (w *Worker) commit(f *function, c *cell, p *pending, from connector.Origin) {
	switch {
	case f.tallies:
	case f.merge != nil:
		c.Value = p.next.Value // it was computed, and so borrows nothing
	case f.bag != nil:
		var at int64
		if f.bag.timed {
			at = from.Meta().Time.UnixNano()
		}
		f.bag.add(&c.contents, p.in.Value, at)
	default:
		order := 1
		if c.Count > 0 {
			if order = f.pick(&c.input, &p.in); order < 0 {
				break
			}
		}
		if at := from.Meta().Time.UnixNano(); f.replaces(order, c.at, at) {
			c.Value, _ = w.arena.Value(p.in.Value)
			c.By, _ = w.arena.Value(p.in.By)
			c.at = at
		}
	}
	c.Count++
}

// replaces reports whether a record takes the place of one that came before it, given their pick and their times.
func (f *function) replaces(order int, kept, at int64) bool {
	if f.latest && order == 0 {
		return at >= kept
	}
	return cmp.Or(order, cmp.Compare(kept, at)) > 0
}

// Merge adds later to t, and may use its memory. Of records with one time, those of later came last.
// With an error it returns which expression has failed, and neither is of any further use.
func (p *Plan) Merge(t *Tally, later Tally) (failed int, err error) {
	if len(t.cells) != len(p.Aggregates) || len(later.cells) != len(t.cells) {
		return 0, errDamaged
	}
	for i := range t.cells {
		a, c, other := &p.Aggregates[i], &t.cells[i], &later.cells[i]
		total := c.Count + other.Count
		switch {
		case other.Count == 0 || a.tallies:
		case c.Count == 0:
			*c = *other
		case a.merge != nil:
			c.state, err = a.merge(c.state, other.state)
		case a.bag != nil:
			a.bag.merge(&c.contents, &other.contents)
		case a.replaces(a.pick(&c.input, &other.input), c.at, other.at):
			*c = *other
		}
		if c.Count = total; err != nil {
			return a.user, fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return 0, nil
}

// Results sets a value for each of the plan's aggregates. Those borrow from t, which is not changed.
func (p *Plan) Results(t Tally, results []record.Value) (err error) {
	if len(t.cells) != len(p.Aggregates) {
		return errDamaged
	}
	for i := 0; i < len(t.cells) && err == nil; i++ {
		if a := &p.Aggregates[i]; a.bag != nil {
			results[i], err = a.bag.result(&t.cells[i].contents)
		} else {
			results[i] = a.result(t.cells[i].state)
		}
	}
	return err
}

var errDamaged = connector.Fatal(errors.New("the saved state of an aggregate is damaged"))

// A stored tally is its number of cells and then values of package pack: its label, and for each cell
// its count with flags that say which of these follow.
const (
	hasValue = 1 << iota
	hasBy
	hasTime
	hasContents
	flagBits = iota
)

// AppendBinary implements [encoding.BinaryAppender].
func (t *Tally) AppendBinary(dst []byte) ([]byte, error) {
	dst = pack.Append(binary.AppendUvarint(dst, uint64(len(t.cells))), t.Label)
	for i := range t.cells {
		c := &t.cells[i]
		flags := flag(hasValue, !c.Value.IsNull()) | flag(hasBy, !c.By.IsNull()) | flag(hasTime, c.at != 0) | flag(hasContents, len(c.data) > 0)
		if dst = pack.Append(dst, record.Int(c.Count<<flagBits|flags)); flags&hasValue != 0 {
			dst = pack.Append(dst, c.Value)
		}
		if flags&hasBy != 0 {
			dst = pack.Append(dst, c.By)
		}
		if flags&hasTime != 0 {
			dst = pack.Append(dst, record.Int(c.at))
		}
		if flags&hasContents != 0 {
			dst = pack.Append(pack.Append(dst, record.Int(int64(c.settled))), record.Bytes(c.data))
		}
	}
	return dst, nil
}

func flag(bit int64, set bool) int64 {
	if set {
		return bit
	}
	return 0
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (t *Tally) MarshalBinary() ([]byte, error) { return t.AppendBinary(nil) }

type reader struct {
	pack.Reader
	free []cell
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (t *Tally) UnmarshalBinary(data []byte) error {
	n, size := binary.Uvarint(data)
	if size <= 0 || n > uint64(len(data)) {
		return errDamaged
	}
	r := readers.Get().(*reader)
	defer readers.Put(r)
	if r.Start(data[size:]); uint64(len(r.free)) < n {
		r.free = make([]cell, max(n, 64))
	}
	t.Label, t.cells, r.free = r.Value().Clone(), r.free[:n:n], r.free[n:]
	for i := range t.cells {
		c, flags := &t.cells[i], r.Value().Int()
		if c.Count = flags >> flagBits; flags&hasValue != 0 {
			c.Value = r.Value().Clone()
		}
		if flags&hasBy != 0 {
			c.By = r.Value().Clone()
		}
		if flags&hasTime != 0 {
			c.at = r.Value().Int()
		}
		if flags&hasContents != 0 {
			c.settled = int(r.Value().Int())
			c.data = slices.Clip([]byte(r.Value().Text()))
		}
	}
	if rest, err := r.Rest(); err != nil || len(rest) > 0 {
		return errDamaged
	}
	return nil
}
