package window

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/fault"
)

// Step folds records of type T into an A for each key and window. Package weir documents its functions.
type Step[K, T, A, Out any] struct {
	Shape Shape
	Key   connector.Derive[T, K]
	Add   func(connector.Origin) func(*A, T) error
	Merge func(*A, A) error
	// Emit makes the results of a window.
	Emit func(c *engine.Call[K, Out], start, end time.Time, value A)

	keyed  *engine.Keyed[K, Partial[K, A], Out]
	keys   *codec.Codec[K]
	stores sync.Pool // of *store[A]
}

// layout is the version of what slices.go and pile.go store.
const layout = 1

// Keyed returns the part of s that is behind the shuffle. Its version has the given one in it.
func (s *Step[K, T, A, Out]) Keyed(version string) (*engine.Keyed[K, Partial[K, A], Out], error) {
	var err error
	if s.keys, err = codec.ForKey[K](); err != nil {
		return nil, fmt.Errorf("its key cannot be stored: %w", err)
	}
	values, err := codec.For[A]()
	if err != nil {
		return nil, fmt.Errorf("what it keeps of a window cannot be stored: %w", err)
	}
	s.stores.New = func() any { return newStore(values, s.Merge) }
	s.keyed = &engine.Keyed[K, Partial[K, A], Out]{
		Key:      connector.By(func(p Partial[K, A]) K { return p.Key }),
		OnRecord: s.onPartial,
		OnTimer:  s.onTimer,
		Settings: engine.Settings{Version: fmt.Sprintf("%s, %v, layout %d", version, s.Shape, layout), EventTime: true, Derived: true},
	}
	if !s.Shape.Whole() {
		s.keyed.Reach = s.Shape.reach
	}
	return s.keyed, nil
}

func (s *Step[K, T, A, Out]) open(scope *engine.Scope) *store[A] {
	st := s.stores.Get().(*store[A])
	st.open(scope)
	return st
}

func (s *Step[K, T, A, Out]) onPartial(c *engine.Call[K, Out], p Partial[K, A]) error {
	scope := c.Scope()
	st := s.open(scope)
	defer s.stores.Put(st)
	sl, found := st.find(p.slice)
	switch {
	case s.Shape.session:
		if !found {
			sl.first, sl.last = p.first, p.last
		}
		if !found || p.last > sl.last {
			scope.SetTimer(timerName(p.slice), s.Shape.lastEnd(p.last))
		}
		sl.first, sl.last = min(sl.first, p.first), max(sl.last, p.last)
	case found:
	case s.Shape.Whole():
		scope.SetTimer("", engine.Forever)
	default:
		s.setTimers(scope, &st.sliceSet, p.slice)
	}
	if err := st.add(&sl.pile, p.Value); err != nil {
		return fmt.Errorf("this record, and those of its batch that have its key and window, cannot be added to the earlier ones: %w", err)
	}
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

func (s *Step[K, T, A, Out]) onTimer(c *engine.Call[K, Out], _ string) error {
	scope := c.Scope()
	st := s.open(scope)
	defer s.stores.Put(st)
	end := scope.Time()
	start, over := end-s.Shape.size, true
	var err error
	switch shape := s.Shape; {
	case shape.Whole():
		err = st.gather(0, 1, 1)
	case shape.session:
		start, over, err = s.endSlice(st, end)
	default:
		err = st.gather(shape.slice(start), shape.slice(end), shape.slice(start+shape.every))
	}
	st.save()
	value, found := st.result()
	if scope.SetTime(end - 1); s.Shape.Whole() {
		scope.SetTime(merge.Dawn)
	}
	switch {
	case err != nil && fault.KindOf(err, fault.BadRecord) == fault.Fatal:
		return err
	case err != nil:
		// The window is over though it has no result, and a call that fails leaves no write of its own accord.
		scope.Check()
		scope.View().Apply()
		return fault.Mark(fmt.Errorf("the records of a window cannot be put together: %w", err), fault.BadRecord)
	case over && found:
		s.Emit(c, time.Unix(0, start).UTC(), time.Unix(0, end).UTC(), value)
	}
	return nil
}

// endSlice deals with the slice whose last record is a gap before end. If its session goes
// on in the next slice it takes that one's place, and otherwise it is gathered.
func (s *Step[K, T, A, Out]) endSlice(st *store[A], end int64) (start int64, over bool, _ error) {
	number := s.Shape.slice(end - s.Shape.size)
	sl, _ := st.find(number)
	next, found := st.find(number + 1)
	if !found || next.first >= end {
		return sl.first, true, st.gather(number, number+1, number+1)
	}
	st.remove(sl)
	st.join(&sl.pile, next.pile)
	next.first, next.pile = sl.first, sl.pile
	st.put(next)
	return 0, false, nil
}
