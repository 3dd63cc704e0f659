package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/retry"
	"github.com/weir/weir/internal/fault"
)

// call makes a call for the named step, source or sink, with retries.
func (r *Run) call(ctx context.Context, name string, call func() error) error {
	return r.retry(ctx, name, fault.Call(call), call)
}

func (r *Run) retry(ctx context.Context, name string, first error, call func() error) error {
	if first == nil {
		return nil
	}
	return r.retrying(ctx, name, first, func(err error, pause time.Duration) { r.warnOfRetry(name, err, pause) }, call)
}

// retrying is [retry.After], with the meter kept up to date.
func (r *Run) retrying(ctx context.Context, name string, first error, report func(error, time.Duration), call func() error) error {
	begun := 0
	defer func() {
		if begun > 0 {
			r.meter.failing(name, -1, nil)
		}
	}()
	return retry.After(ctx, first, func(err error, pause time.Duration) {
		r.meter.failed(name, fault.Transient)
		r.meter.failing(name, 1-begun, err)
		begun = 1
		report(err, pause)
	}, call)
}

func (r *Run) warnOfRetry(name string, err error, pause time.Duration) {
	r.config.Log.Warn(fmt.Sprintf("%s: %v; trying again in %v", name, err, pause.Round(10*time.Millisecond)))
}
