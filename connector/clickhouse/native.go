package clickhouse

import (
	"encoding/binary"
	"slices"
)

// appendPrefix appends what the Native format has before a column's values.
func (t *dataType) appendPrefix(dst []byte) []byte {
	// For LowCardinality this version means a dictionary in each block, and for JSON, text.
	if t.kind == dictionaryKind || t.kind == jsonKind {
		return little.AppendUint64(dst, 1)
	}
	for _, part := range t.parts {
		dst = part.appendPrefix(dst)
	}
	return dst
}

// ownDictionary says that a block brings its own distinct values. The lowest byte
// has the logarithm of the keys' width.
const ownDictionary = 1<<9 | 1<<10

// appendRows appends the rows from first up to end.
func (c *column) appendRows(dst []byte, first, end int) []byte {
	if first == end {
		return dst
	}
	switch c.kind {
	case stringKind, jsonKind:
		return append(dst, c.data[c.seek(first):c.seek(end)]...)
	case dictionaryKind:
		return c.appendKeys(dst, c.keys[first:end])
	}
	start := len(dst)
	dst = append(dst, c.data[first*c.width:end*c.width]...)
	first, end = c.innerRows(first), c.innerRows(end)
	if first > 0 && (c.kind == arrayKind || c.kind == mapKind) {
		for offset := range slices.Chunk(dst[start:], 8) {
			little.PutUint64(offset, little.Uint64(offset)-uint64(first))
		}
	}
	for i := range c.inner {
		dst = c.inner[i].appendRows(dst, first, end)
	}
	return dst
}

func (c *column) appendKeys(dst []byte, keys []uint32) []byte {
	shift := 0
	for c.distinct > 1<<(8<<shift) {
		shift++
	}
	dst = little.AppendUint64(little.AppendUint64(dst, uint64(ownDictionary|shift)), uint64(c.distinct))
	dst = little.AppendUint64(append(dst, c.inner[0].data...), uint64(len(keys)))
	size := len(keys) << shift
	dst = slices.Grow(dst, size)[:len(dst)+size]
	switch out := dst[len(dst)-size:]; shift {
	case 0:
		for i, key := range keys {
			out[i] = byte(key)
		}
	case 1:
		for i, key := range keys {
			little.PutUint16(out[2*i:], uint16(key))
		}
	default:
		for i, key := range keys {
			little.PutUint32(out[4*i:], key)
		}
	}
	return dst
}

// native is what is left to read of a block. Only blocks that were written here
// are read, and only after their checksums.
type native []byte

func (n *native) take(size int) []byte {
	taken := (*n)[:size]
	*n = (*n)[size:]
	return taken
}

func (n *native) uvarint() int {
	value, size := binary.Uvarint(*n)
	n.take(size)
	return int(value)
}

func (n *native) uint64() int  { return int(little.Uint64(n.take(8))) }
func (n *native) text() string { return string(n.take(n.uvarint())) }

// read undoes appendRows. The column can then be read, but not added to.
func (c *column) read(from *native, rows int) {
	switch {
	case rows == 0:
	case c.kind == stringKind || c.kind == jsonKind:
		c.data = *from
		c.data = from.take(c.seek(rows))
	case c.kind == dictionaryKind:
		width := 1 << byte(from.uint64())
		c.distinct = from.uint64()
		c.inner[0].read(from, c.distinct)
		for range from.uint64() {
			var key [4]byte
			copy(key[:], from.take(width))
			c.keys = append(c.keys, little.Uint32(key[:]))
		}
	default:
		c.data = from.take(rows * c.width)
		for i := range c.inner {
			c.inner[i].read(from, c.innerRows(rows))
		}
	}
}
