// Package pace spaces out the calls of many goroutines.
package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	longestGap = 365 * 24 * time.Hour
	// mostCatchUp bounds the burst that makes up for a late timer.
	mostCatchUp = 5 * time.Millisecond
)

// Pace lets callers pass at a rate, in the order in which they came.
type Pace struct {
	gap  time.Duration
	held atomic.Bool
	// turn is full while a caller is first in line. Only that one has a timer; the
	// others stand in the channel's queue.
	turn chan struct{}
	late time.Duration // how late the last timer was; guarded by turn

	mu   sync.Mutex
	next time.Time // nobody passes before it
}

// New returns a Pace of so many calls in a second; 0 is no limit.
func New(perSecond float64) *Pace {
	p := &Pace{turn: make(chan struct{}, 1)}
	if perSecond > 0 {
		p.gap = time.Duration(min(float64(time.Second)/perSecond, float64(longestGap)))
	}
	return p
}

// Wait returns when it is the caller's turn, or with ctx's error. A caller that gives
// up uses none of the rate.
func (p *Pace) Wait(ctx context.Context) error {
	if p.gap == 0 && !p.held.Load() {
		return ctx.Err()
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		due, passed := p.pass()
		if passed {
			return nil
		}
		select {
		case <-time.After(time.Until(due)):
			p.late = min(time.Since(due), mostCatchUp)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (p *Pace) pass() (due time.Time, passed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Before(p.next) {
		return p.next, false
	}
	// Unused time is not saved up, but a gap shorter than a timer's error would never
	// be kept without making up for that.
	if earliest := now.Add(-p.late); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(p.gap)
	p.held.Store(false)
	return now, true
}

// Hold lets nobody pass for d from now, not even those who already wait. It never
// shortens a hold.
func (p *Pace) Hold(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); d > 0 && until.After(p.next) {
		p.next = until
		p.held.Store(true)
	}
}
