package csv

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/format"
	"github.com/weir/weir/record"
)

type decoder struct {
	pool   *sync.Pool
	table  *table
	chunk  []byte
	row    row
	cells  cellReader
	values []record.Value
}

func (s *splitter) Decode(chunk []byte) format.Decoder[record.Record] {
	d, ok := s.codec.decoders.Get().(*decoder)
	if !ok {
		d = &decoder{pool: &s.codec.decoders}
	}
	t := s.table
	d.table, d.chunk, d.row.next = t, chunk, 0
	d.cells.decimalComma, d.cells.nulls = t.DecimalComma, t.nulls
	d.values = slices.Grow(d.values[:0], len(t.columns))[:len(t.columns)]
	return d
}

func (d *decoder) Next() (record.Record, error) {
	t, r := d.table, &d.row
	for r.next < len(d.chunk) {
		// Spaces can be a value only in a table of one column.
		if t.scan(r, d.chunk, r.next, true); r.start == r.end || r.blank() && len(t.columns) > 1 {
			continue
		}
		if !t.fits(r) {
			return record.Record{}, t.misshapen(r)
		}
		if !utf8.Valid(d.chunk[r.start:r.end]) {
			return record.Record{}, fmt.Errorf("the row is not UTF-8; %s", setEncoding)
		}
		d.cells.scratch = d.cells.scratch[:0]
		for i := range d.values {
			var err error
			if d.values[i], err = d.value(i); err != nil {
				return record.Record{}, err
			}
		}
		return record.New(t.shape, d.values), nil
	}
	return record.Record{}, io.EOF
}

func (d *decoder) value(i int) (record.Value, error) {
	var null record.Value
	col, c := &d.table.columns[i], d.row.cells[i]
	s := d.cells.text(c)
	trimmed := trimSpaces(s)
	switch {
	case d.cells.isNull(trimmed):
		return null, nil
	case col.kind == text && !col.typed:
		if s == "" && (!c.quoted || d.table.AllQuoted) {
			return null, nil
		}
		return record.Text(s), nil
	case trimmed == "":
		return null, nil
	case col.typed:
		return d.cast(i, trimmed)
	}
	v, ok := d.cells.value(trimmed, col.kind)
	if !ok {
		return null, d.table.misfit(i, trimmed, d.cells.kind(trimmed))
	}
	return v, nil
}

func (d *decoder) cast(i int, s string) (record.Value, error) {
	name, to := d.table.Names[i], d.table.columns[i].cast
	if isNumber(to.Kind()) {
		var ok bool
		if s, ok = d.cells.respell(s); !ok {
			return record.Value{}, fmt.Errorf("column %q: %.60q has a decimal point, but the file has decimal commas; make it text in types, or set decimal_comma: false", name, s)
		}
	}
	v, err := to.FromText(s)
	if err != nil {
		return v, fmt.Errorf("column %q: %w; change its entry in types, or list the text in null_values", name, err)
	}
	return v, nil
}

func (d *decoder) Span() (start, end int) { return d.row.start, d.row.end }

func (d *decoder) Close() {
	d.chunk = nil
	d.pool.Put(d)
}
