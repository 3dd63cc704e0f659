package expr

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// This file reads operators, by precedence. operand.go reads what they join.

type parser struct {
	src    string
	tokens []token // what is left; the last is always the end

	depth     int
	trying    int      // how many calls of try are open
	variables []string // of the open lambdas
	folder    Evaluator
	watches   []*watch
	watched   map[string]*watch

	mayAggregate, inAggregate bool
	aggregates                []*Aggregate
	hidden                    []string // the variables of the lambdas around the open aggregate
}

// How tightly operators bind, loosest first.
const (
	levelOr = iota + 1
	levelAnd
	levelNot
	levelIs
	levelCompare
	levelLike
	levelOther
	levelSum
	levelProduct
	levelPower
	levelZone
	levelArrow
	levelSign
)

var levels = map[string]int{
	"or": levelOr, "and": levelAnd, "is": levelIs, "isnull": levelIs, "notnull": levelIs,
	"=": levelCompare, "==": levelCompare, "!=": levelCompare, "<>": levelCompare,
	"<": levelCompare, "<=": levelCompare, ">": levelCompare, ">=": levelCompare,
	"not": levelLike, "in": levelLike, "between": levelLike, "like": levelLike, "ilike": levelLike, "similar": levelLike,
	"||": levelOther, "&": levelOther, "|": levelOther, "<<": levelOther, ">>": levelOther,
	"~": levelOther, "!~": levelOther, "^@": levelOther,
	"+": levelSum, "-": levelSum, "*": levelProduct, "/": levelProduct, "//": levelProduct, "%": levelProduct,
	"^": levelPower, "**": levelPower, "at": levelZone, "->": levelArrow, "->>": levelArrow,
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept passes the given keywords or symbols, if they all come next.
func (p *parser) accept(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	p.tokens = p.tokens[len(keys):]
	return true
}

func (p *parser) expect(keys ...string) {
	if !p.accept(keys...) {
		p.expected(fmt.Sprintf("%q", strings.Join(keys, " ")))
	}
}

func (p *parser) expected(what string) {
	t := p.peek(0)
	if t.kind == tokenEnd {
		refuse(t.start, "expected %s, but the expression ends", what)
	}
	hint := ""
	if t.kind == tokenWord && t.key != "as" && what == anOperator {
		hint = "; put text in 'single quotes', and a name with spaces in \"double quotes\""
	}
	refuse(t.start, "expected %s, but found %s%s", what, cast.Show(record.Text(p.src[t.start:t.end])), hint)
}

const anOperator = "an operator"

func (p *parser) whole() *node {
	if p.peek(0).kind == tokenEnd {
		refuse(0, "the expression is empty")
	}
	n := p.expression()
	if p.peek(0).kind != tokenEnd {
		p.expected(anOperator)
	}
	return n
}

func (p *parser) expression() *node { return p.above(0) }

// above reads an expression whose operators bind more tightly than floor.
func (p *parser) above(floor int) *node {
	p.depth++
	checkDepth(p.depth, p.peek(0).start)
	n := p.prefixed()
	for levels[p.peek(0).key] > floor {
		n = p.infix(n)
	}
	p.depth--
	return n
}

func (p *parser) prefixed() *node {
	switch at := p.peek(0).start; {
	case p.accept("not"):
		return p.negated(true, p.above(levelNot))
	case p.accept("-"):
		return p.call(negation, at, p.above(levelSign))
	case p.accept("+"):
		return p.call(unaryPlus, at, p.above(levelSign))
	case p.accept("~"):
		return p.call(bitNot, at, p.above(levelOther))
	default:
		return p.suffixed()
	}
}

func (p *parser) negated(negate bool, n *node) *node {
	if !negate {
		return n
	}
	return p.finish(&node{op: opNot, offset: n.offset, args: []*node{n}})
}

func (p *parser) infix(left *node) *node {
	level := levels[p.peek(0).key]
	if level == levelLike {
		negate := p.accept("not")
		return p.negated(negate, p.match(left))
	}
	t := p.next()
	n := &node{offset: t.start, name: t.key, args: []*node{left}}
	switch t.key {
	case "is", "isnull", "notnull":
		return p.is(n)
	case "at":
		p.expect("time", "zone")
		return p.call(functions["timezone"], t.start, p.above(level), left)
	}
	if level == levelCompare && p.peek(0).key == "null" && p.peek(1).key != "::" {
		refuse(t.start, `a comparison with null is never true; write "is null" or "is not null"`)
	}
	n.args = append(n.args, p.above(level))
	switch t.key {
	case "and":
		n.op = opAnd
	case "or":
		n.op = opOr
	case "||":
		n.op = opConcat
	case "+", "-", "*", "/", "//", "%":
		n.op, n.flavor = opArithmetic, timeFlavor(n.args)
		return p.finish(n)
	default:
		if level == levelCompare {
			return p.comparison(n)
		}
		return p.negated(t.key == "!~", p.call(operators[t.key], t.start, n.args...))
	}
	for p.accept(t.key) {
		n.args = append(n.args, p.above(level))
	}
	return p.finish(n)
}

func (p *parser) comparison(n *node) *node {
	if t := p.peek(0); levels[t.key] == levelCompare {
		if n.args[1].op == opConcat {
			refuse(n.args[1].offset, `|| joins text; write "or" between conditions`)
		}
		refuse(t.start, `comparisons cannot be chained; join them with "and", or use "between"`)
	}
	n.op = opCompare
	return p.finish(n)
}

func (p *parser) is(n *node) *node {
	n.op = opIs
	if n.name != "is" {
		return p.negated(n.name == "notnull", p.finish(n))
	}
	negate := p.accept("not")
	switch {
	case p.accept("null"), p.accept("unknown"):
	case p.accept("true"):
		n.value = record.Bool(true)
	case p.accept("false"):
		n.value = record.Bool(false)
	case p.accept("distinct", "from"):
		n.op, n.args, negate = opSame, append(n.args, p.above(levelIs)), !negate
	default:
		p.expected(`null, true, false or "distinct from"`)
	}
	return p.negated(negate, p.finish(n))
}

// match reads the operators that "not" may precede.
func (p *parser) match(left *node) *node {
	switch t := p.peek(0); {
	case p.accept("in", "("):
		if p.peek(0).key == ")" {
			p.expected("a value")
		}
		return p.finish(&node{op: opIn, offset: t.start, args: append([]*node{left}, p.expressions(")")...)})
	case p.accept("in"):
		return p.call(functions["contains"], t.start, p.above(levelLike), left)
	case p.accept("between"):
		low := p.above(levelLike)
		p.expect("and")
		return p.finish(&node{op: opBetween, offset: t.start, args: []*node{left, low, p.above(levelLike)}})
	case p.accept("similar", "to"):
		return p.call(operators["~"], t.start, left, p.above(levelLike))
	case p.accept("like"), p.accept("ilike"):
		args := []*node{left, p.above(levelLike)}
		if p.accept("escape") {
			args = append(args, p.above(levelLike))
		}
		return p.call(operators[t.key], t.start, args...)
	default:
		p.expected(`in, between, like, ilike or "similar to"`)
		return nil
	}
}

// each calls read for every item of a list with commas, and passes its end.
func (p *parser) each(closing string, read func()) {
	for !p.accept(closing) {
		if read(); !p.accept(",") && p.peek(0).key != closing {
			p.expected(fmt.Sprintf("a comma or %q", closing))
		}
	}
}

func (p *parser) expressions(closing string) (list []*node) {
	p.each(closing, func() { list = append(list, p.expression()) })
	return list
}

func (p *parser) suffixed() *node {
	start := p.peek(0).start
	n := p.operand()
	for {
		switch at := p.peek(0).start; {
		case p.accept("::"):
			n = p.cast(opCast, at, n)
		case p.accept("["):
			n = p.subscript(n, start, at)
		case p.accept("."):
			name := p.peek(0)
			if name.kind != tokenWord && name.kind != tokenQuoted {
				p.expected("a field name after the dot")
			}
			if p.next(); p.peek(0).key == "(" {
				refuse(name.start, "write %s(x, ...) in place of x.%[1]s(...)", name.text)
			}
			n = p.member(n, p.src[start:at], name.text, name.start)
		default:
			return n
		}
	}
}

func (p *parser) member(parent *node, spelled, name string, offset int) *node {
	n := &node{op: opMember, offset: offset, name: name, args: []*node{parent}}
	if parent.flavor == jsonValue {
		n.flavor = jsonValue
	}
	if names, ok := parent.path(); ok {
		spelled = strings.Join(names, ".")
	}
	n.watch = p.watch(spelled+".", name, offset)
	return p.finish(n)
}

func (p *parser) subscript(of *node, start, at int) *node {
	from := constant(record.Int(1), at)
	if p.peek(0).key != ":" {
		from = p.expression()
	}
	if p.accept(":") {
		to := constant(record.Int(-1), at)
		if p.peek(0).key != "]" {
			to = p.expression()
		}
		p.expect("]")
		return p.call(functions["list_slice"], at, of, from, to)
	}
	p.expect("]")
	switch {
	case from.is(record.KindText):
		return p.member(of, p.src[start:at], from.value.Text(), from.offset)
	case from.is(record.KindInt) && from.value.Int() == 0:
		refuse(from.offset, "lists count from 1; write [1] for the first item, or [-1] for the last")
	}
	return p.call(functions["list_extract"], at, of, from)
}

// cast reads the type that of is cast to.
func (p *parser) cast(op op, offset int, of *node) *node {
	n := &node{op: op, offset: offset, args: []*node{of}}
	n.target, n.flavor = p.typeName()
	return p.finish(n)
}

func (p *parser) typeName() (cast.Type, flavor) {
	first := p.peek(0)
	if first.kind != tokenWord {
		p.expected("a type")
	}
	name := p.next().key
	for _, words := range [][]string{{"precision"}, {"varying"}, {"with", "time", "zone"}, {"without", "time", "zone"}} {
		if p.accept(words...) {
			name += " " + strings.Join(words, " ")
		}
	}
	if p.accept("(") {
		for name += "("; p.peek(0).kind == tokenNumber || p.peek(0).key == ","; {
			name += p.next().text
			if p.peek(0).key != "," && !strings.HasSuffix(name, ",") {
				break
			}
		}
		p.expect(")")
		name += ")"
	}
	for p.accept("[", "]") {
		name += "[]"
	}
	t, err := cast.ParseType(name)
	switch {
	case err != nil:
		refuse(first.start, "%v", err)
	case t == cast.JSON:
		return t, jsonValue
	case name == "timestamptz" || name == "timestamp with time zone":
		return t, zonedTime
	case t == cast.Timestamp || t == cast.Date:
		return t, localTime
	}
	return t, plain
}
