package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine/async"
	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/keep"
	"github.com/weir/weir/internal/pace"
	"github.com/weir/weir/internal/steady"
	"github.com/weir/weir/status"
)

// This file is the task of an async step: the one goroutine that schedules its events.
// The calls are in calls.go, and what follows them is in finalize.go.

type asyncOperator[K, In, Out any] struct {
	*stage
	step  *Keyed[K, In, Out]
	limit int64 // of queued
	pace  *pace.Pace

	mu        sync.Mutex
	scheduler *async.Scheduler[payload[K, In, Out]]
	callers   callers
	queued    atomic.Int64 // bytes

	// The rest is the task's own.
	sequence uint64 // of the next event
	unsaved  uint64 // the sequence number from which no checkpoint has seen events
	edits    *checkpoint.Edits
	events   []*event[K, In, Out] // scratch
	free     []*event[K, In, Out]
	log      []status.Transition

	harvest  *harvest[Out] // nil if it would be empty
	gauge    keep.Gauge[Out]
	issued   int64 // the earliest of the harvest's events
	reaped   time.Duration
	harvests sync.Pool
	outbox   []message

	timerFloors map[int64]int // counts unfinished timers by their floor

	halted bool // a failure is on its way to stop the run
	ending bool // the end of the input has come
	ended  bool // and has been passed on
}

type event[K, In, Out any] = async.Event[payload[K, In, Out]]

type payload[K, In, Out any] struct {
	call   Call[K, Out]
	value  In
	timer  *state.Timer // nil for a record
	origin origin
	size   int
	bad    *badRecord
	// floor is how far the watermark may go while it is unfinished.
	floor  int64
	issued int64 // when its batch was polled
}

const (
	// gathering is the least time between two harvests, so that a busy step makes few batches.
	gathering = 5 * time.Millisecond
	// A step takes no more batches while it has readyEnough events, and two for each slot, that need only a slot.
	readyEnough = 1024
	// spareEvents is how many events are kept for reuse.
	spareEvents = 16 << 10
)

func newAsyncOperator[K, In, Out any](s *stage, step *Keyed[K, In, Out]) operator {
	return &asyncOperator[K, In, Out]{
		stage: s, step: step, limit: cmp.Or(s.Async.QueueBytes, max(s.run.config.Memory/4/int64(s.run.asyncSteps), 1)), pace: pace.New(s.Async.Rate),
		scheduler: async.New[payload[K, In, Out]](s.started, s.Async.Listen != nil), callers: callers{work: make(chan struct{}, 1)},
		edits: new(checkpoint.Edits), timerFloors: map[int64]int{}, reaped: -gathering,
	}
}

func (s *stage) clock() time.Duration { return time.Since(s.started) }

func (o *asyncOperator[K, In, Out]) serve() error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	defer func() { o.run.budget.Hold(-int(o.queued.Load())) }()
	most := max(o.limit, o.queued.Load()) + o.run.config.Memory/4
	for {
		if err := o.turn(alarm); err != nil {
			return err
		}
		var in <-chan message
		var inbound <-chan delivery
		var out chan<- message
		var first message
		if len(o.outbox) > 0 {
			out, first = o.pending, o.outbox[0]
		} else if o.queued.Load() < most || o.run.starting.Err() != nil {
			// The sequencer holds batches back much sooner, so that barriers get through.
			// Only records that each have very many results come this far.
			in, inbound = o.in, o.inbound()
		}
		select {
		case m := <-in:
			if err := o.take(m); err != nil {
				return err
			}
		case d := <-inbound:
			if p, ok := d.parcel.(*parcel[In]); ok {
				o.queueParcel(p)
			}
			o.advance(o.received(d))
		case out <- first:
			o.outbox = o.outbox[:copy(o.outbox, o.outbox[1:])]
		case <-o.wake:
		case <-alarm.C:
		case <-o.run.ctx.Done():
			return context.Cause(o.run.ctx)
		}
	}
}

// turn does all that needs no waiting, and sets the alarm for what comes with time.
func (o *asyncOperator[K, In, Out]) turn(alarm *time.Timer) error {
	now := o.clock()
	o.ending = o.ending || o.end()
	settled, err := o.finalize(now)
	if err != nil {
		return err
	}
	timer, waiting, err := o.queueTimers()
	if err != nil {
		return err
	}
	// A watermark follows the results before it, so it waits for a harvest that is being gathered.
	if o.harvest == nil || o.ending && settled {
		o.passWatermark(now)
	}
	if o.ending && !o.ended && settled && !waiting {
		o.reap(now)
		o.ended, o.outbox = true, append(o.outbox, o.ends())
	}
	if o.harvest != nil && len(o.outbox) == 0 {
		if left := o.reaped + gathering - now; left > 0 && !o.halted && !o.ripe() && steady.Of(o.run.ctx) == nil {
			alarm.Reset(min(left, timer))
			return nil
		}
		o.reap(now)
		o.passWatermark(now)
	}
	alarm.Reset(timer)
	return nil
}

// floor returns how far the watermark could go if no event were unfinished.
func (o *asyncOperator[K, In, Out]) floor() int64 {
	if o.EventTime && o.step.OnTimer != nil {
		if next := o.nextTimer(); next <= o.arrived {
			return merge.Plus(next, -1)
		}
	}
	return o.arrived
}

// passWatermark passes on as much of the watermark as the unfinished events allow.
func (o *asyncOperator[K, In, Out]) passWatermark(now time.Duration) {
	if o.arrived == o.passed || o.ended {
		return
	}
	held := o.floor()
	for floor := range o.timerFloors {
		held = min(held, floor)
	}
	o.mu.Lock()
	if e := o.scheduler.Oldest(); e != nil {
		held = min(held, e.Payload.floor)
	}
	o.mu.Unlock()
	if m, moved := o.announce(held); moved {
		o.reap(now)
		o.outbox = append(o.outbox, m)
	}
}

func (o *asyncOperator[K, In, Out]) take(m message) error {
	switch {
	case m.ended:
		o.lineEnded = true
		return nil
	case m.reopened:
		o.reopen()
	case m.watermark != nil:
		o.advance(*m.watermark)
		return nil
	case m.barrier != nil:
		o.reap(o.clock())
		if err := o.save(m.barrier); err != nil {
			return err
		}
	case m.part != nil:
		if p := takeParcel[In](o.stage, m.part); p != nil {
			o.queueParcel(p)
		}
	}
	o.outbox = append(o.outbox, m)
	return nil
}

// newEvent returns an event that only lacks its value or timer. It copies key.
func (o *asyncOperator[K, In, Out]) newEvent(key []byte, hash uint64, from *origin, now int64, size int) (e *event[K, In, Out]) {
	if n := len(o.free); n > 0 {
		e, o.free = o.free[n-1], o.free[:n-1]
	} else {
		e = new(event[K, In, Out])
		e.Payload.call = Call[K, Out]{scope: Scope{stage: o.stage, origin: &e.Payload.origin}, keys: o.step.keys, timers: o.step.OnTimer != nil}
	}
	p, s := &e.Payload, &e.Payload.call.scope
	p.origin, p.size, p.floor, s.closing = *from, size+int(unsafe.Sizeof(*e)), o.arrived, o.arrived == closing
	s.seen, p.issued = o.watermark, now
	s.key, s.hash, s.now, s.keyed = append(s.key[:0], key...), hash, now, !codec.IsNull(key)
	return e
}

func (o *asyncOperator[K, In, Out]) queueParcel(p *parcel[In]) {
	now, issued := time.Now().UnixNano(), cmp.Or(p.issued, time.Now()).UnixNano()
	o.events = o.events[:0]
	for i := range p.items {
		it := &p.items[i]
		e := o.newEvent(p.key(it), it.hash, &it.origin, now, it.size)
		e.Payload.value, e.Payload.issued, o.events = it.value, issued, append(o.events, e)
	}
	o.queue(o.events)
	o.run.budget.Resize(p.memory, 0)
	o.step.recycle(p)
}

// queueTimers queues some that are due. It returns how long the next may be left, and whether there is one.
func (o *asyncOperator[K, In, Out]) queueTimers() (left time.Duration, waiting bool, err error) {
	const never = time.Hour
	if o.step.OnTimer == nil {
		return never, false, nil
	}
	now := time.Now().UnixNano()
	next, floor := o.nextTimer(), o.floor()
	if waiting = o.awaits(next); !waiting || !o.mayFire() {
		return never, waiting, nil
	} else if next > o.dueBy(now) {
		return time.Duration(next - now), true, nil
	}
	o.events = o.events[:0]
	for _, shard := range o.shards {
		due, err := shard.Due(o.dueBy(now), timersAtOnce)
		if err != nil {
			return 0, false, err
		}
		for _, t := range due {
			hash := state.Hash(t.Key)
			e := o.newEvent(t.Key, hash, new(o.timerOrigin(t, hash)), now, 2*(len(t.Key)+len(t.Name)))
			e.Payload.timer, e.Payload.floor, o.events = &t, floor, append(o.events, e)
			e.Payload.call.scope.seen = t.At - 1
			o.timerFloors[floor]++
		}
	}
	o.queue(o.events)
	o.weigh()
	return 0, true, nil
}

func (o *asyncOperator[K, In, Out]) queue(events []*event[K, In, Out]) {
	now, bytes := o.clock(), 0
	o.mu.Lock()
	for _, e := range events {
		if s := &e.Payload.call.scope; s.keyed {
			o.scheduler.AddKeyed(e, o.sequence, s.hash, now)
		} else {
			o.scheduler.Add(e, o.sequence, now)
		}
		o.sequence++
		bytes += e.Payload.size
	}
	o.mu.Unlock()
	o.hold(bytes)
}

func (o *asyncOperator[K, In, Out]) hold(bytes int) {
	if bytes != 0 {
		o.queued.Add(int64(bytes))
		o.run.budget.Hold(bytes)
	}
}

func (o *asyncOperator[K, In, Out]) describe(now time.Time) status.AsyncStep {
	o.mu.Lock()
	defer o.mu.Unlock()
	s, longest := o.scheduler.Describe(now.Sub(o.started))
	s.Name, s.Concurrency, s.Rate, s.QueuedBytes = o.Name, o.Async.Concurrency, o.Async.Rate, o.queued.Load()
	var hot *hotKey
	if longest != nil {
		unfinished := 0
		for _, events := range s.Events {
			unfinished += events
		}
		hot = &hotKey{slices.Clone(longest.Payload.call.scope.key), float64(s.LongestQueue) / float64(unfinished), now}
	}
	o.hot.Store(hot)
	return s
}
