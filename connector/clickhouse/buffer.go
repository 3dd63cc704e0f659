package clickhouse

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keep"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

type buffer[T any] struct {
	writer  *writer[T]
	encoder *encoder[T] // from the first Add until Seal
	cursor  trail.Cursor
	shard   int // of records without a key
	chunks  []*chunk
	// early has the records that came while there was no table. Write makes that of
	// them, and only then can encode them.
	early     []earlyRecord
	earlySize keep.Gauge[record.Record]
}

type earlyRecord struct {
	record record.Record
	shard  int
	meta   connector.Meta
}

func (b *buffer[T]) Add(v T, from connector.Origin) error {
	meta := b.cursor.Meta(from)
	if meta.Message != nil && meta.Message.Tombstone {
		return connector.ErrSkip
	}
	if b.encoder == nil {
		b.encoder, b.shard = b.writer.takeEncoder()
	}
	e, shard := b.encoder, b.shard
	if e.key != nil {
		key, err := e.key(v, from)
		if err != nil {
			return err
		}
		shard = int(key % uint64(len(e.catalog.shards)))
	}
	if len(b.early) == 0 && e.catalog.current.Load() != nil {
		e.held = v // here, so that a large struct is copied only once
		return e.addHeld(shard, meta)
	}
	r, err := e.view(v)
	if err == nil && len(r.Values()) == 0 {
		err = errNoColumn
	} else if err == nil {
		b.early = append(b.early, earlyRecord{r.Clone(), shard, *meta})
		b.earlySize.Add(&b.early[len(b.early)-1].record)
	}
	return err
}

func (b *buffer[T]) Len() int {
	if b.encoder == nil || len(b.early) > 0 {
		return b.earlySize.Bytes()
	}
	return b.encoder.size
}

func (b *buffer[T]) Seal() (memory int, err error) {
	if b.encoder != nil {
		b.chunks, err = b.encoder.finish(b.chunks)
		b.writer.giveEncoder(b.encoder)
		b.encoder = nil
	}
	for _, c := range b.chunks {
		memory += c.memory()
	}
	return memory + b.earlySize.Bytes(), err
}

func (b *buffer[T]) Write(ctx context.Context, reject func(T, connector.Meta, error)) error {
	if len(b.early) > 0 {
		if err := b.encodeEarly(ctx, reject); err != nil {
			return err
		}
	}
	return b.writer.write(ctx, b.chunks)
}

func (b *buffer[T]) encodeEarly(ctx context.Context, reject func(T, connector.Meta, error)) error {
	if c := b.writer.catalog; c.current.Load() == nil {
		records := make([]record.Record, len(b.early))
		for i, early := range b.early {
			records[i] = early.record
		}
		if err := c.create(ctx, schema.Infer(records), true); err != nil {
			return err
		}
	}
	b.encoder, _ = b.writer.takeEncoder()
	for _, early := range b.early {
		if err := b.encoder.addRecord(early.record, early.shard, &early.meta); err != nil {
			if fault.KindOf(err, fault.BadRecord) != fault.BadRecord {
				return err
			}
			v, _ := schema.NewFill[T]()(early.record) // it was a T before
			reject(v, early.meta, err)
		}
	}
	_, err := b.Seal()
	return err
}

func (b *buffer[T]) Reset() {
	_, _ = b.Seal() // that empties the encoder of a batch that was dropped
	clear(b.chunks)
	*b = buffer[T]{writer: b.writer, chunks: b.chunks[:0]}
}
