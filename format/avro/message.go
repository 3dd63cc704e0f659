package avro

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/format/internal/table"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/registry"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

var (
	errNoSchema = errors.New("messages in Avro need registry, or schema if they carry no id")
	errNoFrame  = errors.New("the message does not start with a zero and a schema's id, as Confluent's framing does; for plain Avro, set schema and no registry")
)

// planned is what came of a writer's schema.
type planned struct {
	plan *plan
	err  error
}

func (c *codec[T]) compile(s registry.Schema) planned {
	if s.Kind != registry.Avro {
		return planned{err: fmt.Errorf("its schema is of type %v, not Avro", s.Kind)}
	}
	writer, err := parseWriter(s.Text, s.References...)
	if err != nil {
		return planned{err: err}
	}
	p, err := newPlan(writer, c.given)
	return planned{p, err}
}

func (c *codec[T]) checkMessages() error {
	if c.err == nil && c.client == nil && c.given == nil {
		return fault.Mark(errNoSchema, fault.Fatal)
	}
	return fault.Mark(c.err, fault.Fatal)
}

func (c *codec[T]) NewUnmarshaler(ctx context.Context) func([]byte) (T, error) {
	if err := c.checkMessages(); err != nil {
		return func([]byte) (none T, _ error) { return none, err }
	}
	return (&unmarshaler[T]{codec: c, ctx: ctx, known: map[uint32]*source[T]{}}).unmarshal
}

type unmarshaler[T any] struct {
	*codec[T]
	ctx   context.Context
	known map[uint32]*source[T]
	last  *source[T]
	d     decoder
}

// source reads the messages of one writer's schema.
type source[T any] struct {
	reader[T]
	id  uint32
	err error
}

func (u *unmarshaler[T]) find(id uint32) (_ *source[T], err error) {
	if s := u.known[id]; s != nil {
		return s, nil
	}
	p := u.direct
	if u.plans != nil {
		if p, err = u.plans.Get(u.ctx, id); err != nil {
			return nil, err
		}
	}
	s := &source[T]{id: id, err: p.err}
	if s.err == nil {
		s.reader, s.err = newReader[T](p.plan)
	}
	u.known[id] = s
	return s, nil
}

func (u *unmarshaler[T]) unmarshal(message []byte) (none T, err error) {
	id, data, framed := registry.CutFrame(message)
	if u.client == nil {
		id, data = 0, message
	} else if !framed {
		return none, errNoFrame
	}
	if u.last == nil || u.last.id != id {
		if u.last, err = u.find(id); err != nil {
			return none, err
		}
	}
	if err = u.last.err; err == nil {
		if u.last.keeps {
			data = bytes.Clone(data)
		}
		u.d.reset(data)
		v, end := u.last.read(&u.d, 0)
		if err = cmp.Or(u.d.broken, u.d.bad); err == nil && end == len(data) {
			return v, nil
		} else if err == nil {
			err = fmt.Errorf("%d bytes follow the value", len(data)-end)
		}
	}
	switch {
	case u.client != nil:
		return none, fmt.Errorf("a message in Avro with schema %d: %w", id, err)
	case framed:
		return none, fmt.Errorf("a message in Avro: %w; if it has Confluent's framing, set registry", err)
	default:
		return none, fmt.Errorf("a message in Avro: %w", err)
	}
}

// outlet is the schema that one subject's messages are written with.
type outlet struct {
	root   *node
	frame  []byte
	advice string // for a value that does not fit
}

// newShow returns a function, for one goroutine, that shows a T as a value.
func newShow[T any]() func(T) (record.Value, error) {
	if same, ok := any(func(v record.Value) (record.Value, error) { return v, nil }).(func(T) (record.Value, error)); ok {
		return same
	}
	view, r := schema.NewView[T](), new(record.Record)
	return func(v T) (_ record.Value, err error) {
		*r, err = view(v)
		return record.Object(r), err
	}
}

func isDynamic[T any]() bool {
	t := reflect.TypeFor[T]()
	return t == reflect.TypeFor[record.Record]() || t == reflect.TypeFor[record.Value]()
}

// Learns reports whether the first message may decide the schema.
func (c *codec[T]) Learns() bool { return c.given == nil && isDynamic[T]() }

func (c *codec[T]) NewMarshaler(ctx context.Context, subject string) func([]byte, T) ([]byte, error) {
	_, err := schema.Of[T]()
	if err = cmp.Or(c.checkMessages(), fault.Mark(err, fault.Fatal)); err != nil {
		return func(dst []byte, _ T) ([]byte, error) { return dst, err }
	}
	subject = cmp.Or(c.Subject, subject)
	show, e := newShow[T](), &encoder{loose: !isDynamic[T]()}
	var o *outlet
	return func(dst []byte, v T) ([]byte, error) {
		shown, err := show(v)
		if err == nil && o == nil {
			o, err = c.subjects.Get(ctx, subject, func() (*outlet, error) { return c.open(ctx, subject, v, shown) })
		}
		if err != nil {
			return dst, err
		}
		out, err := e.datum(append(dst, o.frame...), o.root, shown)
		if err != nil {
			return dst, fmt.Errorf("%w%s", err, o.advice)
		}
		return out, nil
	}
}

func (c *codec[T]) open(ctx context.Context, subject string, first T, shown record.Value) (*outlet, error) {
	chosen, advice := c.given, ""
	if c.client == nil {
		return &outlet{root: chosen.root}, nil
	}
	if chosen == nil {
		latest, found, err := c.client.Latest(ctx, subject, registry.Avro)
		if err != nil {
			return nil, err
		}
		if found {
			if chosen, err = parse(latest.Text, latest.References...); err != nil {
				return nil, fault.Mark(fmt.Errorf("the latest schema of %q: %w", subject, err), fault.Fatal)
			}
			advice = fmt.Sprintf("; the schema is the latest of %q, so change the record in a step, or set schema to a new version", subject)
			return &outlet{chosen.root, registry.AppendFrame(nil, latest.ID), advice}, nil
		}
		if chosen, err = c.guess(first, shown); err != nil {
			return nil, err
		}
		advice = fmt.Sprintf("; the schema was made from the first record, so set schema to a new version, or delete the subject %q and set types", subject)
	}
	id, err := c.client.Register(ctx, subject, registry.Avro, strings.TrimSpace(chosen.source.String()))
	if err != nil {
		return nil, err
	}
	return &outlet{chosen.root, registry.AppendFrame(nil, id), advice}, nil
}

// guess makes a schema from the Go type or the first value.
func (c *codec[T]) guess(first T, shown record.Value) (*parsed, error) {
	if shown.Kind() == record.KindObject {
		fields, err := table.Guess(c.tableOptions(), first)
		if err == nil && len(fields) == 0 {
			err = errors.New("a record without fields cannot give a schema; set schema or types")
		}
		if err != nil {
			return nil, err
		}
		return describe(schema.Type{Kind: record.KindObject, Fields: fields})
	}
	fields, err := table.Guess(table.Options{CheckName: checkName}, record.Record{}.With("key", shown))
	if err != nil {
		return nil, err
	}
	fields[0].Type.Nullable = false
	return describe(fields[0].Type)
}
