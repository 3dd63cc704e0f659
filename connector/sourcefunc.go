package connector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keep"
)

// SourceFunc makes a source with one lane from a function.
//
// read gets a position, at first the zero P, and returns the records that follow
// it and the position after them. It returns io.EOF, with or without records, at
// the end. If it returns no records it is called again after 100 ms. Positions are
// saved as JSON, under name; after a crash read gets an earlier one, and must give
// the same records again.
func SourceFunc[T, P any](name string, read func(ctx context.Context, position P) ([]T, P, error)) Source[T] {
	return funcSource[T, P]{name: name, read: read}
}

type funcSource[T, P any] struct {
	name     string
	read     func(context.Context, P) ([]T, P, error)
	untilEnd bool
}

func (s funcSource[T, P]) Info() SourceInfo {
	return SourceInfo{Description: s.name, Replayable: true, Live: true}
}
func (s funcSource[T, P]) Close() error { return nil }

func (s funcSource[T, P]) Open(_ context.Context, env SourceEnv) (Reader[T], error) {
	if field := keep.LostInJSON(reflect.TypeFor[P]()); field != "" {
		return nil, fmt.Errorf("%s: positions are saved as JSON, which leaves out the field %s; export it", s.name, field)
	}
	s.untilEnd = env.UntilEnd
	return s, nil
}

func (s funcSource[T, P]) Run(_ context.Context, lanes Lanes[T]) error {
	lanes.Add(LaneSpec[T]{ID: s.name, Open: func(_ context.Context, position []byte) (Lane[T], error) {
		l := &funcLane[T, P]{funcSource: s}
		if position != nil {
			if err := json.Unmarshal(position, &l.position); err != nil {
				return nil, fmt.Errorf("%s: the saved position does not fit its type: %w", s.name, err)
			}
		}
		return l, nil
	}})
	lanes.Listed()
	return nil
}

type funcLane[T, P any] struct {
	funcSource[T, P]
	position struct {
		At      P     `json:"at"`
		Records int64 `json:"records"`
	}
	idle, ended bool
}

func (l *funcLane[T, P]) Poll(ctx context.Context) (Batch[T], error) {
	if l.ended || l.idle && l.untilEnd {
		return Batch[T]{}, io.EOF
	}
	if l.idle {
		return Batch[T]{}, nil
	}
	records, next, err := l.read(ctx, l.position.At)
	if l.ended = fault.IsEnd(err); err != nil && (!l.ended || len(records) == 0) {
		return Batch[T]{}, err
	}
	before, _ := json.Marshal(l.position) // an error shows below
	var gauge keep.Gauge[T]
	for i := range records {
		gauge.Add(&records[i])
	}
	batch := Batch[T]{Records: SliceRecords(records, l.position.Records), Size: gauge.Bytes()}
	l.position.At, l.idle = next, len(records) == 0
	l.position.Records += int64(len(records))
	if batch.Position, err = json.Marshal(l.position); err != nil {
		return Batch[T]{}, errors.Join(errors.New("cannot save the position"), err)
	}
	if string(batch.Position) == string(before) {
		return l.Poll(ctx)
	}
	return batch, nil
}

func (l *funcLane[T, P]) Wait(ctx context.Context) error {
	l.idle = false
	select {
	case <-time.After(100 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SliceRecords returns records that are decoded already as those of a [Batch].
// The first is at offset in its lane.
func SliceRecords[T any](records []T, offset int64) Records[T] {
	return &sliceRecords[T]{records, offset}
}

type sliceRecords[T any] struct {
	rest []T
	next int64
}

func (s *sliceRecords[T]) Next() (v T, err error) {
	if len(s.rest) == 0 {
		return v, io.EOF
	}
	v, s.rest = s.rest[0], s.rest[1:]
	s.next++
	return v, nil
}

func (s *sliceRecords[T]) Meta() Meta  { return Meta{Offset: s.next - 1} }
func (s *sliceRecords[T]) Raw() []byte { return nil }
func (s *sliceRecords[T]) Close()      {}
