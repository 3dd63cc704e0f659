package state

import (
	"encoding/binary"

	"github.com/tidwall/btree"
)

// sortedKeys is a set of cells' keys, in the order of what follows their first few bytes.
type sortedKeys struct {
	tree    *btree.BTreeG[sortedKey]
	ignored int
	size    int64
}

// sortedKey has the first bytes that count beside it, so that a search seldom waits for a string's memory.
type sortedKey struct {
	high, low uint64
	key       string
}

// keyOverhead is about what a key in a tree takes besides its bytes.
const keyOverhead = 64

func newSortedKeys(ignored int) sortedKeys {
	return sortedKeys{ignored: ignored, tree: btree.NewBTreeGOptions(func(a, b sortedKey) bool {
		if a.high != b.high {
			return a.high < b.high
		} else if a.low != b.low {
			return a.low < b.low
		}
		return a.key[ignored:] < b.key[ignored:]
	}, btree.Options{NoLocks: true, Degree: 16})}
}

func (s *sortedKeys) item(key string) sortedKey {
	var start [16]byte
	copy(start[:], key[s.ignored:])
	return sortedKey{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), key}
}

func (s *sortedKeys) len() int { return s.tree.Len() }

func (s *sortedKeys) add(key string) {
	if _, had := s.tree.Set(s.item(key)); !had {
		s.size += int64(len(key) + keyOverhead)
	}
}

func (s *sortedKeys) remove(key string) {
	if _, had := s.tree.Delete(s.item(key)); had {
		s.size -= int64(len(key) + keyOverhead)
	}
}

// first and last return "" if there is no key.
func (s *sortedKeys) first() string { k, _ := s.tree.Min(); return k.key }
func (s *sortedKeys) last() string  { k, _ := s.tree.Max(); return k.key }

// ascend visits the keys from one on, until each returns false.
func (s *sortedKeys) ascend(from string, each func(key string) bool) {
	s.tree.Ascend(s.item(from), func(k sortedKey) bool { return each(k.key) })
}
