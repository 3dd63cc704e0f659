package roll

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

// piece is the records of one buffer for one partition.
type piece struct {
	folder string // "", or one that ends in a slash
	text   []byte
	ends   []int  // of the records in text
	packed []byte // text as a gzip member or zstd frame, if it is to be compressed and is not small
}

type buffer[T any] struct {
	writer   *writer[T]
	appendTo func([]byte, T) ([]byte, error)
	values   []func(T, connector.Origin) (record.Value, error)

	pieces   []piece
	byFolder map[string]int
	last     int // the piece of the last record
	size     int
	held     int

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
	p := b.piece()
	before := len(p.text)
	if p.text, err = b.appendTo(p.text, v); err != nil {
		return err
	}
	p.ends, b.size = append(p.ends, len(p.text)), b.size+len(p.text)-before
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

// piece returns the one for b.folder.
func (b *buffer[T]) piece() *piece {
	if len(b.pieces) > 0 && b.pieces[b.last].folder == string(b.folder) {
		return &b.pieces[b.last]
	}
	var known bool
	if b.last, known = b.byFolder[string(b.folder)]; !known {
		b.last = len(b.pieces)
		b.pieces = slices.Grow(b.pieces, 1)[:b.last+1]
		p := &b.pieces[b.last]
		*p = piece{string(b.folder), p.text[:0], p.ends[:0], p.packed[:0]}
		b.byFolder[p.folder], b.size = b.last, b.size+len(p.folder)
	}
	return &b.pieces[b.last]
}

func (b *buffer[T]) Len() int { return b.size }

func (b *buffer[T]) Seal() (_ int, err error) {
	const pieceSize, endSize = 128, 8
	b.held = 0
	compression := b.writer.compression()
	for i := range cap(b.pieces) {
		p := &b.pieces[:i+1][i]
		if i < len(b.pieces) && len(p.text) >= smallPiece && compression != stream.None && err == nil {
			p.packed, err = stream.Compress(p.packed[:0], p.text, compression)
		}
		b.held += pieceSize + len(p.folder) + cap(p.text) + endSize*cap(p.ends) + cap(p.packed)
	}
	return b.held, err
}

func (b *buffer[T]) Write(context.Context, func(T, connector.Meta, error)) error {
	return b.writer.writeAll(b.pieces)
}

func (b *buffer[T]) Reset() {
	// Neither one huge record nor many partitions must make a buffer huge for good.
	if b.held > min(4<<20, 4*b.size+64<<10) {
		b.pieces = nil
	}
	clear(b.byFolder)
	b.pieces, b.size = b.pieces[:0], 0
}
