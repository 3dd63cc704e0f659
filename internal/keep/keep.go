// Package keep knows what it takes to keep a record of any type: a copy that
// borrows nothing, memory, and a form in JSON.
package keep

import "github.com/weir/weir/record"

// Func returns the function that makes a T safe to keep. Of what Weir's own
// sources and steps yield, only the types of package record borrow.
func Func[T any]() func(T) T {
	for _, clone := range []any{record.Record.Clone, record.Value.Clone} {
		if f, ok := clone.(func(T) T); ok {
			return f
		}
	}
	return func(v T) T { return v }
}
