package expr

import (
	"slices"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// maxDepth is how many operations may be inside one another.
const maxDepth = 1000

type op uint8

const (
	opConstant   op = iota // value
	opField                // name
	opMember               // args[0].name
	opVariable             // of the lambda that has slot others around it
	opAggregate            // the expression's aggregate number slot
	opLambda               // args[0] is the body
	opObject               // a value for each name in shape
	opCall                 // fn(args...)
	opArithmetic           // args[0] name args[1]
	opConcat               // args[0] || args[1] || ...
	opCast                 // args[0]::target
	opTryCast              // the same, but null on failure
	opCase                 // condition, result, ..., else
	opSwitch               // subject, match, result, ..., else

	// From here on the result is a truth.
	opAnd
	opOr
	opNot
	opCompare // args[0] name args[1]
	opSame    // args[0] is not distinct from args[1]
	opIs      // args[0] is value, which is null, true or false
	opIn      // subject, items...
	opBetween // subject, low, high
)

// flavor is what DuckDB's type of an expression tells, and its value does not.
type flavor uint8

const (
	plain     flavor = iota
	jsonValue        // text is a JSON string, not a document to parse
	localTime        // a timestamp is a reading of a clock: DuckDB's TIMESTAMP
	zonedTime        // a timestamp is an instant: DuckDB's TIMESTAMPTZ
)

// node is one operation. It does not change once Parse has returned.
type node struct {
	op     op
	args   []*node
	offset int
	depth  int
	flavor flavor

	name   string
	value  record.Value
	slot   int
	shape  *record.Shape
	fn     *function
	target cast.Type
	watch  *watch

	aggregate *Aggregate
}

func constant(v record.Value, offset int) *node { return &node{value: v, offset: offset} }

// is reports whether n is a constant of the given kind.
func (n *node) is(kind record.Kind) bool { return n.op == opConstant && n.value.Kind() == kind }

func (n *node) path() ([]string, bool) {
	switch n.op {
	case opField:
		return []string{n.name}, true
	case opMember:
		if names, ok := n.args[0].path(); ok {
			return append(names, n.name), true
		}
	}
	return nil, false
}

func (n *node) gathers() bool {
	builds := n.op == opObject || n.op == opCall && n.fn == functions["list_value"]
	return n.op == opConstant || n.op == opField || builds && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.gathers() })
}

// finish checks a new node, and turns it into a constant if its arguments are.
func (p *parser) finish(n *node) *node {
	fixed := n.op != opLambda && (n.fn == nil || !n.fn.volatile)
	for _, arg := range n.args {
		n.depth, fixed = max(n.depth, arg.depth+1), fixed && arg.op == opConstant
	}
	checkDepth(n.depth, n.offset)
	if !fixed {
		return n
	}
	// One evaluator that is never reset holds all constants to one size limit.
	e := &p.folder
	e.err = nil
	v := compile(n)(e)
	switch {
	case e.err == nil:
		return &node{value: v.Clone(), offset: n.offset, flavor: n.flavor}
	case p.trying == 0:
		refuse(n.offset, "%v", e.err)
	}
	return n
}

func checkDepth(depth, offset int) {
	if depth > maxDepth {
		refuse(offset, "the expression is nested deeper than the limit of %d", maxDepth)
	}
}

// timeFlavor returns the flavor of a time that is worked out from args.
func timeFlavor(args []*node) flavor {
	f := plain
	for _, arg := range args {
		if arg.flavor >= localTime {
			f = max(f, arg.flavor)
		}
	}
	return f
}
