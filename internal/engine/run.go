package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine/budget"
	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/status"
)

// Config is the settings of a run, with no zero left to mean a default. Package
// weir documents them.
type Config struct {
	Workers, RecordSize, PendingBatches int
	Memory, StateCache                  int64
	CheckpointInterval, DrainTimeout    time.Duration
	Skip, Fresh, Overwrite, UntilEnd    bool
	Name, Revision                      string
	Log                                 *slog.Logger
	// State is nil if progress is kept nowhere.
	State checkpoint.Opener
	// StateDir is the absolute path of the state directory, if there is one.
	StateDir string
	// Exact holds the names of the sinks that must get nothing twice.
	Exact map[string]bool
	// Share says that the sources keep their own progress.
	Share bool
	// Epoch is set if other processes may have other partitions of the pipeline.
	Epoch *Epoch
	// Replay, if set, is read in place of the sources.
	Replay connector.Source[connector.DeadLetter]
}

// promptInterval is the longest time between checkpoints when a source cannot be
// read again: its senders wait for one, and a crash loses what none has covered.
const promptInterval = 50 * time.Millisecond

// Run is one run of a graph.
type Run struct {
	graph     *Graph
	config    Config
	batchSize int
	partSize  int // of one sink's buffer
	interval  time.Duration

	ctx         context.Context // done when nothing more may be written or committed
	abort       context.CancelCauseFunc
	reading     context.Context
	stopReading context.CancelFunc
	// A drain first has async steps start no more calls, and then ends those that run.
	starting, calling         context.Context
	stopStarting, stopCalling context.CancelFunc

	epoch      *epoch // or nil
	timerLevel int    // that of timers' results in the order of the merge
	inputs     []*input
	stages     []*stage
	asyncSteps int
	outlets    []*outlet
	authority  checkpoint.Authority
	budget     *budget.Budget
	sequencer  *sequencer
	meter      *meter
	pool       pool
	backlog    backlog
	holders    []string    // the sinks that have a holdsKey
	ticker     *time.Timer // for the next checkpoint
	// The stages lie between entrance and exit.
	entrance          *relay
	exit              chan message
	rests             rests
	restoredWatermark int64
	ending            ending
	timeGoesOn        bool // event time has not ended, in this run or, for a replay, in the last
	unprepared        bool // the output has written since the last Prepare
	// The output owns ledger. Workers see it as it was at the start.
	ledger, ledgerAtStart ledger
	repeated              sync.Once

	readers, pollers, workers, staging sync.WaitGroup
}

// NewRun prepares a run of a graph that has passed its Check.
func NewRun(g *Graph, config Config) *Run {
	r := &Run{graph: g, config: config, interval: config.CheckpointInterval, epoch: newEpoch(config.Epoch)}
	// Batches are small enough for a core's cache. Where they end shows in
	// compressed output, so it must not depend on the number of workers.
	r.batchSize = int(min(max(config.Memory/256, 4<<10), 256<<10))
	r.partSize = 4 * r.batchSize
	r.budget, r.pool.jobs, r.pool.spares = budget.New(config.Memory), make(chan *job), make(chan *Worker, spares)
	r.rests = rests{make(chan struct{}, mostAwake), make(chan chan struct{})}
	sources := g.sources
	if config.Replay != nil {
		sources = []*source{g.replaySource(config.Replay)}
	}
	for _, s := range sources {
		in := &input{source: s, label: g.label(s), places: map[string]*place{}, resumes: s.info.Replayable && !config.Share}
		if r.inputs = append(r.inputs, in); !s.info.Replayable { // each run has other records at the same offsets
			r.interval, in.branch = min(r.interval, promptInterval), rand.Uint64()
		}
	}
	for _, s := range g.allSinks() {
		r.outlets = append(r.outlets, &outlet{sink: s})
	}
	ceiling := config.PendingBatches
	if len(g.keyed) > 0 || slices.ContainsFunc(sources, func(s *source) bool { return s.ordering != nil }) {
		// Keyed steps and the merge are often slower than the input, and decoding far ahead of them only costs memory.
		ceiling = min(ceiling, 4*config.Workers)
	}
	r.sequencer = &sequencer{
		ceiling: ceiling, marks: r.epoch != nil, readers: len(sources), barriers: barriers{coming: newBarrier()},
		lanes: map[*lane]struct{}{}, changed: make(chan struct{}, 1),
		release: func(j *job) {
			j.cancel()
			for _, p := range j.parts {
				r.budget.Resize(p.memory, 0)
			}
		},
	}
	for _, in := range r.inputs {
		r.sequencer.feeding += in.weight()
	}
	r.newStages()
	r.meter = newMeter(r)
	for _, o := range r.outlets {
		o.busy = r.meter.busy(o.node)
	}
	for _, s := range r.stages {
		s.busy = r.meter.busy(&s.node)
	}
	return r
}

var errDeadline = errors.New("the drain did not end within drain_timeout")

// Do runs until the input ends, or drains when ctx is done. From then, or from a
// failure, it returns within the drain timeout, even if that leaves a goroutine
// stuck in a connector or step; nothing is committed after that.
func (r *Run) Do(ctx context.Context) error {
	r.ctx, r.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	r.reading, r.stopReading = context.WithCancel(r.ctx)
	r.starting, r.stopStarting = context.WithCancel(r.ctx)
	r.calling, r.stopCalling = context.WithCancel(r.ctx)
	defer r.meter.enter(status.Stopped)
	if e := r.epoch; e != nil {
		defer context.AfterFunc(e.Lost, func() { r.abort(context.Cause(e.Lost)) })()
	}
	result := make(chan error, 1)
	go func() {
		err := errGoexit
		defer func() { result <- err }()
		err = fault.Call(r.execute)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		r.stopReading()
	case <-r.reading.Done():
	}
	r.meter.enter(status.Draining)
	timeout := r.config.DrainTimeout
	grace := min(timeout/10, time.Second)
	outlook := "the next run writes what is missing"
	replayable := !slices.ContainsFunc(r.inputs, func(in *input) bool { return !in.info.Replayable })
	if !replayable {
		outlook = "what was read since the last checkpoint has to be sent again"
	}
	late := fmt.Errorf("%w (%v), and %s", errDeadline, timeout, outlook)
	// Keyed steps may be far behind the input. What they have not got to is left to the next run, if that will have it.
	leave := func(stop context.CancelFunc) {
		if r.epoch != nil || len(r.stages) > 0 && (replayable || r.config.State != nil) {
			r.sequencer.hurry()
			stop()
			r.wakeAll()
		}
	}
	starting, calling := grace, timeout/2-grace
	if r.epoch != nil { // other processes are waiting to take over
		starting, calling = 0, min(calling, 2*time.Second)
	}
	for _, phase := range []struct {
		after time.Duration
		then  func()
	}{
		{starting, func() { leave(r.stopStarting) }},
		{calling, func() { r.sequencer.hurry(); leave(r.stopCalling) }},
		{timeout - starting - calling - grace, func() { r.abort(late) }},
		{grace, func() {}},
	} {
		select {
		case err := <-result:
			return err
		case <-time.After(phase.after):
			phase.then()
		}
	}
	if cause := context.Cause(r.ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return late
}

func (r *Run) execute() (err error) {
	var opened []func() error
	defer func() {
		r.abort(err)
		// The first failure is the cause; what failed since did so because of it.
		// At the deadline, though, err tells what the drain was waiting for.
		switch cause := context.Cause(r.ctx); {
		case err == nil || errors.Is(err, cause):
		case errors.Is(cause, errDeadline):
			err = fmt.Errorf("%w: %w", cause, err)
		default:
			err = cause
		}
		r.staging.Wait()
		r.sequencer.close()
		r.readers.Wait()
		r.pollers.Wait()
		close(r.pool.jobs)
		r.workers.Wait()
		for _, closeIt := range slices.Backward(opened) {
			err = errors.Join(err, fault.Call(closeIt))
		}
	}()
	readers, err := r.start(func(closeIt func() error) { opened = append(opened, closeIt) })
	if err != nil {
		return err
	}
	r.meter.enter(status.Running)
	r.startWorkers()
	for i, in := range r.inputs {
		r.spawn(&r.readers, func() {
			defer func() { r.sequencer.readerEnded(in, r.reading.Err() == nil) }()
			if err := fault.Call(func() error { return readers[i].run(r, in) }); err != nil && r.reading.Err() == nil {
				r.abort(fmt.Errorf("%s: %w", in.name, err))
			}
		})
	}
	return r.output()
}

var errGoexit = errors.New("a step or connector ended its goroutine with runtime.Goexit")

func (r *Run) spawn(group *sync.WaitGroup, f func()) {
	group.Go(func() {
		returned := false
		defer func() {
			if !returned {
				r.abort(errGoexit)
			}
		}()
		f()
		returned = true
	})
}

// tolerant reports whether the run goes on past a bad record.
func (r *Run) tolerant() bool { return r.config.Skip || r.graph.letters != nil }
