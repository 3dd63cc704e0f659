package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// message is what travels from the sequencer through every stage to the output. One field is set.
type message struct {
	part    *part
	barrier *barrier
	// ended says that no more input comes. A stage passes it on after its last result.
	ended bool
	// over is the last message, with the run's result.
	over *error
	// job stands for its parts, until it leaves the stage that made it.
	job *job
}

// stage is a keyed step in one run. Stages form one line, in the order in which their steps
// were added, whatever the shape of the graph. So each has one input, and a barrier needs
// no aligning. A stage takes its own parcel out of each part, and puts its results behind it.
type stage struct {
	*KeyedStep
	run      *Run
	operator operator
	saved    savedStep
	started  time.Time

	// Each shard is a task's. owners has its index for each range of keys.
	shards []*state.Shard
	owners [state.Ranges]uint8

	in      <-chan message
	pending chan message
	out     chan message
	wake    chan struct{}
	workers chan *Worker

	// full says that an async step has enough to do, and crowded that changes to state
	// need a checkpoint. Either keeps the sequencer from handing out batches.
	full, crowded atomic.Bool
	// horizon is the time past which no timer fires: that of the input's end.
	horizon int64
}

// operator is the part of a stage that knows its types.
type operator interface {
	// restore follows the opening of the shards.
	restore() error
	// serve takes the stage's input until the run is over.
	serve() error
}

func (r *Run) newStages() {
	r.entrance = make(chan message)
	r.exit = r.entrance
	for i, step := range r.graph.keyed {
		// A parcel takes two places: that of the rest of its part, and that of its results.
		depth := 2 * (r.config.Workers + 1)
		s := &stage{
			KeyedStep: step, run: r, started: time.Now(), horizon: math.MaxInt64,
			in: r.exit, pending: make(chan message, depth), out: make(chan message), wake: make(chan struct{}, 1), workers: make(chan *Worker, depth+2),
		}
		if i == len(r.graph.keyed)-1 {
			// Stages work on through a commit. A batch with very many results fills this past the budget.
			s.out = make(chan message, min(r.config.Memory/8/int64(r.partSize), 32))
		}
		if r.stages, r.exit = append(r.stages, s), s.out; step.Async != nil {
			r.asyncSteps++
		}
	}
	for _, s := range r.stages {
		s.operator = s.newOperator(s)
	}
}

// open follows the run's first checkpoint.
func (s *stage) open() error {
	c := s.run.config
	tasks := min(c.Workers, state.Ranges)
	for task := range tasks {
		first, next := task*state.Ranges/tasks, (task+1)*state.Ranges/tasks
		shard, err := state.Open(state.Options{
			Store: s.run.authority, Step: s.saved.ID, First: first, Last: next - 1,
			Memory: c.StateCache / 2 / int64(len(s.run.stages)*tasks), Shared: s.Async != nil,
		})
		if err != nil {
			return err
		}
		s.shards = append(s.shards, shard)
		for keyRange := first; keyRange < next; keyRange++ {
			s.owners[keyRange] = uint8(task)
		}
	}
	return s.operator.restore()
}

func (s *stage) start() {
	r := s.run
	for _, loop := range []func() error{s.operator.serve, s.forward} {
		r.spawn(&r.staging, func() {
			if err := fault.Call(loop); err != nil {
				r.abort(fmt.Errorf("%s: %w", s.Name, err))
			}
		})
	}
}

func (s *stage) shard(hash uint64) *state.Shard { return s.shards[s.owners[rangeOf(hash)]] }

// takeParcel returns the stage's parcel, or nil. Its share of the budget goes with it.
func takeParcel[T any](s *stage, from *part) *parcel[T] {
	p, _ := from.parcels[s.index].(*parcel[T])
	if p != nil {
		from.parcels[s.index] = nil
		from.memory -= p.memory
	}
	return p
}

// launch has a worker do j, whose place in pending is taken or about to be.
func (s *stage) launch(j *job) {
	var w *Worker
	select {
	case w = <-s.workers:
	default:
		w = &Worker{run: s.run}
	}
	s.run.spawn(&s.run.staging, func() {
		w.work(j, s)
		select {
		case s.workers <- w:
		default:
		}
	})
}

func (s *stage) String() string { return s.Name }

// forward passes messages on in order, and for a job its parts.
func (s *stage) forward() error {
	r := s.run
	send := func(p *part) error { return r.send(s.out, message{part: p}) }
	for {
		var m message
		select {
		case m = <-s.pending:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
		j := m.job
		if j == nil {
			if err := r.send(s.out, m); err != nil {
				return err
			}
			continue
		}
		_, err := r.earlyParts(j, send)
		if err == nil && (j.err == nil || r.countBad(j.err)) {
			err = j.lastParts(send)
		}
		if err != nil {
			return err
		}
		if j.err != nil {
			// State has gone on without the record that failed, so no later result or barrier may pass.
			return r.send(s.out, message{over: &j.err})
		}
	}
}

func (r *Run) send(to chan<- message, m message) error {
	select {
	case to <- m:
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// eachTask runs do for the tasks that are busy, side by side, and waits for them.
func (s *stage) eachTask(busy func(task int) bool, do func(task int)) {
	var others sync.WaitGroup
	own := -1
	for task := range s.shards {
		switch {
		case !busy(task):
		case own < 0:
			own = task
		default:
			s.run.spawn(&others, func() { do(task) })
		}
	}
	defer others.Wait()
	if own >= 0 {
		do(own)
	}
}

// freeze gives b the changes to state. A run that keeps no progress saves them only to make room.
func (s *stage) freeze(b *barrier) error {
	now, needed := time.Now().UnixNano(), s.run.config.State != nil || s.crowded.Load()
	frozen := make([]struct {
		edits     *checkpoint.Edits
		committed func()
		err       error
	}, len(s.shards))
	s.eachTask(func(int) bool { return true }, func(task int) {
		if f := &frozen[task]; needed {
			f.err = s.shards[task].Sweep(now)
			f.edits, f.committed = s.shards[task].Freeze()
		}
	})
	for _, f := range frozen {
		if f.err != nil {
			return f.err
		} else if f.edits != nil {
			b.edits, b.committed = append(b.edits, f.edits), append(b.committed, f.committed)
		}
	}
	s.weigh()
	return nil
}

// weigh asks for a checkpoint if the shards need one.
func (s *stage) weigh() {
	crowded := slices.ContainsFunc(s.shards, (*state.Shard).Crowded)
	if s.crowded.Swap(crowded) == crowded {
		return
	}
	if crowded {
		s.run.sequencer.tick()
	}
	s.run.wakeAll()
}

// unhindered reports whether the steps that s feeds can take more.
func (s *stage) unhindered() bool {
	return !slices.ContainsFunc(s.feeds, func(i int) bool { return s.run.stages[i].full.Load() })
}

// timersAtOnce bounds how many timers of one task come due in one turn.
const timersAtOnce = 1024

// nextTimer returns when a timer may be due. It reports false if none will fire in this run,
// unless one is set.
func (s *stage) nextTimer() (int64, bool) {
	next := int64(math.MaxInt64)
	for _, shard := range s.shards {
		next = min(next, shard.NextTimer())
	}
	return next, next < math.MaxInt64 && next <= s.horizon && s.run.starting.Err() == nil
}

// mayFire reports whether there is room for what timers bring.
func (s *stage) mayFire() bool { return !s.crowded.Load() && !s.full.Load() && s.unhindered() }

// hasRoom reports whether the stages can take another batch. While a drain leaves
// events for the next run, they take all that comes.
func (r *Run) hasRoom() bool {
	return !slices.ContainsFunc(r.stages, func(s *stage) bool { return s.crowded.Load() || s.full.Load() && r.starting.Err() == nil })
}

func (r *Run) wakeAll() {
	signal(r.sequencer.changed)
	for _, s := range r.stages {
		signal(s.wake)
	}
}
