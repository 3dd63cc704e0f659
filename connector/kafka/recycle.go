package kafka

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recycler is a [kgo.PoolRecords]. The client's structs are larger than many messages, and would
// otherwise be most of the collector's work. Keys, values and headers are not in them, and are never reused.
type recycler struct {
	// bySize has four classes for each power of two.
	bySize [4 * bits.UintSize]sync.Pool
}

// class returns the one for n records, and its capacity.
func class(n int) (index, capacity int) {
	shift := max(bits.Len(uint(n-1)), 3) - 3
	steps := (n-1)>>shift + 1
	return 4*shift + steps, steps << shift
}

func (r *recycler) GetRecords(n int) []kgo.Record {
	index, capacity := class(max(n, 1))
	if records, ok := r.bySize[index].Get().(*[]kgo.Record); ok {
		return *records
	}
	return make([]kgo.Record, capacity)
}

func (r *recycler) PutRecords(records []kgo.Record) {
	if index, capacity := class(max(cap(records), 1)); capacity == cap(records) {
		r.bySize[index].Put(&records)
	}
}
