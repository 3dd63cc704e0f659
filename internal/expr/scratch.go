package expr

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/weir/weir/record"
)

const (
	// maxBuilt is how many bytes of text and lists one evaluation may build.
	maxBuilt = 64 << 20
	// maxKept is about how many bytes a slab keeps between evaluations.
	maxKept = 1 << 20
	// keptParsers is how many JSON texts one evaluation reads without allocating.
	keptParsers = 16

	valueSize = int(unsafe.Sizeof(null))
)

var errTooBig = fmt.Errorf("the expression builds more than the limit of %d MiB for one record", maxBuilt>>20)

// scratch is the memory of the values that one evaluation builds.
type scratch struct {
	built   int // bytes
	bytes   slab[byte]
	items   slab[record.Value]
	records slab[record.Record]
	parsers []*record.Parser
	parsed  int
}

// slab lends its free space as an empty slice to append to. Nothing else may
// use the slab until keep is called with the result. Appending past the end
// just allocates, and makes the next evaluation's space larger.
type slab[T any] struct {
	whole, free []T
	used        int
}

func (s *slab[T]) keep(filled []T) []T {
	s.free, s.used = filled[len(filled):], s.used+len(filled)
	return slices.Clip(filled)
}

func (s *slab[T]) take(n int) []T { return s.keep(slices.Grow(s.free, n)[:n]) }

func (s *slab[T]) reset() {
	if s.used > cap(s.whole) && s.used*int(unsafe.Sizeof(*new(T))) <= maxKept {
		s.whole = make([]T, 0, 2*s.used+32)
	}
	s.free, s.used = s.whole, 0
}

func (s *scratch) reset() {
	s.built, s.parsed = 0, 0
	s.bytes.reset()
	s.items.reset()
	s.records.reset()
}

// room reports whether n more bytes may be built, and fails the evaluation if not.
func (e *Evaluator) room(n int) bool {
	if n > maxBuilt-e.built {
		e.fail(errTooBig)
		return false
	}
	return true
}

// newText returns what was appended to e.bytes.free.
func (e *Evaluator) newText(b []byte) record.Value {
	if !e.room(len(b)) {
		return null
	}
	e.built += len(b)
	return record.BorrowText(e.bytes.keep(b))
}

func (e *Evaluator) newBlob(b []byte) record.Value {
	return record.Bytes(bytesOf(e.newText(b).Text()))
}

// newList returns what was appended to e.items.free.
func (e *Evaluator) newList(items []record.Value) record.Value {
	if !e.room(len(items) * valueSize) {
		return null
	}
	e.built += len(items) * valueSize
	return record.List(e.items.keep(items))
}

// newItems returns values that the caller may evaluate more while it fills.
func (e *Evaluator) newItems(n int) []record.Value {
	e.room(n * valueSize)
	e.built += n * valueSize
	return e.items.take(n)
}

func (e *Evaluator) newObject(shape *record.Shape, values []record.Value) record.Value {
	e.built += int(unsafe.Sizeof(record.Record{}))
	r := &e.records.take(1)[0]
	*r = record.New(shape, values)
	return record.Object(r)
}

// newParser returns a parser that this evaluation has not used, because the
// values of the others may still be needed.
func (e *Evaluator) newParser() *record.Parser {
	e.built += int(unsafe.Sizeof(record.Parser{}))
	if e.parsed == keptParsers {
		return new(record.Parser)
	}
	if e.parsed == len(e.parsers) {
		e.parsers = append(e.parsers, new(record.Parser))
	}
	e.parsed++
	return e.parsers[e.parsed-1]
}

// bytesOf returns the bytes of s, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
