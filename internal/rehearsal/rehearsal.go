// Package rehearsal tells a format that its output goes nowhere, so that it
// registers no schema.
package rehearsal

import "context"

type key struct{}

// Of marks ctx.
func Of(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Is reports whether ctx is marked.
func Is(ctx context.Context) bool { return ctx.Value(key{}) != nil }
