package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/record"
)

// Normal returns x in a form that does not depend on white space, comments, spare
// parentheses, the case of keywords, aliases or the names of lambdas' variables.
// Saved state is recognised by it, so it must not change between versions.
func (x *Expr) Normal() string { return printer{}.bare(x.root) }

// Normal is like [Expr.Normal].
func (a *Aggregate) Normal() string { return printer{}.aggregate(a) }

// Outline is like Normal, with ? for each constant, since that may be a secret.
func (a *Aggregate) Outline() string { return printer{hideConstants: true}.aggregate(a) }

type printer struct{ hideConstants bool }

var opNames = map[op]string{
	opLambda: "lambda", opConcat: "||", opCase: "case", opSwitch: "switch", opAnd: "and", opOr: "or", opNot: "not",
	opSame: "is not distinct from", opIn: "in", opBetween: "between", opCast: "cast", opTryCast: "try_cast",
}

var usualOperators = strings.NewReplacer("==", "=", "<>", "!=")

func (p printer) aggregate(a *Aggregate) string {
	args := make([]string, len(a.Args))
	for i, arg := range a.Args {
		args[i] = p.bare(arg.root)
	}
	switch {
	case len(args) == 0:
		args = []string{"*"}
	case a.Distinct:
		args[0] = "distinct " + args[0]
	}
	text := a.Name + "(" + strings.Join(args, ", ") + ")"
	if a.Filter != nil {
		text += " filter (where " + p.bare(a.Filter.root) + ")"
	}
	return text
}

// operand is like bare, with parentheses around operators.
func (p printer) operand(n *node) string {
	switch n.op {
	case opArithmetic, opCompare, opConcat, opAnd, opOr, opSame, opIs:
		return "(" + p.bare(n) + ")"
	default:
		return p.bare(n)
	}
}

func (p printer) bare(n *node) string {
	joined := func(text func(*node) string, separator string) string {
		args := make([]string, len(n.args))
		for i, arg := range n.args {
			args[i] = text(arg)
		}
		return strings.Join(args, separator)
	}
	switch n.op {
	case opConstant:
		if p.hideConstants {
			return "?"
		}
		return normalConstant(n.value) + flavorMarks[n.flavor]
	case opField:
		return normalName(n.name)
	case opMember:
		return p.operand(n.args[0]) + "." + normalName(n.name)
	case opVariable:
		return "#" + strconv.Itoa(n.slot)
	case opAggregate:
		return p.aggregate(n.aggregate)
	case opObject:
		return fmt.Sprintf("object%q(%s)", n.shape.Names(), joined(p.bare, ", "))
	case opCall:
		return n.fn.name + "(" + joined(p.bare, ", ") + ")"
	case opArithmetic, opCompare:
		return joined(p.operand, " "+usualOperators.Replace(n.name)+" ")
	case opConcat, opAnd, opOr, opSame:
		return joined(p.operand, " "+opNames[n.op]+" ")
	case opIs:
		return p.operand(n.args[0]) + " is " + n.value.String()
	case opCast, opTryCast:
		target := n.target.String()
		if n.flavor == zonedTime {
			target += flavorMarks[zonedTime]
		}
		return opNames[n.op] + "(" + p.bare(n.args[0]) + " as " + target + ")"
	default:
		return opNames[n.op] + "(" + joined(p.bare, ", ") + ")"
	}
}

var flavorMarks = map[flavor]string{jsonValue: " as json", zonedTime: " with time zone"}

func normalName(name string) string {
	if name != "" && wordLength(name) == len(name) && name[0] > '9' {
		return name
	}
	return strconv.Quote(name)
}

// normalConstant differs from JSON in that it tells every kind from the others.
func normalConstant(v record.Value) string {
	var parts []string
	switch v.Kind() {
	case record.KindList:
		for _, item := range v.List() {
			parts = append(parts, normalConstant(item))
		}
	case record.KindObject:
		for i, name := range v.Record().Shape().Names() {
			parts = append(parts, normalName(name)+": "+normalConstant(v.Record().Values()[i]))
		}
	default:
		parts = []string{v.String()}
	}
	return v.Kind().String() + "<" + strings.Join(parts, ", ") + ">"
}
