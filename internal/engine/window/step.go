package window

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// Step folds records of type T into an A for each key and window. Package weir documents its functions.
type Step[K, T, A, Out any] struct {
	Shape Shape
	Key   connector.Derive[T, K]
	Add   func(connector.Origin) func(*A, T) error
	Merge func(*A, A) error
	// Emit makes the results of a window.
	Emit func(emit func(Out), key K, start, end time.Time, value A)

	keyed  *engine.Keyed[string, Bundle, Out]
	keys   *codec.Codec[K]
	values *codec.Codec[A]
	stores sync.Pool // of *store[A]
}

// layout is the version of what this package stores.
const layout = 1

// Keyed returns the part of s that is behind the shuffle. Its version has the given one in it.
func (s *Step[K, T, A, Out]) Keyed(version string) (*engine.Keyed[string, Bundle, Out], error) {
	var err error
	if s.keys, err = codec.ForKey[K](); err != nil {
		return nil, fmt.Errorf("its key cannot be stored: %w", err)
	}
	if s.values, err = codec.For[A](); err != nil {
		return nil, fmt.Errorf("what it keeps of a window cannot be stored: %w", err)
	}
	s.stores.New = func() any { return &store[A]{table: table[A]{values: newValueCodec(s.values), merge: s.Merge}} }
	s.keyed = &engine.Keyed[string, Bundle, Out]{
		Key:      connector.By(func(b Bundle) string { return b.owner }),
		OnRecord: s.onBundle,
		OnTimer:  s.onTimer,
		Settings: engine.Settings{Version: fmt.Sprintf("%s, %v, layout %d", version, s.Shape, layout), EventTime: true, Derived: true, Gathers: true},
	}
	if !s.Shape.Whole() {
		s.keyed.Reach = s.Shape.reach
	}
	s.keyed.Bulky = !s.Shape.session
	return s.keyed, nil
}

func (s *Step[K, T, A, Out]) open(scope *engine.Scope) *store[A] {
	st := s.stores.Get().(*store[A])
	st.open(scope)
	return st
}

func (s *Step[K, T, A, Out]) close(st *store[A]) {
	st.release()
	s.stores.Put(st)
}

func (s *Step[K, T, A, Out]) onBundle(c *engine.Call[string, Out], b Bundle) error {
	scope := c.Scope()
	st := s.open(scope)
	defer s.close(st)
	sl, found := st.find(b.slice)
	slack := tailBytes
	switch {
	case s.Shape.session:
		slack /= 16 // there are many owners
		if !found {
			sl.first, sl.last = b.first, b.last
		}
		if !found || b.last > sl.last {
			scope.SetTimer(timerName(b.slice), s.Shape.lastEnd(b.last))
		}
		sl.first, sl.last = min(sl.first, b.first), max(sl.last, b.last)
	case found:
	case s.Shape.Whole():
		scope.SetTimer("", engine.Forever)
	default:
		s.setTimers(scope, &st.sliceSet, b.slice)
	}
	st.extend(&sl.pile, b.entries, slack)
	st.put(sl)
	st.save()
	return nil
}

func timerName(n int64) string { return strconv.FormatInt(n, 36) }

// setTimers gives each window of a new slice a timer, unless a neighbour is known to have done so.
func (s *Step[K, T, A, Out]) setTimers(scope *engine.Scope, known *sliceSet, slice int64) {
	shape := s.Shape
	from, to := shape.firstEnd(shape.start(slice)), shape.lastEnd(shape.start(slice))
	before, after := known.around(slice)
	if before < slice {
		from = max(from, shape.lastEnd(shape.start(before))+shape.every)
	}
	if after > slice {
		to = min(to, shape.firstEnd(shape.start(after))-shape.every)
	}
	for end := from; end <= to; end += shape.every {
		scope.SetTimer(timerName(floorDivide(end, shape.every)), end)
	}
}

func (s *Step[K, T, A, Out]) onTimer(c *engine.Call[string, Out], _ string) error {
	scope := c.Scope()
	st := s.open(scope)
	defer s.close(st)
	end := scope.Time()
	start := end - s.Shape.size
	switch shape := s.Shape; {
	case shape.Whole():
		scope.SetTime(merge.Dawn)
		st.gather(0, 1, 1)
	case shape.session:
		scope.SetTime(end - 1)
		start = s.endSlice(st, end)
	default:
		scope.SetTime(end - 1)
		st.gather(shape.slice(start), shape.slice(end), shape.slice(start+shape.every))
	}
	st.save()
	return s.emit(c, &st.table, time.Unix(0, start).UTC(), time.Unix(0, end).UTC())
}

// endSlice deals with the slice whose last record is a gap before end, and returns when its session began.
// If that goes on in the next slice, this one takes that one's place and the table is left empty.
func (s *Step[K, T, A, Out]) endSlice(st *store[A], end int64) (start int64) {
	number := s.Shape.slice(end - s.Shape.size)
	sl, _ := st.find(number)
	next, found := st.find(number + 1)
	if !found || next.first >= end {
		st.gather(number, number+1, number+1)
		return sl.first
	}
	st.remove(sl)
	st.join(&sl.pile, next.pile)
	next.first, next.pile = sl.first, sl.pile
	st.put(next)
	st.reset()
	return sl.first
}

// emit makes the results of a window's table.
func (s *Step[K, T, A, Out]) emit(c *engine.Call[string, Out], t *table[A], start, end time.Time) error {
	var lost []record.Value
	var cause error
	emit := c.Emit
	for i := range t.rows {
		r := &t.rows[i]
		if s.Shape.session {
			r.key = c.Key()
		}
		stored := bytesOf(r.key)
		if r.err != nil {
			key, _ := codec.Show(stored) // null will do
			lost, cause = append(lost, key), cmp.Or(cause, r.err)
			continue
		}
		key, err := s.keys.Read(stored)
		if err != nil {
			return fault.Mark(fmt.Errorf("a saved key does not fit the step's: %w", err), fault.Fatal)
		} else if err := t.decode(r); err != nil {
			return err
		}
		s.Emit(emit, key, start, end, r.value)
	}
	if cause != nil {
		c.Scope().Reject(map[string]any{"keys": lost}, fmt.Errorf("the records of a window cannot be put together: %w", cause))
	}
	return nil
}
