package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Memo keeps the first result for each key that is no error. Goroutines that lack
// one take turns, so that the registry is asked once.
type Memo[K comparable, V any] struct {
	known sync.Map
	once  sync.Once
	turn  chan struct{}
}

// Get returns what is kept for key, or else what find returns.
func (m *Memo[K, V]) Get(ctx context.Context, key K, find func() (V, error)) (none V, _ error) {
	if v, ok := m.known.Load(key); ok {
		return v.(V), nil
	}
	m.once.Do(func() { m.turn = make(chan struct{}, 1) })
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return none, fault.Mark(ctx.Err(), fault.Transient)
	}
	if v, ok := m.known.Load(key); ok {
		return v.(V), nil
	}
	v, err := find()
	if err == nil {
		m.known.Store(key, v)
	}
	return v, err
}

const (
	askAgainAfter = 5 * time.Second
	maxUnknown    = 4096
)

// Cache holds what is made of the schemas that messages name. It is safe for
// concurrent use.
type Cache[V any] struct {
	client  *Client
	compile func(Schema) V
	memo    Memo[uint32, V]
	unknown map[uint32]refusal // guarded by the memo's turn
	now     func() time.Time
}

type refusal struct {
	err error
	at  time.Time
}

// NewCache returns a cache that calls compile once for each schema.
func NewCache[V any](client *Client, compile func(Schema) V) *Cache[V] {
	return &Cache[V]{client: client, compile: compile, unknown: map[uint32]refusal{}, now: time.Now}
}

// Get fails with a bad record if the registry does not know id, and then does not
// ask for that one for some seconds. No other failure is remembered.
func (c *Cache[V]) Get(ctx context.Context, id uint32) (V, error) {
	return c.memo.Get(ctx, id, func() (none V, _ error) {
		if r, ok := c.unknown[id]; ok && c.now().Sub(r.at) < askAgainAfter {
			return none, r.err
		}
		s, err := c.client.byID(ctx, id)
		if errors.Is(err, errUnknown) {
			if len(c.unknown) >= maxUnknown {
				clear(c.unknown)
			}
			c.unknown[id] = refusal{err, c.now()}
		}
		if err != nil {
			return none, err
		}
		return c.compile(s), nil
	})
}
