package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine/checkpoint"
)

// CacheKey is set in a state directory that is the cache of a [Cluster].
var CacheKey = checkpoint.Key{Kind: checkpoint.Cache, Name: "of"}

func sinkKey(name string) checkpoint.Key {
	return checkpoint.Key{Kind: checkpoint.Sink, Node: name, Name: "prepared"}
}

// start restores the last checkpoint, opens everything, and commits a checkpoint
// that claims the outputs. Until that one, nothing saved has changed.
func (r *Run) start(own func(closeIt func() error)) ([]reader, error) {
	open := r.config.State
	if open == nil {
		open = checkpoint.Temporary()
	}
	var cache int64
	if len(r.stages) > 0 {
		cache = r.config.StateCache / 2 // the shards get the rest
	}
	var err error
	if r.authority, err = open(r.ctx, cache); err != nil {
		return nil, err
	}
	own(r.authority.Close)
	restored, err := r.authority.Restore()
	if err != nil {
		return nil, err
	}
	adopt := r.adoptAlone
	if r.epoch != nil {
		adopt = r.adoptPartitions
	}
	saved, forgotten, err := adopt(restored)
	if err != nil {
		return nil, err
	}
	if err := r.startSteps(own); err != nil {
		return nil, err
	}
	readers := make([]reader, len(r.inputs))
	for i, in := range r.inputs {
		env := r.sourceEnv(in, saved)
		if r.epoch != nil && !r.epoch.reads(in) {
			readers[i].run = func(*Run, *input) error { return nil }
			continue
		}
		if err := r.call(r.reading, in.label, func() (err error) {
			defer r.meter.busy(&in.node).start().stop()
			readers[i], err = in.open(r.ctx, env)
			return err
		}); err != nil {
			return nil, err
		}
		own(readers[i].Close)
		in.confirmer, _ = readers[i].Closer.(connector.Confirmer)
	}
	for _, o := range r.outlets {
		env := r.sinkEnv(o, saved)
		if err := r.call(r.reading, o.name, func() (err error) {
			defer o.busy.start().stop()
			o.writer, err = o.open(r.ctx, env)
			return err
		}); err != nil {
			return nil, o.explain(err)
		}
		own(o.writer.Close)
	}
	if r.config.Fresh {
		saved = map[checkpoint.Key][]byte{manifestKey: saved[manifestKey], stepsKey: saved[stepsKey]}
	}
	if err := r.restoreMerge(saved); err != nil {
		return nil, err
	}
	r.ending = ending{unfinished: saved[closingKey] != nil && slices.ContainsFunc(r.stages, func(s *stage) bool { return s.EventTime }), passed: make(chan struct{}, 1)}
	r.markHolders(saved)
	if text := saved[ledgerKey]; text != nil {
		if err := errors.Join(json.Unmarshal(text, &r.ledger), json.Unmarshal(text, &r.ledgerAtStart)); err != nil {
			return nil, fmt.Errorf("the saved state is damaged: %w", err)
		}
	}
	if err := r.restoreRefused(saved[refusedKey]); err != nil {
		return nil, err
	}
	if err := r.eachOutlet(0, len(r.outlets), func(_ int, o *outlet) error {
		if state := saved[sinkKey(o.name)]; state != nil {
			return o.writer.Finish(r.ctx, state)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	first := newBarrier()
	if !forgotten.Empty() {
		first.edits = append(first.edits, forgotten)
	}
	if err := r.checkpoint(first, checkpoint.Difference(restored, saved)); err != nil {
		return nil, err
	}
	for _, s := range r.stages {
		if err := s.open(); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return readers, nil
}

// adoptAlone returns the state that the run starts with, and the removal of the keyed state that it forgets.
func (r *Run) adoptAlone(restored map[checkpoint.Key][]byte) (map[checkpoint.Key][]byte, *checkpoint.Edits, error) {
	if restored[CacheKey] != nil && !r.config.Fresh {
		return nil, nil, fmt.Errorf("%s is only a cache of the state that the pipeline has in Kafka; set state to that again, or start over with --fresh", r.config.StateDir)
	}
	steps, forgotten, err := r.adoptSteps(restored)
	if err != nil {
		return nil, nil, err
	}
	if restored[CacheKey] != nil {
		forgotten.DeleteRange(nil, nil)
	}
	saved, err := r.adopt(restored)
	if err == nil {
		saved[stepsKey] = writeSteps(steps)
	}
	return saved, forgotten, err
}

// adoptPartitions is like adoptAlone, and makes restored that of the epoch.
func (r *Run) adoptPartitions(restored map[checkpoint.Key][]byte) (map[checkpoint.Key][]byte, *checkpoint.Edits, error) {
	for i, s := range r.stages {
		s.saved = r.epoch.Layout.Steps[i].savedStep
	}
	if err := r.epoch.restore(r, restored); err != nil {
		return nil, nil, err
	}
	for _, s := range r.stages {
		if s.Async == nil {
			if err := r.checkFinished(s.saved, "is no longer async"); err != nil {
				return nil, nil, err
			}
		}
	}
	return maps.Clone(restored), nil, r.checkHolders(restored, nil, nil)
}

func (r *Run) restorePlace(in *input, id string) *place {
	p := in.place(id)
	if p.partition = 0; r.epoch != nil {
		p.partition = r.epoch.lanes[[2]string{in.name, id}]
	}
	return p
}

func (r *Run) startSteps(own func(closeIt func() error)) error {
	for _, s := range r.stages {
		if s.OnStart == nil {
			continue
		}
		var stop func()
		if err := r.call(r.reading, s.Name, func() (err error) {
			stop, err = s.OnStart(r.ctx)
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		if stop != nil {
			own(func() error { stop(); return nil })
		}
	}
	return nil
}

func (r *Run) sinkEnv(o *outlet, saved map[checkpoint.Key][]byte) connector.SinkEnv {
	letters := o.sink == r.graph.letters
	env := connector.SinkEnv{
		Pipeline: r.config.Name, ExactlyOnce: r.config.Exact[o.name], Tolerant: r.tolerant() && !letters, Memory: r.config.Memory,
		Saved: saved[sinkKey(o.name)], Fresh: r.config.Fresh, Overwrite: r.config.Overwrite, DeadLetters: letters, Log: r.config.Log,
	}
	if env.Host = (sinkHost{host{r, o.name}, env.Tolerant, o.busy}); r.config.StateDir != "" {
		env.Dir = filepath.Join(r.config.StateDir, "staged")
	}
	if r.epoch != nil {
		if env.Processes = r.epoch.Layout.Partitions; !o.info.Local {
			env.Pieces = sinkPieces{r, o.name}
		}
	}
	return env
}

func (r *Run) sourceEnv(in *input, saved map[checkpoint.Key][]byte) connector.SourceEnv {
	env := connector.SourceEnv{
		BatchSize: r.batchSize, RecordSize: r.config.RecordSize, UntilEnd: r.config.UntilEnd, Ordered: in.ordering != nil,
		Pipeline: r.config.Name, Share: r.config.Share && r.config.Replay == nil, Memory: r.config.Memory / int64(len(r.inputs)),
		Resumes: r.config.StateDir != "" && !r.config.Fresh, Saved: map[string][]byte{}, Log: r.config.Log, Host: host{r, in.label},
	}
	for key, position := range saved {
		if key == laneKey(in.name, key.ID) && !r.config.Fresh {
			p := r.restorePlace(in, key.ID)
			p.written, p.saved, env.Saved[key.ID] = position, position, position
			r.meter.resumed()
		}
	}
	if r.config.Replay != nil {
		// What fails again may be added to the very letters that are read. A letter
		// holds a record with escapes, of up to six bytes for one.
		env.UntilEnd, env.RecordSize = true, 6*env.RecordSize+1<<20
		return env
	}
	if r.epoch != nil {
		if env.Outputs = slices.Clone(r.epoch.Outputs); in.info.Divides {
			env.Divider = divider{r.epoch, in.name}
		}
	}
	if r.config.StateDir != "" {
		env.Outputs = append(env.Outputs, r.config.StateDir)
	}
	for _, o := range r.outlets {
		if o.info.Path != "" {
			env.Outputs = append(env.Outputs, o.info.Path)
		}
	}
	return env
}
