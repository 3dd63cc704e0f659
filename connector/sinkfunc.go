package connector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keep"
)

// SinkFunc makes an at-least-once sink from a function.
//
// write gets one batch at a time, in its lane's order, and may keep it. It returns
// nil once all the records are durable. If it refuses them with a [BadRecord]
// error it must have written none; it is then called with ever smaller parts of
// the batch, until the guilty records are found.
func SinkFunc[T any](name string, write func(ctx context.Context, records []T) error) Sink[T] {
	return funcSink[T]{name, write}
}

type funcSink[T any] struct {
	name  string
	write func(context.Context, []T) error
}

func (s funcSink[T]) Info() SinkInfo                                   { return SinkInfo{Description: s.name} }
func (s funcSink[T]) Open(context.Context, SinkEnv) (Writer[T], error) { return s, nil }
func (s funcSink[T]) Prepare(context.Context, bool) ([]byte, error)    { return nil, nil }
func (s funcSink[T]) Finish(context.Context, []byte) error             { return nil }
func (s funcSink[T]) Close() error                                     { return nil }

func (s funcSink[T]) NewBuffer() Buffer[T] {
	return &funcBuffer[T]{write: s.write, keep: keep.Func[T]()}
}

type funcBuffer[T any] struct {
	write   func(context.Context, []T) error
	keep    func(T) T
	records []T
	metas   []Meta
	gauge   keep.Gauge[T]
	// A Write that is repeated goes on from here.
	done int // records that are written or rejected
	size int // how many to try next; 0 for all
}

func (b *funcBuffer[T]) Add(v T, from Origin) error {
	b.records, b.metas = append(b.records, b.keep(v)), append(b.metas, from.Meta())
	b.gauge.Add(&b.records[len(b.records)-1])
	return nil
}

func (b *funcBuffer[T]) Len() int {
	return b.gauge.Bytes() + len(b.metas)*int(unsafe.Sizeof(Meta{}))
}

func (b *funcBuffer[T]) Seal() (int, error) { return b.Len(), nil }
func (b *funcBuffer[T]) Reset()             { *b = funcBuffer[T]{write: b.write, keep: b.keep, metas: b.metas[:0]} }

func (b *funcBuffer[T]) Write(ctx context.Context, reject func(T, Meta, error)) error {
	for b.done < len(b.records) {
		size := min(cmp.Or(b.size, len(b.records)), len(b.records)-b.done)
		records := slices.Clip(b.records[b.done : b.done+size])
		switch err := fault.Call(func() error { return b.write(ctx, records) }); {
		case err == nil:
			b.done, b.size = b.done+size, 2*size
		case fault.KindOf(err, fault.Fatal) != fault.BadRecord:
			return fmt.Errorf("writing the records from %s: %w", b.metas[b.done].Position(), err)
		case size == 1:
			reject(records[0], b.metas[b.done], err)
			b.done++
		default:
			b.size = size / 2
		}
	}
	return nil
}
