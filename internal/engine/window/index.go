package window

import (
	"hash/maphash"
	"slices"
)

// index finds items of a list by their hashes. Unlike a map it keeps no keys, and is quick to fill and to empty.
type index struct {
	slots []uint64 // a hash and the item's number plus one, or 0; by linear probing
	count int
}

var seed = maphash.MakeSeed()

func hashOf(name []byte) uint32 { return uint32(maphash.Bytes(seed, name)) }

// find returns the item with that hash which fits, or -1.
func (x *index) find(hash uint32, fits func(item int) bool) int {
	for i := int(hash); x.count > 0; i++ {
		slot := x.slots[i&(len(x.slots)-1)]
		if slot == 0 {
			break
		} else if item := int(uint32(slot)) - 1; uint32(slot>>32) == hash && fits(item) {
			return item
		}
	}
	return -1
}

func (x *index) add(hash uint32, item int) {
	if x.count++; x.count > len(x.slots)/2 {
		old := slices.DeleteFunc(x.slots, func(slot uint64) bool { return slot == 0 })
		x.slots = make([]uint64, max(2*len(x.slots), 16))
		for _, slot := range old {
			x.link(slot)
		}
	}
	x.link(uint64(hash)<<32 | uint64(item+1))
}

func (x *index) link(slot uint64) {
	i, mask := int(slot>>32), len(x.slots)-1
	for x.slots[i&mask] != 0 {
		i++
	}
	x.slots[i&mask] = slot
}

// reset keeps the memory, unless that is far more than was needed.
func (x *index) reset() {
	if x.count == 0 {
		return
	} else if len(x.slots) > 32*x.count {
		x.slots = nil
	}
	clear(x.slots)
	x.count = 0
}
