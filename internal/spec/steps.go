package spec

import (
	"errors"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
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

// stepBody is what a step of any kind does.
type stepBody interface {
	// add puts the step behind in. It passes opts on, and the errors of records through redact.
	add(in stream, redact redactor, opts ...weir.Option) stream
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

// redactor keeps the values of a step's variables out of its errors.
type redactor struct{ secrets *strings.Replacer } // nil if it has none

func newRedactor(text *config.Node) redactor { return redactor{text.Redactor()} }

// error leaves err's kind.
func (r redactor) error(err error) error {
	if err == nil || r.secrets == nil {
		return err
	}
	return fault.Mark(errors.New(r.secrets.Replace(err.Error())), fault.KindOf(err, fault.BadRecord))
}
