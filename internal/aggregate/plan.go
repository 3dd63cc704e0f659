// Package aggregate works out the aggregates that expressions call, with DuckDB's results.
// It stores nothing: a step keeps a [State] for each group and each of a plan's aggregates.
//
// For a record, the step asks its [Worker] for each aggregate's input, and passes that to
// [Function.Add]. For a result, it gives the worker each state, and then calls [Worker.Eval].
package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// Plan is some expressions and the aggregates that they call. It is safe for concurrent use.
type Plan struct {
	// Aggregates has each once, in an order that does not depend on that of the expressions.
	Aggregates  []Aggregate
	expressions []*expr.Expr
}

// Aggregate is one of a plan's aggregates.
type Aggregate struct {
	*Function
	// Name is for people. It is unique in the plan, holds no constant, and depends only on the plan's normal form.
	Name string
	// Distinct says that the step must skip each input whose value the group has had.
	Distinct bool
	// User is the first expression that calls it.
	User int

	call   *expr.Aggregate
	normal string
}

// longestName bounds what is stored with each group.
const longestName = 64

// NewPlan takes expressions from [expr.ParseWithAggregates].
func NewPlan(expressions []*expr.Expr) *Plan {
	all := map[string]Aggregate{}
	for i, x := range slices.Backward(expressions) {
		for _, call := range x.Aggregates() {
			normal := call.Normal()
			all[normal] = Aggregate{Function: functions[call.Name], Distinct: call.Distinct, User: i, call: call, normal: normal}
		}
	}
	p, uses := &Plan{expressions: expressions}, map[string]int{}
	for _, normal := range slices.Sorted(maps.Keys(all)) {
		a := all[normal]
		if a.Name = a.call.Outline(); len(a.Name) > longestName {
			a.Name = strings.ToValidUTF8(a.Name[:longestName-3], "") + "..."
		}
		if uses[a.Name]++; uses[a.Name] > 1 {
			a.Name += fmt.Sprintf(" #%d", uses[a.Name])
		}
		p.Aggregates = append(p.Aggregates, a)
	}
	return p
}

// Normal is the same for plans whose states mean the same. It may hold secrets.
func (p *Plan) Normal() string {
	var b strings.Builder
	for _, a := range p.Aggregates {
		b.WriteString(a.normal + "\n")
	}
	return b.String()
}

// Worker evaluates a plan, for one goroutine.
type Worker struct {
	plan        *Plan
	inputs      []input
	results     []record.Value
	expressions []*expr.Evaluator
}

type input struct {
	filter *expr.Evaluator
	args   []*expr.Evaluator
}

// NewWorker returns a worker for p.
func (p *Plan) NewWorker() *Worker {
	w := &Worker{plan: p, inputs: make([]input, len(p.Aggregates)), results: make([]record.Value, len(p.Aggregates))}
	results := map[string]*record.Value{}
	for i, a := range p.Aggregates {
		if a.call.Filter != nil {
			w.inputs[i].filter = a.call.Filter.NewEvaluator()
		}
		for _, arg := range a.call.Args {
			w.inputs[i].args = append(w.inputs[i].args, arg.NewEvaluator())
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

// Input returns what r adds to an aggregate, or false if it adds nothing.
// That is valid until the next call for that aggregate, and while r is.
func (w *Worker) Input(aggregate int, r record.Record, from connector.Origin) (_ Input, counts bool, err error) {
	in := &w.inputs[aggregate]
	if in.filter != nil {
		if counts, err = in.filter.Test(r, from); !counts {
			return Input{}, false, err
		}
	}
	var args [2]record.Value
	for i, arg := range in.args {
		if args[i], err = arg.Eval(r, from); err != nil || args[i].IsNull() && !w.plan.Aggregates[aggregate].takesNull {
			return Input{}, false, err
		}
	}
	return Input{args[0], args[1]}, true, nil
}

// Use sets the state from which Eval takes an aggregate's value.
func (w *Worker) Use(aggregate int, s State) {
	w.results[aggregate] = w.plan.Aggregates[aggregate].Result(s)
}

// Eval returns the value of one of the plan's expressions, as [expr.Evaluator.Eval] does. It borrows from the states too.
func (w *Worker) Eval(expression int, r record.Record, from connector.Origin) (record.Value, error) {
	return w.expressions[expression].Eval(r, from)
}
