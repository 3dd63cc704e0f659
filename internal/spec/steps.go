package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

type step struct {
	config.Located
	Filter   *expression   `yaml:"filter" oneof:"step" doc:"Keep the records for which an expression is true."`
	Set      assignments   `yaml:"set" oneof:"step" doc:"Give fields the values of expressions, one after another, and keep the other fields."`
	Select   selection     `yaml:"select" oneof:"step" doc:"Keep only these: a list of fields, or NAME: EXPRESSION for each."`
	Drop     []field       `yaml:"drop" oneof:"step" doc:"Remove fields."`
	Explode  *explode      `yaml:"explode" oneof:"step" doc:"Make a record for each item of a list."`
	Dedupe   *dedupe       `yaml:"dedupe" oneof:"step" doc:"Keep the first record of each key."`
	Running  *running      `yaml:"running" oneof:"step" doc:"Add running values, such as a count or a sum for each key."`
	Window   *window       `yaml:"window" oneof:"step" doc:"Make a record of aggregates for each key and span of event time."`
	Top      *top          `yaml:"top" oneof:"step" doc:"Keep the first few records in an order, of each window or of the whole input."`
	Join     *join         `yaml:"join" oneof:"step" doc:"Add the matching record of another source."`
	HTTP     *httpStep     `yaml:"http" oneof:"step" doc:"Make a request for each record, many at once."`
	Postgres *postgresStep `yaml:"postgres" oneof:"step" doc:"Run a query for each record, several at once."`
	Name     string        `yaml:"name" doc:"The step's name in errors, metrics and dead letters; by default its kind, numbered if there are several."`
}

type explode struct {
	Field field  `yaml:"field" required:"true" doc:"The list. If it is empty or null there are no records."`
	As    *field `yaml:"as" doc:"The field that gets the item, in place of the list; by default the list's own."`
}

// stepBody is what a step of any kind does.
type stepBody interface {
	// add puts the step behind in. It passes opts on, and the errors of records through redact.
	add(in stream, redact func(error) error, opts ...weir.Option) stream
	// expressions returns those that the step evaluates.
	expressions() []expression
}

func (s *step) body() (kind string, _ stepBody) {
	switch {
	case s.Filter != nil:
		return "filter", stateless{filter(*s.Filter), []expression{*s.Filter}}
	case s.Set != nil:
		return "set", stateless{s.Set.operator(true), s.Set.values()}
	case s.Select != nil:
		return "select", stateless{s.Select.operator(), assignments(s.Select).values()}
	case s.Explode != nil:
		return "explode", stateless{s.Explode.operator, []expression{s.Explode.Field.value}}
	case s.Dedupe != nil:
		return "dedupe", s.Dedupe
	case s.Running != nil:
		return "running", s.Running
	case s.Window != nil:
		return "window", s.Window
	case s.Top != nil:
		return "top", s.Top
	case s.Join != nil:
		return "join", s.Join
	case s.HTTP != nil:
		return "http", s.HTTP
	case s.Postgres != nil:
		return "postgres", s.Postgres
	default:
		var uses []expression
		for _, f := range s.Drop {
			uses = append(uses, f.value)
		}
		return "drop", stateless{drop(s.Drop), uses}
	}
}

// redactor returns the function that keeps the values of a step's variables out of an error, and leaves its kind.
func redactor(text *config.Node) func(error) error {
	secrets := text.Redactor()
	return func(err error) error {
		if err == nil || secrets == nil {
			return err
		}
		return fault.Mark(errors.New(secrets.Replace(err.Error())), fault.KindOf(err, fault.BadRecord))
	}
}

// operator is what weir.Apply takes: it makes one worker's instance of a step.
type operator = func(from connector.Origin, emit func(record.Record)) func(record.Record) error

// stateless is a step that sees one record at a time.
type stateless struct {
	build operator
	uses  []expression
}

func (s stateless) expressions() []expression { return s.uses }

func (s stateless) add(in stream, redact func(error) error, opts ...weir.Option) stream {
	return weir.Apply(in, func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		apply := s.build(from, emit)
		return func(r record.Record) error {
			if err := apply(r); err != nil {
				return redact(err)
			}
			return nil
		}
	}, opts...)
}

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

func (a assignments) values() []expression {
	values := make([]expression, len(a))
	for i := range a {
		values[i] = a[i].value
	}
	return values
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
