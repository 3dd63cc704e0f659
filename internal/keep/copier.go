package keep

import (
	"bytes"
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

// Copy returns a v that is safe to keep, and about how much memory that holds. Records, values,
// strings and bytes are copied, and their size is exact. Any other type must borrow nothing
// already, and its size is an average of recent samples.
func (c *Copier[T]) Copy(v T) (kept T, size int) {
	if c.apart {
		c.arena = record.Arena{}
	}
	switch p := any(&v).(type) {
	case *record.Record:
		*p, size = c.arena.Record(*p)
	case *record.Value:
		*p, size = c.arena.Value(*p)
	case *string:
		var text record.Value
		text, size = c.arena.Value(record.Text(*p))
		*p = text.Text()
	case *[]byte:
		*p = bytes.Clone(*p)
		size = cap(*p)
	default:
		if c.count++; sampled(c.count) {
			c.measure(v)
		}
		return v, c.bytes
	}
	return v, size + int(unsafe.Sizeof(v))
}

// Reset ends the life of the records and values that c has copied, and reuses their memory.
// Strings stay valid, since Go code counts on that.
func (c *Copier[T]) Reset() {
	if _, text := any(&c.sample).(*string); !text {
		c.arena.Reset()
	}
}

func (c *Copier[T]) measure(v T) {
	c.sample = v
	weight := min(c.count, 4)
	c.bytes = (c.bytes*(weight-1) + sizeOf(&c.sample)) / weight
	c.sample = *new(T)
}
