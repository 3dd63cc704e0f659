package avro

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// kind is a type of Avro's.
type kind uint8

const (
	nullKind kind = iota
	booleanKind
	intKind
	longKind
	floatKind
	doubleKind
	stringKind
	bytesKind
	fixedKind
	enumKind
	arrayKind
	mapKind
	recordKind
	unionKind
)

var kindNames = []string{"null", "boolean", "int", "long", "float", "double", "string", "bytes", "fixed", "enum", "array", "map", "record", "union"}

// meaning is a logical type, without its unit.
type meaning uint8

const (
	plain meaning = iota
	decimal
	bigDecimal
	uuid
	date
	timeOfDay
	timestamp
	duration
)

// node is a type in a schema, with names resolved. It never changes.
type node struct {
	*avro.SchemaNode
	number  int // among the nodes of its schema
	kind    kind
	meaning meaning
	unit    time.Duration
	// holds is the type that a value is converted to before it is written.
	holds schema.Type

	item     *node
	branches []*node
	fields   []field
	shape    *record.Shape // of the fields, or of an enum's symbols
}

type field struct {
	*avro.SchemaField
	of       *node
	fallback record.Value // the default, without its logical type
}

// parsed is a whole schema.
type parsed struct {
	source *avro.Schema
	root   *node
	// scalars spells them in order, with the logical types that the canonical form lacks.
	scalars []string
}

// parse reads a schema after those that it refers to.
func parse(text string, references ...string) (*parsed, error) {
	var cache avro.SchemaCache
	var source *avro.Schema
	for _, one := range append(slices.Clone(references), text) {
		var err error
		if source, err = cache.Parse(one, avro.WithLaxNames(nil)); err != nil {
			return nil, fmt.Errorf("the schema is not valid: %s", strings.TrimPrefix(err.Error(), "avro: "))
		}
	}
	b := builder{definitions: map[string]*avro.SchemaNode{}, built: map[*avro.SchemaNode]*node{}}
	root := source.Root()
	b.collect(root)
	built := b.build(root, "")
	return &parsed{source, built, b.scalars}, b.err
}

// parseWriter reads the schema that data was written with. Java has long let
// wrong defaults through, and a writer's are never used.
func parseWriter(text string, references ...string) (*parsed, error) {
	p, err := parse(text, references...)
	if err == nil {
		return p, nil
	}
	bare := make([]string, len(references))
	for i, one := range references {
		bare[i] = withoutDefaults(one)
	}
	if p, again := parse(withoutDefaults(text), bare...); again == nil {
		return p, nil
	}
	return nil, err
}

func withoutDefaults(text string) string {
	var strip func(any)
	strip = func(v any) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				strip(item)
			}
		case map[string]any:
			delete(v, "default")
			for _, item := range v {
				strip(item)
			}
		}
	}
	var tree any
	if json.Unmarshal([]byte(text), &tree) != nil {
		return text
	}
	strip(tree)
	bare, _ := json.Marshal(tree) // it came from JSON
	return string(bare)
}

type builder struct {
	definitions map[string]*avro.SchemaNode
	built       map[*avro.SchemaNode]*node
	scalars     []string
	err         error
}

func fullName(s *avro.SchemaNode) string {
	if s.Namespace == "" || strings.Contains(s.Name, ".") {
		return strings.TrimPrefix(s.Name, ".")
	}
	return s.Namespace + "." + s.Name
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (b *builder) collect(s *avro.SchemaNode) {
	switch s.Type {
	case "record", "error", "enum", "fixed":
		b.definitions[fullName(s)] = s
		for i := range s.Fields {
			b.collect(&s.Fields[i].Type)
		}
	case "array":
		b.collect(s.Items)
	case "map":
		b.collect(s.Values)
	case "union":
		for i := range s.Branches {
			b.collect(&s.Branches[i])
		}
	}
}

func (b *builder) build(s *avro.SchemaNode, namespace string) *node {
	k := slices.Index(kindNames, s.Type)
	if s.Type == "error" {
		k = int(recordKind)
	}
	if k < 0 {
		for _, name := range []string{namespace + "." + s.Type, strings.TrimPrefix(s.Type, ".")} {
			if definition := b.definitions[name]; definition != nil {
				return b.build(definition, "")
			}
		}
		b.err = fmt.Errorf("the schema is not valid: it does not define %q", s.Type)
		return &node{SchemaNode: s}
	}
	if n := b.built[s]; n != nil {
		return n
	}
	n := &node{SchemaNode: s, number: len(b.built), kind: kind(k)}
	b.built[s] = n
	switch n.kind {
	case arrayKind:
		n.item = b.build(s.Items, namespace)
	case mapKind:
		n.item = b.build(s.Values, namespace)
	case unionKind:
		for i := range s.Branches {
			n.branches = append(n.branches, b.build(&s.Branches[i], namespace))
		}
	case enumKind:
		n.shape = record.NewShape(s.Symbols...)
	case recordKind:
		full, names := fullName(s), make([]string, len(s.Fields))
		for i := range s.Fields {
			f := &s.Fields[i]
			names[i] = f.Name
			n.fields = append(n.fields, field{f, b.build(&f.Type, full[:max(strings.LastIndexByte(full, '.'), 0)]), valueOf(f.Default)})
		}
		n.shape = record.NewShape(names...)
	default:
		n.interpret()
		b.scalars = append(b.scalars, n.String())
	}
	return n
}

var (
	units    = map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}
	physical = [...]schema.Type{
		booleanKind: {Kind: record.KindBool},
		intKind:     {Kind: record.KindInt, Bits: 32}, longKind: {Kind: record.KindInt, Bits: 64},
		floatKind: {Kind: record.KindFloat, Bits: 32}, doubleKind: {Kind: record.KindFloat, Bits: 64},
		stringKind: {Kind: record.KindText}, bytesKind: {Kind: record.KindBytes}, fixedKind: {Kind: record.KindBytes},
	}
)

// interpret sets the meaning of a scalar. As the specification asks, a logical type
// that is unknown, or does not suit its type, is none.
func (n *node) interpret() {
	name, unit, _ := strings.Cut(strings.TrimPrefix(n.LogicalType, "local-"), "-")
	n.holds, n.unit = physical[n.kind], units[unit]
	switch logical := n.LogicalType; {
	case logical == "decimal" && (n.kind == bytesKind || n.kind == fixedKind) && n.Precision > 0:
		n.meaning, n.holds = decimal, schema.Type{Kind: record.KindDecimal, Digits: min(n.Precision, scalar.MaxScale), Scale: min(n.Scale, scalar.MaxScale)}
	case logical == "big-decimal" && n.kind == bytesKind:
		n.meaning, n.holds.Kind = bigDecimal, record.KindDecimal
	case logical == "uuid" && n.kind == fixedKind && n.Size == 16:
		n.meaning, n.holds.Kind = uuid, record.KindText
	case logical == "date" && n.kind == intKind:
		n.meaning, n.holds.Kind = date, record.KindDate
	case logical == "time-millis" && n.kind == intKind, logical == "time-micros" && n.kind == longKind:
		n.meaning, n.holds.Kind = timeOfDay, record.KindInterval
	case name == "timestamp" && n.unit != 0 && n.kind == longKind:
		n.meaning, n.holds.Kind = timestamp, record.KindTimestamp
	case logical == "duration" && n.kind == fixedKind && n.Size == 12:
		n.meaning, n.holds.Kind = duration, record.KindInterval
	}
}

func (n *node) String() string {
	switch {
	case n.meaning == decimal:
		return fmt.Sprintf("decimal(%d,%d)", n.Precision, n.Scale)
	case n.meaning != plain:
		return n.LogicalType
	case n.kind == fixedKind:
		return fmt.Sprintf("fixed(%d)", n.Size)
	case n.kind == enumKind || n.kind == recordKind:
		return kindNames[n.kind] + " " + n.Name
	case n.kind == unionKind:
		return fmt.Sprint(n.branches)
	default:
		return kindNames[n.kind]
	}
}

// valueOf converts a field's default.
func valueOf(v any) record.Value {
	switch v := v.(type) {
	case bool:
		return record.Bool(v)
	case int32:
		return record.Int(int64(v))
	case int64:
		return record.Int(v)
	case float32:
		return record.Float(float64(v))
	case float64:
		return record.Float(v)
	case string:
		return record.Text(v)
	case []byte:
		return record.Bytes(v)
	case []any:
		items := make([]record.Value, len(v))
		for i, item := range v {
			items[i] = valueOf(item)
		}
		return record.List(items)
	case map[string]any:
		names := slices.Sorted(maps.Keys(v))
		values := make([]record.Value, len(names))
		for i, name := range names {
			values[i] = valueOf(v[name])
		}
		r := record.New(record.NewShape(names...), values)
		return record.Object(&r)
	default:
		return record.Value{}
	}
}
