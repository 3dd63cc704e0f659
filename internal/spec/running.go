package spec

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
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
		if err := (*assignments)(c).add(entry.Key, entry.Value.expression); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(*c, func(a assignment) bool { return len(a.value.Aggregates()) > 0 }) {
		return entries[0].Key.Errorf("compute has no aggregate, such as count(*) or sum(x); for values of one record, use a set step")
	}
	return nil
}

func (*computations) NodeShape(string) config.Shape {
	return config.ShapeOf[assignments]()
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
func (s *running) Check() error { return s.Key.check(s.Node.Get("key")) }

func (s *running) expressions() []expression {
	return slices.Concat(s.Key, assignments(s.Compute).values())
}

// totals has the states of all of a key's aggregates.
var totals = weir.NewValue[record.Record]("totals")

// distinctSet has the values that a key has given to a count(distinct).
type distinctSet = *weir.MapState[record.Value, bool]

func (s *running) add(in stream, redact redactor, opts ...weir.Option) stream {
	plan := s.Compute.plan()
	sets := make([]distinctSet, len(plan.Aggregates))
	for i, a := range plan.Aggregates {
		if a.Distinct {
			sets[i] = weir.NewMap[record.Value, bool](a.Name)
		}
	}
	workers := sync.Pool{New: func() any {
		w := &runningWorker{compute: s.Compute, sets: sets, group: plan.NewWorker(), values: make([]record.Value, len(s.Compute))}
		for _, a := range s.Compute {
			w.fields = append(w.fields, reshape.NewField(a.path))
		}
		return w
	}}
	return weir.Process(s.Key.group(in, "key", redact), func(c *recordCall, r record.Record) error {
		w := workers.Get().(*runningWorker)
		defer workers.Put(w)
		return redact.error(w.process(c, r))
	}, append(opts, stateVersion("running", s.Key, plan.Normal()))...)
}

type runningWorker struct {
	compute computations
	sets    []distinctSet
	group   *aggregate.Worker
	values  []record.Value
	fields  []*reshape.Field
	draft   reshape.Draft

	// The memory of results, which is never used again.
	free     []record.Value
	computed record.Arena
}

// process writes as it goes: a call that fails leaves no write.
func (w *runningWorker) process(c *recordCall, r record.Record) error {
	stored, _ := totals.Get(c)
	if err := w.group.Load(stored); err != nil {
		return connector.Fatal(err)
	}
	changed, failed, err := w.group.Add(r, c, func(aggregate int, v record.Value) bool {
		_, had := w.sets[aggregate].Get(c, v)
		if !had {
			w.sets[aggregate].Set(c, v, true)
		}
		return !had
	})
	if err != nil {
		return w.compute.failed(failed, err)
	}
	if changed {
		totals.Set(c, w.group.Stored())
	}
	if failed, err := w.group.Eval(r, c, w.values); err != nil {
		return w.compute.failed(failed, err)
	}
	w.draft.Load(r)
	for i, field := range w.fields {
		if err := field.Set(&w.draft, w.values[i]); err != nil {
			return w.compute.failed(i, err)
		}
	}
	c.Emit(w.keep(w.draft.Record()))
	return nil
}

// keep copies the fields that were computed. The others are the input's, and safe already.
func (w *runningWorker) keep(r record.Record) record.Record {
	n := len(r.Values())
	if len(w.free) < n {
		w.free = make([]record.Value, max(n, 1024))
	}
	values := w.free[:n:n]
	w.free = w.free[copy(values, r.Values()):]
	for _, a := range w.compute {
		slot := r.Shape().Index(a.path[0])
		values[slot], _ = w.computed.Value(values[slot])
	}
	return record.New(r.Shape(), values)
}
