package roll

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

// piece is the records of one buffer for one partition.
type piece struct {
	folder      string // "", or one that ends in a slash
	size, count int

	// Seal sets these.
	text   []byte
	ends   []int  // of the records in text
	packed []byte // text as a gzip member or zstd frame, if it is to be compressed and is not small
}

// entry is a record, in the order of the Adds.
type entry struct{ piece, size int }

// buffer keeps all its pieces in a few blocks of memory. Blocks of their own would be
// many and small, and waste far more than the budget could know of.
type buffer[T any] struct {
	writer   *writer[T]
	appendTo func([]byte, T) ([]byte, error)
	values   []func(T, connector.Origin) (record.Value, error)

	text, packed []byte
	entries      []entry
	ends         []int
	pieces       []piece
	byFolder     map[string]int
	names        int // the size of the pieces' folders

	folder, value []byte
}

func newBuffer[T any](w *writer[T]) *buffer[T] {
	b := &buffer[T]{writer: w, appendTo: w.encoder.NewAppender(), byFolder: map[string]int{}}
	for _, p := range w.Partitions {
		b.values = append(b.values, p.Value())
	}
	return b
}

func (b *buffer[T]) Add(v T, from connector.Origin) (err error) {
	if err := b.locate(v, from); err != nil {
		return err
	}
	before := len(b.text)
	if b.text, err = b.appendTo(b.text, v); err != nil {
		return err
	}
	e := entry{b.piece(), len(b.text) - before}
	p := &b.pieces[e.piece]
	b.entries, p.size, p.count = append(b.entries, e), p.size+e.size, p.count+1
	return nil
}

// locate sets b.folder to that of v.
func (b *buffer[T]) locate(v T, from connector.Origin) error {
	b.folder = b.folder[:0]
	for i, derive := range b.values {
		name, start := b.writer.Partitions[i].Name, len(b.folder)
		value, err := derive(v, from)
		if err != nil {
			return fmt.Errorf("partition_by %s: %w", name, err)
		}
		b.value = value.AppendText(b.value[:0])
		b.folder = append(append(b.folder, name...), '=')
		b.folder = append(appendValue(b.folder, value, b.value[:min(len(b.value), longestPart)]), '/')
		if len(b.folder)-1-start > longestPart {
			return fmt.Errorf("partition_by %s: with its escapes, the value makes a folder's name longer than %d bytes; shorten it, as with left() or md5()", name, longestPart)
		}
	}
	if len(b.folder)+len(b.writer.Name)+numberingSize > b.writer.LongestName {
		return fmt.Errorf("partition_by: the values make a name longer than the %d bytes that there is room for; shorten them, as with left() or md5()", b.writer.LongestName)
	}
	return nil
}

// piece returns the index of the one for b.folder.
func (b *buffer[T]) piece() int {
	if n := len(b.entries); n > 0 && b.pieces[b.entries[n-1].piece].folder == string(b.folder) {
		return b.entries[n-1].piece
	}
	i, known := b.byFolder[string(b.folder)]
	if !known {
		i, b.pieces = len(b.pieces), append(b.pieces, piece{folder: string(b.folder)})
		b.byFolder[b.pieces[i].folder], b.names = i, b.names+len(b.folder)
	}
	return i
}

func (b *buffer[T]) Len() int { return len(b.text) + b.names }

func (b *buffer[T]) Seal() (_ int, err error) {
	b.sort()
	compression := b.writer.compression()
	for i := range b.pieces {
		if p, start := &b.pieces[i], len(b.packed); len(p.text) >= smallPiece && compression != stream.None && err == nil {
			b.packed, err = stream.Compress(b.packed, p.text, compression)
			p.packed = b.packed[start:]
		}
	}
	return b.held(), err
}

var unsorted = sync.Pool{New: func() any { return new([]byte) }}

// sort brings each piece's records together, and gives it its part of text and ends.
func (b *buffer[T]) sort() {
	b.ends = slices.Grow(b.ends[:0], len(b.entries))
	text, ends := b.text, b.ends[:len(b.entries)]
	for i := range b.pieces {
		p := &b.pieces[i]
		p.text, text, p.ends, ends = text[:0], text[p.size:], ends[:0], ends[p.count:]
	}
	from := b.text
	if len(b.pieces) > 1 {
		spare := unsorted.Get().(*[]byte)
		defer unsorted.Put(spare)
		*spare = append((*spare)[:0], from...)
		from = *spare
	}
	for _, e := range b.entries {
		p := &b.pieces[e.piece]
		p.text, from = append(p.text, from[:e.size]...), from[e.size:]
		p.ends = append(p.ends, len(p.text))
	}
}

func (b *buffer[T]) held() int {
	const pieceSize, entrySize, endSize = 192, 16, 8 // a piece is in byFolder too
	return cap(b.text) + cap(b.packed) + b.names + pieceSize*cap(b.pieces) + entrySize*cap(b.entries) + endSize*cap(b.ends)
}

func (b *buffer[T]) Write(context.Context, func(T, connector.Meta, error)) error {
	return b.writer.writeAll(b.pieces)
}

func (b *buffer[T]) Reset() {
	clear(b.pieces)
	clear(b.byFolder)
	// Neither one huge record nor many partitions must make a buffer huge for good.
	if b.held() > min(4<<20, 8*b.Len()+64<<10) {
		b.text, b.packed, b.entries, b.ends, b.pieces, b.byFolder = nil, nil, nil, nil, nil, map[string]int{}
	}
	b.text, b.packed, b.entries, b.pieces, b.names = b.text[:0], b.packed[:0], b.entries[:0], b.pieces[:0], 0
}
