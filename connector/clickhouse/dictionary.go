package clickhouse

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// dictionary is the part of a LowCardinality column that finds its distinct values,
// which are in the inner column. Key 0 is null, or else the type's default.
type dictionary struct {
	keys     []uint32
	entries  []entry // open addressing, less than half full
	distinct int
}

// entry knows a value of up to 16 bytes by its two ends. A longer one has its hash
// in head, and in tail where it starts in the inner column.
type entry struct {
	head, tail uint64
	size, key  uint32
}

const shortValue = 16

var (
	seed               = maphash.MakeSeed()
	headSalt, tailSalt = rand.Uint64(), rand.Uint64()
)

func (c *column) resetDictionary() {
	if c.entries == nil {
		c.entries = make([]entry, 256)
	}
	clear(c.entries)
	c.keys, c.distinct = c.keys[:0], 1
	c.inner[0].putZero()
}

func place(head, tail uint64, size int) uint64 {
	if size > shortValue {
		return head
	}
	high, low := bits.Mul64(head^headSalt, tail^tailSalt+uint64(size))
	return (high ^ low) * 0x9E3779B97F4A7C15 >> 32
}

// putKey stores a string, or the bytes of a value of fixed width.
func (c *column) putKey(s string) {
	var head, tail uint64
	switch b, n := unsafe.Slice(unsafe.StringData(s), len(s)), len(s); {
	case n > shortValue:
		head = maphash.String(seed, s)
	case n >= 8:
		head, tail = little.Uint64(b), little.Uint64(b[n-8:])
	case n >= 4:
		head, tail = uint64(little.Uint32(b)), uint64(little.Uint32(b[n-4:]))
	case n > 0:
		head = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	for i, mask := place(head, tail, len(s)), uint64(len(c.entries)-1); ; i++ {
		e := &c.entries[i&mask]
		if e.key == 0 {
			c.putDistinct(e, entry{head, tail, uint32(len(s)), uint32(c.distinct)}, s)
			return
		}
		if e.head == head && int(e.size) == len(s) &&
			(len(s) <= shortValue && e.tail == tail || len(s) > shortValue && string(c.inner[0].data[e.tail:][:len(s)]) == s) {
			c.keys = append(c.keys, e.key)
			return
		}
	}
}

func (c *column) putDistinct(free *entry, e entry, s string) {
	values := &c.inner[0]
	if values.kind == stringKind {
		values.putString(s)
	} else {
		values.data = append(values.data, s...)
	}
	if len(s) > shortValue {
		e.tail = uint64(len(values.data) - len(s))
	}
	*free, c.keys, c.distinct = e, append(c.keys, e.key), c.distinct+1
	if 2*c.distinct < len(c.entries) {
		return
	}
	old := c.entries
	c.entries = make([]entry, 2*len(old))
	for _, e := range old {
		if e.key != 0 {
			i, mask := place(e.head, e.tail, int(e.size)), uint64(len(c.entries)-1)
			for c.entries[i&mask].key != 0 {
				i++
			}
			c.entries[i&mask] = e
		}
	}
}
