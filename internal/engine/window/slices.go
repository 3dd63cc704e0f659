package window

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// Most owners have a few small slices. Those are in one value, the head, which is one read for each
// call. What does not fit there is spilled to a map, so that no call's work grows with their number.
var (
	headSlot    = state.Slot{Name: "w"} // the name is stored with every owner
	spilledSlot = state.Slot{Name: "slices"}
)

const (
	headSlices = 32
	headBytes  = 4 << 10
)

var errDamaged = fault.Mark(errors.New("the saved state of a window is damaged"), fault.Fatal)

// slice is what an owner has in one slice of time.
type slice struct {
	number      int64
	first, last int64 // times of a session's records
	pile
	spilled bool
}

// sliceSet is one owner's slices, during one call. Call open, then the other methods, then save.
type sliceSet struct {
	scope *engine.Scope
	view  *state.View

	head    []slice // in order
	spilled int64   // how many
	latest  int64   // the highest number so far
	piles   int64   // how many ids have been given out

	held      []byte // of tails
	body, key []byte
	found     []slice
}

func (s *sliceSet) open(scope *engine.Scope) {
	s.scope, s.view = scope, scope.View()
	s.head, s.spilled, s.latest, s.piles, s.held = s.head[:0], 0, 0, 0, s.held[:0]
	data, found := s.view.Value(headSlot)
	if scope.Check(); !found {
		return
	}
	f := fields{scope, s.hold(data)}
	for s.spilled, s.latest, s.piles = f.number(), f.number(), f.number(); len(f.rest) > 0; {
		s.head = append(s.head, f.slice())
	}
}

func (s *sliceSet) empty() bool { return len(s.head) == 0 && s.spilled == 0 }

func (s *sliceSet) save() {
	if s.empty() {
		s.view.ClearValue(headSlot)
		return
	}
	s.body = appendNumbers(s.body[:0], s.spilled, s.latest, s.piles)
	for i := range s.head {
		s.body = s.head[i].append(s.body)
	}
	s.view.SetValue(headSlot, s.body)
}

func (s *sliceSet) search(number int64) (int, bool) {
	for i := range s.head {
		if n := s.head[i].number; n >= number {
			return i, n == number
		}
	}
	return len(s.head), false
}

// find returns a new slice if there is none.
func (s *sliceSet) find(number int64) (_ slice, found bool) {
	if i, found := s.search(number); found {
		return s.head[i], true
	}
	if s.spilled > 0 && number <= s.latest {
		data, found := s.view.Entry(spilledSlot, s.entryKey(number))
		if s.scope.Check(); found {
			return s.readSpilled(data), true
		}
	}
	return slice{number: number}, false
}

func (s *sliceSet) readSpilled(data []byte) slice {
	f := fields{s.scope, s.hold(data)}
	sl := f.slice()
	sl.spilled = true
	return sl
}

// around returns the nearest slices on each side that are known without a read, or else number.
func (s *sliceSet) around(number int64) (before, after int64) {
	before, after = number, number
	if !s.empty() && s.latest < number {
		return s.latest, after
	}
	i, _ := s.search(number)
	if i > 0 {
		before = s.head[i-1].number
	}
	if i < len(s.head) {
		after = s.head[i].number
	}
	return before, after
}

// between returns the slices from one number up to another, in order. That is valid until it is called again.
func (s *sliceSet) between(from, to int64) []slice {
	s.found = s.found[:0]
	if to == from+1 {
		if sl, found := s.find(from); found {
			s.found = append(s.found, sl)
		}
		return s.found
	}
	first, _ := s.search(from)
	end, _ := s.search(to)
	if s.found = append(s.found, s.head[first:end]...); s.spilled == 0 {
		return s.found
	}
	for _, data := range s.view.EntriesFrom(spilledSlot, s.entryKey(from)) {
		sl := s.readSpilled(data)
		if sl.number >= to {
			break
		}
		s.found = append(s.found, sl)
	}
	s.scope.Check()
	slices.SortFunc(s.found, func(a, b slice) int { return cmp.Compare(a.number, b.number) })
	return s.found
}

// put stores a slice that find has returned.
func (s *sliceSet) put(sl slice) {
	if s.empty() || sl.number > s.latest {
		s.latest = sl.number
	}
	if !sl.spilled {
		i, found := s.search(sl.number)
		if found {
			s.head[i] = sl
		} else {
			s.head = slices.Insert(s.head, i, sl)
		}
		size := 0
		for i := range s.head {
			size += len(s.head[i].tail)
		}
		if len(s.head) <= headSlices && size <= headBytes {
			return
		}
		s.head = slices.Delete(s.head, i, i+1)
		s.spilled++
	}
	s.body = sl.append(s.body[:0])
	s.view.SetEntry(spilledSlot, s.entryKey(sl.number), s.body)
}

// remove leaves the slice's pile to its caller.
func (s *sliceSet) remove(sl slice) {
	if sl.spilled {
		s.view.DeleteEntry(spilledSlot, s.entryKey(sl.number))
		s.spilled--
	} else if i, found := s.search(sl.number); found {
		s.head = slices.Delete(s.head, i, i+1)
	}
}

// hold returns the parts in one piece, which lasts for the call.
func (s *sliceSet) hold(parts ...[]byte) []byte {
	start := len(s.held)
	for _, part := range parts {
		s.held = append(s.held, part...)
	}
	return s.held[start:]
}

// entryKey returns scratch memory whose bytes sort as the numbers do.
func (s *sliceSet) entryKey(numbers ...int64) []byte {
	s.key = s.key[:0]
	for _, n := range numbers {
		s.key = binary.BigEndian.AppendUint64(s.key, uint64(n)^1<<63)
	}
	return s.key
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func (sl *slice) append(dst []byte) []byte {
	if dst = appendNumbers(dst, sl.number, sl.first, sl.last-sl.first, sl.id); sl.id != 0 {
		dst = appendNumbers(dst, sl.chunks, sl.base, sl.size)
	}
	return append(appendNumbers(dst, int64(len(sl.tail))), sl.tail...)
}

// fields reads what was appended, or ends the call.
type fields struct {
	scope *engine.Scope
	rest  []byte
}

func (f *fields) number() int64 {
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		f.scope.Abort(errDamaged)
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) slice() (sl slice) {
	sl.number, sl.first = f.number(), f.number()
	if sl.last, sl.id = sl.first+f.number(), f.number(); sl.id != 0 {
		sl.chunks, sl.base, sl.size = f.number(), f.number(), f.number()
	}
	size := f.number()
	if size < 0 || size > int64(len(f.rest)) {
		f.scope.Abort(errDamaged)
	}
	sl.tail, f.rest = f.rest[:size], f.rest[size:]
	return sl
}
