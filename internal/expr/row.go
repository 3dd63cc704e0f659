package expr

import (
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// Row evaluates several expressions of one record, for one goroutine. Most of those
// in a select only name a field, and are copied without a call.
type Row struct {
	shape          *record.Shape // that the slots are of
	fields, others []item
}

type item struct {
	index, slot  int   // in the row, and of outer in the record
	outer, inner *site // of a or a.b
	evaluator    *Evaluator
}

// NewRow returns an evaluator of all of list.
func NewRow(list []*Expr) *Row {
	row := &Row{shape: noShape}
	for i, x := range list {
		it := item{index: i, evaluator: x.NewEvaluator()}
		if it.outer = it.evaluator.field; it.outer != nil {
			row.fields = append(row.fields, it)
			continue
		} else if x.root.op == opMember && x.root.args[0].op == opField {
			it.outer, it.inner = newSite(x.root.args[0]), newSite(x.root)
		}
		row.others = append(row.others, it)
	}
	return row
}

// Eval sets a value for each expression, as [Evaluator.Eval] gives it. With an error
// it returns which one has failed.
func (row *Row) Eval(r record.Record, from connector.Origin, values []record.Value) (failed int, err error) {
	if r.Shape() != row.shape {
		row.turnTo(r.Shape())
	}
	fields := r.Values()
	for i := range row.fields {
		it := &row.fields[i]
		values[it.index] = slotOf(fields, it.slot)
	}
	for i := range row.others {
		it := &row.others[i]
		if it.outer != nil {
			if v := slotOf(fields, it.slot); v.Kind() == record.KindObject {
				object := v.Record()
				values[it.index] = slotOf(object.Values(), it.inner.slot(object.Shape()))
				continue
			}
		}
		if values[it.index], err = it.evaluator.Eval(r, from); err != nil {
			return it.index, err
		}
	}
	return 0, nil
}

func (row *Row) turnTo(shape *record.Shape) {
	row.shape = shape
	for _, items := range [...][]item{row.fields, row.others} {
		for i := range items {
			if it := &items[i]; it.outer != nil {
				it.slot = it.outer.slot(shape)
			}
		}
	}
}
