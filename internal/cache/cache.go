// Package cache keeps the answers to calls for a while, and merges equal calls that are
// under way.
package cache

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// Cache is safe for concurrent use. Its values are shared, so nobody may change them.
type Cache struct {
	age   time.Duration
	limit int64

	mu      sync.Mutex
	entries map[string]*entry
	used    list.List // of the kept entries, the last used first
	bytes   int64
}

// entry is a call that is under way, or its answer.
type entry struct {
	key  string
	done chan struct{}

	// These are set before done is closed.
	value     record.Value
	err       error
	abandoned bool // the call's own context ended, which says nothing to others
	expires   time.Time
	bytes     int64
	place     *list.Element
}

// entryBytes is about what an entry takes besides its key and value.
const entryBytes = 350

// New returns a cache whose answers last for age. Past limit bytes it drops those that
// were used least recently.
func New(age time.Duration, limit int64) *Cache {
	return &Cache{age: age, limit: limit, entries: map[string]*entry{}}
}

// Get returns the kept answer for key, or the outcome of an equal call that is under
// way, or else that of call, which must end with ctx. A failure is never kept.
func (c *Cache) Get(ctx context.Context, key string, call func() (record.Value, error)) (record.Value, error) {
	for {
		e, mine := c.find(key)
		if mine {
			e.err = fault.Call(func() (err error) {
				e.value, err = call()
				return err
			})
			e.abandoned = e.err != nil && ctx.Err() != nil
			c.settle(e)
			return e.value, e.err
		}
		select {
		case <-e.done:
			if !e.abandoned {
				return e.value, e.err
			}
		case <-ctx.Done():
			return record.Value{}, fault.Mark(ctx.Err(), fault.Transient)
		}
	}
}

func (c *Cache) find(key string) (e *entry, created bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e = c.entries[key]; {
	case e == nil:
	case e.place == nil:
		return e, false
	case time.Now().Before(e.expires):
		c.used.MoveToFront(e.place)
		return e, false
	default:
		c.drop(e)
	}
	e = &entry{key: key, done: make(chan struct{})}
	c.entries[key] = e
	return e, true
}

func (c *Cache) settle(e *entry) {
	defer close(e.done)
	now := time.Now()
	e.expires, e.bytes = now.Add(c.age), int64(entryBytes+len(e.key)+weigh(e.value))
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.err != nil || e.bytes > c.limit {
		delete(c.entries, e.key)
		return
	}
	e.place, c.bytes = c.used.PushFront(e), c.bytes+e.bytes
	for c.used.Len() > 1 {
		last := c.used.Back().Value.(*entry)
		if c.bytes <= c.limit && now.Before(last.expires) {
			break
		}
		c.drop(last)
	}
}

func (c *Cache) drop(e *entry) {
	c.used.Remove(e.place)
	delete(c.entries, e.key)
	c.bytes -= e.bytes
}

// weigh returns about how many bytes v holds. It counts every object's names, though
// most objects share theirs.
func weigh(v record.Value) int {
	const valueBytes, objectBytes, nameBytes = 24, 32, 32
	digits, _ := v.Digits()
	bytes := valueBytes + len(v.Text()) + len(digits)
	for _, item := range v.List() {
		bytes += weigh(item)
	}
	if v.Kind() == record.KindObject {
		bytes += objectBytes
		for i, name := range v.Record().Shape().Names() {
			bytes += nameBytes + 2*len(name) + weigh(v.Record().Values()[i])
		}
	}
	return bytes
}
