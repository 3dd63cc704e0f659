package clickhouse

import (
	"math"
	"strconv"
	"strings"
)

type kind uint8

const (
	intKind kind = iota
	boolKind
	floatKind
	decimalKind
	stringKind
	fixedStringKind
	dateKind
	timeKind
	uuidKind
	enumKind
	ipv4Kind
	ipv6Kind
	jsonKind
	nullableKind
	dictionaryKind // LowCardinality
	arrayKind
	mapKind
	tupleKind
)

// dataType is a column's type.
type dataType struct {
	kind kind
	// width is the bytes of each row in a column's own data, or 0 if that varies.
	width int
	// least and most bound what is stored as an integer, as far as an int64 can.
	least, most int64
	// scale is the digits after the point of a decimal or a time.
	scale, digits int
	text          string
	// parts are the types inside. That of a dictionary is never Nullable.
	parts   []*dataType
	hasNull bool             // in a dictionary
	names   []string         // of a tuple's parts
	codes   map[string]int64 // of an enum, both ways
	labels  map[int64]string
}

// The days that Date32 and DateTime64 hold: the years 1900 to 2299.
const firstDay, lastDay, daySeconds = -25567, 120529, 86400

var powers = func() (p [19]int64) {
	for i := range p {
		p[i] = int64(math.Pow10(i))
	}
	return p
}()

var plainTypes = func() map[string]dataType {
	types := map[string]dataType{
		"Bool": {kind: boolKind, width: 1, most: 1}, "String": {kind: stringKind}, "JSON": {kind: jsonKind},
		"Float32": {kind: floatKind, width: 4}, "Float64": {kind: floatKind, width: 8},
		"Date":     {kind: dateKind, width: 2, most: math.MaxUint16},
		"Date32":   {kind: dateKind, width: 4, least: firstDay, most: lastDay},
		"DateTime": {kind: timeKind, width: 4, most: math.MaxUint32},
		"UUID":     {kind: uuidKind, width: 16},
		"IPv4":     {kind: ipv4Kind, width: 4, most: math.MaxUint32}, "IPv6": {kind: ipv6Kind, width: 16},
	}
	for bits := 8; bits <= 256; bits *= 2 {
		name, most := "Int"+strconv.Itoa(bits), int64(math.MaxInt64)>>max(64-bits, 0)
		types[name] = dataType{width: bits / 8, least: -most - 1, most: most}
		types["U"+name] = dataType{width: bits / 8, most: int64(math.MaxInt64) >> max(63-bits, 0)}
	}
	return types
}()

var shapeTypes = map[string]string{
	"Point": "Tuple(Float64, Float64)", "Ring": "Array(Point)", "LineString": "Array(Point)",
	"Polygon": "Array(Ring)", "MultiLineString": "Array(Ring)", "MultiPolygon": "Array(Polygon)",
}

// parseType reads a type as the server spells it. It returns nil for one that
// cannot be written.
func parseType(text string) *dataType {
	name, rest, _ := strings.Cut(text, "(")
	args := arguments(strings.TrimSuffix(rest, ")"))
	number := func(i int) (n int) {
		if i < len(args) {
			n, _ = strconv.Atoi(args[i]) // the server has checked it
		}
		return n
	}
	t, plain := plainTypes[name]
	switch t.text = text; {
	case plain:
	case shapeTypes[name] != "":
		return parseType(shapeTypes[name])
	case len(args) == 0:
		return nil
	case name == "SimpleAggregateFunction":
		return parseType(args[len(args)-1])
	case name == "FixedString":
		t.kind, t.width = fixedStringKind, number(0)
	case name == "Decimal":
		t.kind, t.digits, t.scale, t.width = decimalKind, number(0), number(1), 4
		for _, most := range []int{9, 18, 38} {
			if t.digits > most {
				t.width *= 2
			}
		}
	case name == "DateTime64":
		t.kind, t.width, t.scale = timeKind, 8, number(0)
		// These two count seconds, which the ticks must have room for.
		t.least, t.most = firstDay*daySeconds, min((lastDay+1)*daySeconds, math.MaxInt64/powers[t.scale])-1
	case name == "Enum8" || name == "Enum16":
		t.kind, t.width = enumKind, len(name)-len("Enum")
		t.parseEnum(args)
	case name == "Nested":
		return parseType("Array(Tuple(" + rest + ")")
	default:
		return t.parseContainer(name, args)
	}
	return &t
}

func (t *dataType) parseEnum(args []string) {
	t.codes, t.labels, t.least = map[string]int64{}, map[int64]string{}, math.MaxInt64
	for _, arg := range args {
		label, rest, _ := unquote(arg)
		code, _ := strconv.ParseInt(strings.Trim(rest, "= "), 10, 64) // the server has checked it
		t.codes[label], t.labels[code], t.least = code, label, min(t.least, code)
	}
}

func (t *dataType) parseContainer(name string, args []string) *dataType {
	switch name {
	case "Nullable":
		t.kind, t.width = nullableKind, 1
	case "LowCardinality":
		t.kind = dictionaryKind
	case "Array":
		t.kind, t.width = arrayKind, 8
	case "Map":
		t.kind, t.width = mapKind, 8
	case "Tuple":
		t.kind = tupleKind
	default:
		return nil
	}
	for _, arg := range args {
		if name, rest, _ := cutName(arg, " ("); t.kind == tupleKind && strings.HasPrefix(rest, " ") {
			t.names, arg = append(t.names, name), rest[1:]
		}
		part := parseType(arg)
		if part == nil {
			return nil
		}
		if t.kind == dictionaryKind && part.kind == nullableKind {
			t.hasNull, part = true, part.parts[0]
		}
		t.parts = append(t.parts, part)
	}
	return t
}

func (t *dataType) nullable() bool { return t.kind == nullableKind || t.hasNull }

// holdsKeys reports whether t is a dictionary of strings.
func (t *dataType) holdsKeys() bool { return t.kind == dictionaryKind && t.parts[0].kind == stringKind }

// fixedSize returns about the bytes that every value takes.
func (t *dataType) fixedSize() int {
	size := max(t.width, 1)
	if t.kind == nullableKind || t.kind == tupleKind {
		for _, part := range t.parts {
			size += part.fixedSize()
		}
	}
	return size
}
