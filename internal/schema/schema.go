// Package schema gives records the types that tables and typed formats need, and
// takes Go values to dynamic records and back.
//
// A struct field's name is that of its weir tag, or else of its json tag, or else
// its own in snake case. A tag of "-" leaves it out, and the fields of an embedded
// struct count as the outer one's.
package schema

import (
	"regexp"
	"slices"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// Type is what the values of a field have in common. The zero Type has seen none.
type Type struct {
	// Kind is [record.KindInt] for every integer. It is [record.KindNull] if there
	// were only nulls, or if Mixed is set.
	Kind record.Kind
	// Mixed says that no one kind holds the values, so that only JSON does.
	Mixed bool
	// Nullable says that a value was, or can be, null or missing.
	Nullable bool
	// Bits is the size of an integer or a float.
	Bits     int
	Unsigned bool
	// Digits and Scale are a decimal's.
	Digits, Scale int
	// Spelled says that the dates or timestamps came as ISO 8601 text.
	Spelled bool
	// Item is the type of a list's items, or of a Go map's values.
	Item *Type
	// Fields are those of an object that is no map.
	Fields []Field

	negative bool // an integer below 0 was seen
	long     bool // a number was seen that a double would round
}

// Field is a named type.
type Field struct {
	Name string
	Type Type
}

// Infer returns the fields of records, in the order in which they first appear,
// with the narrowest types that hold all their values. Integers get 64 bits, and
// decimals 38 digits.
func Infer(records []record.Record) []Field {
	var t Type
	for i := range records {
		t.Widen(record.Object(&records[i]))
	}
	return t.Fields
}

var isoTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$`)

// Widen makes t hold v as well. It changes the types that t refers to in place.
func (t *Type) Widen(v record.Value) {
	v = Whole(v)
	kind, spelled := v.Kind(), false
	switch kind {
	case record.KindNull:
		t.Nullable = true
		return
	case record.KindUint:
		kind = record.KindInt
	case record.KindText:
		if (t.Kind == record.KindNull || isTime(t.Kind)) && isoTime.MatchString(v.Text()) {
			if _, spelled = cast.Timestamp.Try(v); spelled && cast.HasClock(v.Text()) {
				kind = record.KindTimestamp
			} else if spelled {
				kind = record.KindDate
			}
		}
	default:
	}
	fresh := t.Kind == record.KindNull
	if t.Spelled = spelled && (fresh || t.Spelled); !t.Mixed {
		t.Kind = wider(t.Kind, kind)
	}
	if t.long = t.long || DoubleRounds(v); t.long && t.Kind == record.KindFloat {
		t.Kind = record.KindNull
	}
	switch t.Kind {
	case record.KindNull:
		*t = Type{Mixed: true, Nullable: t.Nullable}
	case record.KindInt:
		t.Bits, t.Unsigned, t.negative = 64, t.Unsigned || v.Kind() == record.KindUint, t.negative || v.Int() < 0
		if t.Unsigned && t.negative {
			*t = Type{Kind: record.KindDecimal, Nullable: t.Nullable, Digits: cast.MaxDigits, long: t.long}
		}
	case record.KindFloat:
		*t = Type{Kind: record.KindFloat, Nullable: t.Nullable, Bits: 64}
	case record.KindDecimal:
		*t = Type{Kind: record.KindDecimal, Nullable: t.Nullable, Digits: cast.MaxDigits, Scale: min(max(t.Scale, v.Decimal().Scale), cast.MaxDigits), long: t.long}
	case record.KindList:
		if t.Item == nil {
			t.Item = new(Type)
		}
		for _, item := range v.List() {
			t.Item.Widen(item)
		}
	case record.KindObject:
		t.widenFields(v.Record(), fresh)
	default:
	}
}

func isTime(k record.Kind) bool { return k == record.KindDate || k == record.KindTimestamp }

// wider returns the kind that holds the values of two, or null if there is none.
func wider(a, b record.Kind) record.Kind {
	numbers := []record.Kind{record.KindInt, record.KindDecimal, record.KindFloat}
	switch i, j := slices.Index(numbers, a), slices.Index(numbers, b); {
	case a == b || a == record.KindNull:
		return b
	case i >= 0 && j >= 0:
		return numbers[max(i, j)]
	case isTime(a) && isTime(b):
		return record.KindTimestamp
	case (isTime(a) || a == record.KindText) && (isTime(b) || b == record.KindText):
		return record.KindText
	}
	return record.KindNull
}

func (t *Type) widenFields(r record.Record, fresh bool) {
	known := make(map[string]int, len(t.Fields))
	for i := range t.Fields {
		f := &t.Fields[i]
		known[f.Name], f.Type.Nullable = i, f.Type.Nullable || r.Shape().Index(f.Name) < 0
	}
	for slot, name := range r.Shape().Names() {
		i, ok := known[name]
		if !ok {
			i, t.Fields = len(t.Fields), append(t.Fields, Field{name, Type{Nullable: !fresh}})
		}
		t.Fields[i].Type.Widen(r.Values()[slot])
	}
}
