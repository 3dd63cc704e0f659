package engine

import (
	"time"
	"unsafe"

	"github.com/weir/weir/internal/engine/async"
	"github.com/weir/weir/internal/keep"
)

// This file is what an async step's task does with the calls that are over.

// finalize deals with the events whose calls are over, and lets others start. It reports
// whether nothing is left that this run would wait for.
func (o *asyncOperator[K, In, Out]) finalize(now time.Duration) (settled bool, err error) {
	o.events = o.events[:0]
	if !o.ended { // what returns after that stays unfinished
		o.mu.Lock()
		o.events = o.scheduler.Finalize(o.events, now)
		o.mu.Unlock()
	}
	bytes, wrote := 0, false
	for _, e := range o.events {
		wrote = wrote || e.Payload.call.scope.view.Buffered()
		o.apply(e)
		bytes += e.Payload.size
	}
	if o.hold(-bytes); wrote {
		o.weigh()
	}
	slots, stopping := o.Async.Concurrency, o.stopping()
	if stopping || o.halted || !o.unhindered() || len(o.outbox) > 0 && o.ripe() {
		slots = 0
	}

	o.mu.Lock()
	s := o.scheduler
	for _, e := range o.events {
		c := &e.Payload.call
		s.Done(e, len(c.outputs) > 0 || c.scope.view.Buffered(), now)
	}
	s.Slots, o.log = slots, s.Transitions(o.log)
	o.rouse()
	ready, running := s.Count(async.ToProcess), s.Count(async.Processing)+s.Count(async.ToFinalize)+s.Count(async.Failed)-o.callers.abandoned
	settled, err = s.Idle() || stopping && running == 0 || o.run.calling.Err() != nil, s.Bug()
	o.mu.Unlock()

	o.free = append(o.free, o.events[:min(len(o.events), spareEvents-len(o.free))]...)
	for _, t := range o.log {
		o.Async.Listen(t)
	}
	if full := o.queued.Load() >= o.limit || ready >= readyEnough+2*o.Async.Concurrency; o.full.Swap(full) != full {
		o.run.wakeAll()
	}
	return settled, err
}

// apply moves an event's writes to its shard and its outputs to the harvest, and empties it.
func (o *asyncOperator[K, In, Out]) apply(e *event[K, In, Out]) {
	p, c := &e.Payload, &e.Payload.call
	if o.harvest == nil {
		o.harvest, o.gauge, o.issued = newHarvest[Out](&o.harvests, 1), keep.Gauge[Out]{}, p.issued
	}
	o.issued = min(o.issued, p.issued)
	c.scope.view.Apply()
	h, s := o.harvest, &o.harvest.sheaves[0]
	for i := range c.outputs {
		o.gauge.Add(&c.outputs[i])
	}
	h.order, s.outputs = append(h.order, 0), append(s.outputs, c.outputs...)
	to := extend(&s.calls)
	to.origin, to.outputs, to.filters, to.extra, to.bad = p.origin, int32(len(c.outputs)), p.timer == nil, false, p.bad
	if p.timer != nil {
		if o.timerFloors[p.floor]--; o.timerFloors[p.floor] == 0 {
			delete(o.timerFloors, p.floor)
		}
	}
	if p.bad != nil && o.run.stops(p.bad.cause) {
		o.halted = true
	}
	if p.timer == nil && e.Sequence() < o.unsaved {
		o.forget(e)
	}
	var none In
	if c.discard(0); cap(c.outputs) > 16 || cap(c.scope.Scratch)+cap(c.scope.key) > 1<<10 { // the event is kept for reuse
		c.outputs, c.scope.Scratch, c.scope.key = nil, nil, nil
	}
	p.value, p.timer, p.bad, p.origin = none, nil, nil, origin{}
}

func (o *asyncOperator[K, In, Out]) harvested() int {
	return o.gauge.Bytes() + len(o.harvest.order)*int(unsafe.Sizeof(outcome{}))
}

// ripe reports whether the harvest is as large as a batch may be.
func (o *asyncOperator[K, In, Out]) ripe() bool {
	return o.harvest != nil && o.harvested() >= o.run.batchSize
}

// reap sends the harvest on its way.
func (o *asyncOperator[K, In, Out]) reap(now time.Duration) {
	if o.harvest == nil {
		return
	}
	j := o.harvest.job(o.run, o.step.out, o.harvested(), time.Unix(0, o.issued))
	o.run.budget.Resize(0, j.share)
	o.launch(j)
	o.harvest, o.reaped, o.outbox = nil, now, append(o.outbox, message{job: j})
}
