package state

import (
	"encoding/binary"
	"slices"
)

const pageBytes = 64 << 10

// page is a copy of some cells in order, so that nothing is held while they are used.
type page struct {
	data []byte
	ends []int // of each key and value
	// from and to bound what is left to read.
	from, to []byte
	done     bool

	pending []string // scratch
	key     []byte
}

func (p *page) start(from, prefix []byte) {
	p.from, p.to, p.done = append(p.from[:0], from...), appendPrefixEnd(p.to[:0], prefix), false
}

func (p *page) len() int { return len(p.ends) / 2 }

func (p *page) cell(i int) (key, value []byte) {
	start := 0
	if i > 0 {
		start = p.ends[2*i-1]
	}
	middle, end := p.ends[2*i], p.ends[2*i+1]
	return p.data[start:middle:middle], p.data[middle:end:end]
}

func (p *page) add(key, value []byte) {
	p.data = append(append(p.data, key...), value...)
	p.ends = append(p.ends, len(p.data)-len(value), len(p.data))
}

// isUnstored reports whether key is under a head so new that the store has none of its members.
func (s *Shard) isUnstored(key []byte) bool {
	if key[areaAt] != areaMember {
		return false
	}
	id, _ := binary.Uvarint(key[prefixSize:])
	return id > s.rangeAt(rangeOf(key)).storedID
}

// turn replaces p's cells with up to limit of the next, from the store and from what is not
// yet committed. There may be none although p is not done.
func (s *Shard) turn(p *page, limit int) error {
	p.data, p.ends, p.pending = p.data[:0], p.ends[:0], p.pending[:0]
	for _, keys := range [...]*sortedKeys{&s.changedKeys, &s.frozenKeys} {
		if most := len(p.pending) + limit; keys.len() > 0 {
			keys.ascend(string(p.from), func(key string) bool {
				if key >= string(p.to) {
					return false
				}
				p.pending = append(p.pending, key)
				return len(p.pending) < most
			})
		}
	}
	slices.Sort(p.pending)
	// Deleted cells count too, so the page is full before it passes the last key taken from a tree.
	pending, full := slices.Compact(p.pending), false
	visit := func(key, value []byte, exists bool) {
		if exists {
			p.add(key, value)
		}
		if limit--; limit == 0 || len(p.data) >= pageBytes {
			p.key, full = append(append(p.key[:0], key...), 0), true
		}
	}
	visitPending := func() {
		p.key, pending = append(p.key[:0], pending[0]...), pending[1:]
		e, _ := s.table.find(p.key, hashOf(p.key))
		visit(p.key, e.value(), e.is(present))
	}
	if !s.isUnstored(p.from) {
		err := s.o.Store.Scan(p.from, p.to, func(key, value []byte) bool {
			for !full && len(pending) > 0 && pending[0] < string(key) {
				visitPending()
			}
			if !full && (len(pending) == 0 || pending[0] != string(key)) {
				visit(key, value, true)
			}
			return !full
		})
		if err != nil {
			return fatal(err)
		}
	}
	for !full && len(pending) > 0 {
		visitPending()
	}
	clear(p.pending)
	if p.done = !full; full {
		p.from, p.key = p.key, p.from
	}
	return nil
}
