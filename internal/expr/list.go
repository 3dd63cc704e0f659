package expr

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

var listFunctions = []*function{
	{names: "list_value list_pack json_array", args: "[value...]", doc: "`[a, b, ...]`", takesNull: true,
		run: func(c *call) record.Value { return c.newList(append(c.items.free, c.args...)) }},
	{names: "struct_pack", args: "[name:=value value...]", doc: "`{name: value, ...}`"},
	{names: "list_extract list_element array_extract struct_extract", args: "x value, index value", doc: "`x[index]`", run: extract},
	{names: "list_slice array_slice", args: "x sequence, from integer, to integer", doc: "`x[from:to]`", run: slice},
	{names: "list_contains list_has array_contains array_has", args: "list, item value", doc: "Whether the list has the item", run: listContains},
	{names: "list_position list_indexof array_position", args: "list, item value", doc: "Where the item first is, from 1; or null", run: listPosition, takesNull: true},
	{names: "list_has_any array_has_any", args: "list, items list", doc: "Whether the list has any of the items", run: listHas(true)},
	{names: "list_has_all array_has_all", args: "list, items list", doc: "Whether the list has all of the items", run: listHas(false)},
	{names: "list_concat list_cat array_concat array_cat", args: "list...", doc: "The lists joined; skips nulls", takesNull: true,
		run: func(c *call) record.Value { return c.concatLists(c.args) }},
	{names: "list_append array_append", args: "list, item value", doc: "With the item at the end", takesNull: true,
		run: func(c *call) record.Value { return c.newList(append(append(c.items.free, c.list(0)...), c.args[1])) }},
	{names: "list_prepend array_prepend", args: "item value, list", doc: "With the item at the start", takesNull: true,
		run: func(c *call) record.Value { return c.newList(append(append(c.items.free, c.args[0]), c.list(1)...)) }},
	{names: "flatten", args: "list", doc: "A list of lists as one list", run: func(c *call) record.Value { return c.concatLists(c.list(0)) }},
	{names: "list_reverse array_reverse", args: "list", doc: "The items in reverse", run: listReverse},
	{names: "list_sort array_sort", args: "list, [order]", doc: "Sorted `'asc'` or `'desc'`, with nulls last", run: listSort},
	{names: "list_distinct array_distinct", args: "list", doc: "Sorted, without repeats and nulls", run: listDistinct},
	{names: "list_sum", args: "list", doc: "The sum of the items that are not null", run: func(c *call) record.Value { sum, _ := c.sum(null); return sum }},
	{names: "list_avg", args: "list", doc: "Their mean, as a double", run: listAverage},
	{names: "list_min", args: "list", doc: "The smallest of them", run: func(c *call) record.Value { return c.extreme(c.list(0), -1) }},
	{names: "list_max", args: "list", doc: "The largest of them", run: func(c *call) record.Value { return c.extreme(c.list(0), 1) }},
	{names: "array_to_string", args: "list, separator text", doc: "The items joined as text; skips nulls", run: listToText},
	{names: "list_transform list_apply array_transform", args: "list, lambda", doc: "The results of `lambda x: ...` for each item", compile: overItems(false)},
	{names: "list_filter array_filter", args: "list, lambda", doc: "The items for which `lambda x: ...` is true", compile: overItems(true)},
}

func (c *call) list(i int) []record.Value { return c.args[i].List() }

func extract(c *call) record.Value {
	of, index := c.args[0], c.args[1]
	switch {
	case of.Kind() == record.KindObject && index.Kind() == record.KindText:
		return of.Record().Get(index.Text())
	case !(lists | texts).has(of.Kind()) || index.Kind() != record.KindInt:
		return c.failf("lists and text take a whole number in brackets, and objects take a name")
	}
	i := c.count(1) - 1
	if i < -1 {
		i += size(of) + 1
	}
	switch items := of.List(); {
	case of.Kind() == record.KindText:
		return runeSlice(of.Text(), i, i+1)
	case i < 0 || i >= int64(len(items)):
		return null
	default:
		return items[i]
	}
}

func slice(c *call) record.Value {
	n, from, to := size(c.args[0]), c.count(1), c.count(2)
	if from < 0 {
		from += n + 1
	}
	if to < 0 {
		to += n + 1
	}
	to = max(0, min(to, n))
	from = max(0, min(from-1, to))
	if c.args[0].Kind() == record.KindText {
		return runeSlice(c.text(0), from, to)
	}
	return record.List(c.list(0)[from:to])
}

func (e *Evaluator) index(items []record.Value, v record.Value) int {
	return slices.IndexFunc(items, func(item record.Value) bool { return e.order(item, v) == 0 })
}

func listContains(c *call) record.Value { return record.Bool(c.index(c.list(0), c.args[1]) >= 0) }

func listPosition(c *call) record.Value {
	if i := c.index(c.list(0), c.args[1]); i >= 0 {
		return record.Int(int64(i + 1))
	}
	return null
}

// listHas stops at the first item whose presence is decisive.
func listHas(decisive bool) func(*call) record.Value {
	return func(c *call) record.Value {
		have := c.sorted(c.list(0), 1)
		for _, v := range c.list(1) {
			if _, found := slices.BinarySearchFunc(have, v, c.order); !v.IsNull() && found == decisive {
				return record.Bool(decisive)
			}
		}
		return record.Bool(!decisive)
	}
}

func (e *Evaluator) concatLists(parts []record.Value) record.Value {
	items := e.items.free
	for _, part := range parts {
		if !part.IsNull() && part.Kind() != record.KindList {
			return e.failf("cannot join %s to a list", described(part))
		}
		if !e.room((len(items) + len(part.List())) * valueSize) {
			return null
		}
		items = append(items, part.List()...)
	}
	return e.newList(items)
}

func listReverse(c *call) record.Value {
	items := c.newItems(len(c.list(0)))
	copy(items, c.list(0))
	slices.Reverse(items)
	return record.List(items)
}

func parseSortOrder(text, _ string) (direction int, err error) {
	switch {
	case strings.EqualFold(text, "asc"):
		return 1, nil
	case strings.EqualFold(text, "desc"):
		return -1, nil
	default:
		return 0, errors.New("the order must be 'asc' or 'desc'")
	}
}

// sorted returns a sorted copy of items, with nulls last in either direction.
func (e *Evaluator) sorted(items []record.Value, direction int) []record.Value {
	sorted := e.newItems(len(items))
	copy(sorted, items)
	slices.SortFunc(sorted, func(a, b record.Value) int {
		switch {
		case e.err != nil:
			return 0
		case a.IsNull() || b.IsNull():
			return e.order(a, b)
		default:
			return direction * e.order(a, b)
		}
	})
	return sorted
}

func listSort(c *call) record.Value {
	direction, err := parseSortOrder(c.textOr(1, "asc"), "")
	return c.result(record.List(c.sorted(c.list(0), direction)), err)
}

func listDistinct(c *call) record.Value {
	items := slices.DeleteFunc(c.sorted(c.list(0), 1), record.Value.IsNull)
	return record.List(slices.CompactFunc(items, func(a, b record.Value) bool { return c.err != nil || c.order(a, b) == 0 }))
}

// sum adds the items that are not null to start, and counts them.
func (c *call) sum(start record.Value) (sum record.Value, n int) {
	sum = start
	for _, v := range c.list(0) {
		switch {
		case v.IsNull():
			continue
		case !numbers.has(v.Kind()):
			return c.failf("%s is not a number", described(v)), 0
		case sum.IsNull():
			sum = v
		default:
			sum = c.arithmetic("+", sum, v)
		}
		n++
	}
	return sum, n
}

func listAverage(c *call) record.Value {
	// As a decimal, a sum of integers may pass 64 bits.
	sum, n := c.sum(record.Decimal(record.Fixed{}))
	if n == 0 {
		return null
	}
	return record.Float(sum.Float() / float64(n))
}

func listToText(c *call) record.Value {
	items := c.list(0)
	if len(items) > 0 && !slices.ContainsFunc(items, func(v record.Value) bool { return !v.IsNull() }) {
		return null
	}
	return c.join(items, c.text(1))
}

// overItems compiles a function that runs a lambda for each item, and keeps
// either its results or the items that it picks.
func overItems(picks bool) func(*node) code {
	return func(n *node) code {
		of, body := compile(n.args[0]), compile(n.args[1])
		return func(e *Evaluator) record.Value {
			list := of(e)
			if list.IsNull() {
				return null
			} else if list.Kind() != record.KindList {
				return e.failf("%s: needs a list, not %s", n.fn.name, described(list))
			}
			kept, slot := e.newItems(len(list.List()))[:0], len(e.variables)
			room := maxBuilt
			for _, item := range list.List() {
				if e.err != nil {
					break
				}
				e.variables = append(e.variables[:slot], item)
				if v := body(e); !picks {
					kept, room = append(kept, v), roomAfter(v, room)
				} else if e.truth(v, "list_filter's lambda") == yes {
					kept = append(kept, item)
				}
			}
			if e.variables = e.variables[:slot]; room < 0 {
				return e.fail(errTooBig)
			}
			return record.List(kept)
		}
	}
}

// roomAfter takes v's whole size from room. The results of a lambda can all
// share one large value, which costs nothing until it is written out.
func roomAfter(v record.Value, room int) int {
	room -= valueSize + len(v.Text())
	children := v.List()
	if v.Kind() == record.KindObject {
		children = v.Record().Values()
	}
	for i := 0; i < len(children) && room >= 0; i++ {
		room = roomAfter(children[i], room)
	}
	return room
}
