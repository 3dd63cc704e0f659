package stream

import (
	"cmp"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
)

// ContainerOf returns f if it takes the named file for a binary one, and otherwise nil.
func ContainerOf[T any](f format.Format[T], name string) format.Container[T] {
	if container, ok := f.(format.Container[T]); ok && container.Contains(FormatName(name)) {
		return container
	}
	return nil
}

// Blocks cuts a binary file into batches, as a [Chunker] does a text.
type Blocks[T any] struct {
	o        Options
	unpacker format.Unpacker[T]
	state    string
}

// NewBlocks reads a file for which [ContainerOf] holds, from its start or from what
// State returned.
func NewBlocks[T any](file io.ReaderAt, size int64, f format.Format[T], state string, o Options) (*Blocks[T], error) {
	unpacker, err := ContainerOf(f, o.FormatName).NewUnpacker(FormatName(o.FormatName), file, size, savedBytes(state))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Name, err)
	}
	return &Blocks[T]{o, unpacker, state}, nil
}

// Next returns a batch that lacks only its Position, or [io.EOF]. After any other
// error, only a new Blocks can go on.
func (b *Blocks[T]) Next() (connector.Batch[T], error) {
	block, err := b.unpacker.Next(cmp.Or(b.o.BatchSize, defaultBatchSize))
	if fault.IsEnd(err) {
		return connector.Batch[T]{}, err
	} else if err != nil {
		return connector.Batch[T]{}, fmt.Errorf("%s: %w", b.o.Name, err)
	}
	b.state = string(block.State)
	records := &blockRecords[T]{block.Decoder, b.o.Name, xxhash.Sum64String(b.o.Edition), block.First}
	return connector.Batch[T]{Records: records, Size: max(block.Size, 1), Lag: block.Left}, nil
}

// Resize takes the place of the options' BatchSize.
func (b *Blocks[T]) Resize(size int) { b.o.BatchSize = size }

// State returns the place after all that Next has returned.
func (b *Blocks[T]) State() string { return b.state }

// Close leaves the batches usable.
func (b *Blocks[T]) Close() { b.unpacker.Close() }

type blockRecords[T any] struct {
	format.Decoder[T]
	name    string
	edition uint64
	count   int64 // of the file's records, up to the last that Next returned
}

func (r *blockRecords[T]) Next() (T, error) {
	r.count++
	return r.Decoder.Next()
}

func (r *blockRecords[T]) Meta() connector.Meta {
	return connector.Meta{File: r.name, Line: r.count, Offset: r.count - 1}
}

func (r *blockRecords[T]) Raw() []byte         { return nil }
func (r *blockRecords[T]) Fingerprint() uint64 { return r.edition }
