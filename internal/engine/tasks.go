package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// syncOperator runs a keyed step's function on its tasks. They take one parcel at a time,
// side by side, and between parcels the stage's own goroutine has all shards to itself.
type syncOperator[K, In, Out any] struct {
	*stage
	step     *Keyed[K, In, Out]
	tasks    []*Call[K, Out]
	due      [][]state.Timer // of each task, in order: those that a turn had no room for
	harvests sync.Pool
	slice    int         // how many calls go into a harvest
	halted   atomic.Bool // a failure is on its way to stop the run
	ending   bool        // the end of the input has come, and is not yet passed on
}

func newSyncOperator[K, In, Out any](s *stage, step *Keyed[K, In, Out]) operator {
	return &syncOperator[K, In, Out]{stage: s, step: step, slice: 16}
}

func (o *syncOperator[K, In, Out]) restore() error {
	for range o.shards {
		o.tasks = append(o.tasks, &Call[K, Out]{scope: Scope{stage: o.stage, keyed: true}, keys: o.step.keys, timers: o.step.OnTimer != nil})
	}
	o.due = make([][]state.Timer, len(o.tasks))
	return nil
}

func (o *syncOperator[K, In, Out]) serve() error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		o.ending = o.ending || o.end()
		next := o.firstTimer()
		waiting := o.awaits(next)
		switch alarm.Stop(); {
		case !waiting || !o.mayFire():
		case o.EventTime:
			alarm.Reset(0)
		default:
			alarm.Reset(time.Until(time.Unix(0, next)))
		}
		if overdue := waiting && o.EventTime; o.overdue.Swap(overdue) != overdue {
			signal(o.run.sequencer.changed)
		}
		var err error
		if !o.EventTime || next > o.arrived {
			next = merge.Never
		}
		if m, moved := o.announce(merge.Plus(next, -1)); moved {
			err = o.pass(m)
		}
		if o.ending && !waiting && err == nil {
			o.ending = false
			err = o.pass(o.ends())
		}
		if err != nil {
			return err
		}
		select {
		case m := <-o.in:
			err = o.take(m)
		case d := <-o.inbound():
			err = o.takeDelivery(d)
		case <-alarm.C:
			err = o.fire()
		case <-o.wake:
		case <-o.run.ctx.Done():
			err = context.Cause(o.run.ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (o *syncOperator[K, In, Out]) take(m message) error {
	var p *parcel[In]
	switch {
	case m.ended:
		o.lineEnded = true
		return nil
	case m.reopened:
		o.reopen()
	case m.watermark != nil:
		return o.takeWatermark(*m.watermark)
	case m.barrier != nil:
		if err := o.freeze(m.barrier); err != nil {
			return err
		}
	case m.part != nil:
		p = takeParcel[In](o.stage, m.part)
	}
	if err := o.pass(m); err != nil || p == nil {
		return err
	}
	return o.process(p)
}

func (o *syncOperator[K, In, Out]) takeWatermark(watermark int64) (err error) {
	for o.advance(watermark); o.EventTime && err == nil && o.awaits(o.firstTimer()) && o.mayFire(); {
		err = o.fire()
	}
	return err
}

func (o *syncOperator[K, In, Out]) takeDelivery(d delivery) error {
	if p, ok := d.parcel.(*parcel[In]); ok {
		if err := o.process(p); err != nil {
			return err
		}
	}
	return o.takeWatermark(o.received(d))
}

// process takes p in slices, whose results are each about as large as a part.
func (o *syncOperator[K, In, Out]) process(p *parcel[In]) error {
	noteHotKey(o.stage, p)
	err, issued := o.fire(), cmp.Or(p.issued, time.Now())
	for items := p.items; len(items) > 0 && err == nil && !o.halted.Load(); {
		n := min(len(items), o.slice)
		err = o.reap(o.processSlice(p, items[:n]), issued)
		items = items[n:]
	}
	o.run.budget.Resize(p.memory, 0)
	o.step.recycle(p)
	return err
}

func (o *syncOperator[K, In, Out]) processSlice(p *parcel[In], items []item[In]) *harvest[Out] {
	h, now := newHarvest[Out](&o.harvests, len(o.tasks)), time.Now().UnixNano()
	var busy [state.Ranges]bool
	for i := range items {
		task := o.owners[rangeOf(items[i].hash)]
		h.order, busy[task] = append(h.order, task), true
	}
	o.eachTask(func(task int) bool { return busy[task] }, func(task int) {
		// The sheaf is copied, so that tasks do not write to one cache line.
		c, s := o.tasks[task], h.sheaves[task]
		c.outputs, c.scope.now = s.outputs, now
		for i := 0; i < len(items) && !c.stopped; i++ {
			if int(h.order[i]) != task {
				continue
			}
			it, seen := &items[i], o.seen(&items[i].origin)
			c.scope.key, c.scope.hash = p.key(it), it.hash
			if c.timers && c.scope.listsTimers() && !o.fireListed(c, &it.origin, seen, &s) {
				break
			}
			c.scope.origin, c.scope.seen = &it.origin, seen
			o.call(c, it.value, nil, extend(&s.calls))
		}
		s.outputs, c.outputs = c.outputs, nil
		h.sheaves[task] = s
	})
	return h
}

// seen returns the watermark as a record's call is to see it.
func (o *syncOperator[K, In, Out]) seen(record *origin) int64 {
	switch {
	case o.Derived: // its timers may still need what has expired since
		return min(o.watermark, o.passed)
	case o.trailing:
		return o.watermark
	}
	return record.watermark
}

// call deals with a record or, if t is set, with a timer.
func (o *syncOperator[K, In, Out]) call(c *Call[K, Out], v In, t *state.Timer, to *outcome) {
	before := len(c.outputs)
	var bad *badRecord
	if err := o.step.try(c, v, t, c.scope.now); err != nil {
		bad = o.recover(c, v, t, before, err)
	} else {
		bad = c.scope.rejected
	}
	if c.scope.rejected = nil; bad != nil && o.run.stops(bad.cause) {
		c.stopped = true
		o.halted.Store(true)
	}
	c.scope.view.Apply()
	to.origin, to.outputs, to.filters, to.extra, to.bad = *c.scope.origin, int32(len(c.outputs)-before), c.scope.filters, false, bad
	if to.times = nil; len(c.times) > 0 {
		to.times, c.times = c.times[len(c.times)-int(to.outputs):], c.times[len(c.times):]
	}
}

// recover returns nil if a later attempt succeeds.
func (o *syncOperator[K, In, Out]) recover(c *Call[K, Out], v In, t *state.Timer, before int, err error) *badRecord {
	if fault.KindOf(err, fault.BadRecord) == fault.Transient {
		err = o.run.retry(o.run.ctx, o.Name, err, func() error {
			c.discard(before)
			return o.step.try(c, v, t, c.scope.now)
		})
	}
	if err == nil {
		return nil
	}
	c.discard(before)
	return o.step.giveUp(c, v, t, c.scope.now, err)
}

func (o *syncOperator[K, In, Out]) reap(h *harvest[Out], issued time.Time) error {
	share := h.size()
	o.run.budget.Resize(0, share)
	if calls := len(h.order); calls > 0 {
		o.slice = min(max(calls*o.run.partSize/share, 1), max(o.slice, 8*calls))
	}
	o.weigh()
	return o.pass(message{job: h.job(o.run, o.step.out, share, issued)})
}
