package engine

import (
	"errors"
	"fmt"
	"math"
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
var earliest, latest = time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// closing is the watermark at the input's end. It passes every timer.
const closing = math.MaxInt64 - 1

// AddOrdered adds the step at which the records of in wait for the merge, and get their time
// unless timeOf is nil. They come out of out.
func AddOrdered[T any](g *Graph, in, out *Stream[T], name string, timeOf connector.Derive[T, time.Time]) *Step {
	return AddStep(g, in, name, func(w *Worker) func(T) error {
		copier, emit := keep.NewCopier[T](false), out.Emitter(w)
		var when func(T, connector.Origin) (time.Time, error)
		if timeOf != nil {
			when = timeOf()
		}
		var last origin
		var ordinal int64
		var density float64 // records for each byte of the last batch
		return func(v T) error {
			v, bytes := copier.Copy(v)
			t := int64(merge.Dawn)
			if when != nil {
				at, err := when(v, w)
				switch {
				case err != nil:
					return err
				case at.IsZero():
					return errors.New("the record has no time")
				case at.Before(earliest) || !at.Before(latest):
					return fmt.Errorf("the time %s is outside the years %d to %d", at.Format(time.RFC3339), earliest.Year(), latest.Year()-1)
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
				room := min(int(1.1*density*float64(w.job.size))+1, 16<<10)
				h = &heldAs[T]{heldList{origins: make([]origin, 0, room)}, make([]T, 0, room), out}
				w.part.held = h
			}
			w.locateNext(&last, &ordinal, 0)
			o := extend(&h.origins)
			*o = last
			o.time, h.values = t, append(h.values, v)
			h.memory += bytes + int(unsafe.Sizeof(last)) + last.weight()
			density = float64(len(h.values)) / float64(max(w.job.size, 1))
			w.tally.kept++
			return nil
		}
	})
}

// held is a batch's records that wait for the merge.
type held interface {
	list() *heldList
	pass(w *Worker, from, to int)
}

type heldList struct {
	origins []origin
	memory  int
}

type heldAs[T any] struct {
	heldList
	values []T
	out    *Stream[T]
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
	memory int
}

type heldRun struct {
	held     held
	from, to int
}

func (m *merged) add(h held, i int) {
	if n := len(m.runs); n > 0 && m.runs[n-1].held == h && m.runs[n-1].to == i {
		m.runs[n-1].to++
	} else {
		m.runs = append(m.runs, heldRun{h, i, i + 1})
	}
}

func (m merged) job(r *Run) *job {
	return &job{ctx: r.ctx, share: m.memory, early: make(chan *part), close: func() {}, process: func(w *Worker) {
		for _, run := range m.runs {
			run.held.pass(w, run.from, run.to)
		}
	}}
}
