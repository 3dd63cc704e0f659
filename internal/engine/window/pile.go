package window

import (
	"slices"

	"github.com/weir/weir/internal/engine/state"
)

// pile is a slice's entries, in pieces: its chunks from the oldest on, and then its tail. Entries are
// added to the tail, which becomes a chunk when merging no longer keeps it small. Chunks are merged
// once they have doubled in size, so a byte is rewritten only a few times, however large the whole.
type pile struct {
	tail   []byte
	id     int64 // of its chunks in the owner's map, or 0
	chunks int64
	base   int64 // their size after they were last merged
	size   int64 // and now
}

var chunksSlot = state.Slot{Name: "chunks"}

const (
	tailBytes = 512
	// chunkBytes is where entries are cut, also in the middle of one, so that any fits in state.
	chunkBytes = 256 << 10
)

// store is one owner's slices and their piles, during one call.
type store[A any] struct {
	sliceSet
	table[A]
}

// read takes entries into the table.
func (s *store[A]) read(entries []byte) {
	if len(s.readWhole(entries)) > 0 {
		s.scope.Abort(errDamaged)
	}
}

// readWhole is like read, but returns the last entry if that is cut short.
func (s *store[A]) readWhole(entries []byte) []byte {
	rest, err := s.take(entries)
	if err != nil {
		s.scope.Abort(err)
	}
	return rest
}

func (s *store[A]) chunk(p *pile, n int64) []byte {
	data, found := s.view.Entry(chunksSlot, s.entryKey(p.id, n))
	if s.scope.Check(); !found {
		s.scope.Abort(errDamaged)
	}
	return data
}

func (s *store[A]) readChunks(p *pile) {
	var rest []byte
	for n := range p.chunks {
		if chunk := s.chunk(p, n); len(rest) == 0 {
			rest = slices.Clone(s.readWhole(chunk))
		} else {
			rest = s.readWhole(append(rest, chunk...))
		}
	}
	s.read(rest)
}

func (s *store[A]) dropChunks(p *pile) {
	for n := range p.chunks {
		s.view.DeleteEntry(chunksSlot, s.entryKey(p.id, n))
	}
	p.chunks, p.size = 0, 0
}

// gather fills the table with the slices from one number up to another, and removes those before kept.
func (s *store[A]) gather(from, to, kept int64) {
	s.reset()
	for _, sl := range s.between(from, to) {
		s.readChunks(&sl.pile)
		if s.read(sl.tail); sl.number < kept {
			s.dropChunks(&sl.pile)
			s.remove(sl)
		}
	}
}

// extend adds entries to p. Its tail is merged once it is longer than slack.
func (s *store[A]) extend(p *pile, entries []byte, slack int) {
	had := len(p.tail) > 0
	if p.tail = s.hold(p.tail, entries); len(p.tail) <= slack {
		return
	}
	if had && len(entries) <= tailBytes {
		s.reset()
		s.read(p.tail)
		if merged, ok := s.merged(); ok {
			p.tail = merged
		}
	}
	if len(p.tail) > tailBytes*3/4 {
		s.push(p, p.tail)
		p.tail = nil
		s.compact(p)
	}
}

// join moves what later has to the end of p.
func (s *store[A]) join(p *pile, later pile) {
	if later.chunks > 0 {
		if len(p.tail) > 0 {
			s.push(p, p.tail)
		}
		for n := range later.chunks {
			s.push(p, s.chunk(&later, n))
		}
		s.dropChunks(&later)
		p.tail = nil
		s.compact(p)
	}
	s.extend(p, later.tail, 0)
}

func (s *store[A]) push(p *pile, entries []byte) {
	if p.id == 0 {
		s.piles++
		p.id, p.base = s.piles, int64(len(entries))
	}
	for chunk := range slices.Chunk(entries, chunkBytes) {
		s.view.SetEntry(chunksSlot, s.entryKey(p.id, p.chunks), chunk)
		p.chunks++
	}
	p.size += int64(len(entries))
}

// merged returns the table as entries, or false if it cannot be stored. A merge's failure is left for the window's close.
func (s *store[A]) merged() (entries []byte, ok bool) {
	start := len(s.held)
	for i := range s.rows {
		var err error
		if s.held, err = s.appendRow(s.held, &s.rows[i]); err != nil {
			return nil, false
		}
	}
	return s.held[start:], true
}

// release lets go of what a call has made large.
func (s *store[A]) release() {
	if s.reset(); cap(s.held) > keptBytes {
		s.sliceSet = sliceSet{}
	}
}

// compact merges p's chunks, if it is time to.
func (s *store[A]) compact(p *pile) {
	if p.size < 2*p.base {
		return
	}
	s.reset()
	s.readChunks(p)
	if entries, ok := s.merged(); ok {
		s.dropChunks(p)
		s.push(p, entries)
	}
	p.base = p.size
}
