package weir

import (
	"context"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/keep"
	"github.com/weir/weir/record"
)

// Keyed is a stream whose records each have a key, for [Process], [ProcessAsync] and [Async].
type Keyed[K, T any] struct {
	stream Stream[T]
	key    connector.Derive[T, K]
}

// KeyBy gives each record a key: a number, text, a time, a [record.Value], or a struct or
// array of such. It may take up to 64 KiB.
func KeyBy[K, T any](in Stream[T], key func(T) K) Keyed[K, T] { return KeyFrom(in, byKept(key)) }

// byKept is like [connector.By], but gives f a record that is safe to keep.
func byKept[T, V any](f func(T) V) connector.Derive[T, V] {
	kept := keep.Func[T]()
	return connector.By(func(v T) V { return f(kept(v)) })
}

// KeyFrom is like [KeyBy], for keys that need scratch space, can fail, or come from a record's origin.
// The record may borrow memory until the call for it returns.
func KeyFrom[K, T any](in Stream[T], key connector.Derive[T, K]) Keyed[K, T] {
	return Keyed[K, T]{in, key}
}

// Unordered gives each record a null key, so that an async step keeps no order among them.
func Unordered[T any](in Stream[T]) Keyed[record.Value, T] {
	return KeyFrom(in, connector.By(func(T) record.Value { return record.Value{} }))
}

// Process calls f for each record, with its key's state. One key's calls come one at a time
// and in their lane's order, and other keys' on other cores. The results keep the order of the input.
//
// A call that fails leaves no result and no change to state. While one runs, the step takes no
// further batch, so work that waits belongs in [ProcessAsync].
func Process[K, In, Out any](in Keyed[K, In], f func(*Call[K, Out], In) error, opts ...Option) Stream[Out] {
	return addKeyed(in, processKind, f, opts)
}

// ProcessAsync is like [Process], but many calls run at once, and results go on as their calls
// return. A key's next call starts only once the last has returned and its results and writes
// are applied. Records whose key is null or a nil pointer have no order and no state.
//
// Checkpoints do not wait for calls. They save the records that are unfinished, which the next
// run calls f with again; so state and results are exact, and what f does elsewhere happens at
// least once. See [IdempotencyKey].
func ProcessAsync[K, In, Out any](in Keyed[K, In], f func(*Call[K, Out], In) error, opts ...Option) Stream[Out] {
	return addKeyed(in, asyncKind, f, opts)
}

// Async is [ProcessAsync] for a function that needs no state and has one result.
func Async[K, In, Out any](in Keyed[K, In], f func(context.Context, In) (Out, error), opts ...Option) Stream[Out] {
	return ProcessAsync(in, func(c *Call[K, Out], v In) error {
		out, err := f(c.Context(), v)
		c.Emit(out)
		return err
	}, opts...)
}

// IdempotencyKey returns a UUID for the async call that ctx belongs to, and otherwise "". It is
// the same at each attempt and after a crash, and differs between records, steps and fresh starts.
func IdempotencyKey(ctx context.Context) string { return engine.IdempotencyKey(ctx) }

func addKeyed[K, In, Out any](in Keyed[K, In], kind string, f func(*Call[K, Out], In) error, opts []Option) Stream[Out] {
	p, out := in.stream.pipeline, after[Out](in.stream)
	o := p.options(kind, opts)
	step := &engine.Keyed[K, In, Out]{
		Key:      in.key,
		OnRecord: func(c *engine.Call[K, Out], v In) error { return f((*Call[K, Out])(c), v) },
		Settings: o.Settings,
	}
	if kind == asyncKind {
		step.Async, p.async = &o.Limits, true
	}
	if onTimer, ok := o.onTimer.(func(*Call[K, Out], string) error); ok {
		step.OnTimer = func(c *engine.Call[K, Out], name string) error { return onTimer((*Call[K, Out])(c), name) }
	} else if o.onTimer != nil {
		p.refuse("%s: OnTimer was given a %T, but the step needs a %T", o.nameOr(kind), o.onTimer, onTimer)
	}
	if o.EventTime {
		in.stream.needsTime(o.nameOr(kind))
	}
	in.stream.consume()
	// A timer on the wall clock has no event time to give to its results.
	out.timed = out.timed && (o.EventTime || o.onTimer == nil)
	if added := stage(&out, o.nameOr(kind), step); added != nil {
		out.node.From(added.Enter(engine.AddStep(&p.graph, in.stream.node, o.name, step.Inlet)))
		p.nameStep(added.Step, kind)
	}
	return out
}

// stage adds a keyed step that leads to out, whose Step the caller is to set; or it refuses, and returns nil.
func stage[K, In, Out any](out *Stream[Out], name string, step *engine.Keyed[K, In, Out]) *engine.KeyedStep {
	p := out.pipeline
	step.Parted = out.parted
	added, err := engine.AddKeyed(&p.graph, out.node, step, out.keyed, out.last)
	if err != nil {
		p.refuse("%s: %w", name, err)
		return nil
	}
	p.stateful, out.keyed, out.last = true, append(slices.Clip(out.keyed), added), []*engine.KeyedStep{added}
	return added
}
