package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
)

// This file is how the tasks of a keyed step run its timers.

// firstTimer returns a time before which none is due.
func (o *syncOperator[K, In, Out]) firstTimer() int64 {
	if o.step.OnTimer == nil || o.halted.Load() {
		return merge.Never
	}
	first := o.nextTimer()
	for _, due := range o.due {
		if len(due) > 0 {
			first = min(first, due[0].At)
		}
	}
	return first
}

// fire runs some of the timers that are due. Their results are in the order of time and key, whatever the tasks.
func (o *syncOperator[K, In, Out]) fire() error {
	now := time.Now().UnixNano()
	by := o.dueBy(now)
	if first := o.firstTimer(); first > by || !o.awaits(first) || !o.mayFire() {
		return nil
	}
	errs := make([]error, len(o.tasks))
	o.eachTask(func(task int) bool { return o.shards[task].NextTimer() <= by && len(o.due[task]) < timersAtOnce }, func(task int) {
		var more []state.Timer
		left := o.due[task]
		more, errs[task] = o.shards[task].Due(by, timersAtOnce-len(left))
		if o.due[task] = append(left, more...); len(left) > 0 && len(more) > 0 && more[0].Compare(left[len(left)-1]) < 0 {
			slices.SortFunc(o.due[task], state.Timer.Compare)
		}
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	h, counts := newHarvest[Out](&o.harvests, len(o.tasks)), make([]int, len(o.tasks))
	most := o.slice
	if o.Bulky {
		most = min(most, 2*len(o.tasks))
	}
	for task := o.nextDue(counts, by); task >= 0 && len(h.order) < most; task = o.nextDue(counts, by) {
		h.order = append(h.order, uint8(task))
		counts[task]++
	}
	o.eachTask(func(task int) bool { return counts[task] > 0 }, func(task int) {
		c, s, due := o.tasks[task], h.sheaves[task], o.due[task]
		c.outputs, c.scope.now = s.outputs, now
		for i := 0; i < counts[task] && !c.stopped; i++ {
			if t := &due[i]; o.fireEarlier(c, t, &s) {
				o.callTimer(c, t, extend(&s.calls))
			}
		}
		s.outputs, c.outputs = c.outputs, nil
		h.sheaves[task], o.due[task] = s, slices.Delete(due, 0, counts[task])
	})
	return o.reap(h, time.Unix(0, now))
}

// nextDue returns the task whose timer comes after those counted, or -1 if there is none or it may still be in a shard.
func (o *syncOperator[K, In, Out]) nextDue(counts []int, by int64) int {
	first := -1
	for task, due := range o.due {
		switch n := counts[task]; {
		case n == len(due) && o.shards[task].NextTimer() <= by:
			return -1
		case n < len(due) && (first < 0 || due[n].Compare(o.due[first][counts[first]]) < 0):
			first = task
		}
	}
	return first
}

// fireListed runs the timers of c's key that are due before a record. It reports false if one has stopped the run.
func (o *syncOperator[K, In, Out]) fireListed(c *Call[K, Out], record *origin, watermark int64, s *sheaf[Out]) bool {
	for i := 0; i < timersAtOnce && !c.stopped; i++ { // the rest wait for a watermark
		c.scope.origin = record
		t := c.scope.firstListed(watermark)
		if t == nil {
			break
		}
		to := extend(&s.calls)
		o.callTimer(c, t, to)
		to.extra = true
	}
	return !c.stopped
}

// fireEarlier is like fireListed, for the timers before t that others have set since t came due.
func (o *syncOperator[K, In, Out]) fireEarlier(c *Call[K, Out], t *state.Timer, s *sheaf[Out]) bool {
	if !c.scope.listsTimers() {
		return true
	}
	c.scope.key, c.scope.hash = t.Key, state.Hash(t.Key)
	return o.fireListed(c, &origin{time: t.At}, t.At-1, s)
}

func (o *syncOperator[K, In, Out]) callTimer(c *Call[K, Out], t *state.Timer, to *outcome) {
	var none In
	c.scope.key, c.scope.hash, c.scope.closing = t.Key, state.Hash(t.Key), o.arrived == closing
	to.origin = o.timerOrigin(*t, c.scope.hash)
	if c.scope.origin, c.scope.seen = &to.origin, t.At-1; o.Derived {
		c.scope.seen = o.seen(nil)
	}
	o.call(c, none, t, to)
}
