// Package expr is the expression language of pipeline files: SQL's, with
// DuckDB's names and results. docs/expressions.md describes it for users.
//
// [Parse] builds a tree of nodes, checks it and folds its constants. Each
// [Evaluator] compiles that tree into closures of its own, so they keep their
// caches and scratch memory without locks. To add a function, see function.go.
package expr

import (
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// Error is a mistake in the text of an expression.
type Error struct {
	Offset  int // in bytes
	Message string
}

func (e *Error) Error() string { return e.Message }

// refuse ends parsing. Parse turns the panic into its result.
func refuse(offset int, format string, args ...any) {
	panic(&Error{offset, fmt.Sprintf(format, args...)})
}

// Expr is a parsed expression. It is safe for concurrent use.
type Expr struct {
	src     string
	root    *node
	watches []*watch

	aggregates []*Aggregate
}

// Parse reads an expression. Its errors are of type [*Error].
func Parse(src string) (*Expr, error) { return parse(src, false) }

func parse(src string, mayAggregate bool) (x *Expr, err error) {
	defer func() {
		if r := recover(); r != nil {
			refusal, ok := r.(*Error)
			if !ok {
				panic(r)
			}
			x, err = nil, refusal
		}
	}()
	p := parser{src: src, tokens: lex(src), watched: map[string]*watch{}, mayAggregate: mayAggregate}
	root := p.whole()
	return &Expr{src, root, p.watches, p.aggregates}, nil
}

// String returns the text that x was parsed from.
func (x *Expr) String() string { return x.src }

// Path returns the names in x, if x is only a field path such as a.b.
func (x *Expr) Path() ([]string, bool) { return x.root.path() }

// CannotFail reports whether x only gathers fields and constants.
func (x *Expr) CannotFail() bool { return x.root.gathers() }

// Evaluator evaluates one expression, for one goroutine.
type Evaluator struct {
	record record.Record
	from   connector.Origin
	// err is the first failure of this evaluation. What fails gives null, and
	// the evaluation goes on, so that no closure has to check for errors.
	err error
	scratch
	variables  []record.Value // of the lambdas that are running, outermost first
	aggregates []*record.Value

	root  *node
	field *site // if that is all
	value code
	test  test
}

// NewEvaluator returns an evaluator of x.
func (x *Expr) NewEvaluator() *Evaluator {
	e := &Evaluator{root: x.root}
	if x.root.op == opField {
		e.field = newSite(x.root)
	}
	return e
}

// Eval returns the expression's value for r. The value is valid until the next
// call on e, and while r is. from may be nil.
func (e *Evaluator) Eval(r record.Record, from connector.Origin) (record.Value, error) {
	if e.field != nil {
		return slotOf(r.Values(), e.field.slot(r.Shape())), nil
	} else if e.value == nil {
		e.value = compile(e.root)
	}
	e.begin(r, from)
	if v := e.value(e); e.err == nil {
		return v, nil
	}
	return null, e.err
}

// Test reports whether the expression is true for r. Null is not, and a value
// other than a boolean is an error.
func (e *Evaluator) Test(r record.Record, from connector.Origin) (bool, error) {
	if e.test == nil {
		e.test = compileTest(e.root, "a condition")
	}
	e.begin(r, from)
	t := e.test(e)
	return t == yes && e.err == nil, e.err
}

func (e *Evaluator) begin(r record.Record, from connector.Origin) {
	e.record, e.from, e.err = r, from, nil
	if e.built != 0 {
		e.reset()
	}
}

var null record.Value

func (e *Evaluator) fail(err error) record.Value {
	if e.err == nil {
		e.err = err
	}
	return null
}

func (e *Evaluator) failf(format string, args ...any) record.Value {
	return e.fail(fmt.Errorf(format, args...))
}
