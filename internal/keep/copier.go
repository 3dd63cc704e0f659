package keep

import (
	"unsafe"

	"github.com/weir/weir/record"
)

// Copier makes values safe to keep, for one goroutine.
type Copier[T any] struct {
	apart bool
	arena record.Arena

	count, bytes int
	sample       T // in place of Copy's argument, which would otherwise move to the heap
}

// NewCopier returns a copier. Its copies share blocks of memory, so that one which is
// kept holds on to its neighbours, unless apart is set.
func NewCopier[T any](apart bool) *Copier[T] { return &Copier[T]{apart: apart} }

// Copy returns a v that borrows nothing, and about how much memory that holds. The size is exact
// for records, values, strings and bytes, and for other types an average of recent samples.
func (c *Copier[T]) Copy(v T) (kept T, bytes int) {
	arena := &c.arena
	switch p := any(&v).(type) {
	case *record.Record:
		if c.apart {
			arena = new(record.Arena)
		}
		*p, bytes = arena.Record(*p)
	case *record.Value:
		if c.apart {
			arena = new(record.Arena)
		}
		*p, bytes = arena.Value(*p)
	case *string:
		bytes = len(*p)
	case *[]byte:
		bytes = cap(*p)
	default:
		if c.count++; sampled(c.count) {
			c.measure(v)
		}
		return v, c.bytes
	}
	return v, bytes + int(unsafe.Sizeof(v))
}

func (c *Copier[T]) measure(v T) {
	c.sample = v
	weight := min(c.count, 4)
	c.bytes = (c.bytes*(weight-1) + sizeOf(&c.sample)) / weight
	c.sample = *new(T)
}
