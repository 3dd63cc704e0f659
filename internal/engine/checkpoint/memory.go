package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"
)

// InMemory returns an authority that lasts as long as the opener does. It starts no goroutine.
func InMemory() Opener {
	m := &memory{saved: saved{}}
	m.keyed.Store(new(btree.Map[string, []byte]))
	return func(context.Context, int64) (Authority, error) {
		if !m.held.TryLock() {
			return nil, errors.New("the state is in use by another run")
		}
		return m, nil
	}
}

// saved is committed changes in memory.
type saved map[Key][]byte

func (s saved) Restore() (map[Key][]byte, error) { return maps.Clone(s), nil }

func (s saved) apply(changes Changes) {
	maps.Copy(s, changes)
	maps.DeleteFunc(s, func(_ Key, value []byte) bool { return value == nil })
}

type memory struct {
	saved
	held  sync.Mutex
	keyed atomic.Pointer[btree.Map[string, []byte]] // a commit changes a lazy copy
}

func (m *memory) Commit(changes Changes, edits ...*Edits) error {
	m.apply(changes)
	keyed := m.keyed.Load().Copy()
	for e := range inOrder(edits) {
		switch e.action {
		case set:
			keyed.Set(string(e.key), bytes.Clone(e.value))
		case remove:
			keyed.Delete(string(e.key))
		case removeRange:
			var keys []string
			ascend(keyed, e.key, e.value, func(key string, _ []byte) bool {
				keys = append(keys, key)
				return true
			})
			for _, key := range keys {
				keyed.Delete(key)
			}
		}
	}
	m.keyed.Store(keyed)
	return nil
}

func ascend(keyed *btree.Map[string, []byte], from, to []byte, each func(string, []byte) bool) {
	keyed.Ascend(string(from), func(key string, value []byte) bool {
		return (len(to) == 0 || key < string(to)) && each(key, value)
	})
}

func (m *memory) Get(dst, key []byte) ([]byte, bool, error) {
	value, ok := m.keyed.Load().Get(string(key))
	return append(dst, value...), ok, nil
}

func (m *memory) Scan(from, to []byte, each func(key, value []byte) bool) error {
	ascend(m.keyed.Load(), from, to, func(key string, value []byte) bool { return each([]byte(key), value) })
	return nil
}

func (m *memory) Close() error {
	m.held.Unlock()
	return nil
}
