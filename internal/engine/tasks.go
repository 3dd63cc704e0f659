package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// syncOperator runs a keyed step's function on its tasks. They take one parcel at a time,
// side by side, and between parcels the stage's own goroutine has all shards to itself.
type syncOperator[K, In, Out any] struct {
	*stage
	step     *Keyed[K, In, Out]
	tasks    []*Call[K, Out]
	harvests sync.Pool
	ending   bool // the end of the input has come, and is not yet passed on
}

func newSyncOperator[K, In, Out any](s *stage, step *Keyed[K, In, Out]) operator {
	return &syncOperator[K, In, Out]{stage: s, step: step}
}

func (o *syncOperator[K, In, Out]) restore() error {
	for range o.shards {
		o.tasks = append(o.tasks, &Call[K, Out]{scope: Scope{stage: o.stage, keyed: true}, keys: o.step.keys, timers: o.step.OnTimer != nil})
	}
	return nil
}

func (o *syncOperator[K, In, Out]) serve() error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		next, waiting := o.nextTimer()
		if waiting = waiting && o.step.OnTimer != nil; waiting && o.mayFire() {
			alarm.Reset(time.Until(time.Unix(0, next)))
		} else {
			alarm.Stop()
		}
		var err error
		if o.ending && !waiting {
			o.ending, o.horizon = false, -1
			if err = o.run.send(o.pending, message{ended: true}); err != nil {
				return err
			}
		}
		select {
		case m := <-o.in:
			err = o.take(m)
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
		o.ending, o.horizon = true, time.Now().UnixNano()
		return nil
	case m.barrier != nil:
		if err := o.freeze(m.barrier); err != nil {
			return err
		}
	case m.part != nil:
		p = takeParcel[In](o.stage, m.part)
	}
	if err := o.run.send(o.pending, m); err != nil || p == nil {
		return err
	}
	if err := o.fire(); err != nil {
		return err
	}
	return o.process(p)
}

func (o *syncOperator[K, In, Out]) process(p *parcel[In]) error {
	h, now := newHarvest[Out](&o.harvests, len(o.tasks)), time.Now().UnixNano()
	var busy [state.Ranges]bool
	for i := range p.items {
		task := o.owners[rangeOf(p.items[i].hash)]
		h.order, busy[task] = append(h.order, task), true
	}
	o.eachTask(func(task int) bool { return busy[task] }, func(task int) {
		// The sheaf is copied, so that tasks do not write to one cache line.
		c, s := o.tasks[task], h.sheaves[task]
		c.outputs, c.scope.now = s.outputs, now
		for i, owner := range h.order {
			if int(owner) == task {
				it := &p.items[i]
				c.scope.key, c.scope.hash, c.scope.origin = p.key(it), it.hash, &it.origin
				o.call(c, it.value, nil, extend(&s.calls))
			}
		}
		s.outputs, c.outputs = c.outputs, nil
		h.sheaves[task] = s
	})
	share := p.memory
	o.step.recycle(p)
	return o.reap(h, share)
}

// fire runs some of the timers that are due.
func (o *syncOperator[K, In, Out]) fire() error {
	if o.step.OnTimer == nil {
		return nil
	}
	now := time.Now().UnixNano()
	if next, waiting := o.nextTimer(); !waiting || next > now || !o.mayFire() {
		return nil
	}
	h, errs := newHarvest[Out](&o.harvests, len(o.tasks)), make([]error, len(o.tasks))
	o.eachTask(func(task int) bool { return o.shards[task].NextTimer() <= now }, func(task int) {
		var due []state.Timer
		var none In
		c, s := o.tasks[task], &h.sheaves[task]
		c.outputs, c.scope.now = s.outputs, now
		due, errs[task] = o.shards[task].Due(min(now, o.horizon), timersAtOnce)
		for i, t := range due {
			c.scope.key, c.scope.hash, c.scope.origin = t.Key, state.Hash(t.Key), new(timerOrigin(t))
			o.call(c, none, &due[i], extend(&s.calls))
		}
		s.outputs, c.outputs = c.outputs, nil
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for task, s := range h.sheaves {
		for range s.calls {
			h.order = append(h.order, uint8(task))
		}
	}
	return o.reap(h, 0)
}

// call deals with a record or, if t is set, with a timer.
func (o *syncOperator[K, In, Out]) call(c *Call[K, Out], v In, t *state.Timer, to *outcome) {
	before := len(c.outputs)
	var bad *badRecord
	if err := o.step.try(c, v, t, c.scope.now); err != nil {
		bad = o.recover(c, v, t, before, err)
	}
	c.scope.view.Apply()
	to.origin, to.outputs, to.timer, to.bad = *c.scope.origin, int32(len(c.outputs)-before), t != nil, bad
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

func (o *syncOperator[K, In, Out]) reap(h *harvest[Out], share int) error {
	o.weigh()
	j := h.job(o.run, o.step.out, share)
	o.launch(j)
	return o.run.send(o.pending, message{job: j})
}
