package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// function declares a function. Parse's checks, the conversion of arguments
// and the reference in docs/expressions.md all come from it.
type function struct {
	// names holds the name and its aliases, with spaces between them.
	names string
	// args is written like "text, start integer, [length integer]". An argument
	// without a type is named after one; see argTypes. The last may end in "...".
	args string
	doc  string

	// run gets arguments of the declared types.
	run func(*call) record.Value
	// compile takes the place of run, in functions that evaluate their own arguments.
	compile func(*node) code
	// prepare, if set, makes further checks of a call and sets its flavor.
	prepare func(*node)
	// takesNull lets run see null. Otherwise a null argument gives null.
	takesNull bool
	// volatile says that the arguments alone do not fix the result.
	volatile bool

	name     string
	params   []param
	required int
	variadic bool
}

type param struct {
	name, typeName string
	argType
}

// groups lists the functions as the reference does.
var groups = []struct {
	title     string
	functions []*function
}{
	{"General", generalFunctions},
	{"Text", slices.Concat(textFunctions, formatFunctions)},
	{"Regular expressions", regexpFunctions},
	{"Numbers", numberFunctions},
	{"Time", slices.Concat(timeFunctions, timePartFunctions())},
	{"Lists and objects", listFunctions},
	{"Hashes and encodings", hashFunctions},
	{"JSON", jsonFunctions},
}

// functions finds a function by any of its names.
var functions = func() map[string]*function {
	var all []*function
	for _, group := range groups {
		all = append(all, group.functions...)
	}
	return byName(all)
}()

func byName(list []*function) map[string]*function {
	all := map[string]*function{}
	for _, fn := range list {
		for name := range strings.FieldsSeq(declare(fn).names) {
			all[name] = fn
		}
	}
	return all
}

// operators holds the operators that are evaluated like functions.
var operators = map[string]*function{
	"like":  declare(&function{names: "like", args: "text, pattern text, [escape]", run: like(false)}),
	"ilike": declare(&function{names: "ilike", args: "text, pattern text, [escape]", run: like(true)}),
	"&":     declare(&function{names: "&", args: "a whole, b whole", run: bitwise}),
	"|":     declare(&function{names: "|", args: "a whole, b whole", run: bitwise}),
	"<<":    declare(&function{names: "<<", args: "a whole, bits integer", run: shiftLeft}),
	">>":    declare(&function{names: ">>", args: "a whole, bits integer", run: shiftRight}),
	"^":     functions["pow"],
	"**":    functions["pow"],
	"~":     functions["regexp_full_match"],
	"!~":    functions["regexp_full_match"],
	"^@":    functions["starts_with"],
	"->":    functions["json_extract"],
	"->>":   functions["json_extract_string"],
}

var (
	negation  = declare(&function{names: "-", args: "amount", run: negate})
	unaryPlus = declare(&function{names: "+", args: "number", run: func(c *call) record.Value { return c.args[0] }})
	bitNot    = declare(&function{names: "~", args: "integer", run: func(c *call) record.Value { return record.Int(^c.int(0)) }})
)

// declare fills in what follows from fn's names and args.
func declare(fn *function) *function {
	fn.name, _, _ = strings.Cut(fn.names, " ")
	for arg := range strings.SplitSeq(fn.args, ", ") {
		words := strings.Fields(strings.Trim(arg, "[]."))
		if len(words) == 0 {
			continue
		}
		if arg[0] != '[' {
			fn.required++
		}
		typeName := words[len(words)-1]
		fn.params, fn.variadic = append(fn.params, param{words[0], typeName, argTypes[typeName]}), strings.Contains(arg, "...")
	}
	return fn
}

func (fn *function) param(i int) param {
	if len(fn.params) == 0 {
		return param{}
	}
	return fn.params[min(i, len(fn.params)-1)]
}

// usage returns how to call fn, without the types.
func (fn *function) usage() string {
	names := make([]string, len(fn.params))
	for i, p := range fn.params {
		if names[i] = p.name; fn.variadic && i == len(names)-1 {
			names[i] += "..."
		}
		if i >= fn.required {
			names[i] = "[" + names[i] + "]"
		}
	}
	return fn.name + "(" + strings.Join(names, ", ") + ")"
}

// call checks a call of fn, as far as its arguments are constants.
func (p *parser) call(fn *function, offset int, args ...*node) *node {
	switch {
	case len(args) < fn.required:
		refuse(offset, "too few arguments; write %s", fn.usage())
	case len(args) > len(fn.params) && !fn.variadic:
		refuse(offset, "too many arguments; write %s", fn.usage())
	}
	for i, arg := range args {
		if arg.op != opConstant || arg.value.IsNull() {
			continue
		}
		v, err := fn.param(i).convert(arg.value)
		if check := fn.param(i).check; err == nil && check != nil {
			err = check(v)
		}
		if err != nil {
			refuse(arg.offset, "%s: %v", fn.name, err)
		}
		arg.value = v
	}
	n := &node{op: opCall, offset: offset, fn: fn, args: args}
	if fn.prepare != nil {
		fn.prepare(n)
	}
	return p.finish(n)
}

func gives(f flavor) func(*node) { return func(n *node) { n.flavor = f } }

func keepsTimeFlavor(n *node) { n.flavor = timeFlavor(n.args) }

// call is one mention of a function in one evaluator.
type call struct {
	*Evaluator
	node *node
	args []record.Value

	memo     any // what remembered last made, from memoKeys
	memoKeys [2]string
}

func compileCall(n *node) code {
	fn := n.fn
	if fn.compile != nil {
		return fn.compile(n)
	}
	type argument struct {
		slot  int
		code  code
		kinds kinds
	}
	c := &call{node: n, args: make([]record.Value, len(n.args))}
	var varying []argument
	for i, arg := range n.args {
		if c.args[i] = arg.value; arg.op != opConstant || arg.value.IsNull() {
			varying = append(varying, argument{i, compile(arg), fn.param(i).kinds})
		}
	}
	return func(e *Evaluator) record.Value {
		c.Evaluator = e
		ready := true
		for _, arg := range varying {
			v := arg.code(e)
			c.args[arg.slot], ready = v, ready && arg.kinds.has(v.Kind())
		}
		if !ready && !c.convertArgs() {
			return null
		}
		return fn.run(c)
	}
}

// convertArgs reports whether the function should run.
func (c *call) convertArgs() bool {
	fn := c.node.fn
	if !fn.takesNull && slices.ContainsFunc(c.args, record.Value.IsNull) {
		return false
	}
	for i, v := range c.args {
		if v.IsNull() {
			continue
		}
		v, err := fn.param(i).convert(v)
		if err != nil {
			c.fail(err)
			return false
		}
		c.args[i] = v
	}
	return true
}

func (c *call) has(i int) bool       { return i < len(c.args) }
func (c *call) text(i int) string    { return c.args[i].Text() }
func (c *call) int(i int) int64      { return c.args[i].Int() }
func (c *call) float(i int) float64  { return c.args[i].Float() }
func (c *call) time(i int) time.Time { return c.args[i].Time() }

// textOr returns an argument that may be left out.
func (c *call) textOr(i int, otherwise string) string {
	if c.has(i) {
		return c.text(i)
	}
	return otherwise
}

// fail names the call and its arguments before err.
func (c *call) fail(err error) record.Value {
	const mostShown = 6
	var shown []string
	for _, v := range c.args[:min(len(c.args), mostShown)] {
		shown = append(shown, cast.Show(v))
	}
	if name := c.node.fn.name; len(shown) == 2 && c.node.fn.doc == "" { // an operator
		return c.Evaluator.failf("%s %s %s: %w", shown[0], name, shown[1], err)
	}
	return c.Evaluator.failf("%s(%s): %w", c.node.fn.name, strings.Join(shown, ", "), err)
}

func (c *call) failf(format string, args ...any) record.Value {
	return c.fail(fmt.Errorf(format, args...))
}

func (c *call) result(v record.Value, err error) record.Value {
	if err != nil {
		return c.fail(err)
	}
	return v
}

// remembered returns build(text, options), and builds again only when they
// change. It fails the call if build does.
func remembered[T any](c *call, text, options string, build func(text, options string) (T, error)) (T, bool) {
	if c.memo == nil || c.memoKeys[0] != text || c.memoKeys[1] != options {
		keys := [2]string{strings.Clone(text), strings.Clone(options)}
		built, err := build(keys[0], keys[1])
		if err != nil {
			c.fail(err)
			return built, false
		}
		c.memo, c.memoKeys = built, keys
	}
	return c.memo.(T), true
}
