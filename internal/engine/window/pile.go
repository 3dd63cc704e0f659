package window

import "github.com/weir/weir/internal/engine/state"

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
	// chunkBytes is where merged entries are cut. Merging makes no entry longer than entryBytes, so that it fits in state.
	chunkBytes = 256 << 10
	entryBytes = state.MaxValue / 2
)

// store is one owner's slices and their piles, during one call.
type store[A any] struct {
	sliceSet
	table[A]
	cuts [][]byte // scratch
}

// read takes entries into the table.
func (s *store[A]) read(entries []byte) {
	if err := s.take(entries); err != nil {
		s.scope.Abort(err)
	}
}

func (s *store[A]) chunk(p *pile, n int64) []byte {
	data, found := s.view.Entry(chunksSlot, s.entryKey(p.id, n))
	if s.scope.Check(); !found {
		s.scope.Abort(errDamaged)
	}
	return data
}

func (s *store[A]) readChunks(p *pile) {
	for n := range p.chunks {
		s.read(s.chunk(p, n))
	}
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
		if merged, ok := s.merged(); ok && len(merged) == 1 {
			p.tail = merged[0]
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

func (s *store[A]) push(p *pile, chunk []byte) {
	if p.id == 0 {
		s.piles++
		p.id, p.base = s.piles, int64(len(chunk))
	}
	s.view.SetEntry(chunksSlot, s.entryKey(p.id, p.chunks), chunk)
	p.chunks, p.size = p.chunks+1, p.size+int64(len(chunk))
}

// merged returns the table as chunks, or false if it cannot be stored. A merge's failure is left for the window's close.
func (s *store[A]) merged() (chunks [][]byte, ok bool) {
	chunks, start := s.cuts[:0], len(s.held)
	for i := range s.rows {
		before := len(s.held)
		var err error
		if s.held, err = s.appendRow(s.held, &s.rows[i]); err != nil || len(s.held)-before > entryBytes {
			return nil, false
		}
		if len(s.held)-start >= chunkBytes || i == len(s.rows)-1 {
			chunks, start = append(chunks, s.held[start:]), len(s.held)
		}
	}
	s.cuts = chunks
	return chunks, true
}

// release lets go of what a call has made large.
func (s *store[A]) release() {
	if s.reset(); cap(s.held) > keptBytes {
		s.sliceSet, s.cuts = sliceSet{}, nil
	}
}

// compact merges p's chunks, if it is time to.
func (s *store[A]) compact(p *pile) {
	if p.size < 2*p.base {
		return
	}
	s.reset()
	s.readChunks(p)
	if chunks, ok := s.merged(); ok {
		s.dropChunks(p)
		for _, chunk := range chunks {
			s.push(p, chunk)
		}
	}
	p.base = p.size
}
