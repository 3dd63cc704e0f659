package state

import "sync"

// cell is a view's copy of a cell.
type cell struct {
	key, value []byte
	bookmark   bookmark // of its entry, if it was read from one
	hash       uint32
	exists     bool
	written    bool
	fresh      bool // it did not exist before the view
}

// name makes c another cell, of which nothing is known.
func (c *cell) name(key []byte) {
	c.key, c.hash = append(c.key[:0], key...), hashOf(key)
	c.bookmark.place, c.exists, c.written, c.fresh = 0, false, false, false
}

// buffer holds the cells that a view has written, and the named ones that it has read.
type buffer struct {
	cells   []*cell // those past the length are kept for their memory
	byKey   map[string]*cell
	dropped [][]byte // prefixes of members
	written bool
	large   bool // too much to keep for the next call

	last     *cell // the slot that was used last, which spares a write after a read the lookup
	lastName string

	// Scratch. A caller may pass in what it was lent, so writes read with the probe.
	key         []byte
	lent, probe cell
	pages       []*page
}

const (
	fewCells  = 16
	keptCells = 1024
	keptBytes = 64 << 10
)

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (b *buffer) reset() {
	if b.large {
		*b = buffer{}
	}
	b.cells, b.byKey, b.dropped, b.written, b.last = b.cells[:0], nil, nil, false, nil
}

func (b *buffer) find(key []byte) *cell {
	if b.byKey != nil {
		return b.byKey[string(key)]
	}
	for _, c := range b.cells {
		if string(c.key) == string(key) {
			return c
		}
	}
	return nil
}

func (b *buffer) add(key []byte) *cell {
	n := len(b.cells)
	if n < cap(b.cells) && b.cells[:n+1][n] != nil {
		b.cells = b.cells[:n+1]
	} else {
		b.cells = append(b.cells, new(cell))
	}
	c := b.cells[n]
	c.name(key)
	if n >= fewCells {
		if b.byKey == nil {
			b.byKey = make(map[string]*cell, 2*fewCells)
		}
		for _, c := range b.cells[len(b.byKey):] {
			b.byKey[string(c.key)] = c
		}
		b.large = b.large || n >= keptCells
	}
	return c
}

// cell returns a cell to write, without reading it.
func (b *buffer) cell(key []byte) *cell {
	if c := b.find(key); c != nil {
		return c
	}
	return b.add(key)
}

// weigh notes memory that the buffer holds.
func (b *buffer) weigh(memory []byte) {
	if cap(memory) > keptBytes {
		b.large = true
	}
}

// set keeps value, which is built on c's own.
func (b *buffer) set(c *cell, value []byte) {
	c.value, c.exists, c.written, b.written = value, true, true, true
	b.weigh(value)
}

func (b *buffer) remove(c *cell) {
	c.value, c.exists, c.written, b.written = c.value[:0], false, true, true
}
