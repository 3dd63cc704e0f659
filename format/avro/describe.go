package avro

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return errors.New("a name in Avro has only ASCII letters, digits and _, and starts with no digit")
	}
	return nil
}

// describe makes a schema for a type. Named types are called after their place,
// and the outermost is Record, so that a later schema can read what this one wrote.
func describe(t schema.Type) (*parsed, error) {
	root := describer{}.node(t, "Record")
	source, err := root.Schema()
	if err != nil {
		return nil, fmt.Errorf("cannot make an Avro schema: %w", err)
	}
	return parse(source.String())
}

// describer has the names that are taken.
type describer map[string]bool

func (d describer) name(place string) string {
	for d[place] {
		place += "_"
	}
	d[place] = true
	return place
}

func (d describer) node(t schema.Type, place string) avro.SchemaNode {
	if t.Nullable {
		t.Nullable = false
		return avro.SchemaNode{Type: "union", Branches: []avro.SchemaNode{{Type: "null"}, d.node(t, place)}}
	}
	switch t.Kind {
	case record.KindBool:
		return avro.SchemaNode{Type: "boolean"}
	case record.KindInt:
		switch {
		case t.Bits < 32 || t.Bits == 32 && !t.Unsigned:
			return avro.SchemaNode{Type: "int"}
		case t.Bits == 64 && t.Unsigned:
			return avro.SchemaNode{Type: "bytes", LogicalType: "decimal", Precision: 20}
		}
		return avro.SchemaNode{Type: "long"}
	case record.KindFloat:
		if t.Bits == 32 {
			return avro.SchemaNode{Type: "float"}
		}
		return avro.SchemaNode{Type: "double"}
	case record.KindDecimal:
		return avro.SchemaNode{Type: "bytes", LogicalType: "decimal", Precision: t.Digits, Scale: t.Scale}
	case record.KindBytes:
		return avro.SchemaNode{Type: "bytes"}
	case record.KindDate:
		return avro.SchemaNode{Type: "int", LogicalType: "date"}
	case record.KindTimestamp:
		return avro.SchemaNode{Type: "long", LogicalType: "timestamp-micros"}
	case record.KindInterval:
		return avro.SchemaNode{Type: "fixed", Name: d.name(place), Size: 12, LogicalType: "duration"}
	case record.KindList:
		item := d.node(*t.Item, place)
		return avro.SchemaNode{Type: "array", Items: &item}
	case record.KindObject:
		if t.Item != nil {
			item := d.node(*t.Item, place)
			return avro.SchemaNode{Type: "map", Values: &item}
		}
		n := avro.SchemaNode{Type: "record", Name: d.name(place), Fields: []avro.SchemaField{}}
		for _, f := range t.Fields {
			n.Fields = append(n.Fields, avro.SchemaField{Name: f.Name, Type: d.node(f.Type, place+"_"+f.Name), HasDefault: f.Type.Nullable})
		}
		return n
	default:
		return avro.SchemaNode{Type: "string"}
	}
}
