// Package checkpoint is the saved state of a pipeline, and the authorities that
// commit and restore it.
package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
)

// Kind is a kind of owner. The values are stored.
type Kind byte

// The kinds of owner.
const (
	Pipeline Kind = 'p'
	Lane     Kind = 'l'
	Sink     Kind = 's'
)

// Key names one saved value. All values of one owner share Kind, Node and ID,
// and are stored together, so that they can move with it.
type Key struct {
	Kind Kind
	Node string // the name of the source or sink
	ID   string // the lane
	Name string // which of the owner's values
}

// Changes is one checkpoint. A nil value removes its key.
type Changes map[Key][]byte

// Difference returns the changes that turn one saved state into another.
func Difference(from, to map[Key][]byte) Changes {
	changes := Changes{}
	for key := range from {
		if to[key] == nil {
			changes[key] = nil
		}
	}
	for key, value := range to {
		if old, had := from[key]; !had || !bytes.Equal(old, value) {
			changes[key] = value
		}
	}
	return changes
}

// Authority commits checkpoints and restores them. One goroutine uses it.
type Authority interface {
	// Restore returns all that has been committed.
	Restore() (map[Key][]byte, error)
	// Commit makes all of the changes durable, or none. After an error it is not
	// known which, and only Close may follow.
	Commit(Changes) error
	Close() error
}

// Opener takes hold of an authority for one run.
type Opener func(ctx context.Context) (Authority, error)

// InMemory returns an authority that lasts as long as the opener does.
func InMemory() Opener {
	m := &memory{saved: map[Key][]byte{}}
	return func(context.Context) (Authority, error) {
		if !m.held.TryLock() {
			return nil, errors.New("the state is in use by another run")
		}
		return m, nil
	}
}

type memory struct {
	held  sync.Mutex
	saved map[Key][]byte
}

func (m *memory) Restore() (map[Key][]byte, error) { return maps.Clone(m.saved), nil }

func (m *memory) Commit(changes Changes) error {
	maps.Copy(m.saved, changes)
	maps.DeleteFunc(m.saved, func(_ Key, value []byte) bool { return value == nil })
	return nil
}

func (m *memory) Close() error {
	m.held.Unlock()
	return nil
}
