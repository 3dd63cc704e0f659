package connector

// Derive computes something of each record for a sink, such as its key. The sink
// calls it once for each goroutine. What the result returns may borrow memory
// until its next call, and an error makes a bad record.
type Derive[T, V any] func() func(v T, from Origin) (V, error)

// By makes a [Derive] of a function that is safe for concurrent use.
func By[T, V any](f func(T) V) Derive[T, V] {
	return func() func(T, Origin) (V, error) {
		return func(v T, _ Origin) (V, error) { return f(v), nil }
	}
}
