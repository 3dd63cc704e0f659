package keep

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// LostInJSON returns the name of a field in t that encoding/json leaves out, or "".
func LostInJSON(t reflect.Type) string { return lostField(t, map[reflect.Type]bool{}) }

func lostField(t reflect.Type, seen map[reflect.Type]bool) string {
	if p := reflect.PointerTo(t); seen[t] || p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostField(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if embedded := f.Anonymous && f.Type.Kind() == reflect.Struct; !f.IsExported() && !embedded || f.Tag.Get("json") == "-" {
				return f.Name
			}
			if name := lostField(f.Type, seen); name != "" {
				return name
			}
		}
	}
	return ""
}
