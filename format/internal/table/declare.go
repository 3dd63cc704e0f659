package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

var integerNames = map[int]string{8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint"}

// typeName returns what the types key calls t, or else its kind.
func typeName(t schema.Type) string {
	switch {
	case t.Mixed:
		return "json"
	case t.Kind == record.KindInt && t.Unsigned:
		return "u" + integerNames[t.Bits]
	case t.Kind == record.KindInt:
		return integerNames[t.Bits]
	case t.Kind == record.KindFloat && t.Bits == 32:
		return "float"
	case t.Kind == record.KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Digits, t.Scale)
	default:
		return t.Kind.String()
	}
}

func parseType(name string) (schema.Type, error) {
	parsed, err := cast.ParseType(name)
	if err != nil {
		return schema.Type{}, err
	}
	name = parsed.String()
	t := schema.Type{Kind: parsed.Kind(), Mixed: parsed == cast.JSON}
	switch t.Kind {
	case record.KindList:
		t.Item = new(schema.Type)
		*t.Item, err = parseType(strings.TrimSuffix(name, "[]"))
	case record.KindDecimal:
		_, err = fmt.Sscanf(name, "decimal(%d,%d)", &t.Digits, &t.Scale)
	case record.KindInt, record.KindFloat:
		t.Bits, t.Unsigned = 8, name[0] == 'u'
		for t.Bits < 64 && (typeName(t) != name || name == "double") {
			t.Bits *= 2
		}
	default:
	}
	return t, err
}

// CheckTypes reports what is wrong with the types key.
func CheckTypes(types map[string]string) error {
	return new(column).declareAll(types, nil)
}

// declareAll applies the types key, in which dots lead into objects. inner, if it
// is set, is what a Go type declares where that key does not.
func (c *column) declareAll(types map[string]string, inner []schema.Field) error {
	for _, f := range inner {
		if err := c.field(f.Name).declareGo(f.Name, f.Type, types); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(types)) {
		t, err := parseType(types[path])
		if err == nil {
			var at *column
			if at, err = c.find(path); err == nil {
				err = at.declare(t)
			}
		}
		if err != nil {
			return fmt.Errorf("types: column %q: %w", path, err)
		}
	}
	return nil
}

func (c *column) place(name string) int {
	return slices.IndexFunc(c.Fields, func(f *column) bool { return f.Name == name })
}

func (c *column) field(name string) *column {
	if i := c.place(name); i >= 0 {
		return c.Fields[i]
	}
	c.Seen, c.Fields = c.Seen|object, append(c.Fields, &column{Name: name})
	return c.Fields[len(c.Fields)-1]
}

func (c *column) find(path string) (*column, error) {
	for c.Seen == list {
		c = c.Item
	}
	if !c.Seen.within(object) || c.Declared != "" || c.Map {
		return nil, fmt.Errorf("%q is of type %s, and has no fields", c.Name, typeName(c.typeOf(false)))
	}
	outer, rest, nested := strings.Cut(path, ".")
	if !nested || c.place(path) >= 0 {
		return c.field(path), nil
	}
	return c.field(outer).find(rest)
}

// declareGo gives c the type of a Go field at path.
func (c *column) declareGo(path string, t schema.Type, types map[string]string) (err error) {
	c.required = !t.Nullable
	switch {
	case types[path] != "":
		return nil
	case t.Kind == record.KindDecimal && c.Declared == "" && c.Seen.within(numbers):
		// Only its values tell the scale, which starts where most of them fit.
		c.Seen, c.Scale, c.Settled = c.Seen|decimal, max(c.Scale, t.Scale), true
	case t.Kind == record.KindInterval:
		// A Duration is finer than the files' intervals.
		err = c.declare(schema.Type{Kind: record.KindText})
	case t.Item != nil:
		if err = c.nest(t); err == nil {
			return c.Item.declareGo(path, *t.Item, types)
		}
	case t.Fields != nil:
		err = c.nest(t)
		for _, f := range t.Fields {
			if err == nil {
				err = c.field(f.Name).declareGo(path+"."+f.Name, f.Type, types)
			}
		}
		return err
	default:
		err = c.declare(t)
	}
	if err != nil {
		return fmt.Errorf("column %q: %w", path, err)
	}
	return nil
}

func (c *column) declare(t schema.Type) error {
	if t.Item != nil {
		if err := c.nest(t); err != nil {
			return err
		}
		return c.Item.declare(*t.Item)
	}
	if (c.Seen != 0 || c.Declared != "") && !c.becomes(t) {
		return c.stuck(t)
	}
	c.Declared, c.final = typeName(t), t
	return nil
}

// nest makes c a list, a map or an object.
func (c *column) nest(t schema.Type) error {
	sort, isMap := object, t.Kind == record.KindObject && t.Item != nil
	if t.Kind == record.KindList {
		sort = list
	}
	if c.Declared != "" || c.Seen != 0 && (c.Seen != sort || c.Map != isMap) {
		return c.stuck(t)
	}
	if c.Seen, c.Map, c.Settled = sort, isMap, true; t.Item != nil && c.Item == nil {
		c.Item = new(column)
	}
	return nil
}

func (c *column) stuck(t schema.Type) error {
	return fmt.Errorf("it has been written as %s, and not all of that fits %s; use text or json, or start over with --fresh", typeName(c.typeOf(false)), typeName(t))
}

// becomes reports whether all that c may hold fits t.
func (c *column) becomes(t schema.Type) bool {
	old := c.typeOf(false)
	switch {
	case t.Mixed || t.Kind == record.KindText || typeName(old) == typeName(t):
		return true
	case t.Kind == record.KindFloat && t.Bits == 64:
		return old.Kind >= record.KindInt && old.Kind <= record.KindDecimal
	case t.Kind == record.KindInt:
		return old.Kind == t.Kind && old.Bits < t.Bits && (old.Unsigned || !t.Unsigned)
	case t.Kind == record.KindDecimal:
		whole := old.Digits - old.Scale
		if c.Declared == "" || old.Kind == record.KindInt {
			whole = (&column{Seen: c.Seen | natural, Whole: c.Whole}).wholeDigits()
		}
		return (old.Kind == t.Kind || old.Kind == record.KindInt) && old.Scale <= t.Scale && whole <= t.Digits-t.Scale
	default:
		return t.Kind == record.KindTimestamp && old.Kind == record.KindDate
	}
}

// outline gives c the fields and lists of the first record, as far as types lead
// into them, so that the columns come in that record's order.
func (c *column) outline(v record.Value, prefix string, types map[string]string, depth int) {
	leads := prefix == ""
	for path := range types {
		leads = leads || strings.HasPrefix(path, prefix)
	}
	switch {
	case !leads || depth >= maxDepth:
	case v.Kind() == record.KindList && c.Seen.within(list):
		if c.Seen = list; c.Item == nil {
			c.Item = new(column)
		}
		for _, item := range v.List() {
			c.Item.outline(item, prefix, types, depth+1)
		}
	case v.Kind() == record.KindObject && c.Seen.within(object):
		r := v.Record()
		for i, name := range r.Shape().Names()[:min(len(r.Values()), maxColumns)] {
			c.field(strings.Clone(name)).outline(r.Values()[i], prefix+name+".", types, depth+1)
		}
	}
}

func (c *column) checkNames(check func(string) error) error {
	if c == nil || check == nil {
		return nil
	}
	for _, f := range c.Fields {
		if err := check(f.Name); err != nil {
			return under(f.Name, badName(err))
		}
		if err := f.checkNames(check); err != nil {
			return under(f.Name, err)
		}
	}
	return c.Item.checkNames(check)
}
