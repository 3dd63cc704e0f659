package codec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// dynamic plans the empty interface. It may hold only what its stored form brings back
// with the same type: an int, and what encoding/json makes.
func (p *plan) dynamic() {
	p.write = func(dst []byte, at unsafe.Pointer, depth int) ([]byte, error) {
		switch v := (*(*any)(at)).(type) {
		case nil:
			return appendNull(dst), nil
		case bool:
			return pack.Append(dst, record.Bool(v)), nil
		case string:
			return pack.Append(dst, record.Text(v)), nil
		case int:
			return appendValue(dst, record.Int(int64(v)), p.key), nil
		case float64:
			return appendValue(dst, record.Float(v), p.key), nil
		case json.Number:
			if n, ok := record.FloatNumber(string(v)); ok {
				return appendValue(dst, n, p.key), nil
			}
			return nil, fmt.Errorf("the json.Number %q is not a number", v)
		case []any:
			if v != nil {
				return p.writeHeld(dst, reflect.TypeOf(v), unsafe.Pointer(&v), depth)
			}
		case map[string]any:
			if v != nil {
				return p.writeHeld(dst, reflect.TypeOf(v), unsafe.Pointer(&v), depth)
			}
		default:
			return nil, fmt.Errorf("an interface holds %T, and may hold only an int or what encoding/json makes; declare the type itself", v)
		}
		return nil, fmt.Errorf("an interface holds a nil %T; use nil itself, or an empty one", *(*any)(at))
	}
	p.read = func(r *reader, at unsafe.Pointer, _ int) (err error) {
		*(*any)(at), err = p.held(r.Value())
		return err
	}
}

func (p *plan) writeHeld(dst []byte, t reflect.Type, at unsafe.Pointer, depth int) ([]byte, error) {
	held, err := planOf(t, p.key)
	if err != nil {
		return nil, err
	}
	return held.write(dst, at, depth)
}

func (p *plan) held(v record.Value) (_ any, err error) {
	switch v.Kind() {
	case record.KindNull:
		return nil, nil
	case record.KindBool:
		return v.Bool(), nil
	case record.KindText:
		return strings.Clone(v.Text()), nil
	case record.KindInt:
		return int(v.Int()), nil
	case record.KindFloat, record.KindUint, record.KindDecimal:
		if _, spelled := v.Digits(); spelled || v.Kind() != record.KindFloat {
			return json.Number(v.String()), nil
		}
		return v.Float(), nil
	case record.KindList:
		items := make([]any, len(v.List()))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = p.held(v.List()[i])
		}
		return items, err
	case record.KindObject:
		names, values := v.Record().Shape().Names(), v.Record().Values()
		fields := make(map[string]any, len(names))
		for i := 0; i < len(names) && err == nil; i++ {
			fields[names[i]], err = p.held(values[i])
		}
		return fields, err
	default:
		return nil, p.misfit(v)
	}
}
