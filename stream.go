package weir

import (
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/window"
	"github.com/weir/weir/internal/keep"
)

// Stream is the records at one point of a pipeline. Any number of steps and sinks
// may take it. They all get the same values, so none may change what a value
// points to.
type Stream[T any] struct {
	pipeline *Pipeline
	node     *engine.Stream[T]
	sources  []*sourceNode
	keyed    []*engine.KeyedStep // that its records may have passed
	last     []*engine.KeyedStep // that they come from directly, and nil for the sources
	unmerged []*sourceNode       // whose records come here without having passed the merge
	timed    bool                // all its records have an event time
	ranked   bool                // some have lost theirs in a Top
	parted   bool                // they come by ways with different keyed steps
	windows  window.Shape        // has a window for the results of each one before, for Top
}

func after[Out, In any](in Stream[In]) Stream[Out] {
	return Stream[Out]{in.pipeline, new(engine.Stream[Out]), in.sources, in.keyed, in.last, in.unmerged, in.timed, in.ranked, in.parted, in.windows}
}

// include makes s the stream of other's records too.
func include[T, Other any](s *Stream[T], other Stream[Other]) {
	s.sources, s.keyed = slices.Concat(s.sources, other.sources), slices.Concat(s.keyed, other.keyed)
	s.unmerged, s.timed = slices.Concat(s.unmerged, other.unmerged), s.timed && other.timed
	s.last, s.ranked = slices.Concat(s.last, other.last), s.ranked || other.ranked
}

// From adds a source to p.
func From[T any](p *Pipeline, source connector.Source[T], opts ...Option) Stream[T] {
	node := &sourceNode{name: p.claim("source", p.options("source", opts).name), SourceInfo: source.Info()}
	node.resetter, _ = source.(connector.Resetter)
	p.sources = append(p.sources, node)
	sources := []*sourceNode{node}
	return Stream[T]{pipeline: p, node: engine.AddSource(&p.graph, node.name, source), sources: sources, last: []*engine.KeyedStep{nil}, unmerged: sources}
}

// To writes the records of in to a sink.
func To[T any](in Stream[T], sink connector.Sink[T], opts ...Option) {
	p := in.pipeline
	name := p.claim("sink", p.options("sink", opts).name)
	p.sinks = append(p.sinks, sinkNode{name, sink.Info()})
	in.consume()
	engine.AddSink(&p.graph, in.node, name, sink)
	for _, source := range in.sources {
		source.used = true
	}
}

// DeadLetters makes p write its bad records to a sink, and go on.
func DeadLetters(p *Pipeline, sink connector.Sink[connector.DeadLetter]) {
	p.letters = &sinkNode{p.claim("sink", "dead_letter"), sink.Info()}
	p.graph.SetDeadLetters(p.letters.name, sink)
}

// Map replaces each record by f's result.
func Map[In, Out any](in Stream[In], f func(In) (Out, error), opts ...Option) Stream[Out] {
	kept := keep.Func[In]()
	return apply(in, "map", opts, func(_ connector.Origin, emit func(Out)) func(In) error {
		return func(v In) error {
			out, err := f(kept(v))
			if err == nil {
				emit(out)
			}
			return err
		}
	})
}

// FlatMap replaces each record by f's results.
func FlatMap[In, Out any](in Stream[In], f func(In) ([]Out, error), opts ...Option) Stream[Out] {
	kept := keep.Func[In]()
	return apply(in, "flat_map", opts, func(_ connector.Origin, emit func(Out)) func(In) error {
		return func(v In) error {
			results, err := f(kept(v))
			if err != nil {
				return err
			}
			for _, out := range results {
				emit(out)
			}
			return nil
		}
	})
}

// Filter keeps the records that match.
func Filter[T any](in Stream[T], match func(T) bool, opts ...Option) Stream[T] {
	matching, _ := branch(in, "filter", opts, match)
	return matching
}

// Branch divides a stream into the records that match and the rest.
func Branch[T any](in Stream[T], match func(T) bool, opts ...Option) (matching, rest Stream[T]) {
	return branch(in, "branch", opts, match)
}

func branch[T any](in Stream[T], kind string, opts []Option, match func(T) bool) (matching, rest Stream[T]) {
	kept := keep.Func[T]()
	matching, rest = after[T](in), after[T](in)
	addStep(in, kind, opts, func(w *engine.Worker) func(T) error {
		yes, no := matching.node.Emitter(w), rest.node.Emitter(w)
		return func(v T) error {
			if match(kept(v)) {
				yes(v)
			} else {
				no(v)
			}
			return nil
		}
	}, matching, rest)
	return matching, rest
}

// Merge returns the records of several streams of one pipeline. Each lane keeps
// its order, unless its records part ways at a keyed step; lanes have none among them.
func Merge[T any](first Stream[T], others ...Stream[T]) Stream[T] {
	if len(others) == 0 {
		return first
	}
	out := after[T](first)
	first.node.Feed(out.node)
	for _, in := range others {
		if in.pipeline == first.pipeline {
			in.node.Feed(out.node)
			out.parted = out.parted || in.parted || !slices.Equal(in.keyed, first.keyed)
			if include(&out, in); in.windows != out.windows {
				out.windows = window.Shape{}
			}
		} else {
			first.pipeline.refuse("Merge was given a stream of another pipeline")
		}
	}
	return out
}

// Apply is the step that the others are made of, for work that needs scratch
// space, must not allocate, or asks where a record came from.
//
// Each worker calls build once, and then the function that it returned for each
// record. That may call emit any number of times or, if it has not yet, fail. The
// record may borrow memory until the function returns, and what it emits may do
// so until emit returns; but before a keyed step or [Timed] only strings, byte slices
// and the types of package record may, since no others are copied.
func Apply[In, Out any](in Stream[In], build func(from connector.Origin, emit func(Out)) func(In) error, opts ...Option) Stream[Out] {
	return apply(in, "apply", opts, build)
}

func apply[In, Out any](in Stream[In], kind string, opts []Option, build func(connector.Origin, func(Out)) func(In) error) Stream[Out] {
	out := after[Out](in)
	addStep(in, kind, opts, func(w *engine.Worker) func(In) error {
		return build(w, out.node.Emitter(w))
	}, out)
	return out
}

func addStep[In, Out any](in Stream[In], kind string, opts []Option, build func(*engine.Worker) func(In) error, outs ...Stream[Out]) {
	p := in.pipeline
	o := p.options(kind, opts)
	step := engine.AddStep(&p.graph, in.node, o.name, build)
	step.PartOf = o.partOf
	for _, out := range outs {
		out.node.From(step)
	}
	p.nameStep(step, kind)
}
