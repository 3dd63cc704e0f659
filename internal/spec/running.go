package spec

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

type running struct {
	config.Located
	Key     key          `yaml:"key" doc:"An expression, or a list of them, that puts records in groups; by default there is one group."`
	Compute computations `yaml:"compute" required:"true" doc:"NAME: EXPRESSION for each field to add. Its aggregates cover the group's records so far, this one included."`
}

// computations is the value of compute: assignments that may call aggregates.
type computations assignments

type computation struct{ expression }

func (c *computation) DecodeNode(n *config.Node) error { return c.decode(n, expr.ParseWithAggregates) }

func (c *computations) DecodeNode(n *config.Node) error {
	var entries config.Ordered[computation]
	if err := entries.DecodeNode(n); err != nil {
		return err
	}
	for _, entry := range entries {
		path, err := parsePath(entry.Key, entry.Key.Raw)
		if err != nil {
			return err
		}
		*c = append(*c, assignment{path, entry.Value.expression})
	}
	if !slices.ContainsFunc(*c, func(a assignment) bool { return len(a.value.Aggregates()) > 0 }) {
		return entries[0].Key.Errorf("compute has no aggregate, such as count(*) or sum(x); for values of one record, use a set step")
	}
	return nil
}

func (c computations) plan() *aggregate.Plan {
	list := make([]*expr.Expr, len(c))
	for i, a := range c {
		list[i] = a.value.Expr
	}
	return aggregate.NewPlan(list)
}

func (c computations) failed(i int, err error) error {
	return fmt.Errorf("%s: %w", strings.Join(c[i].path, "."), err)
}

// Check reports what is wrong with s.
func (s *running) Check() error { return s.Key.check(s.Node) }

func (s *running) expressions() []expression {
	return slices.Concat(s.Key, assignments(s.Compute).values())
}

func (s *running) add(in stream, redact func(error) error, opts ...weir.Option) stream {
	plan := s.Compute.plan()
	tallies := make([]tally, len(plan.Aggregates))
	for i, a := range plan.Aggregates {
		tallies[i] = newTally(a)
	}
	workers := sync.Pool{New: func() any {
		w := &runningWorker{compute: s.Compute, tallies: tallies, values: plan.NewWorker()}
		for _, a := range s.Compute {
			w.fields = append(w.fields, reshape.NewField(a.path))
		}
		return w
	}}
	return weir.Process(s.Key.group(in, redact), func(c *recordCall, r record.Record) error {
		w := workers.Get().(*runningWorker)
		defer workers.Put(w)
		if err := w.process(c, r); err != nil {
			return redact(err)
		}
		return nil
	}, append(opts, stateVersion("running", s.Key, plan.Normal()))...)
}

type runningWorker struct {
	compute computations
	tallies []tally
	values  *aggregate.Worker
	fields  []*reshape.Field
	draft   reshape.Draft
	results record.Arena
}

// process writes as it goes: a call that fails leaves no write.
func (w *runningWorker) process(c *recordCall, r record.Record) error {
	for i := range w.tallies {
		t := &w.tallies[i]
		in, counts, err := w.values.Input(i, r, c)
		if err != nil {
			return w.compute.failed(t.User, err)
		}
		state := t.load(c)
		if counts {
			if state, err = t.add(c, state, in); err != nil {
				return w.compute.failed(t.User, fmt.Errorf("%s: %w", t.Name, err))
			}
		}
		w.values.Use(i, state)
	}
	w.draft.Load(r)
	for i, field := range w.fields {
		v, err := w.values.Eval(i, r, c)
		if err == nil {
			err = field.Set(&w.draft, v)
		}
		if err != nil {
			return w.compute.failed(i, err)
		}
	}
	result, _ := w.results.Record(w.draft.Record())
	c.Emit(result)
	return nil
}
