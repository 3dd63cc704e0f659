// Package window groups a keyed step's records by event time.
//
// Time is cut into slices, and all that is kept is an accumulator for each key and slice:
//
//	shape.go    says which slice a time is in, and which windows a slice is in
//	combine.go  folds a batch into partial accumulators, before the shuffle
//	step.go     adds bundles of those to their owners' slices, and closes windows on timers
//	slices.go   stores an owner's slices
//	pile.go     stores a slice's accumulators, in pieces if they are many or large
//	table.go    merges them by key
//
// A tumbling window is one slice, and hopping windows share theirs. A session's slices are as long
// as its gap, so all records of one are in the same session, which can go on only in the next.
package window

import (
	"errors"
	"fmt"
	"time"
)

// Limits of a shape. The first leaves room in 64 bits of nanoseconds.
const (
	longest     = 3660 * 24 * time.Hour
	mostOverlap = 20_000
)

// Shape says which windows there are. The zero Shape has one, which the end of the input closes.
type Shape struct {
	size, every int64 // a session's gap is both
	width       int64 // of a slice
	offset      int64 // of slices and windows from the epoch
	session     bool
}

// Hop returns windows of a size that start at each multiple of every.
func Hop(size, every time.Duration) (Shape, error) {
	switch {
	case size <= 0 || every <= 0:
		return Shape{}, errors.New("a window's times must be above 0")
	case size > longest:
		return Shape{}, fmt.Errorf("a window's size or gap may be up to %d days", longest/(24*time.Hour))
	case every > size:
		return Shape{}, fmt.Errorf("windows of %v that start every %v would leave records out; every may be up to the size", size, every)
	case size/every > mostOverlap:
		return Shape{}, fmt.Errorf("each record would be in %d windows, and the limit is %d; start them less often", size/every, mostOverlap)
	}
	width := every
	for rest := size % every; rest != 0; {
		width, rest = rest, width%rest
	}
	return Shape{size: int64(size), every: int64(every), width: int64(width)}, nil
}

// Session returns windows that each end a gap after their last record.
func Session(gap time.Duration) (Shape, error) {
	s, err := Hop(gap, gap)
	s.session = true
	return s, err
}

// Results returns the shape that has a window for the results of each of s's. Sessions have no end
// in common, so for them that is the zero Shape.
func (s Shape) Results() Shape {
	if s.session || s.Whole() {
		return Shape{}
	}
	return Shape{size: s.every, every: s.every, width: s.every, offset: (s.offset + s.size) % s.every}
}

// Whole reports whether s is the zero Shape.
func (s Shape) Whole() bool { return s.size == 0 }

// String differs between shapes.
func (s Shape) String() string {
	switch size := time.Duration(s.size); {
	case s.Whole():
		return "whole"
	case s.session:
		return fmt.Sprint("session ", size)
	case s.offset != 0:
		return fmt.Sprint("tumble ", size, " from ", time.Duration(s.offset))
	case s.size == s.every:
		return fmt.Sprint("tumble ", size)
	default:
		return fmt.Sprint("hop ", size, " every ", time.Duration(s.every))
	}
}

func floorDivide(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// slice returns the number of the slice that t is in.
func (s Shape) slice(t int64) int64 { return floorDivide(t-s.offset, s.width) }

// start returns a slice's first instant.
func (s Shape) start(slice int64) int64 { return slice*s.width + s.offset }

// lastEnd returns the end of the last window that t is in.
func (s Shape) lastEnd(t int64) int64 {
	if s.session {
		return t + s.size
	}
	return floorDivide(t-s.offset, s.every)*s.every + s.offset + s.size
}

// firstEnd returns the end of the first window that t is in, unless that is a session.
func (s Shape) firstEnd(t int64) int64 { return s.lastEnd(t-s.size) + s.every }

func (s Shape) reach(t int64) int64 { return s.lastEnd(t) - 1 }

// late reports whether a window that t belongs in may have closed.
func (s Shape) late(t, watermark int64) bool {
	return t < watermark && (s.session || s.firstEnd(t) <= watermark)
}
