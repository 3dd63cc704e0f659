// Package budget is the one byte limit on all that a pipeline has in flight.
package budget

import (
	"context"
	"slices"
	"sync"
)

// Budget makes lanes wait for room, first come first served. Only new input
// waits: what is already in flight may grow past the limit, because it has to
// move on for anything to be released.
type Budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	held    int64
	waiting []*waiter
}

type waiter struct {
	bytes   int64
	granted chan struct{}
}

// New returns an unused budget.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// Acquire waits until bytes fit, or nothing else is in flight.
func (b *Budget) Acquire(ctx context.Context, bytes int) error {
	w := &waiter{int64(bytes), make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, w)
	b.grant()
	b.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, w); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	} else {
		b.used -= w.bytes
	}
	b.grant()
	return ctx.Err()
}

// Resize changes a share from old to bytes, without waiting.
func (b *Budget) Resize(old, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += int64(bytes - old)
	b.grant()
}

// Hold counts bytes that a connector keeps, or with a negative number gives them
// back. However many those are, one batch at a time can still pass.
func (b *Budget) Hold(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held += int64(bytes)
	b.grant()
}

// Used returns how many bytes are in flight.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used + b.held
}

func (b *Budget) grant() {
	for len(b.waiting) > 0 && (b.used == 0 || b.used+b.held+b.waiting[0].bytes <= b.limit) {
		b.used += b.waiting[0].bytes
		close(b.waiting[0].granted)
		b.waiting = b.waiting[1:]
	}
}
