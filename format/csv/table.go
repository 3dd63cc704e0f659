package csv

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// layout is what the head of a file has told, and a splitter's state.
type layout struct {
	dialect
	Names []string `json:"names,omitempty"`
	// Kinds has a letter for each name, or none before the first row.
	Kinds        string `json:"kinds,omitempty"`
	Spare        int    `json:"spare,omitempty"` // empty cells that end every row
	DecimalComma bool   `json:"decimal_comma,omitempty"`
	// AllQuoted says that the writer has no other way to spell null than "".
	AllQuoted bool `json:"all_quoted,omitempty"`

	spoiled []spoiled // since the last warnings
}

func (l *layout) valid() bool {
	return l.Names == nil || canDelimit(l.Delimiter) && l.Spare >= 0 && strings.Trim(l.Kinds, "bidt") == ""
}

func (l *layout) fits(r *row) bool {
	return r.flaw == sound && len(r.cells) == len(l.Names)+l.Spare && (l.Spare == 0 || filled(r.cells) <= len(l.Names))
}

// table is a layout under today's options. Decoders share it, so it never changes.
type table struct {
	layout
	shape   *record.Shape
	columns []column
	nulls   []string
}

type column struct {
	kind  kind
	typed bool // by cast, as the options say
	cast  cast.Type
}

func newTable(l layout, o Options) (*table, error) {
	if len(o.Columns) > 0 {
		if len(o.Columns) != len(l.Names) {
			l.Spare = 0
		}
		l.Names = distinct(o.Columns)
	}
	l.DecimalComma = valueOr(o.DecimalComma, l.DecimalComma)
	types, err := o.types(l.Names)
	if err != nil {
		return nil, err
	}
	t := &table{layout: l, shape: record.NewShape(l.Names...), columns: make([]column, len(l.Names)), nulls: o.NullValues}
	for i, name := range l.Names {
		c := &t.columns[i]
		c.kind = text
		if c.cast, c.typed = types[name]; c.typed {
			c.typed = c.cast != cast.Text
		} else if i < len(l.Kinds) {
			c.kind = kind(l.Kinds[i])
		}
	}
	return t, nil
}

func isNumber(k record.Kind) bool { return k >= record.KindInt && k <= record.KindDecimal }

func (o Options) mayBeNumeric(column string) bool {
	t, err := cast.ParseType(o.Types[column])
	return err != nil || isNumber(t.Kind())
}

const setEncoding = "set the source's encoding, such as encoding: windows-1252"

// explain returns the error for a row with a flaw.
func (r *row) explain() error {
	const advice = `close it and write "" for a quote inside, or set quotes: false`
	switch r.flaw {
	case unclosed:
		return fmt.Errorf("cell %d opens a quote that is not closed; %s", len(r.cells)+1, advice)
	case strayText:
		return fmt.Errorf(`cell %d has text after its closing quote; write "" for a quote inside, or set quotes: false`, len(r.cells)+1)
	default:
		return fmt.Errorf("there are more cells than the limit of %d", maxColumns)
	}
}

// misshapen returns the error for a row that does not fit.
func (t *table) misshapen(r *row) error {
	if r.flaw != sound {
		return r.explain()
	}
	advice := "add the missing cells, which may be empty"
	switch {
	case len(t.Names) == 1:
		advice = "if the file starts with a title, set skip_rows; if not, quote the text or set delimiter"
	case len(r.cells) > len(t.Names)+t.Spare:
		advice = fmt.Sprintf("quote any text that has %q in it", string(t.Delimiter))
	case len(r.cells) == len(t.Names)+t.Spare:
		return errors.New("the row has a value past the last column; name that column in the header")
	}
	return fmt.Errorf("the row has %s, not %d; %s", cellCount(len(r.cells)), len(t.Names)+t.Spare, advice)
}

func cellCount(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprintf("%d cells", n)
}

var plainKey = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

// misfit returns the error for a cell that is not of the kind that the head had.
func (t *table) misfit(i int, s string, is kind) error {
	name, key := t.Names[i], t.Names[i]
	if !plainKey.MatchString(key) {
		key = strconv.Quote(key)
	}
	problem, wider := "is not a number", "text"
	switch {
	case t.columns[i].kind == boolean:
		problem = "is not true or false"
	case is == double:
		problem, wider = "is not an integer", "double"
	case strings.HasPrefix(s, "0") && strings.Trim(s, "0123456789") == "":
		problem = "would lose its leading zeros as a number"
	}
	return fmt.Errorf("column %q: %.60q %s; set types: {%s: %s}", name, s, problem, key, wider)
}
