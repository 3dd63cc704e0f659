package state

import (
	"encoding/binary"
	"hash/maphash"
)

// entry is a cached cell in a slab: a header, the key, and room for the value. The slice may run on past it.
//
//	flags (6 bits) and the key's size (18) | freeze (8) | hash (32) | the value's size (32) | the entry's size (32)
type entry []byte

const (
	headerSize = 16
	flagBits   = 6
	alignment  = 8
)

// The flags of an entry.
const (
	present  = 1 << iota // otherwise the cell is known not to exist
	changed              // since the last freeze
	stored               // the store may have the cell once all that is frozen is committed
	reread               // it gets a second chance before eviction
	replaced             // another entry has taken over
)

func (e entry) is(flag byte) bool { return e[0]&flag != 0 }
func (e entry) keySize() int      { return int(binary.LittleEndian.Uint32(e) & 0xffffff >> flagBits) }
func (e entry) freeze() byte      { return e[3] }
func (e entry) hash() uint32      { return binary.LittleEndian.Uint32(e[4:]) }
func (e entry) size() int         { return int(binary.LittleEndian.Uint32(e[12:])) }
func (e entry) key() []byte       { return e[headerSize : headerSize+e.keySize()] }

func (e entry) value() []byte {
	return e[headerSize+e.keySize():][:binary.LittleEndian.Uint32(e[8:])]
}

func (e entry) fill(value []byte) {
	binary.LittleEndian.PutUint32(e[8:], uint32(copy(e[headerSize+e.keySize():], value)))
}

// place is a slab's number and an offset in it.
type place uint32

const (
	offsetBits   = 13
	largestSlab  = alignment << offsetBits
	largestTable = 4 << 30 // well within what places can address, if each slab is one large entry
	// A small table that is pinned far past its limit would run out of numbers, so from this many on its slabs are the largest.
	manySlabs = 1 << 16
)

type slab struct {
	data    []byte
	changed bool // it may hold changed entries
}

// table caches cells in memory that holds no pointers, so the collector does not scan it.
// Entries are appended to slabs. To make room, the oldest slab is given up, and those of its
// entries that are changed, frozen or in use are appended again.
//
// An entry is valid until the next call of add or put.
type table struct {
	index []uint64 // a hash and a place, or 0; by linear probing
	count int

	slabs    []slab   // by number; 0 is not used
	queue    []uint32 // numbers, from the oldest
	unused   []uint32 // numbers
	tail     uint32   // the slab that is being filled
	spare    []byte
	slabSize int
	moves    uint64 // how many slabs were given up

	limit, size             int64 // of the index and the slabs
	changedSize, frozenSize int64
	presentSize             int64 // of the entries whose cells exist
	changedCount            int

	// freezes numbers the freezes, and skips 0. When it has wrapped, a few clean entries pass
	// for frozen, which only keeps them longer.
	freezes byte
	frozen  bool
}

var seed = maphash.MakeSeed()

func hashOf(cellKey []byte) uint32 { return uint32(maphash.Bytes(seed, cellKey)) }

func newTable(limit int64) table {
	const slots = 16
	return table{
		index: make([]uint64, slots), size: 8 * slots, slabs: make([]slab, 1),
		limit: limit, slabSize: int(min(max(limit/32, 512), largestSlab)),
	}
}

func (t *table) at(p place) entry {
	return t.slabs[p>>offsetBits].data[p&(1<<offsetBits-1)*alignment:]
}

// find returns the cell's entry and its slot in the index, or nil.
func (t *table) find(key []byte, hash uint32) (entry, int) {
	mask := len(t.index) - 1
	for i := int(hash) & mask; t.index[i] != 0; i = (i + 1) & mask {
		if slot := t.index[i]; uint32(slot>>32) == hash {
			if e := t.at(place(slot)); string(e.key()) == string(key) {
				return e, i
			}
		}
	}
	return nil, 0
}

// pinned reports whether the store may lack what e says.
func (t *table) pinned(e entry) bool { return e.is(changed) || t.frozen && e.freeze() == t.freezes }

// add makes an entry for a cell that has none.
func (t *table) add(key []byte, hash uint32, value []byte, flags byte) (entry, place) {
	room := len(value)
	if flags&present == 0 {
		room = 10 // a write often follows, and many values are small
	} else if flags&changed != 0 {
		room += room / 8
	}
	size := (headerSize + len(key) + room + alignment - 1) &^ (alignment - 1)
	if !t.fits(size) {
		t.evict(int64(max(size, t.slabSize)))
	}
	e, p := t.allocate(size)
	binary.LittleEndian.PutUint64(e, uint64(hash)<<32|uint64(len(key))<<flagBits|uint64(flags))
	binary.LittleEndian.PutUint32(e[12:], uint32(size))
	copy(e[headerSize:], key)
	e.fill(value)
	t.weigh(e, 1)
	if t.count++; t.count > len(t.index)/4*3 {
		t.growIndex()
	}
	t.link(uint64(hash)<<32 | uint64(p))
	return e, p
}

// bookmark leads back to an entry without a search, until entries are moved.
type bookmark struct {
	place place
	moves uint64
}

// rewrite is the short way to put a value that changes again, and keeps its size.
func (t *table) rewrite(b bookmark, value []byte) bool {
	if b.place == 0 || b.moves != t.moves {
		return false
	}
	e := t.at(b.place)
	if old := e.value(); e[0]&(changed|present) == changed|present && len(old) == len(value) {
		copy(old, value)
		return true
	}
	return false
}

// put changes a cell, and reports whether the store has to hear of it. fresh says that
// the cell did not exist.
func (t *table) put(key []byte, hash uint32, value []byte, exists, fresh bool) bool {
	var flags, freeze byte
	e, i := t.find(key, hash)
	if e != nil {
		flags, freeze = e[0]&(stored|reread), e.freeze()
		if e.is(changed) {
			t.changedSize -= int64(e.size())
			t.changedCount--
		}
	} else if !fresh {
		flags = stored
	}
	if exists {
		flags |= present
	}
	if flags&(present|stored) != 0 {
		flags |= changed
	}
	var p place
	if size := headerSize + len(key) + len(value); e != nil && size <= e.size() && e.size() <= 2*size+256 {
		t.weigh(e, -1)
		p, e[0] = place(t.index[i]), e[0]&^(1<<flagBits-1)|flags
		e.fill(value)
		t.weigh(e, 1)
	} else {
		if e != nil {
			t.discard(e, i)
		}
		e, p = t.add(key, hash, value, flags)
		e[3] = freeze
	}
	if flags&changed == 0 {
		return false
	}
	t.changedSize += int64(e.size())
	t.changedCount++
	t.slabs[p>>offsetBits].changed = true
	return true
}

// weigh counts an entry that comes or, with a sign of -1, one that goes.
func (t *table) weigh(e entry, sign int64) {
	if e.is(present) {
		t.presentSize += sign * int64(e.size())
	}
}

func (t *table) discard(e entry, slot int) {
	t.weigh(e, -1)
	e[0] = e[0]&^changed | replaced
	t.unlink(slot)
}

// freeze visits the changed entries, and keeps them until frozen is reset.
func (t *table) freeze(each func(entry)) {
	t.freezes = t.freezes%255 + 1
	t.frozen, t.frozenSize, t.changedSize, t.changedCount = true, t.changedSize, 0, 0
	for _, n := range t.queue {
		s := &t.slabs[n]
		for e := entry(s.data); s.changed && len(e) > 0; e = e[e.size():] {
			if e.is(changed) {
				each(e)
				if e[0] &^= changed | stored; e.is(present) {
					e[0] |= stored
				}
				e[3] = t.freezes
			}
		}
		s.changed = false
	}
}

func (t *table) link(slot uint64) {
	mask := len(t.index) - 1
	i := int(slot>>32) & mask
	for t.index[i] != 0 {
		i = (i + 1) & mask
	}
	t.index[i] = slot
}

// unlink empties slot i, and moves back the slots that had to pass it.
func (t *table) unlink(i int) {
	mask := len(t.index) - 1
	for j := (i + 1) & mask; t.index[j] != 0; j = (j + 1) & mask {
		if home := int(t.index[j] >> 32); (j-home)&mask >= (j-i)&mask {
			t.index[i], i = t.index[j], j
		}
	}
	t.index[i] = 0
	t.count--
}

func (t *table) growIndex() {
	old := t.index
	t.index = make([]uint64, 2*len(old))
	t.size += 8 * int64(len(old))
	for _, slot := range old {
		if slot != 0 {
			t.link(slot)
		}
	}
}
