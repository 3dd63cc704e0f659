package csv

import (
	"fmt"
	"slices"
	"strings"
)

// evidence is what the head says about one column.
type evidence struct {
	point, comma kind   // with either decimal mark
	example      string // a number with a comma, or else with a point
	plain        bool   // the example's comma cannot group thousands
	lead         int    // numbers minus other cells
	odd          string // the first of those others
}

// spoiled is a column of mostly numbers that a cell has made text.
type spoiled struct{ column, cell string }

// learnKinds types the columns from the rows in h. It leaves l as it is if there
// are none, and more may come.
func (l *layout) learnKinds(h head, o Options) error {
	columns := make([]evidence, len(l.Names))
	point, comma := cellReader{nulls: o.NullValues}, cellReader{decimalComma: true}
	seen, allQuoted := false, true
	for r := range h.rows() {
		seen = true
		if !l.fits(r) || l.repeatsHeader(r) {
			continue
		}
		point.scratch, comma.scratch = point.scratch[:0], comma.scratch[:0]
		for i, c := range r.cells[:len(columns)] {
			allQuoted = allQuoted && c.quoted
			if s := trimSpaces(point.text(c)); s != "" && !point.isNull(s) {
				columns[i].add(s, &point, &comma)
			}
		}
	}
	if !seen && len(h.text) < headSize {
		return nil
	}
	decimalComma, err := l.hasDecimalComma(columns, o)
	if err != nil {
		return err
	}
	kinds := make([]byte, len(columns))
	for i, e := range columns {
		k := e.point
		if decimalComma {
			k = e.comma
		}
		if k == empty {
			k = text
		}
		if kinds[i] = byte(k); k == text && e.lead > 0 && e.odd != "" && o.Types[l.Names[i]] == "" {
			l.spoiled = append(l.spoiled, spoiled{l.Names[i], e.odd})
		}
	}
	l.Kinds, l.DecimalComma, l.AllQuoted = string(kinds), decimalComma, seen && allQuoted
	return nil
}

func (e *evidence) add(s string, point, comma *cellReader) {
	k := point.kind(s)
	e.point = e.point.with(k)
	if k == integer || k == double || strings.Trim(s, "0123456789,") == "" { // 00501 is rightly text
		e.lead++
	} else if e.lead--; e.odd == "" {
		e.odd = strings.Clone(s)
	}
	if e.comma == text {
		return
	}
	e.comma = e.comma.with(comma.kind(s))
	if whole, fraction, ok := strings.Cut(strings.TrimPrefix(s, "-"), ","); ok && !e.plain {
		e.example, e.plain = strings.Clone(s), len(fraction) != 3 || len(whole) > 3 || whole == "0"
	} else if e.example == "" && strings.Contains(s, ".") {
		e.example = strings.Clone(s)
	}
}

// repeatsHeader spots the header of a second file that was joined on, which must
// not turn every column into text.
func (l *layout) repeatsHeader(r *row) bool {
	return slices.EqualFunc(r.cells[:len(l.Names)], l.Names, func(c cell, name string) bool { return string(c.text) == name })
}

// hasDecimalComma decides only for semicolons, which spreadsheets write because
// of decimal commas. Elsewhere 1,5 may be a list, and anywhere 1,500 a thousand
// and a half. In a file with commas between cells, both stay text.
func (l *layout) hasDecimalComma(columns []evidence, o Options) (bool, error) {
	if o.DecimalComma != nil || l.Delimiter == ',' {
		return valueOr(o.DecimalComma, false), nil
	}
	semicolons := l.Delimiter == ';'
	commas, either := -1, -1 // a column that is numeric only with decimal commas, and one that differs with them
	plain, points := false, false
	for i, e := range columns {
		switch {
		case !o.mayBeNumeric(l.Names[i]):
		case e.comma == double && e.point == text:
			commas, plain = i, plain || e.plain
		case e.point == double && e.comma == text:
			points = true
		case e.point == double && e.comma == integer:
			either = i
		}
	}
	switch {
	case semicolons && plain && !points:
		return true, nil
	case commas >= 0:
		return false, fmt.Errorf("column %q: %q may have a decimal comma; set decimal_comma: true, or false to keep it as text",
			l.Names[commas], columns[commas].example)
	case semicolons && either >= 0 && !points:
		return false, fmt.Errorf("column %q: the point in %q may group thousands; set decimal_comma: true if it does, or else false",
			l.Names[either], columns[either].example)
	default:
		return false, nil
	}
}

// checkHeader refuses a header that has a value of the right type above every
// column that is not text, since taking a row for one would lose it.
func (l *layout) checkHeader(first row) error {
	r := cellReader{decimalComma: l.DecimalComma}
	example := ""
	for i, s := range cellTexts(first.cells)[:len(l.Kinds)] {
		if k := kind(l.Kinds[i]); k != text && s != "" {
			if k.with(r.kind(s)) == text {
				return nil
			}
			example = s
		}
	}
	if example == "" {
		return nil
	}
	return fmt.Errorf("the first row looks like data, with %q for a name; set header: false, or header: true if it names the columns", example)
}
