package file

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/stream"
)

// output is what a file and a pipe have in common: a header, then buffers.
type output[T any] struct {
	encoder     format.Encoder[T]
	compression string
	started     bool // the header is written
	// write may go on using data after it has failed.
	write func(ctx context.Context, data []byte) error
}

func (o *output[T]) NewBuffer() connector.Buffer[T] {
	return &buffer[T]{output: o, appendTo: o.encoder.NewAppender()}
}

// writeText compresses and writes the little text that is in no buffer.
func (o *output[T]) writeText(ctx context.Context, text []byte) error {
	data, err := stream.Compress(nil, text, o.compression)
	if err != nil || len(data) == 0 {
		return err
	}
	return o.write(ctx, data)
}

// buffer becomes a gzip member or zstd frame of its own, so that workers
// compress side by side and the file can be cut after any buffer.
type buffer[T any] struct {
	*output[T]
	appendTo     func([]byte, T) ([]byte, error)
	text, packed []byte
}

func (b *buffer[T]) Add(v T, _ connector.Origin) (err error) {
	b.text, err = b.appendTo(b.text, v)
	return err
}

func (b *buffer[T]) Len() int { return len(b.text) }

func (b *buffer[T]) Seal() (held int, err error) {
	if b.compression != stream.None && len(b.text) > 0 {
		b.packed, err = stream.Compress(b.packed[:0], b.text, b.compression)
	}
	return cap(b.text) + cap(b.packed), err
}

func (b *buffer[T]) Write(ctx context.Context, _ func(T, connector.Meta, error)) error {
	if len(b.text) == 0 {
		return nil
	}
	if !b.started {
		if header := b.encoder.Header(); len(header) > 0 {
			if err := b.writeText(ctx, header); err != nil {
				return err
			}
		}
		b.started = true
	}
	data := b.packed
	if b.compression == stream.None {
		data = b.text
	}
	err := b.write(ctx, data)
	if err != nil {
		b.text, b.packed = nil, nil
	}
	return err
}

func (b *buffer[T]) Reset() {
	// One huge record must not make a buffer huge for good.
	const largestKept = 4 << 20
	if cap(b.text) > largestKept {
		b.text, b.packed = nil, nil
	}
	b.text, b.packed = b.text[:0], b.packed[:0]
}
