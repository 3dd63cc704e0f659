package weir

import (
	"context"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
)

// Call is what a keyed step's function works with. It is for one goroutine, until the function returns.
type Call[K, Out any] engine.Call[K, Out]

func (c *Call[K, Out]) inner() *engine.Call[K, Out] { return (*engine.Call[K, Out])(c) }
func (c *Call[K, Out]) scope() *engine.Scope        { return c.inner().Scope() }

// Key returns the key of the record or timer.
func (c *Call[K, Out]) Key() K { return c.inner().Key() }

// Emit adds a result, which goes on if the function returns nil. It is not copied, so
// what it points to must not change.
func (c *Call[K, Out]) Emit(v Out) { c.inner().Emit(v) }

// Meta tells where the record came from.
func (c *Call[K, Out]) Meta() connector.Meta { return c.inner().Meta() }

// Now returns when the record reached the step, or the timer came due. Retries and restarts
// of an async call leave it as it is.
func (c *Call[K, Out]) Now() time.Time { return c.inner().Now() }

// Time returns the event time of the record, or of a timer on event time; otherwise the zero time. Results have it too.
func (c *Call[K, Out]) Time() time.Time { return c.inner().Time() }

// Watermark returns that by which the record is judged: it is late if its time is earlier. It is zero before there is one.
func (c *Call[K, Out]) Watermark() time.Time { return c.inner().Watermark() }

// Context is done when an async attempt is over or has timed out, and when the run gives the call up.
func (c *Call[K, Out]) Context() context.Context { return c.inner().Context() }

// SetTimer has the function of [OnTimer] called for this key, at or soon after a time on the
// wall clock, or with [EventTime] on that. It moves the key's timer of that name, if there is one. Timers are saved with
// state: one that is not due when a run ends fires in a later run.
func (c *Call[K, Out]) SetTimer(name string, at time.Time) { c.inner().SetTimer(name, at) }

// ClearTimer removes the key's timer of that name, if there is one.
func (c *Call[K, Out]) ClearTimer(name string) { c.scope().ClearTimer(name) }
