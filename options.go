package weir

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/status"
)

// Option adjusts a source, step or sink. A pipeline refuses one that is given to the wrong kind.
type Option func(*options)

type options struct {
	name    string
	partOf  string
	onTimer any
	engine.Settings
	engine.Limits
	ordering engine.Ordering
	outer    bool
	negative bool // a time of the ordering is

	// These name an option that was given, of those that only such steps take.
	forKeyed, forAsync, forOrdered, forTimed string
}

// The kinds of step that have options of their own.
const (
	processKind = "process"
	asyncKind   = "async"
	joinKind    = "join"
	windowKind  = "window"
	topKind     = "top"
	timeKind    = "time"
	orderKind   = "order"
)

var keyedKinds = []string{processKind, asyncKind, joinKind, windowKind, topKind}

// mostConcurrency is far past what a process can have connections for.
const mostConcurrency = 1 << 20

func (p *Pipeline) options(kind string, opts []Option) options {
	o := options{Limits: engine.Limits{Concurrency: 64, Timeout: 30 * time.Second, Retries: -1}}
	o.ordering = engine.Ordering{OutOfOrder: -1, Idle: time.Minute, Future: time.Hour}
	for _, apply := range opts {
		apply(&o)
	}
	switch name := o.nameOr(kind); {
	case o.forAsync != "" && kind != asyncKind:
		p.refuse("%s: %s is for Async and ProcessAsync", name, o.forAsync)
	case o.partOf != "" && slices.Contains(append([]string{"source", "sink", timeKind, orderKind}, keyedKinds...), kind):
		p.refuse("%s: PartOf is for stateless steps", name)
	case o.outer && kind != joinKind:
		p.refuse("%s: LeftJoin is for JoinTable and JoinWithin", name)
	case o.Version != "" && !slices.Contains(keyedKinds, kind):
		p.refuse("%s: Version is for keyed steps", name)
	case o.forKeyed != "" && kind != asyncKind && kind != processKind:
		p.refuse("%s: %s is for Process, Async and ProcessAsync", name, o.forKeyed)
	case o.forTimed != "" && kind != timeKind:
		p.refuse("%s: %s is for Timed", name, o.forTimed)
	case o.forOrdered != "" && kind != timeKind && kind != orderKind:
		p.refuse("%s: %s is for Timed and Ordered", name, o.forOrdered)
	case o.Concurrency < 1 || o.Concurrency > mostConcurrency:
		p.refuse("%s: the concurrency must be from 1 to %d", name, mostConcurrency)
	case !(o.Rate >= 0) || o.QueueBytes < 0 || o.Timeout < 0 || o.negative:
		p.refuse("%s: a rate, size or time is negative", name)
	}
	return o
}

func (o *options) nameOr(kind string) string { return cmp.Or(o.name, kind) }

// Name names a source, step or sink in errors, dead letters, metrics and saved
// state. The default is its kind: "source" and "source#2"; "map" or, of several,
// "map#1/2" and "map#2/2". So if a step is inserted, dead letters and state are refused and
// do not go to the wrong one.
func Name(name string) Option { return func(o *options) { o.name = name } }

// PartOf shows a stateless step as a part of the named step or sink, which it comes just before, or of the
// keyed step that it follows. [Pipeline.Status] and [Pipeline.Sample] then take them for one.
func PartOf(name string) Option { return func(o *options) { o.partOf = name } }

// Version stands for what a keyed step's state means. Change it when saved state can no longer
// serve the step, as with another key: a run then refuses that state. It also lets a step that
// has a new name find its state.
func Version(version string) Option {
	return func(o *options) { o.Version = version }
}

// OnTimer gives a keyed step the function for the timers of [Call.SetTimer]. Its calls take
// their turn among those for the key's records.
func OnTimer[K, Out any](f func(c *Call[K, Out], name string) error) Option {
	return func(o *options) { o.onTimer, o.forKeyed = f, "OnTimer" }
}

// EventTime puts a keyed step's timers and expiry on event time. A timer then fires when the watermark
// reaches it or the input ends for good, and state lasts until the watermark is that far past the record that wrote it.
// It suits a few timers for each key.
func EventTime() Option {
	return func(o *options) { o.EventTime, o.forKeyed = true, "EventTime" }
}

// OnStart has each run call start before a keyed step's first call, and stop, unless that is
// nil, after its last. Transient errors are retried, and any other stops the run.
func OnStart(start func(context.Context) (stop func(), err error)) Option {
	return func(o *options) { o.OnStart, o.forKeyed = start, "OnStart" }
}

// Concurrency is the most calls that an async step has under way: by default 64. One that waits for
// the rate or for a retry counts.
func Concurrency(calls int) Option {
	return func(o *options) { o.Concurrency, o.forAsync = calls, "Concurrency" }
}

// Rate is the most attempts that an async step starts in a second. By default, and with 0, there is no limit.
func Rate(perSecond float64) Option {
	return func(o *options) { o.Rate, o.forAsync = perSecond, "Rate" }
}

// QueueBytes is the memory for an async step's unfinished records, past which the pipeline takes in no
// further batch. It bounds how far other keys can get ahead of a slow one. By default the async
// steps share a quarter of [Pipeline.Memory].
func QueueBytes(bytes int64) Option {
	return func(o *options) { o.QueueBytes, o.forAsync = bytes, "QueueBytes" }
}

// Timeout bounds each attempt of an async step: by default 30 s, and with 0 not at all. An attempt
// that takes longer has failed with a transient error, whatever it returns. Its context is done
// by then, but the next attempt waits for it to return.
func Timeout(d time.Duration) Option {
	return func(o *options) { o.Timeout, o.forAsync = d, "Timeout" }
}

// Retries is how often an async step tries again after a transient error, before that makes a
// bad record. By default, and with a negative number, there is no end, so that an outage does not
// turn the input into dead letters.
func Retries(n int) Option { return func(o *options) { o.Retries, o.forAsync = n, "Retries" } }

// Listen has an async step tell f of each transition of each event, in order and one at a time.
// The step waits for f.
func Listen(f func(status.Transition)) Option {
	return func(o *options) { o.Listen, o.forAsync = f, "Listen" }
}
