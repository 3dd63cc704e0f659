package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

// operator is what weir.Apply takes: it makes one worker's instance of a step.
type operator = func(from connector.Origin, emit func(record.Record)) func(record.Record) error

// stateless is a step that sees one record at a time.
type stateless struct {
	build operator
	uses  []expression
}

func (s stateless) expressions() []expression { return s.uses }

func (s stateless) add(in stream, redact redactor, opts ...weir.Option) stream {
	return weir.Apply(in, func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		apply := s.build(from, emit)
		if redact.secrets == nil {
			return apply
		}
		return func(r record.Record) error { return redact.error(apply(r)) }
	}, opts...)
}

//go:noinline // or its closure would inline nothing
func filter(condition expression) operator {
	return func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		e := condition.NewEvaluator()
		return func(r record.Record) error {
			keep, err := e.Test(r, from)
			if keep && err == nil {
				emit(r)
			}
			return err
		}
	}
}

func (s selection) operator() operator {
	if slices.ContainsFunc(s, func(a assignment) bool { return len(a.path) > 1 }) {
		return assignments(s).operator(false)
	}
	names, list := make([]string, len(s)), make([]*expr.Expr, len(s))
	for i, a := range s {
		names[i], list[i] = a.path[0], a.value.Expr
	}
	shape := record.NewShape(names...)
	return func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		row, values := expr.NewRow(list), make([]record.Value, len(list))
		selected := record.New(shape, values)
		return func(r record.Record) error {
			if failed, err := row.Eval(r, from, values); err != nil {
				return fmt.Errorf("%s: %w", names[failed], err)
			}
			emit(selected)
			return nil
		}
	}
}

// operator changes the record, so that each assignment sees those before it, or
// else fills an empty one.
//
//go:noinline // or its closure would inline nothing
func (a assignments) operator(change bool) operator {
	return func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		fields, values := make([]*reshape.Field, len(a)), make([]*expr.Evaluator, len(a))
		for i := range a {
			fields[i], values[i] = reshape.NewField(a[i].path), a[i].value.NewEvaluator()
		}
		var draft reshape.Draft
		return func(r record.Record) error {
			if change {
				draft.Load(r)
			} else {
				draft.Load(record.Record{})
			}
			for i, value := range values {
				v, err := value.Eval(r, from)
				if err == nil {
					err = fields[i].Set(&draft, v)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", strings.Join(a[i].path, "."), err)
				}
				if change {
					r = draft.Record()
				}
			}
			emit(draft.Record())
			return nil
		}
	}
}

func drop(dropped []field) operator {
	return func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		fields, probes := make([]*reshape.Field, len(dropped)), make([]*expr.Evaluator, len(dropped))
		for i, f := range dropped {
			fields[i], probes[i] = reshape.NewField(f.path), f.value.NewEvaluator()
		}
		var draft reshape.Draft
		return func(r record.Record) error {
			draft.Load(r)
			for i, f := range fields {
				// A path through something that is no object fails, so that a field
				// which was to go never stays unnoticed.
				if _, err := probes[i].Eval(r, from); err != nil {
					return err
				}
				f.Remove(&draft)
			}
			emit(draft.Record())
			return nil
		}
	}
}

type explode struct {
	Field field  `yaml:"field" required:"true" doc:"The list. If it is empty or null there are no records."`
	As    *field `yaml:"as" doc:"The field that gets the item, in place of the list; by default the list's own."`
}

func (x *explode) operator(from connector.Origin, emit func(record.Record)) func(record.Record) error {
	path := x.Field.path
	if x.As != nil {
		path = x.As.path
	}
	value, list, item := x.Field.value.NewEvaluator(), reshape.NewField(x.Field.path), reshape.NewField(path)
	inPlace := slices.Equal(path, x.Field.path)
	var draft reshape.Draft
	return func(r record.Record) error {
		v, err := value.Eval(r, from)
		if err != nil {
			return err
		}
		if !v.IsNull() && v.Kind() != record.KindList {
			return fmt.Errorf("%s is of type %v, not a list", strings.Join(x.Field.path, "."), v.Kind())
		}
		if draft.Load(r); !inPlace {
			list.Remove(&draft)
		}
		for _, v := range v.List() {
			// If this fails, it does so for the first item.
			if err := item.Set(&draft, v); err != nil {
				return err
			}
			emit(draft.Record())
		}
		return nil
	}
}
