package weir

import (
	"slices"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
)

// Timed gives each record its event time, and has the lanes of its sources take part in the pipeline's
// ordered merge. That releases records by [Priority], then by time plus [HoldFor], then by source, lane
// and position; and only once every lane that is not at its head has shown its next record.
//
// All of a source's records must come here, before any sink or keyed step.
func Timed[T any](in Stream[T], timeOf func(T) time.Time, opts ...Option) Stream[T] {
	return TimedFrom(in, byKept(timeOf), opts...)
}

// TimedFrom is like [Timed], for times that need scratch space, can fail, or come from a record's origin.
// The record may borrow memory until the call for it returns.
func TimedFrom[T any](in Stream[T], timeOf connector.Derive[T, time.Time], opts ...Option) Stream[T] {
	return order(in, timeKind, timeOf, opts)
}

// Ordered is like [Timed] for records that have no time. Within their priority they come before all that have one.
func Ordered[T any](in Stream[T], opts ...Option) Stream[T] { return order(in, orderKind, nil, opts) }

func order[T any](in Stream[T], kind string, timeOf connector.Derive[T, time.Time], opts []Option) Stream[T] {
	p, out := in.pipeline, after[T](in)
	o := p.options(kind, opts)
	if len(in.keyed) > 0 || len(in.unmerged) < len(in.sources) {
		p.refuse("%s: the records have passed a keyed step or the merge already; call Timed or Ordered once, before those", o.nameOr(kind))
	}
	for i, source := range in.unmerged {
		if source.ordering != nil && !slices.Contains(in.unmerged[:i], source) {
			p.refuse("%s: the source %q is timed or ordered twice; do that once, and branch after it", o.nameOr(kind), source.name)
		}
		source.ordering = new(o.ordering)
		if source.ordering.Timed = timeOf != nil; source.Live && o.ordering.OutOfOrder < 0 {
			source.ordering.OutOfOrder = 10 * time.Second
		}
		p.graph.Order(source.name, source.ordering)
	}
	out.unmerged, out.timed = nil, timeOf != nil
	p.nameStep(engine.AddOrdered(&p.graph, in.node, out.node, o.name, timeOf), kind)
	return out
}

// consume notes that a sink or keyed step takes s.
func (s Stream[T]) consume() {
	for _, source := range s.unmerged {
		source.bypasses = true
	}
}

// needsTime refuses a step whose input may have no event time.
func (s Stream[T]) needsTime(step string) {
	if !s.timed && s.ranked {
		s.pipeline.refuse("%s needs event time, which the results of top lack unless it is behind tumbling or hopping windows; put it before the top", step)
	} else if !s.timed {
		s.pipeline.refuse("%s needs event time; give its sources that with Timed", step)
	}
}

// Priority makes the merge release a source's records before any of a lower priority. The default is 0.
func Priority(priority int) Option {
	return func(o *options) { o.ordering.Priority, o.forOrdered = priority, "Priority" }
}

// HoldFor keeps each record back until the wall clock is that far past its time. Meanwhile those of lower priorities pass.
func HoldFor(d time.Duration) Option {
	return func(o *options) { o.ordering.Hold, o.forTimed, o.negative = d, "HoldFor", o.negative || d < 0 }
}

// MaxOutOfOrder is how far a lane's watermark stays behind the latest time that it has had. By default that
// is 10 s for live input. Input that ends has no watermark before its end, and so no late records.
func MaxOutOfOrder(d time.Duration) Option {
	return func(o *options) {
		o.ordering.OutOfOrder, o.forTimed, o.negative = d, "MaxOutOfOrder", o.negative || d < 0
	}
}

// Idle is how long a lane may be silent at its head before it no longer holds the watermark: by default 1 minute.
func Idle(d time.Duration) Option {
	return func(o *options) { o.ordering.Idle, o.forTimed, o.negative = d, "Idle", o.negative || d < 0 }
}

// MaxFuture is how far ahead of the wall clock a record's time is believed: by default 1 hour. A record that is
// further ahead keeps its time, but waits for no other and moves no watermark.
func MaxFuture(d time.Duration) Option {
	return func(o *options) { o.ordering.Future, o.forTimed, o.negative = d, "MaxFuture", o.negative || d < 0 }
}
