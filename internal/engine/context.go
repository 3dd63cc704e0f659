package engine

import (
	"context"
	"sync"
	"time"
)

// callContext is the context of one attempt of an async step. A real one costs more than
// all else that a call does, so that is made only when somebody may wait for it.
type callContext struct {
	stage    *stage
	origin   origin
	deadline time.Duration // on the stage's clock; 0 is none

	mu     sync.Mutex
	real   context.Context
	cancel context.CancelFunc
	over   bool
}

type callKey struct{}

// IdempotencyKey returns that of the async call that ctx comes from, or "".
func IdempotencyKey(ctx context.Context) string {
	if c, ok := ctx.Value(callKey{}).(*callContext); ok {
		return c.origin.idempotencyKey(c.stage.saved.Salt)
	}
	return ""
}

func (c *callContext) Deadline() (time.Time, bool) {
	if c.deadline == 0 {
		return time.Time{}, false
	}
	return c.stage.started.Add(c.deadline), true
}

func (c *callContext) Done() <-chan struct{} { return c.made().Done() }
func (c *callContext) Err() error            { return c.made().Err() }

func (c *callContext) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.made().Value(key)
}

func (c *callContext) made() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.real != nil {
		return c.real
	}
	if deadline, ok := c.Deadline(); ok {
		c.real, c.cancel = context.WithDeadline(c.stage.run.calling, deadline)
	} else {
		c.real, c.cancel = context.WithCancel(c.stage.run.calling)
	}
	if c.over {
		c.cancel()
	}
	return c.real
}

func (c *callContext) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over = true; c.cancel != nil {
		c.cancel()
	}
}
