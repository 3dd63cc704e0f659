package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// row is a change in the table's terms.
type row struct {
	index   int // in its batch
	columns columnSet
	// cells has one for each of the table's columns, as binary COPY takes them.
	cells []byte
}

// columnSet has a 1 for each column that a row writes, and a 0 for the others. It
// is empty for a row that deletes.
type columnSet string

func (s columnSet) has(column int) bool { return s[column] == '1' }

const nullCell = "\xff\xff\xff\xff"

// cutCell returns the first cell, with its length, and the others.
func cutCell(cells []byte) (cell, rest []byte) {
	n := 4 + max(int(int32(binary.BigEndian.Uint32(cells))), 0)
	return cells[:n], cells[n:]
}

// converter makes rows, for one goroutine.
type converter struct {
	table *table
	warn  func(string)
	plans map[*record.Shape]*plan
	last  *plan
}

// plan is how the records of one shape fill the columns.
type plan struct {
	shape   *record.Shape
	slots   []int // by column; -1 if there is no such field
	columns columnSet
}

func newConverter(t *table, warn func(string)) *converter {
	return &converter{table: t, warn: warn, plans: map[*record.Shape]*plan{}}
}

func (c *converter) plan(shape *record.Shape) *plan {
	const mostPlans = 4096
	if c.last != nil && c.last.shape == shape {
		return c.last
	}
	if c.last = c.plans[shape]; c.last != nil {
		return c.last
	}
	p, names := &plan{shape: shape}, c.table.names()
	for _, name := range names {
		p.slots = append(p.slots, shape.Index(name))
	}
	for slot, name := range shape.Names() {
		// Postgres folds a name that was written without quotes.
		folded := slices.Index(names, strings.ToLower(name))
		switch {
		case slices.Contains(names, name) || slices.Contains(c.table.generated, name):
		case folded >= 0 && p.slots[folded] < 0:
			p.slots[folded] = slot
		default:
			c.warn(fmt.Sprintf("the field %.100q has no column, and is left out%s", name, suggest.Hint(name, names)))
		}
	}
	set := []byte(strings.Repeat("0", len(names)))
	for i, column := range c.table.columns {
		// Where null does the same, inserts write that, and so share a statement.
		if p.slots[i] >= 0 || len(c.table.key) == 0 && !column.Defaulted && c.table.copyable && column.binary {
			set[i] = '1'
		}
	}
	if len(c.plans) == mostPlans {
		clear(c.plans)
	}
	p.columns, c.plans[shape], c.last = columnSet(set), p, p
	return p
}

func keyless(column string) error { return fmt.Errorf("the key %q is null or missing", column) }

// append appends a change's cells. With an error, dst is as it was.
func (c *converter) append(dst []byte, ch change) ([]byte, columnSet, error) {
	p, values, cells := c.plan(ch.Shape()), ch.Values(), dst
	deleting := ch.deletes
	if deleting && len(c.table.key) == 0 {
		return dst, "", errors.New("the record deletes a row, but the sink has no key")
	}
	for _, i := range c.table.key {
		if p.slots[i] < 0 || values[p.slots[i]].IsNull() {
			return dst, "", keyless(c.table.columns[i].Name)
		}
	}
	filled := false
	for i, slot := range p.slots {
		if slot < 0 || deleting && !slices.Contains(c.table.key, i) {
			cells = append(cells, nullCell...)
			continue
		}
		column := &c.table.columns[i]
		var ok bool
		if cells, ok = appendCell(cells, values[slot], column.convert); !ok {
			return dst, "", fmt.Errorf("column %q: %s does not fit %s", column.Name, cast.Show(values[slot]), column.Declared)
		}
		filled = true
	}
	switch {
	case !filled:
		return dst, "", errors.New("no field of the record has a column")
	case deleting:
		return cells, "", nil
	}
	return cells, p.columns, nil
}
