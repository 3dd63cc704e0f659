package csv

import (
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

// kind is a type that a column can have without being told. The letters are saved.
type kind byte

const (
	empty   kind = 0 // only while the head is read
	boolean kind = 'b'
	integer kind = 'i'
	double  kind = 'd'
	text    kind = 't'
)

func (k kind) numeric() bool { return k == integer || k == double }

// with returns the kind of a column that has cells of both kinds.
func (k kind) with(other kind) kind {
	switch {
	case k == empty || k == other:
		return other
	case k.numeric() && other.numeric():
		return double
	default:
		return text
	}
}

// cellReader turns cells into values, which borrow the cell or scratch.
type cellReader struct {
	decimalComma bool
	nulls        []string
	scratch      []byte
}

// keep returns what was appended to scratch since start.
func (r *cellReader) keep(start int) string { return record.BorrowText(r.scratch[start:]).Text() }

func (r *cellReader) text(c cell) string {
	if !c.escaped {
		return record.BorrowText(c.text).Text()
	}
	start := len(r.scratch)
	r.scratch = c.appendText(r.scratch)
	return r.keep(start)
}

func (r *cellReader) isNull(s string) bool { return slices.Contains(r.nulls, s) }

// kind returns the narrowest kind that holds s.
func (r *cellReader) kind(s string) kind {
	for _, k := range [...]kind{integer, double, boolean} {
		if _, ok := r.value(s, k); ok {
			return k
		}
	}
	return text
}

// value reads s as a number or a boolean.
func (r *cellReader) value(s string, k kind) (record.Value, bool) {
	switch k {
	case integer:
		digits, spelled := r.respell(s)
		v, ok := record.Number(digits)
		return v, spelled && ok && v.Kind() != record.KindFloat
	case double:
		if digits, ok := r.respell(s); ok {
			if v, ok := record.FloatNumber(digits); ok {
				return v, true
			}
		}
		f, ok := notFinite[s]
		return record.Float(f), ok
	default:
		isTrue := strings.EqualFold(s, "true")
		return record.Bool(isTrue), isTrue || strings.EqualFold(s, "false")
	}
}

var notFinite = map[string]float64{
	"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1), "inf": math.Inf(1), "-inf": math.Inf(-1),
}

// respell returns a number as JSON has it: with a decimal point, a digit before
// that, and no grouping. Beside decimal commas a point can only group thousands,
// so it reports false for any other.
func (r *cellReader) respell(s string) (string, bool) {
	unsigned := strings.TrimPrefix(s, "-")
	mark := byte('.')
	switch {
	case !r.decimalComma && !strings.HasPrefix(unsigned, "."):
		return s, true
	case r.decimalComma && !wellGrouped(unsigned):
		return s, false
	case r.decimalComma:
		mark = ','
	}
	start := len(r.scratch)
	r.scratch = append(r.scratch, s[:len(s)-len(unsigned)]...)
	for i, c := range []byte(unsigned) {
		switch {
		case c == mark && i == 0:
			r.scratch = append(r.scratch, '0', '.')
		case c == mark:
			r.scratch = append(r.scratch, '.')
		case c != '.':
			r.scratch = append(r.scratch, c)
		}
	}
	return r.keep(start), true
}

// wellGrouped reports whether any points in s stand as they do in 1.234.567,89.
func wellGrouped(s string) bool {
	if !strings.Contains(s, ".") {
		return true
	}
	whole, fraction, _ := strings.Cut(s, ",")
	for i, c := range []byte(whole) {
		if (len(whole)-i)%4 == 0 && (c != '.' || i == 0) || (len(whole)-i)%4 != 0 && c-'0' > 9 {
			return false
		}
	}
	return !strings.HasPrefix(whole, "0") && !strings.Contains(fraction, ".")
}
