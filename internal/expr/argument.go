package expr

import (
	"fmt"
	"math"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// argType is what a function takes in one place.
type argType struct {
	kinds kinds
	what  string // for messages
	// check finds mistakes in a constant at Parse, which run would find for every record.
	check func(record.Value) error
}

// textIn is the type of text in a small language, such as a time format.
func textIn[T any](parse func(text, options string) (T, error)) argType {
	return argType{texts, "text", func(v record.Value) error {
		_, err := parse(v.Text(), "")
		return err
	}}
}

var argTypes = map[string]argType{
	"value":    {kinds: everything},
	"lambda":   {kinds: everything},
	"json":     {kinds: everything},
	"boolean":  {kinds: booleans, what: "true or false"},
	"text":     {kinds: texts, what: "text"},
	"blob":     {kinds: texts | blobs, what: "text or a blob"},
	"integer":  {kinds: 1 << record.KindInt, what: "a whole number that fits bigint"},
	"whole":    {kinds: integers, what: "a whole number"},
	"number":   {kinds: numbers, what: "a number"},
	"amount":   {kinds: numbers | intervals, what: "a number or an interval"},
	"time":     {kinds: times, what: "a date or a timestamp"},
	"temporal": {kinds: times | intervals, what: "a date, a timestamp or an interval"},
	"epochal":  {kinds: times | intervals | 1<<record.KindInt, what: "a time or a whole number"},
	"interval": {kinds: intervals, what: "an interval"},
	"list":     {kinds: lists, what: "a list"},
	"sequence": {kinds: texts | lists, what: "text or a list"},
	"hexable":  {kinds: texts | blobs | integers, what: "text, a blob or a whole number"},

	"options":     textIn(parseRegexpOptions),
	"escape":      textIn(parseEscape),
	"format":      textIn(parseTimeFormat),
	"zone":        textIn(parseZone),
	"unit":        textIn(parseUnit),
	"part":        textIn(parsePart),
	"order":       textIn(parseSortOrder),
	"percentform": textIn(parsePercentTemplate),
	"braceform":   textIn(parseBraceTemplate),
	"formats":     {texts | lists, "text or a list of texts", checkTimeFormats},
	"path":        {texts | 1<<record.KindInt, "text or a whole number", checkJSONPath},
	"group":       {kinds: lists | 1<<record.KindInt, what: "a whole number or a list of names"},
}

// convert returns v, which is not null, as a kind that p takes.
func (p param) convert(v record.Value) (record.Value, error) {
	hint := ""
	switch kind := v.Kind(); {
	case p.kinds.has(kind):
		return v, nil
	case kind == record.KindText && p.kinds&times != 0:
		return timeType(v).Cast(v)
	case kind == record.KindText && p.kinds == intervals:
		return cast.Interval.Cast(v)
	case numbers.has(kind) && p.kinds.has(record.KindInt):
		if n, ok := cast.BigInt.Try(v); ok && v.Float() == math.Trunc(v.Float()) {
			return n, nil
		}
	case numbers.has(kind) && p.kinds&times != 0:
		hint = "; read a Unix time with to_timestamp(seconds) or epoch_ms(milliseconds)"
	case kind == record.KindText && p.kinds&numbers != 0:
		hint = "; cast it, as in x::double"
	case p.kinds.has(record.KindText):
		hint = "; cast it, as in x::text"
	}
	return null, fmt.Errorf("needs %s, not %s%s", p.what, described(v), hint)
}
