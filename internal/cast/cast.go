package cast

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/record"
)

// problem says why a cast failed. It becomes an error only if somebody wants
// one, so that try_cast does not allocate.
type problem uint8

const (
	none problem = iota
	malformed
	notWhole
	outOfRange
	undefined
)

var expectations = map[record.Kind]string{
	record.KindNull:      "valid JSON",
	record.KindBool:      "a boolean (true or false)",
	record.KindInt:       "a number",
	record.KindFloat:     "a number",
	record.KindDecimal:   "a number",
	record.KindBytes:     `a blob (ASCII, with \xFF for other bytes)`,
	record.KindDate:      "a date (YYYY-MM-DD)",
	record.KindTimestamp: "a timestamp (YYYY-MM-DD HH:MM:SS)",
	record.KindInterval:  "an interval (such as 1 day 2 hours)",
}

func (t Type) explain(v record.Value, p problem) error {
	switch {
	case p == none:
		return nil
	case p == undefined:
		return fmt.Errorf("%s (%s) cannot be cast to %s", Show(v), v.Kind(), t)
	case t.lists > 0:
		return fmt.Errorf("%s does not fit %s", Show(v), t)
	case p == outOfRange:
		return fmt.Errorf("%s is out of range for %s", Show(v), t)
	case p == notWhole:
		return fmt.Errorf("%s is not a whole number", Show(v))
	default:
		return fmt.Errorf("%s is not %s", Show(v), expectations[t.kind])
	}
}

// Show returns v for a message: as JSON, and cut short if it is long.
func Show(v record.Value) string {
	const shown = 60
	if s := v.Text(); v.Kind() == record.KindText && len(s) > 2*shown {
		v = record.Text(s[:2*shown])
	}
	s := v.String()
	if len(s) <= shown {
		return s
	}
	return strings.ToValidUTF8(s[:shown], "") + "…"
}

// FromText reads a cell of a table. The value may borrow s, and a double keeps
// its digits. It is stricter than [Type.Cast]: it does not round 1.5 to an
// integer or drop the time from a date, nor read 0x1F or 1_000.
func (t Type) FromText(s string) (record.Value, error) {
	v, p := t.parse(s, true)
	if p != none {
		return record.Value{}, t.explain(record.Text(s), p)
	}
	return v, nil
}

// Cast converts v, which the result may borrow. Null stays null.
func (t Type) Cast(v record.Value) (record.Value, error) {
	out, p := t.convert(v)
	if p != none {
		return record.Value{}, t.explain(v, p)
	}
	return out, nil
}

// Try is like [Type.Cast], for callers that need no reason.
func (t Type) Try(v record.Value) (record.Value, bool) {
	out, p := t.convert(v)
	if p != none {
		return record.Value{}, false
	}
	return out, true
}

func (t Type) convert(v record.Value) (record.Value, problem) {
	from := v.Kind()
	numeric := from >= record.KindBool && from <= record.KindDecimal
	switch {
	case from == record.KindNull:
		return v, none
	case from == record.KindText:
		return t.parse(v.Text(), false)
	case t.lists > 0:
		return t.list(v)
	case t == JSON:
		return v, none
	case t == Text:
		return record.BorrowText(AppendText(nil, v)), none
	case numeric && t.kind <= record.KindDecimal:
		return t.fromNumber(v)
	case t == Date && from == record.KindTimestamp:
		return record.Date(v.Time()), none
	case t == Timestamp && from == record.KindDate:
		return record.Timestamp(v.Time()), none
	case t.kind == from:
		return v, none
	default:
		return v, undefined
	}
}

func (t Type) list(v record.Value) (record.Value, problem) {
	if v.Kind() != record.KindList {
		return v, undefined
	}
	t.lists--
	items := make([]record.Value, len(v.List()))
	for i, item := range v.List() {
		var p problem
		if items[i], p = t.convert(item); p != none {
			return v, p
		}
	}
	return record.List(items), none
}

func (t Type) parse(s string, cell bool) (record.Value, problem) {
	switch t.Kind() {
	case record.KindText:
		return record.Text(s), none
	case record.KindBool:
		return parseBool(s)
	case record.KindInt:
		return t.parseInteger(trim(s), cell)
	case record.KindFloat:
		return t.parseFloat(trim(s), cell)
	case record.KindDecimal:
		return t.parseDecimal(trim(s), cell)
	case record.KindDate:
		return parseDate(trim(s), cell)
	case record.KindTimestamp:
		return parseTimestamp(trim(s))
	case record.KindInterval:
		return parseInterval(trim(s))
	case record.KindBytes:
		return parseBlob(s)
	}
	v, n, err := new(record.Parser).Parse([]byte(s))
	switch {
	case err != nil || n < len(s):
		return v, malformed
	case t.lists > 0:
		return t.list(v)
	default:
		return v, none
	}
}

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }
func isDigit(c byte) bool { return c-'0' <= 9 }

func trim(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func parseBool(s string) (record.Value, problem) {
	for i, word := range [...]string{"true", "false", "t", "f", "1", "0", "yes", "no", "y", "n"} {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return record.Bool(i%2 == 0), none
		}
	}
	return record.Value{}, malformed
}

func parseBlob(s string) (record.Value, problem) {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c >= utf8.RuneSelf:
			return record.Value{}, malformed
		case c != '\\':
			out = append(out, c)
		case i+3 < len(s) && s[i+1] == 'x' && digitValue(s[i+2]) < 16 && digitValue(s[i+3]) < 16:
			out = append(out, digitValue(s[i+2])<<4|digitValue(s[i+3]))
			i += 3
		default:
			return record.Value{}, malformed
		}
	}
	return record.Bytes(out), none
}

// digitValue returns the value of a hexadecimal digit, or 16.
func digitValue(c byte) byte {
	switch {
	case isDigit(c):
		return c - '0'
	case (c|0x20)-'a' < 6:
		return (c | 0x20) - 'a' + 10
	default:
		return 16
	}
}
