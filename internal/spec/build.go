package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"path/filepath"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

// Built is a pipeline and what its file says about it.
type Built struct {
	*weir.Pipeline
	Outline Outline
	// Prints says that some sink is a terminal, a pipe or the like.
	Prints bool
	// Calls says that some step is async.
	Calls bool

	file        *File
	sources     []*stream // of those that have been added
	expressions []expression
	revision    hash.Hash
	// trials is nil, except in a rehearsal.
	trials map[string]*lookupTrial
}

// Outline is the shape of a pipeline. It holds no secret.
type Outline struct {
	Name       string `json:"name"`
	Sources    []Node `json:"sources"`
	Steps      []Node `json:"steps"`
	Sinks      []Node `json:"sinks"`
	DeadLetter string `json:"dead_letter,omitempty"`
}

// Node is a source or sink with its own steps, or a step.
type Node struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Steps       []Node `json:"steps,omitempty"`
}

type stream = weir.Stream[record.Record]

// Build returns the pipeline that f describes.
func (f *File) Build() *Built {
	b := f.build(nil, func(_ string, to recordSink) recordSink { return to })
	if f.DeadLetter != nil {
		to := f.DeadLetter.connector(f.dir)
		b.Outline.DeadLetter, b.Prints = to.Info().Description, b.Prints || to.Info().Ephemeral
		weir.DeadLetters(b.Pipeline, letterSink{to, to.Info().Learns || f.DeadLetter.ClickHouse != nil || f.DeadLetter.Postgres != nil})
	}
	return b
}

// build leaves the dead letter sink to its caller.
func (f *File) build(trials map[string]*lookupTrial, sinkFor func(name string, to recordSink) recordSink) *Built {
	b := &Built{Pipeline: f.settings(), Outline: Outline{Name: f.Name}, file: f, revision: sha256.New(), trials: trials}
	var streams []stream
	sources := named("source", f.Source, f.Sources)
	b.sources, b.Outline.Sources = make([]*stream, len(sources)), make([]Node, len(sources))
	timed := true
	for _, s := range sources {
		if in := b.source(s.name); len(f.joinsWith(s.name)) == 0 {
			streams, timed = append(streams, in), timed && s.value.Time != nil
		}
	}
	var all stream
	all, b.Outline.Steps = b.addSteps(weir.Merge(streams[0], streams[1:]...), stepsPlace{timed: timed}, f.Steps)
	only := f.Sink
	if only == nil && f.Sinks == nil {
		only = standardOutput()
	}
	for _, s := range named("sink", only, f.Sinks) {
		out, to := all, f.sinkOf(s)
		node := Node{Name: s.name, Description: to.Info().Description}
		if when := s.value.When; when != nil {
			out = b.addStep(out, s.scope+"when", when.node, stateless{filter(*when), []expression{*when}})
			node.Steps = []Node{{Name: s.scope + "when", Description: when.node.String()}}
		}
		out, steps := b.addSteps(out, stepsPlace{scope: s.scope, timed: timed}, s.value.Steps)
		node.Steps = append(node.Steps, steps...)
		if f.skipsTombstones(&s.value.target) {
			out = weir.Apply(out, skipTombstones, weir.Name(s.scope+"tombstones"), weir.PartOf(s.name))
		}
		weir.To(out, sinkFor(s.name, to), weir.Name(s.name))
		b.expressions = append(b.expressions, s.value.expressions()...)
		b.Outline.Sinks, b.Prints = append(b.Outline.Sinks, node), b.Prints || to.Info().Ephemeral
	}
	b.Revision = hex.EncodeToString(b.revision.Sum(nil))
	return b
}

// source adds a source and its own steps, unless it has before.
func (b *Built) source(name string) stream {
	sources := named("source", b.file.Source, b.file.Sources)
	i := slices.IndexFunc(sources, func(s entry[source]) bool { return s.name == name })
	if s := sources[i]; b.sources[i] == nil {
		from, at := b.file.sourceOf(s), stepsPlace{scope: s.scope, timed: s.value.Time != nil}
		if b.file.ordered() {
			at.merge = func(in stream) stream { return b.merge(in, s) }
		}
		in, steps := b.addSteps(weir.From(b.Pipeline, from, weir.Name(name)), at, s.value.Steps)
		b.sources[i], b.Outline.Sources[i] = &in, Node{name, from.Info().Description, steps}
	}
	return *b.sources[i]
}

func (f *File) settings() *weir.Pipeline {
	p := weir.New(f.Name)
	p.Dir, p.Delivery, p.SkipBadRecords = filepath.Join(f.dir, ".weir", f.Name), weir.Delivery(f.Delivery), f.OnError == "skip"
	p.CheckpointInterval, p.DrainTimeout = f.Checkpoint.Interval, f.Checkpoint.DrainTimeout
	p.StateCache = f.Limits.StateCache
	p.Memory, p.RecordSize, p.PendingBatches = f.Limits.Memory, int(f.Limits.RecordSize), f.Limits.PendingBatches
	if f.State != nil && f.State.Kafka != nil {
		c := *f.State.Kafka
		c.TLS = tlsIn(f.dir, c.TLS)
		p.State, p.Dir = kafka.State(c), cmp.Or(within(f.dir, f.State.Dir), p.Dir)
	} else if f.State != nil {
		p.State = weir.StateDir(within(f.dir, f.State.Dir))
	}
	return p
}

// entry is a source or sink. scope starts the names of its steps.
type entry[T any] struct {
	name, scope string
	value       *T
}

func named[T any](kind string, only *T, several config.Ordered[T]) []entry[T] {
	if only != nil {
		return []entry[T]{{kind, kind + ".", only}}
	}
	entries := make([]entry[T], len(several))
	for i, e := range several {
		entries[i] = entry[T]{e.Key.Raw, kind + "s." + e.Key.Raw + ".", &several[i].Value}
	}
	return entries
}

// stepsPlace is where a list of steps is.
type stepsPlace struct {
	scope string // starts their names
	timed bool   // all its sources have the key time
	// merge, if set, comes before the first keyed step, or else last.
	merge func(stream) stream
}

func (b *Built) addSteps(in stream, at stepsPlace, steps []step) (stream, []Node) {
	scope := at.scope
	nodes, numbers, unnamed := []Node{}, map[string]int{}, map[string]int{}
	for _, s := range steps {
		if kind, _ := s.body(); s.Name == "" {
			unnamed[kind]++
		}
	}
	for _, s := range steps {
		kind, body := s.body()
		name, text := s.Name, s.Node.Get(kind).String()
		asking, asks := body.(lookupStep)
		if asks { // its keys may hold secrets
			text, b.Calls = asking.description(), true
		}
		description := kind + ": " + text
		if name == "" {
			name, description = scope+kind, text
			// The count is in the name, so that after a step is inserted no dead letter enters at the wrong one.
			if numbers[kind]++; unnamed[kind] > 1 || slices.ContainsFunc(steps, func(s step) bool { return s.Name == name }) {
				name = fmt.Sprintf("%s#%d/%d", name, numbers[kind], unnamed[kind])
			}
		}
		if asks && b.file.standIns != nil {
			asking.standIn(b.file.standIns.lookup(name, kind, scope))
		}
		if asks && b.trials != nil {
			b.trials[name] = new(lookupTrial)
			body = asking.within(b.trials[name])
		}
		if _, plain := body.(stateless); !plain && at.merge != nil {
			in, at.merge = at.merge(in), nil
		}
		switch body := body.(type) {
		case *join:
			body.other, body.name = b.source(body.With), name
		case *window:
			body.name = name
		case *top:
			body.name = name
		case *dedupe:
			body.timed = at.timed
		}
		in = b.addStep(in, name, s.Node, body)
		nodes = append(nodes, Node{Name: name, Description: description})
	}
	if at.merge != nil {
		in = at.merge(in)
	}
	return in, nodes
}

func (b *Built) addStep(in stream, name string, text *config.Node, body stepBody) stream {
	fmt.Fprintln(b.revision, text.Expanded())
	b.expressions = append(b.expressions, body.expressions()...)
	return body.add(in, newRedactor(text), weir.Name(name))
}

// UseStateDir makes path the state directory. That changes where progress is kept
// only if it would be nowhere: what Kafka keeps stays there.
func (b *Built) UseStateDir(path string) {
	if plan, _ := b.Pipeline.Plan(); plan.Shared || b.file.State != nil && b.file.State.Kafka != nil {
		b.Dir = path
	} else {
		b.State = weir.StateDir(path)
	}
}

// Plan checks the pipeline as a whole.
func (b *Built) Plan() (weir.Plan, error) {
	plan, err := b.Pipeline.Plan()
	if err != nil {
		return plan, b.file.Node.FileError(err)
	}
	if plan.Shared {
		return plan, b.file.checkGroups()
	}
	return plan, nil
}

// Unseen returns a warning for each field that the steps have looked for and no
// record has had so far.
func (b *Built) Unseen() []string {
	var warnings []string
	for _, e := range b.expressions {
		warnings = append(warnings, e.unseen()...)
	}
	return warnings
}
