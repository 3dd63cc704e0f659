package postgres

import (
	"context"
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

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
	meta := ch.cursor.Meta(from)
	if ch.deletes != nil {
		c.message = meta.Message
		if c.deletes, err = ch.deletes(v, from); err != nil {
			return c, fmt.Errorf("delete_when: %w", err)
		}
	}
	if meta.Tombstone() && !c.deletes {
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
	switch l, t := b.writer.loader, b.writer.loader.table.Load(); {
	case l.env.Tolerant:
	case t == nil:
		err = l.checkNew(c)
	default:
		if b.converter == nil || b.converter.table != t {
			b.converter = newConverter(t, func(string) {})
		}
		b.scratch, _, err = b.converter.append(b.scratch[:0], c)
	}
	if err != nil {
		return err
	}
	b.rows = c.append(b.rows)
	b.trail.Add(b.cursor.Meta(from))
	return nil
}

func (b *buffer[T]) Len() int           { return len(b.rows) }
func (b *buffer[T]) Seal() (int, error) { return cap(b.rows) + b.trail.Size(), nil }

func (b *buffer[T]) Write(context.Context, func(T, connector.Meta, error)) error {
	b.writer.box.Add(b.rows, &b.trail)
	return nil
}

func (b *buffer[T]) Reset() {
	b.rows = b.rows[:0]
	b.trail.Reset()
}
