package aggregate

import (
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// Worker evaluates a plan for one group at a time, on one goroutine.
type Worker struct {
	plan        *Plan
	expressions []*expr.Evaluator
	stored      []record.Value

	// These have an item for each aggregate.
	calls   []call
	states  []state
	results []record.Value
	pending []pending

	// The memory of tallies, which is never used again.
	free  []cell
	arena record.Arena
}

type call struct {
	filter *expr.Evaluator
	args   []*expr.Evaluator
}

// NewWorker returns a worker for p.
func (p *Plan) NewWorker() *Worker {
	n := len(p.Aggregates)
	w := &Worker{plan: p, stored: make([]record.Value, len(p.shape.Names())), calls: make([]call, n), states: make([]state, n), results: make([]record.Value, n), pending: make([]pending, n)}
	results := map[string]*record.Value{}
	for i, a := range p.Aggregates {
		if a.call.Filter != nil {
			w.calls[i].filter = a.call.Filter.NewEvaluator()
		}
		for _, arg := range a.call.Args {
			w.calls[i].args = append(w.calls[i].args, arg.NewEvaluator())
		}
		results[a.normal] = &w.results[i]
	}
	for _, x := range p.expressions {
		var bound []*record.Value
		for _, call := range x.Aggregates() {
			bound = append(bound, results[call.Normal()])
		}
		e := x.NewEvaluator()
		e.Bind(bound)
		w.expressions = append(w.expressions, e)
	}
	return w
}

// Add counts r in each state, and reports whether one has changed. The states borrow from r and from
// the worker, so each Add needs a Load before it. For a distinct aggregate, isNew must put a value
// into the group's set, and report whether it was missing.
//
// With an error it returns which expression has failed, and the states are not to be stored.
func (w *Worker) Add(r record.Record, from connector.Origin, isNew func(aggregate int, v record.Value) bool) (changed bool, failed int, _ error) {
	for i := range w.states {
		a, in := &w.plan.Aggregates[i], &w.pending[i].in
		counts, err := w.calls[i].input(in, r, from, a.function, nil)
		if counts && (!a.Distinct || isNew(i, in.Value)) {
			counts, err = a.count(&w.states[i], *in)
			changed = changed || counts
		}
		if err != nil {
			return false, a.user, fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return changed, 0, nil
}

// input sets what r adds to an aggregate, or reports false if it adds nothing. That includes
// a record whose second argument loses to that of rival, which may be nil.
func (c *call) input(in *input, r record.Record, from connector.Origin, f *function, rival *input) (counts bool, err error) {
	if c.filter != nil {
		if counts, err = c.filter.Test(r, from); !counts {
			return false, err
		}
	}
	args := c.args
	if rival != nil { // a failure counts only if the first argument is not null
		if in.By, err = args[1].Eval(r, from); err == nil {
			if in.By.IsNull() || f.pick(rival, in) < 0 {
				return false, nil
			}
			args = args[:1]
		}
	}
	for i, arg := range args {
		v, err := arg.Eval(r, from)
		if err != nil || v.IsNull() && !f.takesNull {
			return false, err
		}
		*[...]*record.Value{&in.Value, &in.By}[i] = v
	}
	return true, nil
}

// Eval sets a value for each of the plan's expressions, as [expr.Row.Eval] does. Those borrow from the states too.
func (w *Worker) Eval(r record.Record, from connector.Origin, values []record.Value) (failed int, err error) {
	for i := range w.states {
		w.results[i] = w.plan.Aggregates[i].result(w.states[i])
	}
	return w.EvalWith(w.results, r, from, values)
}

// EvalWith is like [Worker.Eval], but is given the result of each aggregate.
func (w *Worker) EvalWith(results []record.Value, r record.Record, from connector.Origin, values []record.Value) (failed int, err error) {
	copy(w.results, results)
	for i, e := range w.expressions {
		if values[i], err = e.Eval(r, from); err != nil {
			return i, err
		}
	}
	return 0, nil
}
