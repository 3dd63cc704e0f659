package postgres

import "slices"

// fold returns rows that have the effect of the given ones, when all deletes come
// first, and in which no key is deleted or upserted twice.
func (t *table) fold(rows []row) []row {
	type fate struct{ deleted, upserted row }
	fates := make([]fate, 0, len(rows))
	var key []byte
	known := make(map[string]int, len(rows))
	for _, r := range rows {
		key = key[:0]
		for i, rest := 0, r.cells; len(rest) > 0; i++ {
			var cell []byte
			if cell, rest = cutCell(rest); slices.Contains(t.key, i) {
				key = append(key, cell...)
			}
		}
		at, ok := known[string(key)]
		if !ok {
			at, known[string(key)], fates = len(fates), len(fates), append(fates, fate{})
		}
		if f := &fates[at]; r.columns == "" {
			*f = fate{deleted: r}
		} else {
			f.upserted = overlay(f.upserted, r)
		}
	}
	folded := make([]row, 0, len(fates))
	for _, f := range fates {
		if f.deleted.cells != nil {
			folded = append(folded, f.deleted)
		}
		if f.upserted.cells != nil {
			folded = append(folded, f.upserted)
		}
	}
	return folded
}

// overlay returns later, with the columns that only earlier has.
func overlay(earlier, later row) row {
	if earlier.cells == nil || earlier.columns == later.columns {
		return later
	}
	var cells []byte
	columns, below, above := []byte(later.columns), earlier.cells, later.cells
	for i := range columns {
		var old, cell []byte
		old, below = cutCell(below)
		if cell, above = cutCell(above); !later.columns.has(i) {
			cell, columns[i] = old, earlier.columns[i]
		}
		cells = append(cells, cell...)
	}
	return row{later.index, columnSet(columns), cells}
}
