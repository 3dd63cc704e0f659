package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/record"
)

// truth is SQL's three-valued boolean. In this order, "and" is min and "or" is max.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

var truthValues = [...]record.Value{no: record.Bool(false), yes: record.Bool(true)}

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// test computes a node's truth. It belongs to one evaluator.
type test func(*Evaluator) truth

// compileTest takes role for the message about a value that is not a boolean.
func compileTest(n *node, role string) test {
	switch n.op {
	case opAnd, opOr:
		return compileJunction(n)
	case opNot:
		t := compileTest(n.args[0], `the operand of "not"`)
		return func(e *Evaluator) truth { return yes - t(e) }
	case opCompare:
		return compileComparison(n)
	case opIn:
		return compileIn(n)
	case opBetween:
		subject, low, high := compile(n.args[0]), compile(n.args[1]), compile(n.args[2])
		return func(e *Evaluator) truth {
			v := subject(e)
			return min(e.relate(v, low(e), greater|equal), e.relate(v, high(e), less|equal))
		}
	case opSame:
		a, b := compile(n.args[0]), compile(n.args[1])
		return func(e *Evaluator) truth { return truthOf(e.order(a(e), b(e)) == 0) }
	case opIs:
		if n.value.IsNull() {
			of := compile(n.args[0])
			return func(e *Evaluator) truth { return truthOf(of(e).IsNull()) }
		}
		t, want := compileTest(n.args[0], `the operand of "is"`), truthOf(n.value.Bool())
		return func(e *Evaluator) truth { return truthOf(t(e) == want) }
	}
	value := compile(n)
	return func(e *Evaluator) truth { return e.truth(value(e), role) }
}

func (e *Evaluator) truth(v record.Value, role string) truth {
	if v.Kind() == record.KindBool {
		return truthOf(v.Bool())
	}
	if !v.IsNull() {
		e.failf("%s must be true or false, not %s; compare it with something", role, described(v))
	}
	return unknown
}

func compileJunction(n *node) test {
	tests := make([]test, len(n.args))
	for i, arg := range n.args {
		tests[i] = compileTest(arg, `each side of "`+n.name+`"`)
	}
	decisive := truthOf(n.op == opOr)
	return func(e *Evaluator) truth {
		result := yes - decisive
		for _, t := range tests {
			switch t(e) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

// relation is the set of orders for which a comparison is true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

var relations = map[string]relation{
	"=": equal, "==": equal, "!=": less | greater, "<>": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// holds takes an order of -1, 0 or 1.
func (r relation) holds(order int) truth { return truth(r>>(uint(order+1)&3)&1) * yes }

func (e *Evaluator) relate(a, b record.Value, r relation) truth {
	switch {
	case a.Kind() == record.KindInt && b.Kind() == record.KindInt:
		return r.holds(cmp.Compare(a.Int(), b.Int()))
	case a.IsNull() || b.IsNull():
		return unknown
	default:
		return r.holds(e.order(a, b))
	}
}

func compileComparison(n *node) test {
	left, right, r := n.args[0], n.args[1], relations[n.name]
	fixed := right.value
	switch {
	case left.op == opField && right.is(record.KindText) && (r == equal || r == less|greater):
		s, text, same := newSite(left), fixed.Text(), r.holds(0)
		return func(e *Evaluator) truth {
			switch v := slotOf(e.record.Values(), s.slot(e.record.Shape())); {
			case v.Kind() != record.KindText:
				return e.relate(v, fixed, r)
			case v.Text() == text:
				return same
			default:
				return yes - same
			}
		}
	case left.op == opField && right.is(record.KindInt):
		s, number := newSite(left), fixed.Int()
		return func(e *Evaluator) truth {
			v := slotOf(e.record.Values(), s.slot(e.record.Shape()))
			if v.Kind() != record.KindInt {
				return e.relate(v, fixed, r)
			}
			return r.holds(cmp.Compare(v.Int(), number))
		}
	}
	a := compile(left)
	switch {
	case right.is(record.KindText) && (r == equal || r == less|greater):
		text, same := fixed.Text(), r.holds(0)
		return func(e *Evaluator) truth {
			switch v := a(e); {
			case v.Kind() != record.KindText:
				return e.relate(v, fixed, r)
			case v.Text() == text:
				return same
			default:
				return yes - same
			}
		}
	case right.is(record.KindDecimal):
		number := fixed.Float()
		return func(e *Evaluator) truth {
			v := a(e)
			if v.Kind() == record.KindFloat {
				if x := v.Float(); !math.IsNaN(x) {
					return r.holds(cmp.Compare(x, number))
				}
			}
			return e.relate(v, fixed, r)
		}
	case right.is(record.KindInt):
		number := fixed.Int()
		return func(e *Evaluator) truth {
			v := a(e)
			if v.Kind() != record.KindInt {
				return e.relate(v, fixed, r)
			}
			return r.holds(cmp.Compare(v.Int(), number))
		}
	case right.op == opConstant:
		return func(e *Evaluator) truth { return e.relate(a(e), fixed, r) }
	}
	b := compile(right)
	return func(e *Evaluator) truth { return e.relate(a(e), b(e), r) }
}

func compileIn(n *node) test {
	subject, items := compile(n.args[0]), compileAll(n.args[1:])
	search := func(e *Evaluator, v record.Value) truth {
		result := no
		for _, item := range items {
			if result = max(result, e.relate(v, item(e), equal)); result == yes {
				break
			}
		}
		return result
	}
	if known, ok := constantSet(n.args[1:], record.KindText, record.Value.Text); ok {
		return func(e *Evaluator) truth {
			v := subject(e)
			if v.Kind() != record.KindText {
				return search(e, v)
			}
			return truthOf(known.has(v.Text()))
		}
	}
	if known, ok := constantSet(n.args[1:], record.KindInt, record.Value.Int); ok {
		return func(e *Evaluator) truth {
			v := subject(e)
			if v.Kind() != record.KindInt {
				return search(e, v)
			}
			return truthOf(known.has(v.Int()))
		}
	}
	return func(e *Evaluator) truth { return search(e, subject(e)) }
}

type set[T comparable] struct {
	few  []T
	many map[T]bool
}

func constantSet[T comparable](nodes []*node, kind record.Kind, get func(record.Value) T) (*set[T], bool) {
	s := &set[T]{many: map[T]bool{}}
	for _, n := range nodes {
		if !n.is(kind) {
			return nil, false
		}
		s.few, s.many[get(n.value)] = append(s.few, get(n.value)), true
	}
	return s, true
}

func (s *set[T]) has(x T) bool {
	if len(s.few) <= 8 {
		return slices.Contains(s.few, x)
	}
	return s.many[x]
}
