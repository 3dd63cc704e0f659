package clickhouse

import (
	"encoding/binary"

	"github.com/weir/weir/record"
)

var little = binary.LittleEndian

// column holds values nearly as the Native format has them.
type column struct {
	*dataType
	// data has values of a fixed width, strings after their lengths, a Nullable's
	// flags, or the offsets at which arrays and maps end.
	data  []byte
	inner []column // for each of the type's parts
	// size is the block's. A column adds what goes beyond its type's fixed size.
	size *int

	dictionary
	// lastRow is where a search among strings ended, at the byte lastByte.
	lastRow, lastByte int
	// slots has, for each part of a tuple, its field in shape.
	shape *record.Shape
	slots []int
}

func newColumn(t *dataType, size *int) column {
	c := column{dataType: t, size: size}
	for _, part := range t.parts {
		c.inner = append(c.inner, newColumn(part, size))
	}
	c.reset()
	return c
}

func (c *column) reset() {
	c.data, c.lastRow, c.lastByte = c.data[:0], 0, 0
	for i := range c.inner {
		c.inner[i].reset()
	}
	if c.kind == dictionaryKind {
		c.resetDictionary()
	}
}

// truncate takes back the rows after the first ones, also one that is half added.
func (c *column) truncate(rows int) {
	switch c.kind {
	case stringKind, jsonKind:
		c.data = c.data[:c.seek(rows)]
	case dictionaryKind:
		c.keys = c.keys[:rows]
	default:
		c.data = c.data[:rows*c.width]
		for i := range c.inner {
			c.inner[i].truncate(c.innerRows(rows))
		}
	}
}

// innerRows returns how many rows of the inner columns belong to c's first ones.
func (c *column) innerRows(rows int) int {
	if rows == 0 || c.kind != arrayKind && c.kind != mapKind {
		return rows
	}
	return int(little.Uint64(c.data[8*rows-8:]))
}

// seek returns where a row starts among strings.
func (c *column) seek(row int) int {
	if row < c.lastRow {
		c.lastRow, c.lastByte = 0, 0
	}
	for ; c.lastRow < row; c.lastRow++ {
		size, n := binary.Uvarint(c.data[c.lastByte:])
		c.lastByte += n + int(size)
	}
	return c.lastByte
}

// putInt stores n, which fits, in the column's width.
func (c *column) putInt(n int64) {
	switch c.width {
	case 8:
		c.putLong(n)
	case 4:
		c.data = little.AppendUint32(c.data, uint32(n))
	case 2:
		c.data = little.AppendUint16(c.data, uint16(n))
	case 1:
		c.data = append(c.data, byte(n))
	default:
		c.putWide(uint64(n), uint64(n>>63))
	}
}

// putLong appends in place, which writes no pointer unless the data must grow.
func (c *column) putLong(n int64) {
	c.data = append(c.data, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
}

// putWide stores a signed number of 128 bits, of which a column of 64 takes low.
func (c *column) putWide(low, high uint64) {
	c.data = little.AppendUint64(c.data, low)
	for range c.width/8 - 1 {
		c.data, high = little.AppendUint64(c.data, high), uint64(int64(high)>>63)
	}
}

// addInt stores n if it is within the type's bounds.
func (c *column) addInt(n int64) bool {
	if n < c.least || n > c.most {
		return false
	}
	c.putInt(n)
	return true
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func (c *column) putString(s string) {
	c.data = appendString(c.data, s)
	*c.size += len(s)
}

// putEnd closes an array or a map of so many items.
func (c *column) putEnd(items int) {
	end := uint64(items)
	if n := len(c.data); n > 0 {
		end += little.Uint64(c.data[n-8:])
	}
	c.putLong(int64(end))
	*c.size += items * max(c.inner[0].width, 1)
}

// putZero stores the type's default: null, empty, 0, or the first date or enum value.
func (c *column) putZero() {
	switch c.kind {
	case stringKind:
		c.putString("")
	case jsonKind:
		c.putString("{}")
	case enumKind, dateKind:
		c.putInt(c.least)
	case arrayKind, mapKind:
		c.putEnd(0)
	case dictionaryKind:
		c.keys = append(c.keys, 0)
	case nullableKind:
		c.data = append(c.data, 1)
		fallthrough
	case tupleKind:
		for i := range c.inner {
			c.inner[i].putZero()
		}
	default:
		c.data = append(c.data, make([]byte, c.width)...)
	}
}
