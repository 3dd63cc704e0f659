package weirtest

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/weir/weir/connector"
)

// Sink is an exactly-once sink that collects records: when a run starts, it lets
// go of those that no checkpoint covered. The zero Sink is ready to use.
type Sink[T any] struct {
	// BeforeWrite, if set, sees each batch first. It may wait, or refuse the batch
	// as the function of a [connector.SinkFunc] may.
	BeforeWrite func(ctx context.Context, records []T) error

	mu      sync.Mutex
	records []T
}

// Records returns what has been written so far.
func (s *Sink[T]) Records() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

// Info implements [connector.Sink].
func (s *Sink[T]) Info() connector.SinkInfo {
	return connector.SinkInfo{Description: "a test sink", ExactlyOnce: true}
}

// Open implements [connector.Sink].
func (s *Sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	inner, err := connector.SinkFunc("", s.write).Open(ctx, env)
	return &writer[T]{Writer: inner, sink: s}, err
}

func (s *Sink[T]) write(ctx context.Context, records []T) error {
	if s.BeforeWrite != nil {
		if err := s.BeforeWrite(ctx, records); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, records...)
	return nil
}

type writer[T any] struct {
	connector.Writer[T]
	sink      *Sink[T]
	recovered bool
}

func (w *writer[T]) Prepare(context.Context, bool) ([]byte, error) {
	w.sink.mu.Lock()
	defer w.sink.mu.Unlock()
	if !w.recovered {
		return []byte("0"), nil
	}
	return strconv.AppendInt(nil, int64(len(w.sink.records)), 10), nil
}

func (w *writer[T]) Finish(_ context.Context, state []byte) error {
	w.sink.mu.Lock()
	defer w.sink.mu.Unlock()
	n, err := strconv.Atoi(string(state))
	if !w.recovered {
		w.sink.records, w.recovered = w.sink.records[:min(n, len(w.sink.records))], true
	}
	return err
}
