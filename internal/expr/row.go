package expr

import (
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// Row evaluates several expressions of one record, for one goroutine. Most of those
// in a select only name a field, and are copied without a call.
type Row struct {
	items []item
}

type item struct {
	outer, inner *site // of a or a.b
	evaluator    *Evaluator
}

// NewRow returns an evaluator of all of list.
func NewRow(list []*Expr) *Row {
	row := &Row{make([]item, len(list))}
	for i, x := range list {
		it := &row.items[i]
		switch it.evaluator = x.NewEvaluator(); {
		case x.root.op == opField:
			it.outer = it.evaluator.field
		case x.root.op == opMember && x.root.args[0].op == opField:
			it.outer, it.inner = newSite(x.root.args[0]), newSite(x.root)
		}
	}
	return row
}

// Eval sets a value for each expression, as [Evaluator.Eval] gives it. With an error
// it returns which one has failed.
func (row *Row) Eval(r record.Record, from connector.Origin, values []record.Value) (failed int, err error) {
	shape, fields := r.Shape(), r.Values()
	values = values[:len(row.items)]
	for i := range row.items {
		it := &row.items[i]
		if it.outer != nil {
			v := slotOf(fields, it.outer.slot(shape))
			if it.inner == nil {
				values[i] = v
				continue
			}
			if v.Kind() == record.KindObject {
				object := v.Record()
				values[i] = slotOf(object.Values(), it.inner.slot(object.Shape()))
				continue
			}
		}
		if values[i], err = it.evaluator.Eval(r, from); err != nil {
			return i, err
		}
	}
	return 0, nil
}
