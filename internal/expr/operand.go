package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// reserved lists the words that name a field only in double quotes.
var reserved = strings.Fields("and or not is in like ilike between case when then else null true false")

func (p *parser) operand() *node {
	switch t := p.peek(0); {
	case t.kind == tokenText:
		return constant(record.Text(p.next().text), t.start)
	case t.kind == tokenNumber:
		return constant(numberLiteral(p.next()), t.start)
	case t.kind == tokenQuoted:
		return p.name(p.next())
	case p.accept("null"):
		return constant(null, t.start)
	case p.accept("true"), p.accept("false"):
		return constant(record.Bool(t.key == "true"), t.start)
	case p.accept("case"):
		return p.caseBody(t.start)
	case p.accept("("):
		n := p.expression()
		p.expect(")")
		return n
	case p.accept("["):
		return p.call(functions["list_value"], t.start, p.expressions("]")...)
	case p.accept("{"):
		return p.object(t.start, ":", "}")
	case t.key == ".":
		refuse(t.start, "write a field without the leading dot, as in a.b")
	case t.key == "this" && p.peek(1).key == ".":
		refuse(t.start, `write a field without "this.", as in a.b; a field that is named this needs double quotes`)
	case slices.Contains(reserved, t.key):
		refuse(t.start, "expected a value, but found the keyword %s; a field of that name needs double quotes", t.text)
	case t.kind == tokenWord:
		return p.word()
	}
	p.expected("a value")
	return nil
}

func numberLiteral(t token) record.Value {
	if v, ok := cast.ExactNumber(t.text); ok {
		return v
	}
	f, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		refuse(t.start, "%s is out of range for double", t.text)
	}
	return record.Float(f)
}

// word reads what starts with a word. Only the tokens after it tell a field
// named date from a literal or a call.
func (p *parser) word() *node {
	t, after := p.peek(0), p.peek(1)
	if t.key == "interval" && (after.kind == tokenNumber || after.key == "(" || after.kind == tokenText && isUnit(p.peek(2))) {
		return p.countOfUnits()
	}
	if (after.kind == tokenText || after.key == "with" || after.key == "without") && isType(t) {
		n := &node{op: opCast, offset: t.start}
		if n.target, n.flavor = p.typeName(); p.peek(0).kind != tokenText {
			p.expected("text in single quotes")
		}
		n.args = []*node{p.operand()}
		return p.finish(n)
	}
	switch p.next(); {
	case p.accept("("):
		return p.callBody(t)
	case t.key == "current_date" || t.key == "current_timestamp":
		return p.call(functions[t.key], t.start)
	default:
		return p.name(t)
	}
}

func (p *parser) name(t token) *node {
	for slot, name := range slices.Backward(p.variables) {
		if name == t.text {
			return &node{op: opVariable, offset: t.start, slot: slot}
		}
	}
	if slices.Contains(p.hidden, t.text) {
		refuse(t.start, "an aggregate cannot use %s, the variable of a lambda around it", t.text)
	}
	return &node{op: opField, offset: t.start, name: t.text, watch: p.watch("", t.text, t.start)}
}

func isType(t token) bool {
	_, err := cast.ParseType(t.key)
	return err == nil
}

func isUnit(t token) bool {
	_, ok := cast.ParseUnit(t.key)
	return ok
}

// countOfUnits reads interval 2 days, interval '2' day or interval (n) day.
func (p *parser) countOfUnits() *node {
	at := p.next().start
	quoted := p.peek(0).kind == tokenText
	count := p.operand()
	if quoted {
		count = p.finish(&node{op: opCast, offset: count.offset, target: cast.Double, args: []*node{count}})
	}
	unit, _ := cast.ParseUnit(p.peek(0).key)
	fn := functions["to_"+unit.Name+"s"]
	if fn == nil {
		p.expected("a unit from microsecond to year")
	}
	p.next()
	return p.call(fn, at, count)
}

func (p *parser) caseBody(offset int) *node {
	n := &node{op: opCase, offset: offset}
	if p.peek(0).key != "when" {
		n.op, n.args = opSwitch, []*node{p.expression()}
	}
	var results []*node
	for p.expect("when"); ; {
		condition := p.expression()
		p.expect("then")
		result := p.expression()
		n.args, results = append(n.args, condition, result), append(results, result)
		if !p.accept("when") {
			break
		}
	}
	otherwise := constant(null, offset)
	if p.accept("else") {
		otherwise = p.expression()
	}
	p.expect("end")
	n.args, n.flavor = append(n.args, otherwise), timeFlavor(append(results, otherwise))
	return p.finish(n)
}

// object reads names and values, which have separator between them.
func (p *parser) object(offset int, separator, closing string) *node {
	n := &node{op: opObject, offset: offset}
	var names []string
	seen := map[string]bool{}
	p.each(closing, func() {
		t := p.peek(0)
		switch {
		case separator == "," && t.kind != tokenText:
			p.expected("a field name in single quotes")
		case t.kind != tokenWord && t.kind != tokenQuoted && t.kind != tokenText:
			p.expected("a field name")
		case seen[t.text]:
			refuse(t.start, "the field %q is given twice", t.text)
		}
		p.next()
		p.expect(separator)
		seen[t.text], names, n.args = true, append(names, t.text), append(n.args, p.expression())
	})
	n.shape = record.NewShape(names...)
	return p.finish(n)
}

// callBody reads what follows name and its opening parenthesis.
func (p *parser) callBody(name token) *node {
	switch name.key {
	case "cast", "try_cast":
		of, op := p.expression(), opCast
		if p.expect("as"); name.key == "try_cast" {
			op = opTryCast
		}
		n := p.cast(op, name.start, of)
		p.expect(")")
		return n
	case "extract":
		part := p.next()
		p.expect("from")
		return p.call(functions["date_part"], name.start, constant(record.Text(part.text), part.start), p.last())
	case "position":
		part := p.above(levelLike)
		p.expect("in")
		return p.call(functions["strpos"], name.start, p.last(), part)
	}
	if fn := aggregates[name.key]; fn != nil {
		return p.aggregate(name, fn)
	}
	fn := functions[name.key]
	if fn == nil {
		hint := suggest.Hint(name.key, p.callable())
		if other := otherNames[name.key]; other != "" {
			hint = "; use " + other
		} else if hint == "" && p.mayAggregate {
			hint = "; the aggregates are " + aggregateNames()
		}
		refuse(name.start, "unknown function %q%s", name.text, hint)
	}
	switch fn.name {
	case "struct_pack":
		return p.object(name.start, ":=", ")")
	case "json_object":
		return p.object(name.start, ",", ")")
	case "trim":
		return p.trim(name.start)
	case "try":
		p.trying++
		defer func() { p.trying-- }()
	}
	var args []*node
	p.each(")", func() {
		if fn.param(len(args)).typeName == "lambda" {
			args = append(args, p.lambda())
			return
		}
		args = append(args, p.expression())
		if fn.name == "substring" && p.accept("from") {
			if args = append(args, p.expression()); p.accept("for") {
				args = append(args, p.expression())
			}
		}
	})
	return p.call(fn, name.start, args...)
}

// otherNames answers the function names of other tools that are not near ours.
var otherNames = map[string]string{
	"nvl": "coalesce", "iif": "if", "iff": "if", "uppercase": "upper", "lowercase": "lower", "size": "length",
	"to_string": "x::text", "string": "x::text", "str": "x::text", "int": "x::bigint", "to_int": "x::bigint",
	"float": "x::double", "date": "x::date", "to_date": "x::date or strptime", "timestamp": "x::timestamp",
	"to_char": "strftime", "date_format": "strftime", "from_unixtime": "to_timestamp", "unix_timestamp": "epoch",
	"parse_json": "json", "from_json": "json", "regexp_like": "regexp_matches", "join": "array_to_string",
	"hash": "md5 or md5_number_lower",
}

// last reads the last argument of a call.
func (p *parser) last() *node {
	n := p.expression()
	p.expect(")")
	return n
}

// trim reads plain arguments, or [leading | trailing | both] [characters] from text.
func (p *parser) trim(offset int) *node {
	fn := functions["trim"]
	if after := p.peek(1).key; after != ")" && after != "," {
		switch {
		case p.accept("leading"):
			fn = functions["ltrim"]
		case p.accept("trailing"):
			fn = functions["rtrim"]
		default:
			p.accept("both")
		}
		if p.accept("from") {
			return p.call(fn, offset, p.last())
		}
	}
	var args []*node
	p.each(")", func() {
		if args = append(args, p.expression()); p.accept("from") {
			args = append([]*node{p.expression()}, args...)
		}
	})
	return p.call(fn, offset, args...)
}

func (p *parser) lambda() *node {
	separator := "->"
	if p.accept("lambda") {
		separator = ":"
	}
	t := p.peek(0)
	if t.kind != tokenWord || p.peek(1).key != separator {
		p.expected("a function of one item, such as lambda x: x + 1")
	}
	p.tokens, p.variables = p.tokens[2:], append(p.variables, t.text)
	body := p.expression()
	p.variables = p.variables[:len(p.variables)-1]
	return p.finish(&node{op: opLambda, offset: t.start, args: []*node{body}})
}
