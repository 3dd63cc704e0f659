// Package engine runs pipelines.
//
// Start at [Graph], which describes one, and [Run]. A batch takes this way:
//
//	lane.go       a goroutine per lane passes the gate, takes budget and polls
//	worker.go     any worker decodes it, runs all steps and encodes for the sinks
//	sequencer.go  batches go back into their lane's order, with barriers between
//	merger.go     or those of ordered lanes are interleaved, record by record,
//	admit.go      and are handed on, if the keyed steps have room
//	stage.go      each keyed step takes its records, which shuffle.go has packed,
//	tasks.go      to the tasks that own their keys (and firing.go),
//	queue.go      or to an async step's queues, calls.go and finalize.go,
//	harvest.go    and workers run the steps that follow on the results
//	output.go     one goroutine writes the batches
//	commit.go     and takes a checkpoint at each barrier
//	host.go       sinks that work on after a write report back
//
// meter.go, status.go, nodes.go, busy.go and sample.go are for those who watch a run.
// epoch.go says what differs when the pipeline runs as several processes.
package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/status"
)

// Graph is a pipeline's sources, steps and sinks. Each has a name, and the
// caller keeps those of sources, and those of steps and sinks, distinct.
type Graph struct {
	sources []*source
	steps   []*Step // sinks too
	keyed   []*KeyedStep
	sinks   []*sink
	letters *sink
}

// Step is a step of a graph.
type Step struct {
	// Name may change until the graph runs.
	Name string
	// PartOf may name another that it is shown as a part of.
	PartOf string
	// replay feeds the step a record that a dead letter holds.
	replay func(w *Worker, record []byte) error
	node
}

// Stream is a point in a graph that records of one type pass. The zero Stream
// leads nowhere.
type Stream[T any] struct {
	point
	consumers []func(*Worker) func(T)
}

// Emitter returns the function that takes a record from s through all that
// follows, on w.
func (s *Stream[T]) Emitter(w *Worker) func(T) {
	return built(w, s, func() func(T) {
		consumers := make([]func(T), len(s.consumers))
		for i, build := range s.consumers {
			consumers[i] = build(w)
		}
		emit := fanOut(w, consumers)
		if s.taken || s.of == nil || len(consumers) == 0 {
			return emit
		}
		p := w.probe(s.of)
		return func(v T) {
			if p.records++; p.watched.Load() {
				offer(p.node, w.Meta().Position(), v)
			}
			emit(v)
		}
	})
}

// Feed makes the records of s pass next as well.
func (s *Stream[T]) Feed(next *Stream[T]) {
	s.consumers, next.merged = append(s.consumers, next.Emitter), append(next.merged, &s.point)
}

// built makes a node's function once for each worker.
//
//go:noinline // or its closure would inline nothing
func built[T any](w *Worker, node any, build func() func(T)) func(T) {
	f, ok := w.chain[node].(func(T))
	if !ok {
		f = build()
		w.chain[node] = f
	}
	return f
}

// fanOut counts a record as filtered only if no consumer has a use for it.
//
//go:noinline // or its closure would inline nothing
func fanOut[T any](w *Worker, consumers []func(T)) func(T) {
	if len(consumers) == 1 {
		return consumers[0]
	}
	return func(v T) {
		start := w.tally
		for _, consume := range consumers {
			before := w.tally
			if consume(v); w.tally.kept == before.kept {
				w.tally = before
			}
		}
		if w.tally == start {
			w.tally.filtered++
		}
	}
}

// AddStep adds a step that takes the records of in. Each worker calls build once,
// and the result for each record. That passes what it makes to the emitters of
// other streams, or else it may fail.
func AddStep[T any](g *Graph, in *Stream[T], name string, build func(*Worker) func(T) error) *Step {
	s := &Step{Name: name, node: node{kind: status.StepNode, inputs: []*point{&in.point}}}
	first := !in.taken
	in.taken = true
	consumer := func(w *Worker) func(T) {
		return built(w, s, func() func(T) {
			var counted *node
			if first {
				counted = in.of
			}
			return guarded(w, s.Name, w.probe(counted), build(w))
		})
	}
	s.replay = func(w *Worker, record []byte) error {
		var v T
		if err := json.Unmarshal(record, &v); err != nil {
			return err
		}
		consumer(w)(v)
		return nil
	}
	g.steps, in.consumers = append(g.steps, s), append(in.consumers, consumer)
	return s
}

// guarded sees to it that every record that enters a step is accounted for. It does the
// work of the probe before it too, which spares each record a call.
//
//go:noinline // or its closure would inline nothing
func guarded[T any](w *Worker, name string, p *probe, apply func(T) error) func(T) {
	return func(v T) {
		if w.err != nil {
			return
		}
		if p.records++; p.watched.Load() {
			offer(p.node, w.Meta().Position(), v)
		}
		before := w.tally
		if err := fault.Apply(apply, v); err != nil && !recovers(w, name, before, err, apply, v) {
			return
		}
		if w.tally == before {
			w.tally.filtered++
		}
	}
}

// recovers deals with a step's error, and reports whether a later attempt succeeded.
func recovers[T any](w *Worker, name string, before tally, err error, apply func(T) error, v T) bool {
	final := func(err error) error {
		if err != nil && w.tally.kept != before.kept {
			return fault.Mark(fmt.Errorf("%w, after the step had passed records on", err), fault.Fatal)
		}
		return err
	}
	err = w.run.retry(w.job.ctx, name, final(err), func() error { return final(fault.Apply(apply, v)) })
	if err != nil {
		w.fail(recordLetter(name, w.Meta(), err, v), err)
	}
	return err == nil
}

// Check reports what keeps g from running.
func (g *Graph) Check() error {
	switch {
	case len(g.sources) == 0:
		return errors.New("the pipeline has no source")
	case len(g.sinks) == 0:
		return errors.New("the pipeline has no sink")
	}
	writers := map[string]string{}
	for _, s := range g.allSinks() {
		if other, taken := writers[s.info.Path]; taken && s.info.Path != "" {
			return fmt.Errorf("%s and %s both write to %s; give each its own path", other, s.name, s.info.Description)
		}
		writers[s.info.Path] = s.name
	}
	return nil
}

// allSinks returns the sinks and then, if there is one, the dead letter sink.
func (g *Graph) allSinks() []*sink {
	if g.letters == nil {
		return g.sinks
	}
	return append(g.sinks[:len(g.sinks):len(g.sinks)], g.letters)
}
