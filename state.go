package weir

import (
	"fmt"
	"iter"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// Scope is a [Call] of any types. It gives [ValueState], [ListState] and [MapState] its
// step and key.
//
// Those hold nothing themselves, so make each once and share it. State is stored by copy: a
// change to what Get returned counts only once it is Set. Any type without channels, functions
// and interfaces other than any can be stored, in up to 64 MiB, and a struct may gain and lose
// fields between runs. A type that has MarshalBinary and UnmarshalBinary is stored by those.
// If state cannot be read or written, the call ends there and then, with that error.
type Scope interface{ scope() *engine.Scope }

// stored turns values into the bytes of state and back, or ends the call.
type stored[T any] struct {
	name  string
	codec *codec.Codec[T]
	err   error
}

func store[T any](name string, codecOf func() (*codec.Codec[T], error)) stored[T] {
	c, err := codecOf()
	return stored[T]{name, c, err}
}

func (s *stored[T]) abort(in *engine.Scope, mark func(error) error, err error) {
	in.Abort(mark(fmt.Errorf("the state %q: %w", s.name, err)))
}

// append adds v to the scratch space, after its first n bytes.
func (s *stored[T]) append(in *engine.Scope, n int, v T) []byte {
	if s.err != nil {
		s.abort(in, connector.Fatal, s.err)
	}
	data, err := s.codec.Append(in.Scratch[:n], v)
	if err != nil {
		s.abort(in, connector.BadRecord, err)
	}
	in.Scratch = data
	return data
}

func (s *stored[T]) read(in *engine.Scope, data []byte, found bool) (v T, _ bool) {
	if in.Check(); s.err != nil {
		s.abort(in, connector.Fatal, s.err)
	}
	if !found {
		return v, false
	}
	v, err := s.codec.Read(data)
	if err != nil {
		s.abort(in, connector.Fatal, fmt.Errorf("what an earlier run saved does not fit: %w; give the state a new name, or use weir reset --step", err))
	}
	return v, true
}

// ValueState is one value for each key. See [Scope].
type ValueState[T any] struct {
	slot   state.Slot
	values stored[T]
}

// NewValue returns the value of that name in each step that uses it.
func NewValue[T any](name string) *ValueState[T] {
	return &ValueState[T]{state.Slot{Name: name}, store(name, codec.For[T])}
}

// Expiring returns the same value, but each Set lasts only for d on the wall clock; with 0, for ever.
func (v *ValueState[T]) Expiring(d time.Duration) *ValueState[T] {
	return &ValueState[T]{state.Slot{Name: v.slot.Name, Expiry: d}, v.values}
}

// Get returns the key's value, and whether it has one.
func (v *ValueState[T]) Get(c Scope) (T, bool) {
	in := c.scope()
	data, found := in.View().Value(v.slot)
	return v.values.read(in, data, found)
}

// Set replaces the key's value.
func (v *ValueState[T]) Set(c Scope, to T) {
	in := c.scope()
	in.View().SetValue(v.slot, v.values.append(in, 0, to))
}

// Clear removes the key's value.
func (v *ValueState[T]) Clear(c Scope) { c.scope().View().ClearValue(v.slot) }

// ListState is a list for each key, which is stored item by item and may be long. See [Scope].
type ListState[T any] struct {
	slot  state.Slot
	items stored[T]
}

// NewList returns the list of that name in each step that uses it.
func NewList[T any](name string) *ListState[T] {
	return &ListState[T]{state.Slot{Name: name}, store(name, codec.For[T])}
}

// Expiring returns the same list, but each item that it appends lasts only for d on the wall clock.
func (l *ListState[T]) Expiring(d time.Duration) *ListState[T] {
	return &ListState[T]{state.Slot{Name: l.slot.Name, Expiry: d}, l.items}
}

// Append adds an item at the end.
func (l *ListState[T]) Append(c Scope, item T) {
	in := c.scope()
	in.View().Append(l.slot, l.items.append(in, 0, item))
}

// All yields the items from the oldest on.
func (l *ListState[T]) All(c Scope) iter.Seq[T] {
	return func(yield func(T) bool) {
		in := c.scope()
		for data := range in.View().Items(l.slot) {
			if item, _ := l.items.read(in, data, true); !yield(item) {
				return
			}
		}
		in.Check()
	}
}

// Clear removes all items.
func (l *ListState[T]) Clear(c Scope) { c.scope().View().ClearList(l.slot) }

// MapState is a map for each key, which is stored entry by entry and may be large. Its own keys are
// of the types that [KeyBy] takes. See [Scope].
type MapState[K, V any] struct {
	slot   state.Slot
	keys   stored[K]
	values stored[V]
}

// NewMap returns the map of that name in each step that uses it.
func NewMap[K, V any](name string) *MapState[K, V] {
	return &MapState[K, V]{state.Slot{Name: name}, store(name, codec.ForKey[K]), store(name, codec.For[V])}
}

// Expiring returns the same map, but each entry that it sets lasts only for d on the wall clock.
func (m *MapState[K, V]) Expiring(d time.Duration) *MapState[K, V] {
	return &MapState[K, V]{state.Slot{Name: m.slot.Name, Expiry: d}, m.keys, m.values}
}

// Get returns an entry's value, and whether there is one.
func (m *MapState[K, V]) Get(c Scope, key K) (V, bool) {
	in := c.scope()
	data, found := in.View().Entry(m.slot, m.keys.append(in, 0, key))
	return m.values.read(in, data, found)
}

// Set adds or replaces an entry.
func (m *MapState[K, V]) Set(c Scope, key K, value V) {
	in := c.scope()
	n := len(m.keys.append(in, 0, key))
	both := m.values.append(in, n, value)
	in.View().SetEntry(m.slot, both[:n], both[n:])
}

// Delete removes an entry.
func (m *MapState[K, V]) Delete(c Scope, key K) {
	in := c.scope()
	in.View().DeleteEntry(m.slot, m.keys.append(in, 0, key))
}

// All yields the entries, in an order that depends only on their keys.
func (m *MapState[K, V]) All(c Scope) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		in := c.scope()
		for keyData, data := range in.View().Entries(m.slot) {
			key, _ := m.keys.read(in, keyData, true)
			if value, _ := m.values.read(in, data, true); !yield(key, value) {
				return
			}
		}
		in.Check()
	}
}

// Clear removes all entries.
func (m *MapState[K, V]) Clear(c Scope) { c.scope().View().ClearMap(m.slot) }
