// Package weirtest tests pipelines with scripted sources and sinks and a fake clock.
package weirtest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

// New returns a pipeline that keeps its progress in memory and logs to t. Running
// it again is a restart.
func New(t testing.TB) *weir.Pipeline {
	p := weir.New("test")
	p.State, p.Log = weir.StateInMemory(), slog.New(slog.NewTextHandler(t.Output(), nil))
	return p
}

// Clock is fake time, for the pipeline and for all other code in the test. It
// stands still while anything can run, and jumps when everything waits for it.
type Clock struct{}

// WithClock runs test under a fake clock. The rules of [synctest.Test] apply:
// make the pipeline and its sources and sinks inside it, and use no network.
func WithClock(t *testing.T, test func(t *testing.T, clock Clock)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, Clock{}) })
}

// Settle returns once the pipeline has done all that it can without time passing.
func (Clock) Settle() { synctest.Wait() }

// Advance moves the clock on by d, and settles.
func (c Clock) Advance(d time.Duration) {
	<-time.After(d)
	c.Settle()
}

// Run is a run in the background.
type Run struct {
	drain context.CancelFunc
	wait  func() error
}

// Start runs p in the background. It is stopped when the test ends.
func Start(t testing.TB, p *weir.Pipeline) *Run {
	ctx, drain := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	r := &Run{drain, sync.OnceValue(func() error { return <-result })}
	t.Cleanup(func() { _ = r.Stop() })
	return r
}

// Wait returns the run's result.
func (r *Run) Wait() error { return r.wait() }

// Stop drains the run and returns its result.
func (r *Run) Stop() error {
	r.drain()
	return r.wait()
}
