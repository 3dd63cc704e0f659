package schema

import (
	"cmp"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/record"
)

// Member is a field of a struct, under its name in records.
type Member struct {
	Name   string
	Offset uintptr
	Type   reflect.Type
}

// Members returns the fields of a struct type.
func Members(t reflect.Type) ([]Member, error) {
	var members []Member
	for f := range t.Fields() {
		tag, _, _ := strings.Cut(cmp.Or(f.Tag.Get("weir"), f.Tag.Get("json")), ",")
		switch {
		case tag == "-":
		case f.Anonymous && tag == "" && formOf(f.Type) == structForm:
			inner, err := Members(f.Type)
			if err != nil {
				return nil, err
			}
			for _, m := range inner {
				members = append(members, Member{m.Name, f.Offset + m.Offset, m.Type})
			}
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Pointer && formOf(f.Type.Elem()) == structForm:
			return nil, fmt.Errorf("%v embeds a pointer, %v; embed the struct itself, or name it with a weir tag", t, f.Type)
		case f.IsExported():
			members = append(members, Member{cmp.Or(tag, snakeCase(f.Name)), f.Offset, f.Type})
		}
	}
	for i, m := range members {
		if slices.ContainsFunc(members[:i], func(other Member) bool { return other.Name == m.Name }) {
			return nil, fmt.Errorf("%v has two fields called %q; give one another name with a weir tag", t, m.Name)
		}
	}
	return members, nil
}

// snakeCase turns OrderID into order_id, and HTTPCode into http_code.
func snakeCase(name string) string {
	var out []rune
	for i, runes := 0, []rune(name); i < len(runes); i++ {
		// The s of a plural, as in IDs, starts no word.
		word := i+1 < len(runes) && unicode.IsLower(runes[i+1]) && string(runes[i+1:]) != "s"
		if i > 0 && unicode.IsUpper(runes[i]) && runes[i-1] != '_' && (word || !unicode.IsUpper(runes[i-1])) {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(runes[i]))
	}
	return string(out)
}

// form is how the values of a Go type become those of records.
type form int

const (
	noForm form = iota
	boolForm
	intForm
	uintForm
	floatForm
	stringForm
	bytesForm
	timeForm
	durationForm
	valueForm
	recordForm
	decimalForm
	textForm     // it spells itself, as a UUID or an IP address does
	optionalForm // like sql.NullString: a value, then Valid
	jsonForm     // what encoding/json makes of it
	pointerForm
	listForm
	mapForm
	structForm
)

var knownForms = map[reflect.Type]form{
	reflect.TypeFor[time.Time](): timeForm, reflect.TypeFor[time.Duration](): durationForm,
	reflect.TypeFor[record.Value](): valueForm, reflect.TypeFor[record.Record](): recordForm,
	reflect.TypeFor[record.Fixed](): decimalForm, reflect.TypeFor[json.Number](): jsonForm,
}

func formOf(t reflect.Type) form {
	has := reflect.PointerTo(t).Implements
	switch kind := t.Kind(); {
	case knownForms[t] != noForm:
		return knownForms[t]
	case kind == reflect.Pointer:
		return pointerForm
	case kind == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid" && has(reflect.TypeFor[driver.Valuer]()):
		return optionalForm
	case has(reflect.TypeFor[encoding.TextMarshaler]()):
		return textForm
	case kind == reflect.Interface || has(reflect.TypeFor[json.Marshaler]()):
		return jsonForm
	case kind == reflect.Bool:
		return boolForm
	case kind >= reflect.Int && kind <= reflect.Int64:
		return intForm
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return uintForm
	case kind == reflect.Float32 || kind == reflect.Float64:
		return floatForm
	case kind == reflect.String:
		return stringForm
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem() == reflect.TypeFor[byte]():
		return bytesForm
	case kind == reflect.Slice || kind == reflect.Array:
		return listForm
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return mapForm
	case kind == reflect.Map:
		return jsonForm
	case kind == reflect.Struct:
		return structForm
	}
	return noForm
}

// Of returns the fields that every T has, or nil if only its values can tell, as
// with a [record.Record] or a map. It fails for a type that cannot be a record.
// The scale of a decimal is not known, and is given as 9.
func Of[T any]() ([]Field, error) {
	of := reflect.TypeFor[T]()
	t, err := typeOf(of, nil)
	if err == nil && t.Kind != record.KindObject && !t.Mixed {
		err = fmt.Errorf("%v has no fields; use a struct, a map or a record.Record", of)
	}
	return t.Fields, err
}

func typeOf(t reflect.Type, outer []reflect.Type) (Type, error) {
	if slices.Contains(outer, t) {
		return Type{}, fmt.Errorf("%v holds itself, which no table can; leave that field out with a weir tag of -", t)
	}
	outer = append(outer, t)
	container := func(kind record.Kind) (Type, error) {
		item, err := typeOf(t.Elem(), outer)
		return Type{Kind: kind, Item: &item}, err
	}
	nullable := func(of reflect.Type) (Type, error) {
		inner, err := typeOf(of, outer)
		inner.Nullable = true
		return inner, err
	}
	switch f := formOf(t); f {
	case boolForm:
		return Type{Kind: record.KindBool}, nil
	case intForm, uintForm:
		return Type{Kind: record.KindInt, Bits: t.Bits(), Unsigned: f == uintForm}, nil
	case floatForm:
		return Type{Kind: record.KindFloat, Bits: t.Bits()}, nil
	case stringForm, textForm:
		return Type{Kind: record.KindText}, nil
	case bytesForm:
		return Type{Kind: record.KindBytes}, nil
	case timeForm:
		return Type{Kind: record.KindTimestamp}, nil
	case durationForm:
		return Type{Kind: record.KindInterval}, nil
	case decimalForm:
		return Type{Kind: record.KindDecimal, Digits: 38, Scale: 9}, nil
	case valueForm, recordForm, jsonForm:
		return Type{Mixed: true, Nullable: true}, nil
	case optionalForm:
		return nullable(t.Field(0).Type)
	case pointerForm:
		return nullable(t.Elem())
	case listForm:
		return container(record.KindList)
	case mapForm:
		return container(record.KindObject)
	case structForm:
		members, err := Members(t)
		object := Type{Kind: record.KindObject}
		for _, m := range members {
			inner, err := typeOf(m.Type, outer)
			if err != nil {
				return object, fmt.Errorf("%s: %w", m.Name, err)
			}
			object.Fields = append(object.Fields, Field{m.Name, inner})
		}
		if err == nil && len(members) == 0 {
			err = fmt.Errorf("%v has no exported field", t)
		}
		return object, err
	default:
		return Type{}, fmt.Errorf("a record cannot hold a %v", t)
	}
}
