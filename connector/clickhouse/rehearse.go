package clickhouse

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// Rehearse implements [rehearsal.Sink].
func (s *sink[T]) Rehearse(ctx context.Context, env connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) (notes []string, _ error) {
	fields, err := schema.Of[T]()
	if err != nil {
		return nil, err
	}
	c, err := openCatalog(ctx, s.config, env, func(note string) { notes = append(notes, note) })
	if err != nil {
		return nil, err
	}
	defer c.close()
	e := newEncoder(ctx, s, c)
	if c.frozen = true; c.current.Load() == nil {
		inferred := fields == nil
		if inferred {
			fields = inferFields(samples)
		}
		if fields == nil {
			return append(notes, "the table will be made of the first records"), nil
		}
		d, err := c.define(fields, inferred)
		if err != nil {
			return nil, err
		}
		notes = append(notes, "the table will be made as in: "+d.statement)
		c.current.Store(&table{columns: d.columns})
	}
	for i, sample := range samples {
		if sample.From.Tombstone() {
			continue
		}
		var err error
		if e.key != nil {
			_, err = e.key(sample.Value, sample)
		}
		if err == nil {
			err = e.add(sample.Value, 0, &sample.From)
		}
		if err != nil && fault.KindOf(err, fault.BadRecord) != fault.BadRecord {
			return nil, err
		} else if err != nil {
			reject(i, err)
		}
	}
	return notes, nil
}

func inferFields[T any](samples []rehearsal.Sample[T]) []schema.Field {
	var records []record.Record
	view := schema.NewView[T]()
	for _, sample := range samples {
		if r, err := view(sample.Value); err == nil && !sample.From.Tombstone() {
			records = append(records, r.Clone())
		}
	}
	return schema.Infer(records)
}
