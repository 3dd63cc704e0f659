package http

import (
	"context"
	"io"
	"sync"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
)

// delivery is a request whose body has been found good.
type delivery[T any] struct {
	decoders []format.Decoder[T]
	records  int
	warnings []string // the format's, for the sender
	message  *connector.Message
	held     int64         // of the inbox's share
	safe     chan struct{} // closed when a checkpoint has passed it
}

// inbox is a source's one lane. It counts the memory of each request from its first
// byte until it is safe.
type inbox[T any] struct {
	share     int64
	batchSize int
	arrived   chan struct{}
	closed    chan struct{}

	mu       sync.Mutex
	held     int64
	queue    []*delivery[T]
	taken    int64 // records, in this run
	draining bool
}

func newInbox[T any](env connector.SourceEnv) *inbox[T] {
	return &inbox[T]{share: env.Memory / 4, batchSize: env.BatchSize, arrived: make(chan struct{}, 1), closed: make(chan struct{})}
}

// reserve counts more memory for d, if there is room or d is alone.
func (in *inbox[T]) reserve(d *delivery[T], bytes int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.held+bytes > in.share && in.held > d.held {
		return false
	}
	in.held, d.held = in.held+bytes, d.held+bytes
	return true
}

func (in *inbox[T]) release(d *delivery[T]) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.held -= d.held
}

func (in *inbox[T]) isDraining() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.draining
}

// put fails once the drain has begun.
func (in *inbox[T]) put(d *delivery[T]) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.draining {
		in.queue = append(in.queue, d)
		in.wake()
	}
	return !in.draining
}

func (in *inbox[T]) drain() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.draining = true
	in.wake()
}

func (in *inbox[T]) wake() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

func (in *inbox[T]) Poll(context.Context) (batch connector.Batch[T], _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.queue) == 0 {
		if in.draining {
			return batch, io.EOF
		}
		return batch, nil
	}
	var taken []*delivery[T]
	first := in.taken
	for _, d := range in.queue {
		if batch.Size >= in.batchSize {
			break
		}
		taken, batch.Size, in.taken = append(taken, d), batch.Size+int(d.held-requestCost), in.taken+int64(d.records)
	}
	clear(in.queue[:len(taken)])
	in.queue = in.queue[len(taken):]
	batch.Records = &records[T]{left: taken, next: first}
	batch.Committed = func() {
		for _, d := range taken {
			in.release(d)
			close(d.safe)
		}
	}
	return batch, nil
}

// Resize implements [connector.Resizer]. A request is never divided.
func (in *inbox[T]) Resize(bytes int) { in.batchSize = bytes }

func (in *inbox[T]) Wait(ctx context.Context) error {
	select {
	case <-in.arrived:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (in *inbox[T]) Close() error { return nil }

type records[T any] struct {
	left []*delivery[T]
	next int64
}

func (r *records[T]) Next() (none T, _ error) {
	for ; len(r.left) > 0; r.left = r.left[1:] {
		for d := r.left[0]; len(d.decoders) > 0; d.decoders = d.decoders[1:] {
			if v, err := d.decoders[0].Next(); !fault.IsEnd(err) {
				r.next++
				return v, err
			}
			d.decoders[0].Close()
		}
	}
	return none, io.EOF
}

func (r *records[T]) Meta() connector.Meta {
	meta := connector.Meta{Offset: r.next - 1}
	if len(r.left) > 0 {
		meta.Message = r.left[0].message
	}
	return meta
}

func (r *records[T]) Raw() []byte { return nil }
func (r *records[T]) Close()      {}
