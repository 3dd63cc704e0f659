package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

// A change is a record and what to do with it. It is stored as a byte of flags and
// the packed record, so it depends on no table, which may be altered before it is written.
type change struct {
	record.Record
	flags byte
}

const (
	deletes byte = 1 << iota
	tombstone
)

func readChange(r *pack.Reader, rows []byte) (c change, rest []byte, err error) {
	if len(rows) == 0 {
		return c, nil, errors.New("the saved rows are damaged")
	}
	v, rest, err := r.Read(rows[1:])
	return change{v.Record(), rows[0]}, rest, err
}

// changer makes changes of records, for one goroutine.
type changer[T any] struct {
	view    func(T) (record.Record, error)
	deletes func(T, connector.Origin) (bool, error)
	cursor  trail.Cursor
}

func (s *sink[T]) newChanger() changer[T] {
	c := changer[T]{view: schema.NewView[T]()}
	if s.DeleteWhen != nil {
		c.deletes = s.DeleteWhen()
	}
	return c
}

func (ch *changer[T]) change(v T, from connector.Origin) (c change, err error) {
	if ch.cursor.Meta(from).Tombstone() {
		c.flags = tombstone
	}
	if ch.deletes != nil {
		if yes, err := ch.deletes(v, from); err != nil {
			return c, fmt.Errorf("delete_when: %w", err)
		} else if yes {
			c.flags |= deletes
		}
	}
	if c.flags == tombstone {
		return c, connector.ErrSkip
	}
	c.Record, err = ch.view(v)
	return c, err
}

type buffer[T any] struct {
	changer[T]
	writer *writer[T]
	rows   []byte
	trail  trail.Trail

	converter *converter
	scratch   []byte
}

func newBuffer[T any](w *writer[T]) *buffer[T] {
	return &buffer[T]{changer: w.sink.newChanger(), writer: w}
}

func (b *buffer[T]) Add(v T, from connector.Origin) error {
	c, err := b.change(v, from)
	if err != nil {
		return err
	}
	// A record that will stop the run does so before a checkpoint has saved it,
	// while mending the steps still helps.
	if t := b.writer.loader.table.Load(); t != nil && !b.writer.loader.env.Tolerant {
		if b.converter == nil || b.converter.table != t {
			b.converter = newConverter(t, func(string) {})
		}
		if b.scratch, _, err = b.converter.append(b.scratch[:0], c); err != nil {
			return err
		}
	}
	b.rows = pack.AppendRecord(append(b.rows, c.flags), c.Record)
	b.trail.Add(b.cursor.Meta(from))
	return nil
}

func (b *buffer[T]) Len() int { return len(b.rows) }

func (b *buffer[T]) Seal() (int, error) {
	b.cursor.Release()
	return cap(b.rows) + b.trail.Size(), nil
}

func (b *buffer[T]) Write(context.Context, func(T, connector.Meta, error)) error {
	b.writer.box.Add(b.rows, &b.trail)
	return nil
}

func (b *buffer[T]) Reset() {
	b.rows = b.rows[:0]
	b.trail.Reset()
}
