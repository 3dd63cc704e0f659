package request

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// longestPause is the most that a Retry-After is followed for.
const longestPause = 10 * time.Minute

// pace spaces out the requests of all goroutines, and holds them all back when the
// server asks for a pause.
type pace struct {
	gap time.Duration

	mu   sync.Mutex
	next time.Time // no request starts before it
}

func (p *pace) wait(ctx context.Context) error {
	// A timer is late by up to about this much, which a high rate must make up for.
	const slack = 2 * time.Millisecond
	for ctx.Err() == nil {
		p.mu.Lock()
		left := time.Until(p.next)
		if left <= 0 {
			p.next = time.Now().Add(p.gap + max(left, -min(slack, p.gap*16)))
			p.mu.Unlock()
			return nil
		}
		p.mu.Unlock()
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// obey follows a Retry-After, which is a number of seconds or a date.
func (p *pace) obey(header string) (pause time.Duration) {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		pause = time.Duration(min(seconds, longestPause.Seconds()) * float64(time.Second))
	} else if date, err := http.ParseTime(header); err == nil {
		pause = min(time.Until(date), longestPause)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(pause); until.After(p.next) {
		p.next = until
	}
	return pause
}
