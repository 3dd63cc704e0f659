package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine/tracker"
	"github.com/weir/weir/internal/fault"
)

// job is a batch on its way from its lane to the sinks.
type job struct {
	lane      *lane
	ticket    *tracker.Ticket[*job]
	issued    time.Time
	position  []byte
	committed func()
	size      int
	share     int // of the budget, until its parts take that over

	records interface {
		connector.Origin
		Close()
	}
	process func(*Worker)

	// A job that is dropped will not be written.
	ctx     context.Context
	cancel  context.CancelFunc
	dropped atomic.Bool

	// early brings parts before the worker is done, and is closed when it has set
	// parts, which holds the rest, and err.
	early chan *part
	parts []*part
	err   error
	done  bool // guarded by the sequencer
}

// part is the results of a batch or, if they are many, of some of it.
type part struct {
	outputs        []output // by sink
	bad            []badRecord
	badSize        int
	read, filtered int64
	replayed       []int64 // numbers of dead letters
	memory         int
}

type output struct {
	buffer  buffer
	records int64
	bytes   int
}

// tally counts what became of records: kept ones went to a sink or were bad.
type tally struct{ kept, filtered int64 }

// Worker runs the steps over one batch at a time. It has its own instance of
// each, fused into one chain of calls.
type Worker struct {
	run   *Run
	chain map[any]any

	job      *job
	part     *part
	tally    tally
	ordinal  int64
	replayed *connector.Meta
	err      error // ends the job, and the run
}

// Meta tells where the record in hand came from.
func (w *Worker) Meta() connector.Meta {
	if w.replayed != nil {
		return *w.replayed
	}
	meta := w.job.records.Meta()
	meta.Source, meta.Lane = w.job.lane.input.name, w.job.lane.id
	return meta
}

// Ordinal differs between the source records of one part, and is cheaper to ask
// for than Meta. Package trail uses it.
func (w *Worker) Ordinal() int64 { return w.ordinal }

func (w *Worker) do(j *job) {
	if w.chain == nil {
		w.chain = map[any]any{}
	}
	w.job, w.part, w.tally, w.err = j, w.run.newPart(), tally{}, nil
	if j.records != nil {
		if err := fault.Call(w.process); err != nil {
			j.err = fmt.Errorf("%s: %w", j.lane, err)
		} else {
			j.err = w.err
		}
	}
	// The last part takes over the input's share, which stays the least because
	// what a sink keeps of a record is not always known.
	w.part.memory = max(j.share, w.part.memory)
	w.run.budget.Resize(j.share, w.part.memory)
	j.parts = append(j.parts, w.part)
	w.job, w.part = nil, nil
	close(j.early)
	j.lane.busy.Add(-1)
	w.run.pool.finished.Add(1)
	w.run.sequencer.processed(j)
}

func (w *Worker) process() error {
	defer w.job.records.Close()
	// Steps catch their own panics. After one in decoding, the batch cannot go on.
	if err := fault.Call(func() error { w.job.process(w); return nil }); err != nil {
		w.err = fmt.Errorf("%s: %w", w.Meta().Position(), err)
	}
	w.part.filtered = w.tally.filtered
	return w.seal()
}

func (r *Run) newPart() *part { return &part{outputs: make([]output, len(r.graph.sinks))} }

func (w *Worker) seal() error {
	w.part.memory = w.part.badSize
	for i := range w.part.outputs {
		if out := &w.part.outputs[i]; out.buffer != nil {
			out.bytes = out.buffer.Len()
			memory, err := out.buffer.Seal()
			if err != nil {
				return fmt.Errorf("%s: %w", w.run.outlets[i].name, err)
			}
			w.part.memory += memory
		}
	}
	return nil
}

// hand waits for the batch's turn at the sinks and gives them p, which may be
// nil. It reports false if the job is dropped first.
func (w *Worker) hand(p *part) bool {
	w.run.sequencer.askTurn(w.job)
	select {
	case w.job.early <- p:
		return true
	case <-w.job.ctx.Done():
		return false
	}
}

// flush starts a new part. While the budget is spent it hands the others over, so
// that a batch may yield any number of results.
func (w *Worker) flush() {
	if w.err = fault.Call(w.seal); w.err != nil {
		return
	}
	j := w.job
	w.run.budget.Resize(0, w.part.memory)
	j.parts, w.part = append(j.parts, w.part), w.run.newPart()
	for len(j.parts) > 0 && w.run.budget.Used() > w.run.config.Memory {
		if !w.hand(j.parts[0]) {
			w.err = j.ctx.Err()
			return
		}
		j.parts = j.parts[1:]
	}
}

// fail applies the error policy to the record in hand.
func (w *Worker) fail(letter connector.DeadLetter, err error) {
	bad := badRecord{letter, err}
	w.tally.kept++
	switch {
	case w.err != nil:
	case fault.KindOf(err, fault.BadRecord) == fault.Fatal:
		w.err = bad.located()
	case !w.run.tolerant():
		w.err = bad
	default:
		w.part.bad = append(w.part.bad, bad)
		if w.part.badSize += bad.size(); w.part.badSize > w.run.partSize {
			w.flush()
		}
	}
}
