// Package aggregate works out the aggregates that expressions call, with DuckDB's results.
//
// It stores nothing. For a record, a step has a [Worker] load the group's stored states and add the
// record, stores them again if they have changed, and then has the worker evaluate its expressions.
// A window folds its records into a [Tally] instead, and merges those.
package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// Plan is some expressions and the aggregates that they call. It is safe for concurrent use.
type Plan struct {
	// Aggregates has each once, in an order that does not depend on that of the expressions.
	Aggregates  []Aggregate
	expressions []*expr.Expr
	shape       *record.Shape // of a group's stored states
}

// Aggregate is one of a plan's aggregates.
type Aggregate struct {
	// Name is for people. It is unique in the plan, holds no constant, and depends only on the plan's normal form.
	Name string
	// Distinct says that the step must keep a set of values for each group; see [Worker.Add].
	Distinct bool

	*function
	user   int // the first expression that calls it
	call   *expr.Aggregate
	normal string
	// skipsLosers says that its first argument is needed only of a record that the second has picked.
	skipsLosers bool
}

// longestName bounds what is stored with each group.
const longestName = 64

// NewPlan takes expressions from [expr.ParseWithAggregates].
func NewPlan(expressions []*expr.Expr) *Plan {
	all := map[string]Aggregate{}
	for i, x := range slices.Backward(expressions) {
		for _, call := range x.Aggregates() {
			normal := call.Normal()
			a := Aggregate{function: functionOf(call), Distinct: call.Distinct, user: i, call: call, normal: normal}
			a.skipsLosers = a.pick != nil && len(call.Args) == 2 && call.Args[0].CannotFail()
			all[normal] = a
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
	p.shape = storedShape(p.Aggregates)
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
