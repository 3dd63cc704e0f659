package clickhouse

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/compress"

	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

// layout is the columns that an insert names.
type layout struct {
	columns []*tableColumn
	list    string // their names, as SQL
	key     string // also has their types
	rowSize int
}

func newLayout(columns []*tableColumn) *layout {
	l := &layout{columns: columns}
	var names, types []string
	for _, c := range columns {
		names, types = append(names, identifier(c.Name)), append(types, c.Type)
		l.rowSize += c.typ.fixedSize()
	}
	l.list = strings.Join(names, ", ")
	l.key = l.list + " " + strings.Join(types, ", ")
	return l
}

// block is rows of one layout, for one shard.
type block struct {
	layout     *layout
	shard      int
	columns    []column
	rows, size int
	trail      trail.Trail
}

func newBlock(l *layout, shard int) *block {
	b := &block{layout: l, shard: shard}
	for _, c := range l.columns {
		b.columns = append(b.columns, newColumn(c.typ, &b.size))
	}
	b.size = 0
	return b
}

func (b *block) reset() {
	for i := range b.columns {
		b.columns[i].reset()
	}
	b.rows, b.size = 0, 0
	b.trail.Reset()
}

// row returns a row as a record that borrows from b.
func (b *block) row(row int) record.Record {
	names, values := make([]string, len(b.columns)), make([]record.Value, len(b.columns))
	for i := range b.columns {
		names[i], values[i] = b.layout.columns[i].Name, b.columns[i].value(row)
	}
	return record.New(record.NewShape(names...), values)
}

// chunk is a block that is ready to be sent.
type chunk struct {
	layout     *layout
	shard      int
	rows, size int // size is before compression
	frames     []byte
	trail      trail.Trail
}

func (c *chunk) memory() int { return cap(c.frames) + c.trail.Size() }

// packer turns blocks into compressed frames, on one goroutine.
type packer struct {
	raw []byte
	lz4 *compress.Writer
}

// frameSize is the most that ClickHouse itself puts in one frame.
const frameSize = 1 << 20

// pack returns a Native block of b's rows from first up to end.
func (p *packer) pack(b *block, first, end int) (frames []byte, err error) {
	raw := binary.AppendUvarint(binary.AppendUvarint(p.raw[:0], uint64(len(b.columns))), uint64(end-first))
	for i, c := range b.layout.columns {
		raw = c.typ.appendPrefix(appendString(appendString(raw, c.Name), c.Type))
		raw = b.columns[i].appendRows(raw, first, end)
	}
	if p.raw = raw; p.lz4 == nil {
		p.lz4 = compress.NewWriter(compress.LevelZero, compress.LZ4)
	}
	for part := range slices.Chunk(raw, frameSize) {
		if err := p.lz4.Compress(part); err != nil {
			return nil, err
		}
		frames = append(frames, p.lz4.Data...)
	}
	return frames, nil
}

// unpack returns c's block, without its trail.
func (c *chunk) unpack() (*block, error) {
	from := make(native, c.size)
	if _, err := io.ReadFull(compress.NewReader(bytes.NewReader(c.frames)), from); err != nil {
		return nil, fmt.Errorf("the rows of an insert are damaged: %w", err)
	}
	b := &block{layout: new(layout)}
	count := from.uvarint()
	b.rows = from.uvarint()
	for i := range count {
		described := &tableColumn{Name: from.text(), Type: from.text()}
		described.typ = parseType(described.Type)
		from.take(len(described.typ.appendPrefix(nil)))
		b.layout.columns, b.columns = append(b.layout.columns, described), append(b.columns, newColumn(described.typ, &b.size))
		b.columns[i].read(&from, b.rows)
	}
	return b, nil
}
