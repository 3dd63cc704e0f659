package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// Call is one call of a keyed step's function. Package weir documents its methods.
type Call[K, Out any] struct {
	scope   Scope
	keys    *codec.Codec[K]
	timers  bool // the step has a function for them
	stopped bool // one has failed so that the run stops, and the task makes no more
	outputs []Out
	times   []int64 // of the outputs that have their own
}

// Scope is the part of a [Call] that has no type.
type Scope struct {
	stage   *stage
	key     []byte
	hash    uint64
	origin  *origin
	now     int64 // as the function sees it
	keyed   bool
	timer   bool
	filters bool  // a call without results has filtered its record
	seen    int64 // the watermark by which state on event time has expired
	closing bool  // event time has ended

	view     state.View
	rejected *badRecord
	err      error
	deadline time.Duration // of an async attempt, on its stage's clock
	context  *callContext
	// Scratch is for encoding what goes into the view.
	Scratch []byte
}

// begin starts an attempt, at a time on the wall clock. t is nil for a record.
func (s *Scope) begin(t *state.Timer, now int64) {
	s.err, s.timer, s.filters = nil, t != nil, t == nil && !s.stage.Derived
	if !s.stage.EventTime {
		s.view.Begin(s.stage.shard(s.hash), s.key, s.hash, now)
		return
	}
	if t != nil {
		s.origin.time = t.At
	}
	s.view.Begin(s.stage.shard(s.hash), s.key, s.hash, s.seen)
	s.view.WriteAt(s.origin.time)
}

// outcome returns an attempt's error, given its function's.
func (s *Scope) outcome(err error) error {
	if s.err == nil && s.view.Err() == nil {
		return err
	}
	return cmp.Or(s.err, s.view.Err())
}

// Abort ends the call with err, and unwinds its function so that that does not act on a wrong value.
func (s *Scope) Abort(err error) {
	s.err = cmp.Or(s.err, err)
	panic(err)
}

// View returns the key's state. Call Check after each read.
func (s *Scope) View() *state.View {
	if !s.keyed {
		s.Abort(errors.New("the record has no key, and so no state or timers"))
	}
	return &s.view
}

// Check aborts the call if its view has failed.
func (s *Scope) Check() {
	if err := s.view.Err(); err != nil {
		s.Abort(err)
	}
}

// Scope returns c's.
func (c *Call[K, Out]) Scope() *Scope { return &c.scope }

// Emit buffers a result.
func (c *Call[K, Out]) Emit(v Out) { c.outputs = append(c.outputs, v) }

// Meta tells where the record came from.
func (c *Call[K, Out]) Meta() connector.Meta { return c.scope.origin.Meta() }

// Now is when the record reached the step.
func (c *Call[K, Out]) Now() time.Time { return time.Unix(0, c.scope.now) }

// Key decodes the key.
func (c *Call[K, Out]) Key() K {
	key, err := c.keys.Read(c.scope.key)
	if err != nil {
		c.scope.Abort(fault.Mark(fmt.Errorf("a saved key does not fit the step's: %w", err), fault.Fatal))
	}
	return key
}

// SetTimer sets or moves a timer.
func (c *Call[K, Out]) SetTimer(name string, at time.Time) {
	if !c.timers {
		c.scope.Abort(fault.Mark(errors.New("the step sets a timer, so it needs weir.OnTimer"), fault.Fatal))
	}
	// Sub stops at the years that nanoseconds can count to, where UnixNano would wrap.
	c.scope.SetTimer(name, int64(at.Sub(time.Unix(0, 0))))
}

// Time returns the event time, or the zero time.
func (c *Call[K, Out]) Time() time.Time { return instant(c.scope.origin.time) }

// Watermark returns the zero time before there is one.
func (c *Call[K, Out]) Watermark() time.Time { return instant(c.scope.origin.late) }

// Context is the attempt's in an async step, and otherwise the run's.
func (c *Call[K, Out]) Context() context.Context {
	s := &c.scope
	if s.stage.Async == nil {
		return s.stage.run.ctx
	}
	if s.context == nil {
		s.context = &callContext{stage: s.stage, origin: *s.origin, deadline: s.deadline}
	}
	return s.context
}

// discard takes back the outputs past the first n.
func (c *Call[K, Out]) discard(n int) {
	clear(c.outputs[n:])
	c.outputs = c.outputs[:n]
}

// try makes one attempt at a record or, if t is set, at a timer, which may have been moved or
// cleared since it was due. What it leaves in c counts only if it succeeds.
func (k *Keyed[K, In, Out]) try(c *Call[K, Out], v In, t *state.Timer, now int64) error {
	c.scope.begin(t, now)
	return c.scope.outcome(k.invoke(c, v, t))
}

func (k *Keyed[K, In, Out]) invoke(c *Call[K, Out], v In, t *state.Timer) (err error) {
	defer fault.Recover(&err)
	if t == nil {
		return k.OnRecord(c, v)
	}
	if !c.scope.take(*t) {
		return nil
	}
	return k.OnTimer(c, t.Name)
}

// giveUp drops a failed call's writes, and returns its bad record.
func (k *Keyed[K, In, Out]) giveUp(c *Call[K, Out], v In, t *state.Timer, now int64, err error) *badRecord {
	s := &c.scope
	if s.begin(t, now); t == nil {
		letter := recordLetter(s.stage.Name, c.Meta(), err, v)
		letter.Truncated = letter.Truncated || k.Derived
		return &badRecord{letter, err}
	}
	s.take(*t) // or else the next run would fire it again
	err = s.outcome(err)
	key, _ := codec.Show(t.Key) // null will do
	letter := recordLetter(s.stage.Name, c.Meta(), err, map[string]any{"key": key, "timer": t.Name})
	letter.Truncated = true
	return &badRecord{letter, err}
}
