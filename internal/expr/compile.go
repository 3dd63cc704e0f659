package expr

import (
	"fmt"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// code computes a node's value. It belongs to one evaluator.
type code func(*Evaluator) record.Value

func compile(n *node) code {
	switch n.op {
	case opConstant:
		v := n.value
		return func(*Evaluator) record.Value { return v }
	case opField:
		return compileField(n)
	case opMember:
		return compileMember(n)
	case opVariable:
		return func(e *Evaluator) record.Value { return e.variables[n.slot] }
	case opAggregate:
		return func(e *Evaluator) record.Value { return *e.aggregates[n.slot] }
	case opLambda:
		return compile(n.args[0])
	case opObject:
		return compileObject(n)
	case opCall:
		return compileCall(n)
	case opArithmetic:
		return compileArithmetic(n)
	case opConcat:
		return compileConcat(n)
	case opCast, opTryCast:
		return compileCast(n)
	case opCase:
		return compileCase(n)
	case opSwitch:
		return compileSwitch(n)
	default:
		t := compileTest(n, "")
		return func(e *Evaluator) record.Value { return truthValues[t(e)] }
	}
}

func compileAll(nodes []*node) []code {
	codes := make([]code, len(nodes))
	for i, n := range nodes {
		codes[i] = compile(n)
	}
	return codes
}

// described shows a value and its kind in a message.
func described(v record.Value) string { return fmt.Sprintf("%s (%s)", cast.Show(v), v.Kind()) }

func compileObject(n *node) code {
	fields := compileAll(n.args)
	return func(e *Evaluator) record.Value {
		values := e.newItems(len(fields))
		for i, field := range fields {
			values[i] = field(e)
		}
		return e.newObject(n.shape, values)
	}
}

func compileCase(n *node) code {
	type branch struct {
		when test
		then code
	}
	var branches []branch
	for i := 0; i+1 < len(n.args); i += 2 {
		branches = append(branches, branch{compileTest(n.args[i], "a condition"), compile(n.args[i+1])})
	}
	otherwise := compile(n.args[len(n.args)-1])
	return func(e *Evaluator) record.Value {
		for _, b := range branches {
			if b.when(e) == yes {
				return b.then(e)
			}
		}
		return otherwise(e)
	}
}

func compileSwitch(n *node) code {
	codes := compileAll(n.args)
	return func(e *Evaluator) record.Value {
		subject := codes[0](e)
		for i := 1; i+1 < len(codes); i += 2 {
			if e.relate(subject, codes[i](e), equal) == yes {
				return codes[i+1](e)
			}
		}
		return codes[len(codes)-1](e)
	}
}

func compileConcat(n *node) code {
	codes, parts := compileAll(n.args), make([]record.Value, len(n.args))
	return func(e *Evaluator) record.Value {
		var seen kinds
		for i, part := range codes {
			parts[i] = part(e)
			seen |= 1 << parts[i].Kind()
		}
		switch {
		case seen.has(record.KindNull):
			return null
		case seen == lists:
			return e.concatLists(parts)
		case seen.has(record.KindList):
			return e.failf("|| cannot join a list and something else; use list_append, or array_to_string")
		case seen == blobs:
			b := e.bytes.free
			for _, part := range parts {
				if !e.room(len(b)) {
					return null
				}
				b = append(b, part.Text()...)
			}
			return e.newBlob(b)
		default:
			return e.join(parts, "")
		}
	}
}

// join casts the values that are not null to text, and puts separator between them.
func (e *Evaluator) join(values []record.Value, separator string) record.Value {
	b, before := e.bytes.free, ""
	for _, v := range values {
		if v.IsNull() {
			continue
		}
		if before != "" {
			b = append(b, before...)
		}
		if before = separator; v.Kind() == record.KindText {
			b = append(b, v.Text()...)
		} else {
			b = cast.AppendText(b, v)
		}
		if len(b) > maxBuilt {
			break
		}
	}
	return e.newText(b)
}

func compileCast(n *node) code {
	of, fromJSON := compile(n.args[0]), n.args[0].flavor == jsonValue
	switch {
	case n.target == cast.Text:
		return func(e *Evaluator) record.Value {
			switch v := of(e); {
			case v.IsNull():
				return v
			case fromJSON:
				return e.newText(v.AppendJSON(e.bytes.free))
			default:
				return e.asText(v)
			}
		}
	case n.target == cast.JSON:
		return func(e *Evaluator) record.Value {
			v, err := e.document(of(e), fromJSON)
			if err != nil && n.op == opCast {
				return e.failf("cast to json: %w", err)
			}
			return v
		}
	case n.op == opTryCast:
		return func(e *Evaluator) record.Value {
			v, _ := n.target.Try(of(e))
			return v
		}
	default:
		return func(e *Evaluator) record.Value {
			v, err := n.target.Cast(of(e))
			if err != nil {
				return e.failf("cast to %s: %w", n.target, err)
			}
			return v
		}
	}
}

func (e *Evaluator) asText(v record.Value) record.Value {
	if v.IsNull() || v.Kind() == record.KindText {
		return v
	}
	return e.newText(cast.AppendText(e.bytes.free, v))
}
