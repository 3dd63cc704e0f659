// Package cast names SQL's types and converts values between them, as DuckDB does.
package cast

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// Type is the target of a cast. Types are comparable.
type Type struct {
	kind     record.Kind // null for JSON, which holds any value
	size     uint8       // the bits of an integer or a float; the digits of a decimal
	scale    uint8
	unsigned bool
	lists    uint8 // how many [] follow the name
}

// The types that hold each kind of value.
var (
	Text      = Type{kind: record.KindText}
	Boolean   = Type{kind: record.KindBool}
	BigInt    = Type{kind: record.KindInt, size: 64}
	UBigInt   = Type{kind: record.KindInt, size: 64, unsigned: true}
	Double    = Type{kind: record.KindFloat, size: 64}
	Date      = Type{kind: record.KindDate}
	Timestamp = Type{kind: record.KindTimestamp}
	Interval  = Type{kind: record.KindInterval}
	Blob      = Type{kind: record.KindBytes}
	JSON      = Type{}
)

const maxLists = 8

// byName finds a type by any of its names, and nameOf gives the first of them.
var byName, nameOf = func() (map[string]Type, map[Type]string) {
	types, names := map[string]Type{}, map[Type]string{}
	for t, list := range map[Type]string{
		Text:      "text,varchar,string,char,bpchar,character,character varying,nvarchar",
		Boolean:   "boolean,bool,logical",
		BigInt:    "bigint,int8,int64,long",
		UBigInt:   "ubigint,uint64",
		Double:    "double,float8,double precision",
		Date:      "date",
		Timestamp: "timestamp,timestamptz,datetime,timestamp with time zone,timestamp without time zone",
		Interval:  "interval",
		Blob:      "blob,bytea,binary,varbinary",
		JSON:      "json",

		{kind: record.KindInt, size: 8}:                  "tinyint,int1",
		{kind: record.KindInt, size: 16}:                 "smallint,int2,int16,short",
		{kind: record.KindInt, size: 32}:                 "integer,int,int4,int32,signed",
		{kind: record.KindInt, size: 8, unsigned: true}:  "utinyint,uint8",
		{kind: record.KindInt, size: 16, unsigned: true}: "usmallint,uint16",
		{kind: record.KindInt, size: 32, unsigned: true}: "uinteger,uint32",
		{kind: record.KindFloat, size: 32}:               "float,float4,real",
		{kind: record.KindDecimal, size: 18, scale: 3}:   "decimal,numeric,dec",
	} {
		for name := range strings.SplitSeq(list, ",") {
			types[name] = t
		}
		names[t], _, _ = strings.Cut(list, ",")
	}
	return types, names
}()

// ParseType reads a type's name, such as BIGINT, decimal(10, 2) or text[].
func ParseType(name string) (Type, error) {
	base := strings.ToLower(strings.Join(strings.Fields(name), " "))
	var lists uint8
	for strings.HasSuffix(base, "[]") {
		if lists++; lists > maxLists {
			return Type{}, fmt.Errorf("a type may nest at most %d lists", maxLists)
		}
		base = strings.TrimSpace(base[:len(base)-2])
	}
	base, sizes, sized := strings.Cut(base, "(")
	t, ok := byName[strings.TrimSpace(base)]
	if !ok {
		hint := suggest.Hint(base, slices.Sorted(maps.Keys(byName)))
		if hint == "" {
			hint = "; use text, boolean, bigint, double, decimal(p,s), date, timestamp, interval, blob or json"
		}
		return Type{}, fmt.Errorf("unknown type %q%s", name, hint)
	}
	if sized {
		sizes, closed := strings.CutSuffix(sizes, ")")
		first, second, two := strings.Cut(sizes, ",")
		if !two {
			second = "0"
		}
		digits, err1 := strconv.Atoi(strings.TrimSpace(first))
		scale, err2 := strconv.Atoi(strings.TrimSpace(second))
		switch valid := closed && err1 == nil && err2 == nil && digits > 0; {
		case t == Text && valid && !two: // DuckDB ignores the length too
		case t.kind != record.KindDecimal:
			return Type{}, fmt.Errorf("type %q takes no such size; write %s", name, t)
		case !valid || digits > MaxDigits || scale < 0 || scale > digits:
			return Type{}, fmt.Errorf("type %q: write decimal(p,s), with p digits from 1 to %d, of which s are after the point", name, MaxDigits)
		default:
			t.size, t.scale = uint8(digits), uint8(scale)
		}
	}
	t.lists = lists
	return t, nil
}

// String returns the name that [ParseType] reads back as t.
func (t Type) String() string {
	suffix := strings.Repeat("[]", int(t.lists))
	if t.lists = 0; t.kind == record.KindDecimal {
		return fmt.Sprintf("decimal(%d,%d)%s", t.size, t.scale, suffix)
	}
	return nameOf[t] + suffix
}

// Kind returns the kind of t's values. It is [record.KindInt] for every
// integer type, and [record.KindNull] for JSON.
func (t Type) Kind() record.Kind {
	if t.lists > 0 {
		return record.KindList
	}
	return t.kind
}
