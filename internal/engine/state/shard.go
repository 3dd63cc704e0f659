package state

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// Options describes a shard.
type Options struct {
	Store checkpoint.Store
	Step  StepID
	// First and Last are its ranges, inclusive.
	First, Last int
	// Memory is for all that it caches, clean, changed or frozen.
	Memory int64
	// Shared makes the shard and its views lock, so that each may have its own goroutine.
	Shared bool
}

// Shard is one step's state in the ranges that one task owns.
type Shard struct {
	o  Options
	mu sync.Mutex

	table  table
	ranges []keyRange
	timers timers

	build      build
	filterSize int64

	// The keys of the members and timer index entries that are not yet committed, for scans.
	changedKeys, frozenKeys sortedKeys

	swept   *checkpoint.Edits // go before the changes, which may write the same cells again
	dropped [][]byte          // prefixes of members, which go after the changes
	written int               // the sweeping that writes have earned

	committed atomic.Bool // since the last settle
	settles   uint64

	key, value []byte // scratch
}

type keyRange struct {
	summary
	filter  filter
	unsaved bool // the summary has changed
	// The store has no members of heads with ids above storedID, nor will it above frozenID.
	storedID, frozenID uint64
	// The earliest expiry among the cells that a sweep cannot see yet.
	changedExpiry, frozenExpiry int64
}

// Open does not read more than a few entries for each range.
func Open(o Options) (*Shard, error) {
	s := &Shard{o: o, ranges: make([]keyRange, o.Last-o.First+1), swept: new(checkpoint.Edits)}
	s.table, s.changedKeys, s.frozenKeys = newTable(s.tableMemory()), newSortedKeys(stepSize), newSortedKeys(stepSize)
	for i := range s.ranges {
		sum := summary{soonest: never, nextSoonest: never}
		value, ok, err := o.Store.Get(nil, appendPrefix(nil, o.Step, uint8(o.First+i), areaSummary))
		if ok {
			sum, err = parseSummary(value)
		}
		if err != nil {
			return nil, fatal(err)
		}
		s.ranges[i] = keyRange{summary: sum, storedID: sum.lastID, frozenID: sum.lastID, changedExpiry: never, frozenExpiry: never}
	}
	if err := s.openTimers(); err != nil {
		return nil, err
	}
	return s, nil
}

// tableMemory leaves the rest for the frozen edits, and the timers that are next.
func (s *Shard) tableMemory() int64 { return min(s.o.Memory/4*3, largestTable) }

// fitTable gives the table what the filters and the ordered keys leave of its memory.
func (s *Shard) fitTable() {
	s.table.limit = s.tableMemory() - s.filterSize - s.changedKeys.size - s.frozenKeys.size
}

func (s *Shard) rangeAt(r uint8) *keyRange { return &s.ranges[int(r)-s.o.First] }

// enter starts every operation. It is the only place where frozen cells become clean, so
// what an operation has read from the store is current unless the table has it pinned.
func (s *Shard) enter() {
	if s.o.Shared {
		s.mu.Lock()
	}
	if s.committed.Load() {
		s.settle()
	}
}

func (s *Shard) leave() {
	if s.o.Shared {
		s.mu.Unlock()
	}
}

func (s *Shard) settle() {
	s.committed.Store(false)
	s.settles++
	s.table.frozen, s.table.frozenSize = false, 0
	s.frozenKeys = newSortedKeys(stepSize)
	s.fitTable()
	s.table.shrink()
	for i := range s.ranges {
		r := &s.ranges[i]
		r.storedID, r.frozenExpiry, r.filter.frozen = r.frozenID, never, r.filter.frozen[:0]
	}
}

// Crowded reports whether changes take up so much memory that a checkpoint should come at once.
func (s *Shard) Crowded() bool {
	s.enter()
	defer s.leave()
	return s.crowded()
}

func (s *Shard) crowded() bool {
	const most = 128 << 20 // a checkpoint of more would take long
	return s.table.changedSize+s.changedKeys.size > min((s.tableMemory()-s.filterSize)/3, most)
}

// Freeze returns the changes since the last Freeze, or nil if there are none. The shard goes
// on serving them until committed is called, on any goroutine. That comes before the next Freeze.
func (s *Shard) Freeze() (edits *checkpoint.Edits, committed func()) {
	s.enter()
	defer s.leave()
	if s.table.changedSize == 0 && s.swept.Empty() && len(s.dropped) == 0 {
		return nil, func() {}
	}
	if s.table.frozen {
		panic("state: Freeze before the last one was committed")
	}
	edits, s.swept = s.swept, new(checkpoint.Edits)
	edits.Grow(int(s.table.changedSize) - s.table.changedCount*(headerSize-4))
	s.table.freeze(func(e entry) {
		key := e.key()
		if !e.is(present) {
			edits.Delete(key)
			return
		}
		if edits.Set(key, e.value()); key[areaAt] == areaState {
			f := &s.rangeAt(rangeOf(key)).filter
			if f.frozen = append(f.frozen, e.hash()); !e.is(stored) {
				f.added++
			}
		}
	})
	for _, prefix := range s.dropped {
		edits.DeleteRange(prefix, appendPrefixEnd(nil, prefix))
	}
	s.dropped, s.frozenKeys, s.changedKeys = nil, s.changedKeys, newSortedKeys(stepSize)
	for i := range s.ranges {
		r := &s.ranges[i]
		r.frozenID, r.frozenExpiry, r.changedExpiry = r.lastID, r.changedExpiry, never
		if s.freezeFilter(&r.filter); !r.unsaved {
			continue
		}
		r.unsaved = false
		if s.key = appendPrefix(s.key[:0], s.o.Step, uint8(s.o.First+i), areaSummary); r.lastID == 0 && r.soonest == never {
			edits.Delete(s.key)
		} else {
			s.value = r.append(s.value[:0])
			edits.Set(s.key, s.value)
		}
	}
	return edits, func() { s.committed.Store(true) }
}

// read fills in a cell that has its key and hash. A shared shard is not locked while the store reads.
func (s *Shard) read(c *cell) (err error) {
	s.enter()
	known, settles := s.cached(c), s.settles
	if s.leave(); known {
		return nil
	}
	if c.value, c.exists, err = s.o.Store.Get(c.value, c.key); err != nil {
		return fatal(err)
	}
	s.enter()
	defer s.leave()
	if s.o.Shared { // Due may have been at the cell
		if e, _ := s.table.find(c.key, c.hash); e != nil || settles != s.settles {
			return nil
		}
	}
	if s.remember(c); !c.exists && c.key[areaAt] == areaState {
		return s.missed(rangeOf(c.key))
	}
	return nil
}

// cached reads a cell, and reports false if only the store can tell.
func (s *Shard) cached(c *cell) bool {
	e, slot := s.table.find(c.key, c.hash)
	if e != nil {
		e[0] |= reread
		c.value, c.exists, c.bookmark = append(c.value[:0], e.value()...), e.is(present), bookmark{place(s.table.index[slot]), s.table.moves}
		return true
	}
	if c.value, c.exists = c.value[:0], false; c.key[areaAt] == areaState {
		return s.rangeAt(rangeOf(c.key)).filter.excludes(c.hash)
	}
	return s.isUnstored(c.key)
}

func (s *Shard) remember(c *cell) {
	if !c.exists {
		s.table.add(c.key, c.hash, nil, 0)
	} else if int64(len(c.value)) <= s.o.Memory/4 {
		s.table.add(c.key, c.hash, c.value, present|stored)
	}
}

// write changes a cell.
func (s *Shard) write(c *cell) {
	area := c.key[areaAt]
	if !c.exists || !s.table.rewrite(c.bookmark, c.value) {
		pending := s.table.put(c.key, c.hash, c.value, c.exists, c.fresh)
		if area != areaState {
			s.order(string(c.key), pending, c.exists)
		}
		if c.exists && area != areaTimer {
			s.written += sweepCost(c.value)
		}
	}
	if c.exists && area != areaTimer {
		if _, _, expires := splitTrailer(c.value); expires != never {
			s.rangeAt(rangeOf(c.key)).expect(expires)
		}
	}
}

func (s *Shard) order(key string, pending, exists bool) {
	if pending {
		s.changedKeys.add(key)
	} else {
		s.changedKeys.remove(key)
	}
	s.fitTable()
	if key[areaAt] == areaTimer {
		s.indexChanged(key, exists)
	}
}

func (s *Shard) newID(keyRange uint8) uint64 {
	s.enter()
	defer s.leave()
	r := s.rangeAt(keyRange)
	r.lastID++
	r.unsaved = true
	return r.lastID
}
