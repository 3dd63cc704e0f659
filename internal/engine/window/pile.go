package window

import (
	"encoding"
	"fmt"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
)

// pile is an accumulator in pieces: its chunks from the oldest on, and then its tail. Partials are
// merged into the tail, which becomes a chunk when it is no longer small. Chunks are merged into one
// once they have doubled in size, so a byte is rewritten only a few times, however large the whole.
type pile struct {
	tail   []byte // empty if there is none
	id     int64  // of its chunks in the key's map, or 0
	chunks int64
	sealed int64 // how many chunks are not to be merged before the window closes
	base   int64 // the size of the first that is
	added  int64 // and of those after it
}

var chunksSlot = state.Slot{Name: "chunks"}

const (
	tailBytes = 512
	// sealBytes keeps a merged chunk within the size of a value of state.
	sealBytes = state.MaxValue / 8
)

// appender is an accumulator that is stored without the codec's allocations.
type appender interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

// store is one key's slices and their accumulators, during one call.
type store[A any] struct {
	sliceSet
	codec *codec.Codec[A]
	merge func(*A, A) error

	sum     A // of what has been folded in
	summed  bool
	piece   A
	own     appender // piece, if it is one
	encoded []byte
}

func newStore[A any](values *codec.Codec[A], merge func(*A, A) error) *store[A] {
	s := &store[A]{codec: values, merge: merge}
	if codec.Marshals[A]() {
		s.own, _ = any(&s.piece).(appender)
	}
	return s
}

func (s *store[A]) decode(data []byte) (v A) {
	var err error
	if s.own == nil {
		v, err = s.codec.Read(data)
	} else {
		err = s.own.UnmarshalBinary(data[1:])
		v, s.piece = s.piece, v
	}
	if err != nil {
		s.scope.Abort(fault.Mark(fmt.Errorf("what an earlier run saved does not fit: %w; undo the change, or use weir reset --step", err), fault.Fatal))
	}
	return v
}

// encode returns scratch memory, which is not empty.
func (s *store[A]) encode(v A) (_ []byte, err error) {
	if s.own == nil {
		s.encoded, err = s.codec.Append(s.encoded[:0], v)
		return s.encoded, err
	}
	s.piece = v
	s.encoded, err = s.own.AppendBinary(append(s.encoded[:0], 0))
	s.piece = *new(A)
	return s.encoded, err
}

// fold merges v into the sum.
func (s *store[A]) fold(v A) (err error) {
	if !s.summed {
		s.sum, s.summed = v, true
		return nil
	}
	defer fault.Recover(&err)
	return s.merge(&s.sum, v)
}

// result takes the sum away, and reports whether there was one.
func (s *store[A]) result() (sum A, found bool) {
	sum, found, s.sum, s.summed = s.sum, s.summed, sum, false
	return sum, found
}

func (s *store[A]) chunk(p *pile, n int64) []byte {
	data, found := s.view.Entry(chunksSlot, s.entryKey(p.id, n))
	if s.scope.Check(); !found {
		s.scope.Abort(errDamaged)
	}
	return data
}

// foldPile folds in p from one of its chunks on.
func (s *store[A]) foldPile(p *pile, from int64) error {
	for n := from; n < p.chunks; n++ {
		if err := s.fold(s.decode(s.chunk(p, n))); err != nil {
			return err
		}
	}
	if len(p.tail) == 0 {
		return nil
	}
	return s.fold(s.decode(p.tail))
}

func (s *store[A]) dropChunks(p *pile, from int64) {
	for ; p.chunks > from; p.chunks-- {
		s.view.DeleteEntry(chunksSlot, s.entryKey(p.id, p.chunks-1))
	}
}

// gather makes the sum that of the slices from one number up to another, and removes those before kept, also if it fails.
func (s *store[A]) gather(from, to, kept int64) (err error) {
	s.result()
	for _, sl := range s.between(from, to) {
		if err == nil {
			err = s.foldPile(&sl.pile, 0)
		}
		if sl.number < kept {
			s.dropChunks(&sl.pile, 0)
			s.remove(sl)
		}
	}
	return err
}

// add merges v into p.
func (s *store[A]) add(p *pile, v A) error {
	if s.result(); len(p.tail) > 0 {
		s.sum, s.summed = s.decode(p.tail), true
	}
	if err := s.fold(v); err != nil {
		return err
	}
	sum, _ := s.result()
	data, err := s.encode(sum)
	if err != nil {
		return err
	}
	if p.tail = nil; len(data) <= tailBytes {
		p.tail = s.hold(data)
		return nil
	}
	s.push(p, data)
	s.compact(p)
	return nil
}

// join moves what later has to the end of p. It merges only small pieces, and keeps them apart if that fails.
func (s *store[A]) join(p *pile, later pile) {
	if later.chunks == 0 && s.add(p, s.decode(later.tail)) == nil {
		return
	}
	if len(p.tail) > 0 {
		s.push(p, p.tail)
	}
	for n := range later.chunks {
		s.push(p, s.chunk(&later, n))
	}
	s.dropChunks(&later, 0)
	p.tail = nil
	s.compact(p)
	p.tail = later.tail
}

func (s *store[A]) push(p *pile, chunk []byte) {
	if p.id == 0 {
		s.piles++
		p.id = s.piles
	}
	size := int64(len(chunk))
	s.view.SetEntry(chunksSlot, s.entryKey(p.id, p.chunks), chunk)
	switch p.chunks++; {
	case size >= sealBytes:
		p.seal()
	case p.base == 0:
		p.base = size
	default:
		p.added += size
	}
}

func (p *pile) seal() { p.sealed, p.base, p.added = p.chunks, 0, 0 }

// compact merges the chunks of a pile that has no tail, if it is time to. A failure is left for the window's close.
func (s *store[A]) compact(p *pile) {
	if p.added == 0 || p.added < p.base {
		return
	}
	s.result()
	err := s.foldPile(p, p.sealed)
	sum, _ := s.result()
	var data []byte
	if err == nil {
		data, err = s.encode(sum)
	}
	if err != nil || len(data) > state.MaxValue/2 {
		p.seal()
		return
	}
	s.dropChunks(p, p.sealed)
	p.base, p.added = 0, 0
	s.push(p, data)
}
