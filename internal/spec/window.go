package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

type window struct {
	config.Located
	Key     selection     `yaml:"key" doc:"What puts records in groups: a field, or a list of fields and of NAME: EXPRESSION. By default there is one group."`
	Tumble  time.Duration `yaml:"tumble" oneof:"window" min:"1ms" doc:"Windows of this size, one after another."`
	Hop     *hop          `yaml:"hop" oneof:"window" doc:"Windows that overlap."`
	Session time.Duration `yaml:"session" oneof:"window" min:"1ms" doc:"A window for each burst of a key's records, which ends after this long without one."`
	Compute computations  `yaml:"compute" required:"true" doc:"NAME: EXPRESSION for each field to give. It may use aggregates, the key's fields, window_start and window_end."`

	name string
}

type hop struct {
	Size  time.Duration `yaml:"size" required:"true" min:"1ms" doc:"How long each window is."`
	Every time.Duration `yaml:"every" required:"true" min:"1ms" doc:"How often one starts."`
}

func (s *window) windows() (key string, _ weir.Windows) {
	switch {
	case s.Hop != nil:
		return "hop", weir.Hop(s.Hop.Size, s.Hop.Every)
	case s.Session > 0:
		return "session", weir.Session(s.Session)
	default:
		return "tumble", weir.Tumble(s.Tumble)
	}
}

// given returns the fields that each result has before those that are computed.
func (s *window) given() (names []string) {
	for _, a := range s.Key {
		names = append(names, a.path[0])
	}
	return append(names, "window_start", "window_end")
}

// Check reports what is wrong with s.
func (s *window) Check() error {
	if key, windows := s.windows(); windows.Err() != nil {
		return s.Node.Get(key).Errorf("%v", windows.Err())
	}
	given := s.given()
	for i, a := range s.Key {
		if len(a.path) > 1 {
			return a.value.node.Errorf("the name of a key's field cannot be a path; write %s: EXPRESSION", a.path[len(a.path)-1])
		} else if slices.Contains(given[i+1:], given[i]) {
			return a.value.node.Errorf("the window sets %s itself; give the key's field another name, as in NAME: %[1]s", given[i])
		}
	}
	for _, a := range s.Compute {
		if slices.Contains(given, a.path[0]) {
			return a.value.node.Errorf("the window's results have %s already; give this field another name", a.path[0])
		}
		for _, f := range a.value.OutsideAggregates() {
			if !slices.Contains(given, f.Name) {
				return a.value.node.At(f.Offset).Errorf("%s", a.value.node.Redact(fmt.Sprintf(
					"a window has no one value of %q; put it in an aggregate, such as last(%[1]s), or in the key. Outside an aggregate there are %s",
					f.Name, strings.Join(given, ", "))))
			}
		}
	}
	return s.Key.key().check(s.Node.Get("key"))
}

func (s *window) needsTime() bool { return true }

func (s *window) expressions() []expression {
	return slices.Concat(s.Key.key(), assignments(s.Compute).values())
}

type pane = weir.Pane[record.Value, aggregate.Tally]

// add makes a window's result in two more steps, so that one whose compute fails is a dead letter
// with the values of its aggregates, which can be replayed.
func (s *window) add(in stream, redact redactor, opts ...weir.Option) stream {
	plan, k := s.Compute.plan(), s.Key.key()
	_, windows := s.windows()
	panes := weir.Window(k.group(in, "key", redact), windows, s.aggregate(plan, redact), append(opts, stateVersion("window", k, plan.Normal()))...)
	names := s.given()
	for _, a := range plan.Aggregates {
		name := a.Name
		for slices.Contains(names, name) {
			name += "'"
		}
		names = append(names, name)
	}
	shape := record.NewShape(names...)
	aggregates := weir.Apply(panes, s.flatten(plan, shape), weir.Name(s.name+".aggregates"), weir.PartOf(s.name))
	return stateless{build: s.compute(plan, shape)}.add(aggregates, redact, weir.Name(s.name+".compute"), weir.PartOf(s.name))
}

//go:noinline // or its closure would inline nothing
func (s *window) aggregate(plan *aggregate.Plan, redact redactor) weir.Aggregate[record.Record, aggregate.Tally] {
	return weir.FoldFrom(func(from connector.Origin) func(*aggregate.Tally, record.Record) error {
		w, keyOf := plan.NewWorker(), s.Key.key().value()()
		return func(t *aggregate.Tally, r record.Record) error {
			first := t.Empty()
			if failed, err := w.Fold(t, r, from); err != nil {
				return redact.error(s.Compute.failed(failed, err))
			}
			if first {
				if key, err := keyOf(r, from); err == nil && !survivesAsKey(key) {
					t.Label = key.Clone()
				}
			}
			return nil
		}
	}, func(t *aggregate.Tally, later aggregate.Tally) error {
		if failed, err := plan.Merge(t, later); err != nil {
			return redact.error(s.Compute.failed(failed, err))
		}
		return nil
	})
}

// survivesAsKey reports whether v is sure to be the same once it has been stored as a key. A date, for one, becomes a timestamp.
func survivesAsKey(v record.Value) bool {
	switch v.Kind() {
	case record.KindNull, record.KindBool, record.KindInt, record.KindText:
		return true
	case record.KindList:
		return !slices.ContainsFunc(v.List(), func(item record.Value) bool { return !survivesAsKey(item) })
	}
	return false
}

// flatten gives the fields of given, and one for each aggregate.
//
//go:noinline // or its closure would inline nothing
func (s *window) flatten(plan *aggregate.Plan, shape *record.Shape) func(connector.Origin, func(record.Record)) func(pane) error {
	return func(_ connector.Origin, emit func(record.Record)) func(pane) error {
		n, values := len(s.Key), make([]record.Value, len(shape.Names()))
		return func(p pane) error {
			if !p.Value.Label.IsNull() {
				p.Key = p.Value.Label
			}
			if values[0] = p.Key; n > 1 {
				copy(values, p.Key.List())
			}
			values[n], values[n+1] = record.Timestamp(p.Start), record.Timestamp(p.End)
			if err := plan.Results(p.Value, values[n+2:]); err != nil {
				return err
			}
			emit(record.New(shape, values))
			return nil
		}
	}
}

func (s *window) compute(plan *aggregate.Plan, flat *record.Shape) operator {
	names := s.given()
	n, given := len(names), record.NewShape(names...)
	return func(from connector.Origin, emit func(record.Record)) func(record.Record) error {
		w, computed := plan.NewWorker(), make([]record.Value, len(s.Compute))
		var fields []*reshape.Field
		for _, a := range s.Compute {
			fields = append(fields, reshape.NewField(a.path))
		}
		var draft reshape.Draft
		return func(r record.Record) error {
			values := r.Values()
			if r.Shape() != flat {
				var err error
				if values, err = replayedWindow(r, flat, n-2); err != nil {
					return err
				}
			}
			r = record.New(given, values[:n])
			if failed, err := w.EvalWith(values[n:], r, from, computed); err != nil {
				return s.Compute.failed(failed, err)
			}
			draft.Load(r)
			for i, field := range fields {
				if err := field.Set(&draft, computed[i]); err != nil {
					return s.Compute.failed(i, err)
				}
			}
			emit(draft.Record())
			return nil
		}
	}
}

// replayedWindow returns the values that flatten gave to the record of a dead letter. The window's times are at start and after it.
func replayedWindow(r record.Record, flat *record.Shape, start int) (values []record.Value, _ error) {
	for i, name := range flat.Names() {
		if r.Shape().Index(name) < 0 {
			return nil, fmt.Errorf("the window was closed without %q", name)
		}
		v := r.Get(name)
		if i == start || i == start+1 {
			v, _ = cast.Timestamp.Try(v)
		}
		values = append(values, v)
	}
	return values, nil
}
