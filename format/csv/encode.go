package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/record"
)

// written is an encoder's state.
type written struct {
	Delimiter byte     `json:"delimiter"`
	Names     []string `json:"names,omitempty"`
}

type encoder struct {
	delimiter                    byte
	header, decimalComma, escape bool
	learns                       bool
	columns                      atomic.Pointer[record.Shape]
}

func (c *codec) NewEncoder(name string, state []byte) (format.Encoder[record.Record], error) {
	o := c.options
	if err := o.Check(); err != nil {
		return nil, err
	}
	var before written
	if err := saved.Decode(tag, state, &before); err != nil {
		return nil, err
	}
	delimiter, _ := o.delimiter(name) // checked above
	e := &encoder{
		delimiter:    cmp.Or(delimiter, ','),
		header:       valueOr(o.Header, true),
		decimalComma: valueOr(o.DecimalComma, false),
		escape:       valueOr(o.EscapeFormulas, true),
	}
	names := o.Columns
	if len(before.Names) > 0 {
		if before.Delimiter != e.delimiter || len(names) > 0 && !slices.Equal(names, before.Names) {
			return nil, fmt.Errorf("the output was begun with the delimiter %q and the columns %q; to change them, start over with --fresh",
				string(before.Delimiter), before.Names)
		}
		names = before.Names
	}
	if e.learns = len(names) == 0; !e.learns {
		e.columns.Store(record.NewShape(names...))
	}
	return e, nil
}

func (e *encoder) Learns() bool { return e.learns }

func (e *encoder) State() []byte {
	return saved.Encode(tag, written{e.delimiter, e.columns.Load().Names()})
}

func (e *encoder) Header() []byte {
	if !e.header {
		return nil
	}
	var line []byte
	for i, name := range e.columns.Load().Names() {
		if i > 0 {
			line = append(line, e.delimiter)
		}
		line = e.appendCell(line, record.Text(name))
	}
	return append(line, '\n')
}

func (e *encoder) NewAppender() func([]byte, record.Record) ([]byte, error) {
	var shape *record.Shape
	var slots []int // for each column, its slot in shape or -1
	return func(dst []byte, r record.Record) ([]byte, error) {
		if len(slots) == 0 || r.Shape() != shape {
			var err error
			if slots, err = e.match(slots[:0], r.Shape()); err != nil {
				return dst, err
			}
			shape = r.Shape()
		}
		start, values := len(dst), r.Values()
		for i, slot := range slots {
			if i > 0 {
				dst = append(dst, e.delimiter)
			}
			if slot >= 0 {
				dst = e.appendCell(dst, values[slot])
			}
		}
		if len(dst) == start { // readers skip a blank line, and the record would vanish
			dst = append(dst, '"', '"')
		}
		return append(dst, '\n'), nil
	}
}

// match appends the slot of each column in shape to slots.
func (e *encoder) match(slots []int, shape *record.Shape) ([]int, error) {
	if e.columns.Load() == nil {
		if n := len(shape.Names()); n == 0 {
			return slots, errors.New("the first record has no fields to name the columns after; set columns")
		} else if n > maxColumns {
			return slots, fmt.Errorf("the record has more fields than the limit of %d columns; use select", maxColumns)
		}
		e.columns.CompareAndSwap(nil, shape)
	}
	columns := e.columns.Load()
	for _, name := range shape.Names() {
		if columns.Index(name) < 0 {
			return slots, fmt.Errorf("the output has no column for the field %q; use select to give every record the same fields, or list them all in columns", name)
		}
	}
	for _, name := range columns.Names() {
		slots = append(slots, shape.Index(name))
	}
	return slots, nil
}

// formulaStarts holds what makes a spreadsheet take a cell for a formula.
const formulaStarts = "=+-@\t\r"

func (e *encoder) appendCell(dst []byte, v record.Value) []byte {
	if v.IsNull() {
		return dst
	}
	start := len(dst)
	dst = v.AppendText(dst)
	switch {
	case len(dst) == start:
		return append(dst, '"', '"')
	case !isNumber(v.Kind()):
		if e.escape && strings.IndexByte(formulaStarts, dst[start]) >= 0 {
			dst = slices.Insert(dst, start, '\'')
		}
	case e.decimalComma:
		if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
			dst[start+i] = ','
		}
	}
	// Some readers trim spaces that are not in quotes.
	quote := dst[start] == ' ' || dst[len(dst)-1] == ' '
	for _, c := range dst[start:] {
		if quote = quote || c == e.delimiter || c == '"' || c == '\n' || c == '\r'; quote {
			return enclose(dst, start)
		}
	}
	return dst
}

// enclose puts dst[start:] in quotes, and doubles those in it.
func enclose(dst []byte, start int) []byte {
	end := len(dst)
	to := end + bytes.Count(dst[start:], []byte{'"'}) + 1
	dst = slices.Grow(dst, to+1-end)[:to+1]
	dst[to] = '"'
	for from := end - 1; from >= start; from-- {
		to--
		if dst[to] = dst[from]; dst[to] == '"' {
			to--
			dst[to] = '"'
		}
	}
	dst[start] = '"'
	return dst
}
