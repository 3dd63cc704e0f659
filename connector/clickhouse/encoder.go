package clickhouse

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// mostCached bounds an encoder's plans and routes, whatever the records' shapes.
const mostCached = 1024

// encoder turns records into chunks. A buffer has one only until it is sealed, so
// there are about as many as workers.
type encoder[T any] struct {
	ctx     context.Context
	catalog *catalog
	limits  Batch
	members []schema.Member // if T is a struct
	view    func(T) (record.Record, error)
	key     func(T, connector.Origin) (uint64, error) // or nil
	held    T

	table  *table
	plans  map[*record.Shape]*plan // a struct's is under nil
	shape  *record.Shape           // of the last record
	plan   *plan
	routes int
	blocks map[string][]*block // by layout and shard
	nulls  []byte

	open   []*block // those with rows
	chunks []*chunk
	size   int
	packer packer
}

func newEncoder[T any](ctx context.Context, s *sink[T], c *catalog) *encoder[T] {
	e := &encoder[T]{ctx: ctx, catalog: c, limits: c.config.Batch, view: schema.NewView[T]()}
	if fields, _ := schema.Of[T](); fields != nil && reflect.TypeFor[T]().Kind() == reflect.Struct {
		// The first member of a type like sql.Null[S] is no field of its records.
		members, _ := schema.Members(reflect.TypeFor[T]())
		if slices.EqualFunc(members, fields, func(m schema.Member, f schema.Field) bool { return m.Name == f.Name }) {
			e.members = members
		}
	}
	if s.key != nil && len(c.shards) > 1 {
		e.key = s.key()
	}
	return e
}

// add encodes a record. An error leaves the rows as they were.
func (e *encoder[T]) add(v T, shard int, meta *connector.Meta) error {
	e.held = v
	return e.addHeld(shard, meta)
}

func (e *encoder[T]) addHeld(shard int, meta *connector.Meta) (err error) {
	var r record.Record
	if e.members == nil {
		if r, err = e.view(e.held); err != nil {
			return err
		}
	}
	return e.addRecord(r, shard, meta)
}

// addRecord takes the zero record for a struct, which is then in held.
func (e *encoder[T]) addRecord(r record.Record, shard int, meta *connector.Meta) error {
	err := e.addRow(r, shard, meta)
	// The column may have been changed for this very value.
	if err != nil {
		if e.catalog.refreshIfDue(e.ctx); e.catalog.current.Load() != e.table {
			err = e.addRow(r, shard, meta)
		}
	}
	return err
}

func (e *encoder[T]) addRow(r record.Record, shard int, meta *connector.Meta) (err error) {
	if e.plan == nil || r.Shape() != e.shape || e.table != e.catalog.current.Load() || e.routes > mostCached {
		if err := e.replan(r.Shape()); err != nil {
			return err
		}
	}
	if e.members != nil && e.plan.viewed {
		if r, err = e.view(e.held); err != nil {
			return err
		}
	}
	route := e.plan.usual
	if route == nil {
		if route, err = e.route(r.Values()); err != nil {
			return err
		}
	}
	b := route.blocks[shard]
	size := b.size
	if err := e.fill(b, route.steps, r.Values()); err != nil {
		for i := range b.columns {
			b.columns[i].truncate(b.rows)
		}
		if b.size = size; b.rows == 0 {
			b.reset() // or bad rows alone would fill its dictionaries
		}
		return err
	}
	b.trail.Add(meta)
	b.rows, b.size = b.rows+1, b.size+b.layout.rowSize
	e.size += b.size - size
	if b.rows == 1 {
		// Where order matters, the shard's rows of another layout must go first.
		if e.table.ordered {
			err = e.seal(func(other *block) bool { return other.shard == shard })
		}
		e.open = append(e.open, b)
	}
	if err == nil && (b.rows >= e.limits.Rows || b.size >= int(e.limits.Size)) {
		err = e.seal(func(other *block) bool { return other == b })
	}
	return err
}

// fill adds a row. Only for a field that is out of the ordinary does it leave [quick].
func (e *encoder[T]) fill(b *block, steps []step, values []record.Value) error {
	for i := 0; ; i++ {
		if i += quick(b.columns[i:], steps[i:], unsafe.Pointer(&e.held), values); i == len(steps) {
			return nil
		}
		s, c := &steps[i], &b.columns[i]
		if s.direct != nil {
			c.truncate(b.rows)
			r, err := e.view(e.held)
			if err != nil {
				return err
			}
			values = r.Values()
		}
		if err := c.add(values[s.slot]); err != nil {
			return fmt.Errorf("column %q: %w", b.layout.columns[i].Name, err)
		}
	}
}

func (e *encoder[T]) replan(shape *record.Shape) (err error) {
	e.shape, e.plan = shape, nil
	if e.table == e.catalog.current.Load() && e.routes <= mostCached {
		if e.plan = e.plans[shape]; e.plan != nil {
			return nil
		}
	}
	names := shape.Names()
	for _, m := range e.members {
		names = append(names, m.Name)
	}
	t, err := e.catalog.tableFor(e.ctx, names, e.members)
	if err != nil {
		return connector.Fatal(err)
	}
	if t != e.table || max(len(e.plans), e.routes) > mostCached {
		if err := e.seal(nil); err != nil {
			return err
		}
		e.table, e.plans, e.blocks, e.routes = t, map[*record.Shape]*plan{}, map[string][]*block{}, 0
	}
	if e.plan, err = newPlan(t, names, e.members); err == nil {
		e.plans[shape] = e.plan
	}
	return err
}

func (e *encoder[T]) route(values []record.Value) (*route, error) {
	p := e.plan
	e.nulls = p.appendNulls(e.nulls[:0], values)
	if r := p.routes[string(e.nulls)]; r != nil {
		return r, nil
	}
	columns, steps := p.without(e.nulls)
	if !slices.ContainsFunc(steps, func(s step) bool { return s.slot >= 0 }) {
		return nil, errNoColumn
	}
	l := newLayout(columns)
	for shard := len(e.blocks[l.key]); shard < len(e.catalog.shards); shard++ {
		e.blocks[l.key] = append(e.blocks[l.key], newBlock(l, shard))
	}
	r := &route{steps, e.blocks[l.key]}
	if p.routes[string(e.nulls)], e.routes = r, e.routes+1; len(p.optional) == 0 {
		p.usual = r
	}
	return r, nil
}

// seal makes chunks of the open blocks that are due, or with nil of all.
func (e *encoder[T]) seal(due func(*block) bool) (err error) {
	e.open = slices.DeleteFunc(e.open, func(b *block) bool {
		if err != nil || due != nil && !due(b) {
			return false
		}
		c := &chunk{layout: b.layout, shard: b.shard, rows: b.rows}
		c.frames, err = e.packer.pack(b, 0, b.rows)
		c.size, e.chunks = len(e.packer.raw), append(e.chunks, c)
		c.trail.Extend(&b.trail)
		b.reset()
		return true
	})
	return connector.Fatal(err)
}

// finish appends all rows to chunks, and leaves e empty.
func (e *encoder[T]) finish(chunks []*chunk) ([]*chunk, error) {
	err := e.seal(nil)
	chunks = append(chunks, e.chunks...)
	clear(e.chunks)
	e.chunks, e.size, e.held = e.chunks[:0], 0, *new(T)
	return chunks, err
}
