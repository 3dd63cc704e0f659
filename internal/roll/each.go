package roll

import (
	"cmp"
	"sync"

	"github.com/weir/weir/internal/fault"
)

// Each makes a call for each item, some side by side, and starts no more after one
// has failed.
func Each[E any](items []E, atOnce int, call func(E) error) (first error) {
	var mu sync.Mutex
	next := func(err error) (item E, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if first = cmp.Or(first, err); first != nil || len(items) == 0 {
			return item, false
		}
		item, items = items[0], items[1:]
		return item, true
	}
	var calls sync.WaitGroup
	for range min(atOnce, len(items)) {
		calls.Go(func() {
			for item, ok := next(nil); ok; {
				item, ok = next(fault.Call(func() error { return call(item) }))
			}
		})
	}
	calls.Wait()
	return first
}
