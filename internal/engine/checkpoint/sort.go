package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
)

// sortKey has a key's first bytes, so that most comparisons need not fetch it.
type sortKey struct {
	high, low uint64
	offset    int
}

// sorted yields edits that have the effect of all, mostly in the order of their keys. Pebble
// is several times faster at taking those, and at searching them until they are flushed.
func sorted(all []*Edits) iter.Seq[edit] {
	return func(yield func(edit) bool) {
		var keys []sortKey
		for _, e := range all {
			for offset := 0; e != nil && offset < len(e.data); {
				keys, offset = e.sortFrom(offset, slices.Grow(keys[:0], e.count))
				for _, key := range keys {
					if next, _ := e.at(key.offset); !yield(next) {
						return
					}
				}
			}
		}
	}
}

// sortFrom sorts the edits from offset up to the next removal of a range, which stays behind them.
func (e *Edits) sortFrom(offset int, keys []sortKey) (_ []sortKey, end int) {
	compare := func(a, b sortKey) int {
		if a.high != b.high {
			return cmp.Compare(a.high, b.high)
		} else if a.low != b.low {
			return cmp.Compare(a.low, b.low)
		}
		first, _ := e.at(a.offset)
		second, _ := e.at(b.offset)
		return cmp.Or(bytes.Compare(first.key, second.key), a.offset-b.offset)
	}
	for ; offset < len(e.data); offset = end {
		var next edit
		if next, end = e.at(offset); next.action == removeRange {
			slices.SortFunc(keys, compare)
			return append(keys, sortKey{offset: offset}), end
		}
		var start [16]byte
		copy(start[:], next.key)
		keys = append(keys, sortKey{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), offset})
	}
	slices.SortFunc(keys, compare)
	return keys, end
}
