package expr

import (
	"github.com/weir/weir/record"
)

var generalFunctions = []*function{
	{names: "coalesce ifnull", args: "value...", doc: "The first value that is not null", compile: coalesce, prepare: keepsTimeFlavor},
	{names: "nullif", args: "a value, b value", doc: "Null if `a = b`, otherwise `a`", run: nullIf, takesNull: true, prepare: keepsTimeFlavor},
	{names: "if", args: "condition boolean, a value, b value", doc: "`a` if the condition is true, otherwise `b`", compile: compileCase, prepare: keepsTimeFlavor},
	{names: "try", args: "value", doc: "The value, or null if computing it fails", compile: try, prepare: func(n *node) { n.flavor = n.args[0].flavor }},
	{names: "greatest", args: "value...", doc: "The largest value that is not null", takesNull: true, prepare: keepsTimeFlavor,
		run: func(c *call) record.Value { return c.extreme(c.args, 1) }},
	{names: "least", args: "value...", doc: "The smallest value that is not null", takesNull: true, prepare: keepsTimeFlavor,
		run: func(c *call) record.Value { return c.extreme(c.args, -1) }},
	{names: "typeof", args: "value", doc: "The name of the value's type", takesNull: true, run: typeOf},
	{names: "meta", args: "key text", doc: "The record's `source`, `offset` or `file`; for a message also its `key`, `topic`, `partition`, `timestamp`, `headers` as an object, and whether it is a `tombstone`. `time` is its [event time](time.md)",
		run: meta, prepare: checkMetaKey, volatile: true},
}

func coalesce(n *node) code {
	choices := compileAll(n.args)
	return func(e *Evaluator) record.Value {
		for _, choice := range choices {
			if v := choice(e); !v.IsNull() {
				return v
			}
		}
		return null
	}
}

func nullIf(c *call) record.Value {
	if c.relate(c.args[0], c.args[1], equal) == yes {
		return null
	}
	return c.args[0]
}

func try(n *node) code {
	attempt := compile(n.args[0])
	return func(e *Evaluator) record.Value {
		earlier := e.err
		v := attempt(e)
		if e.err != nil {
			e.err = earlier
			return null
		}
		return v
	}
}

func (e *Evaluator) extreme(values []record.Value, direction int) record.Value {
	best := null
	for _, v := range values {
		if !v.IsNull() && (best.IsNull() || e.order(v, best) == direction) {
			best = v
		}
	}
	return best
}

var typeNames = [...]string{
	record.KindNull: "NULL", record.KindBool: "BOOLEAN", record.KindInt: "BIGINT", record.KindUint: "UBIGINT",
	record.KindFloat: "DOUBLE", record.KindDecimal: "DECIMAL", record.KindText: "VARCHAR", record.KindBytes: "BLOB",
	record.KindDate: "DATE", record.KindTimestamp: "TIMESTAMP", record.KindInterval: "INTERVAL",
	record.KindList: "LIST", record.KindObject: "STRUCT",
}

func typeOf(c *call) record.Value { return record.Text(typeNames[c.args[0].Kind()]) }
