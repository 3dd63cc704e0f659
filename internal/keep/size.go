package keep

import (
	"reflect"

	"github.com/weir/weir/record"
)

// Gauge estimates the memory that a run of values holds. It looks at the first
// few and then at one in sixteen, since looking takes reflection.
type Gauge[T any] struct{ count, measured, bytes int }

// Add counts v, which is not copied.
func (g *Gauge[T]) Add(v *T) {
	if g.count++; sampled(g.count) {
		g.measured, g.bytes = g.measured+1, g.bytes+sizeOf(v)
	}
}

func sampled(count int) bool { return count <= 4 || count%16 == 0 }

func sizeOf[T any](v *T) int {
	value := reflect.ValueOf(v).Elem()
	return int(value.Type().Size()) + referenced(value, 0)
}

// Bytes returns the estimate.
func (g *Gauge[T]) Bytes() int { return g.bytes / max(g.measured, 1) * g.count }

// referenced returns about how many bytes v points to. Of a long list or map it
// takes a sample, and it stops at a depth that also ends cycles.
func referenced(v reflect.Value, depth int) (bytes int) {
	const deepest, sample = 6, 4
	if depth > deepest {
		return 0
	}
	whole := func(v reflect.Value) int { return int(v.Type().Size()) + referenced(v, depth+1) }
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return whole(v.Elem())
		}
	case reflect.Struct:
		if t := v.Type(); v.CanInterface() && (t == reflect.TypeFor[record.Record]() || t == reflect.TypeFor[record.Value]()) {
			return 3 * len(v.Interface().(interface{ String() string }).String())
		}
		for i := range v.NumField() {
			bytes += referenced(v.Field(i), depth)
		}
	case reflect.Slice, reflect.Array:
		n := min(v.Len(), sample)
		for i := range n {
			bytes += referenced(v.Index(i*v.Len()/n), depth+1) * v.Len() / n
		}
		if v.Kind() == reflect.Slice {
			bytes += v.Cap() * int(v.Type().Elem().Size())
		}
	case reflect.Map:
		n := min(v.Len(), sample)
		for i, entries := 0, v.MapRange(); i < n && entries.Next(); i++ {
			bytes += (whole(entries.Key()) + whole(entries.Value())) * v.Len() / n
		}
	}
	return bytes
}
