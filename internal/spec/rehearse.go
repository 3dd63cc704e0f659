package spec

import (
	"context"
	"fmt"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/record"
)

type sample = rehearsal.Sample[record.Record]

// Rehearsal is a pipeline that writes nothing and keeps no progress. Its sinks
// keep their first records for [Rehearsal.TrySinks].
type Rehearsal struct {
	*Built
	sinks   []*sampler
	letters recordSink
	bad     func(connector.DeadLetter)

	mu     sync.Mutex
	wanted int
	enough func()
}

// Rehearse is like Build. It calls enough once each sink has size records, and
// bad for each bad record, one call at a time.
func (f *File) Rehearse(size int, enough func(), bad func(connector.DeadLetter)) *Rehearsal {
	r := &Rehearsal{bad: bad, enough: enough}
	f.deafen(true)
	defer f.deafen(false)
	r.Built = f.build(map[string]*lookupTrial{}, func(name string, to recordSink) recordSink {
		s := &sampler{rehearsal: r, name: name, real: to, limit: size}
		r.sinks, r.wanted = append(r.sinks, s), r.wanted+size
		return s
	})
	letters := letterStandIn{Sink: connector.SinkFunc("", func(_ context.Context, letters []connector.DeadLetter) error {
		for _, letter := range letters {
			bad(letter)
		}
		return nil
	})}
	if f.DeadLetter != nil {
		r.letters = f.DeadLetter.connector(f.dir)
		letters.path = r.letters.Info().Path
	}
	weir.DeadLetters(r.Pipeline, letters)
	r.State, r.Delivery = weir.StateInMemory(), ""
	return r
}

// StepNotes says, by the steps' names, what the run has left out.
func (r *Rehearsal) StepNotes() map[string]string {
	notes := map[string]string{}
	for name, trial := range r.trials {
		if note := trial.note(); note != "" {
			notes[name] = note
		}
	}
	return notes
}

// Trial is what a real sink makes of its samples.
type Trial struct {
	Sink  string
	Good  []record.Record
	Notes []string
}

// TrySinks follows the run. plan is that of the real pipeline.
func (r *Rehearsal) TrySinks(ctx context.Context, plan weir.Plan) ([]Trial, error) {
	try := func(name string, to recordSink, samples []sample) (Trial, error) {
		trial, refused := Trial{Sink: name}, map[int]bool{}
		var err error
		if rehearser, ok := to.(rehearsal.Sink[record.Record]); ok {
			env := connector.SinkEnv{Pipeline: r.Outline.Name, ExactlyOnce: plan.Delivery[name] == weir.ExactlyOnce, Processes: plan.Partitions, Log: r.Log}
			trial.Notes, err = rehearser.Rehearse(ctx, env, samples, func(i int, cause error) {
				refused[i] = true
				r.bad(connector.DeadLetter{Error: cause.Error(), Step: name, Position: samples[i].From.Position()})
			})
		}
		if err != nil {
			return trial, fmt.Errorf("%s: %w", name, err)
		}
		for i, s := range samples {
			if !refused[i] {
				trial.Good = append(trial.Good, s.Value)
			}
		}
		return trial, nil
	}
	var trials []Trial
	for _, s := range r.sinks {
		trial, err := try(s.name, s.real, s.samples)
		if err != nil {
			return nil, err
		}
		trials = append(trials, trial)
	}
	_, err := try("dead_letter", r.letters, nil)
	return trials, err
}

// sampler stands in for a sink. It keeps that one's path, so that the sources
// leave the file alone as they would in a run.
type sampler struct {
	rehearsal *Rehearsal
	name      string
	real      recordSink
	limit     int
	samples   []sample
}

func (s *sampler) Info() connector.SinkInfo { return connector.SinkInfo{Path: s.real.Info().Path} }

func (s *sampler) Open(context.Context, connector.SinkEnv) (connector.Writer[record.Record], error) {
	return s, nil
}

func (s *sampler) NewBuffer() connector.Buffer[record.Record]    { return &sampleBuffer{to: s} }
func (s *sampler) Prepare(context.Context, bool) ([]byte, error) { return nil, nil }
func (s *sampler) Finish(context.Context, []byte) error          { return nil }
func (s *sampler) Close() error                                  { return nil }

type sampleBuffer struct {
	to      *sampler
	samples []sample
}

func (b *sampleBuffer) Add(r record.Record, from connector.Origin) error {
	if len(b.samples) < b.to.limit {
		b.samples = append(b.samples, sample{Value: r.Clone(), From: from.Meta()})
	}
	return nil
}

func (b *sampleBuffer) Len() int           { return len(b.samples) }
func (b *sampleBuffer) Seal() (int, error) { return 0, nil }
func (b *sampleBuffer) Reset()             { b.samples = nil }

func (b *sampleBuffer) Write(context.Context, func(record.Record, connector.Meta, error)) error {
	r := b.to.rehearsal
	r.mu.Lock()
	defer r.mu.Unlock()
	n := min(len(b.samples), b.to.limit-len(b.to.samples))
	b.to.samples = append(b.to.samples, b.samples[:n]...)
	if r.wanted -= n; r.wanted == 0 {
		r.enough()
	}
	return nil
}

type letterStandIn struct {
	path string
	connector.Sink[connector.DeadLetter]
}

func (s letterStandIn) Info() connector.SinkInfo { return connector.SinkInfo{Path: s.path} }
