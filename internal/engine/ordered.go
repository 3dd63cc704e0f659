package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/keep"
)

// This file is the workers' part of an ordered read: records go into the merge, and come out.

// Ordering is how a source's records are merged. Its Name is filled in.
type Ordering = merge.Source

// Order has the named source's lanes merged. All its records must pass one [AddOrdered].
func (g *Graph) Order(name string, how *Ordering) {
	for _, s := range g.sources {
		if s.name == name {
			s.ordering, how.Name = how, name
		}
	}
}

// Times are kept in nanoseconds, with room for windows and holds on both sides.
const firstYear, lastYear = 1700, 2199

var earliest, latest = time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

// closing is the watermark at the input's end. It passes every timer.
const closing = math.MaxInt64 - 1

// AddOrdered adds the step at which the records of in wait for the merge, and get their time
// unless timeOf is nil, which sees them while they may borrow. They come out of out.
func AddOrdered[T any](g *Graph, in, out *Stream[T], name string, timeOf connector.Derive[T, time.Time]) *Step {
	spare := new(sync.Pool)
	step := AddStep(g, in, name, func(w *Worker) func(T) error {
		emit := out.Emitter(w)
		var when func(T, connector.Origin) (time.Time, error)
		if timeOf != nil {
			when = timeOf()
		}
		var ordinal int64
		return func(v T) error {
			t := int64(merge.Dawn)
			if when != nil {
				at, err := when(v, w)
				if seconds := at.Unix(); err != nil || seconds < earliest || seconds >= latest {
					return cmp.Or(err, refuseTime(at))
				}
				t = at.UnixNano()
			}
			if w.run.config.Replay != nil {
				w.from.time = t
				emit(v)
				return nil
			}
			h, _ := w.part.held.(*heldAs[T])
			if h == nil {
				h = newHeld(w, out, spare)
			}
			v, bytes := h.copier.Copy(v)
			o := extend(&h.origins)
			if before := len(h.origins) - 2; ordinal == w.ordinal {
				*o = h.origins[before]
			} else if before >= 0 {
				o.Lane = h.origins[before].Lane // which is kept if it fits
			}
			w.locateNext(o, &ordinal, 0)
			o.time, h.values = t, append(h.values, v)
			h.memory += bytes + int(unsafe.Sizeof(*o)) + o.weight()
			w.tally.kept++
			return nil
		}
	})
	out.From(step)
	return step
}

func refuseTime(at time.Time) error {
	if at.IsZero() {
		return errors.New("the record has no time")
	}
	return fmt.Errorf("the time %s is outside the years %d to %d", at.Format(time.RFC3339), firstYear, lastYear)
}

// held is a batch's records that wait for the merge.
type held interface {
	list() *heldList
	pass(w *Worker, from, to int)
	// release is called by each of its users.
	release()
}

type heldList struct {
	origins []origin
	memory  int
	issued  time.Time
	// users counts the lane, until the merge is through with the batch, and each merged that has some of it.
	users atomic.Int32
	inUse *merged // the last of those
}

type heldAs[T any] struct {
	heldList
	values []T
	copier keep.Copier[T]
	out    *Stream[T]
	spare  *sync.Pool // or nil
}

// newHeld gives the worker's batch its list. Those of full batches are used again, which spares the collector most of its work.
func newHeld[T any](w *Worker, out *Stream[T], spare *sync.Pool) (h *heldAs[T]) {
	if w.job.size < w.run.batchSize/2 {
		spare = nil
	} else {
		h, _ = spare.Get().(*heldAs[T])
	}
	if h == nil {
		h = &heldAs[T]{out: out, spare: spare}
	}
	h.users.Store(1)
	h.issued = w.job.issued
	w.part.held = h
	return h
}

func (h *heldAs[T]) release() {
	if h.users.Add(-1) > 0 || h.spare == nil || len(h.values) < cap(h.values)/4 {
		return
	}
	clear(h.values)
	h.copier.Reset()
	h.origins, h.values, h.memory, h.inUse = h.origins[:0], h.values[:0], 0, nil
	h.spare.Put(h)
}

func (h *heldList) list() *heldList { return h }

func (h *heldAs[T]) pass(w *Worker, from, to int) {
	emit, ok := w.lastHeld.(heldEmitter[T])
	if !ok || emit.out != h.out { // an interleaved merge passes one record at a time
		emit = heldEmitter[T]{h.out, h.out.Emitter(w)}
		w.lastHeld = emit
	}
	for i := from; i < to && w.err == nil; i++ {
		w.from = &h.origins[i]
		w.ordinal++
		emit.emit(h.values[i])
	}
}

type heldEmitter[T any] struct {
	out  *Stream[T]
	emit func(T)
}

// merged is records in the order in which the merge has released them.
type merged struct {
	runs   []heldRun
	uses   []held
	issued time.Time // the earliest of those
	memory int
}

type heldRun struct {
	held     held
	from, to int
}

// add takes some records of h, whose list that is.
func (m *merged) add(h held, list *heldList, from, to int) {
	if list.inUse != m {
		list.inUse, m.uses = m, append(m.uses, h)
		if list.users.Add(1); len(m.uses) == 1 || list.issued.Before(m.issued) {
			m.issued = list.issued
		}
	} else if last := &m.runs[len(m.runs)-1]; last.to == from && last.held == h {
		last.to = to
		return
	}
	m.runs = append(m.runs, heldRun{h, from, to})
}

func (m *merged) job(r *Run) *job {
	return &job{ctx: r.ctx, issued: m.issued, share: m.memory, early: make(chan *part), close: m.release, process: func(w *Worker) {
		for _, run := range m.runs {
			run.held.pass(w, run.from, run.to)
		}
	}}
}

func (m *merged) release() {
	for _, h := range m.uses {
		h.release()
	}
	*m = merged{}
}
