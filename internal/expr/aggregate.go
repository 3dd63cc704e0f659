package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

// This file reads calls of aggregates. Package aggregate works out their values.

var aggregateFunctions = []*function{
	{names: "count", args: "[value]", doc: "How many values are not null. `count(*)` counts records, and `count(distinct value)` different values"},
	{names: "sum", args: "value", doc: "The sum of numbers, exact for integers and decimals. True counts as 1"},
	{names: "avg mean", args: "value", doc: "The mean of numbers, as a double"},
	{names: "min", args: "value", doc: "The smallest value", prepare: keepsFlavor},
	{names: "max", args: "value", doc: "The largest value", prepare: keepsFlavor},
	{names: "first", args: "value", doc: "The first record's value, even if that is null", prepare: keepsFlavor},
	{names: "last", args: "value", doc: "The last record's value, even if that is null", prepare: keepsFlavor},
	{names: "arg_min argmin min_by", args: "value, by value", doc: "`value` of the first record with the smallest `by`", prepare: keepsFlavor},
	{names: "arg_max argmax max_by", args: "value, by value", doc: "`value` of the first record with the largest `by`", prepare: keepsFlavor},
	{names: "list array_agg", args: "value", doc: "All values in order, nulls too"},
	{names: "approx_count_distinct", args: "value", doc: "`count(distinct value)` in at most 4 KiB: exact up to 500, and then with a standard error of 1.6%"},
	{names: "approx_quantile", args: "value, fraction value", doc: "A double within 0.8% of the smallest value that has this fraction of all at or below it. A list of fractions gives a list", prepare: takesFractions},
}

var aggregates = byName(aggregateFunctions)

// withinRecord is what somebody may have meant by an aggregate's name.
var withinRecord = map[string]string{
	"count": "length", "sum": "list_sum", "avg": "list_avg", "min": "least or list_min", "max": "greatest or list_max",
	"first": "x[1]", "last": "x[-1]", "list": "[a, b]",
}

func keepsFlavor(n *node) { n.flavor = n.args[0].flavor }

func takesFractions(n *node) {
	arg := n.args[1]
	fractions := []record.Value{arg.value}
	if arg.is(record.KindList) {
		fractions = arg.value.List()
	}
	for _, f := range fractions {
		if arg.op != opConstant || !numbers.has(f.Kind()) || !(f.Float() >= 0 && f.Float() <= 1) {
			refuse(arg.offset, "the fraction must be a constant from 0 to 1, or a list of them, as in approx_quantile(x, 0.95)")
		}
	}
}

// Aggregate is a call of an aggregate.
type Aggregate struct {
	Name     string // never an alias
	Distinct bool
	Args     []*Expr // none for count(*)
	Filter   *Expr   // or nil
}

// ParseWithAggregates is like [Parse], for an expression that may call aggregates.
func ParseWithAggregates(src string) (*Expr, error) { return parse(src, true) }

// Aggregates returns the aggregates that x calls.
func (x *Expr) Aggregates() []*Aggregate { return x.aggregates }

// Mention is a field's name, and where an expression has it.
type Mention struct {
	Name   string
	Offset int
}

// OutsideAggregates returns the fields that x reads, other than for its aggregates.
func (x *Expr) OutsideAggregates() (fields []Mention) {
	var walk func(*node)
	walk = func(n *node) {
		if n.op == opField {
			fields = append(fields, Mention{n.name, n.offset})
		}
		for _, arg := range n.args {
			walk(arg)
		}
	}
	walk(x.root)
	return fields
}

// Bind tells e where to find the value of each of its expression's aggregates.
func (e *Evaluator) Bind(aggregates []*record.Value) { e.aggregates = aggregates }

// aggregate reads what follows an aggregate's name and its opening parenthesis.
func (p *parser) aggregate(name token, fn *function) *node {
	hint := ""
	if other := withinRecord[fn.name]; other != "" {
		hint = "; within one record, use " + other
	}
	switch {
	case !p.mayAggregate:
		refuse(name.start, "%s is an aggregate of many records, and belongs in the compute of a running or window step%s", name.key, hint)
	case p.inAggregate:
		refuse(name.start, "an aggregate cannot be inside another; compute %s in a step before this one%s", name.key, hint)
	}
	// What is inside is evaluated by itself, out of reach of the lambdas and calls of try around it.
	trying := p.trying
	p.inAggregate, p.hidden, p.variables, p.trying = true, p.variables, nil, 0
	a := &Aggregate{Name: fn.name}
	args := p.aggregateArgs(a, name, fn, hint)
	if p.accept("filter") {
		p.expect("(")
		p.accept("where")
		a.Filter = &Expr{src: p.src, root: p.last()}
	}
	p.inAggregate, p.hidden, p.variables, p.trying = false, nil, p.hidden, trying
	if t := p.peek(0); t.key == "over" {
		refuse(t.start, `leave out "over"; the step's key says which records go together`)
	}
	n := &node{op: opAggregate, offset: name.start, slot: len(p.aggregates), args: args}
	if fn.prepare != nil {
		fn.prepare(n)
	}
	for _, arg := range args {
		a.Args = append(a.Args, &Expr{src: p.src, root: arg})
	}
	n.args, n.aggregate, p.aggregates = nil, a, append(p.aggregates, a)
	return n
}

func (p *parser) aggregateArgs(a *Aggregate, name token, fn *function, hint string) (args []*node) {
	if fn.name == "count" && p.accept("*", ")") {
		return nil
	}
	if t, after := p.peek(0), p.peek(1).key; t.key == "distinct" && after != ")" && after != "," {
		if fn.name != "count" {
			refuse(t.start, "only count takes distinct; for the different values, write list_distinct(list(x))")
		}
		a.Distinct, hint = p.accept("distinct"), "; to count combinations, write count(distinct [a, b])"
	}
	p.each(")", func() {
		if t := p.peek(0); t.key == "*" {
			refuse(t.start, "only count takes *, as in count(*); write %s", fn.usage())
		}
		args = append(args, p.expression())
		if t := p.peek(0); t.key == "order" && p.peek(1).key == "by" {
			refuse(t.start, "an aggregate takes records as they come; in place of order by, use arg_min, arg_max or list_sort")
		}
	})
	switch {
	case len(args) < fn.required:
		refuse(name.start, "too few arguments; write %s", fn.usage())
	case len(args) > len(fn.params):
		refuse(name.start, "too many arguments; write %s%s", fn.usage(), hint)
	}
	return args
}

// callable returns the names that may be called here.
func (p *parser) callable() []string {
	names := slices.Collect(maps.Keys(functions))
	if p.mayAggregate {
		names = slices.AppendSeq(names, maps.Keys(aggregates))
	}
	slices.Sort(names)
	return names
}

func aggregateNames() string {
	names := make([]string, len(aggregateFunctions))
	for i, fn := range aggregateFunctions {
		names[i] = fn.name
	}
	return strings.Join(names, ", ")
}

// Add returns a + b.
func Add(a, b record.Value) (record.Value, error) {
	if a.Kind() == record.KindInt && b.Kind() == record.KindInt {
		if sum, ok := addSmall(a.Int(), b.Int()); ok {
			return record.Int(sum), nil
		}
	}
	var e Evaluator
	sum := e.arithmetic("+", a, b)
	return sum, e.err
}

// Compare returns -1, 0 or 1, as a is less than, equal to or greater than b. Null sorts last.
func Compare(a, b record.Value) (int, error) {
	var e Evaluator
	order := e.order(a, b)
	return order, e.err
}
