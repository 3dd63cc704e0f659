package weir

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/checkpoint"
)

// State is a place to keep a pipeline's progress.
//
// Besides those here, package connector/kafka has one for a pipeline that runs as several processes.
type State engine.State

func (s State) place() engine.Place { return engine.State(s).Place() }

// StateDir keeps progress in a directory, which one run uses at a time.
func StateDir(path string) State {
	dir, _ := filepath.Abs(path) // without a working directory, opening fails too
	return State(engine.Place{Description: path, Dir: dir, Open: checkpoint.InDir(path)}.State())
}

// StateInMemory keeps progress for as long as the result is in use.
func StateInMemory() State {
	return State(engine.Place{Description: "memory", Open: checkpoint.InMemory()}.State())
}

// shares reports whether the sources are to keep the progress themselves.
func (p *Pipeline) shares(plan Plan) bool {
	sinks := p.allSinks()
	return p.State.place().Description == "" && !p.stateful &&
		!slices.ContainsFunc(p.sources, func(s *sourceNode) bool { return !s.Shares }) &&
		!slices.Contains(slices.Collect(maps.Values(plan.Delivery)), ExactlyOnce) &&
		!slices.ContainsFunc(sinks, func(s sinkNode) bool { return s.Stages }) &&
		slices.ContainsFunc(sinks, func(s sinkNode) bool { return !s.Ephemeral })
}

// state returns where checkpoints go. If the sources keep the progress, those hold
// only what file sinks know of their files, and what earlier runs have left. If a cluster does, they are its cache.
func (p *Pipeline) state(plan Plan) engine.Place {
	saves := func(s sinkNode) bool { return !s.Ephemeral && (!plan.Shared || s.ExactlyOnce && !s.OnRequest) }
	dir := cmp.Or(p.Dir, filepath.Join(".weir", p.name))
	// A sender that has had its answer does not send again, so its unfinished records must be saved.
	answers := func(s *sourceNode) bool { return p.async && s.Live && !s.Replayable }
	given := p.State.place()
	if given.Cluster != nil || given.Open == nil && (slices.ContainsFunc(p.sources, answers) || slices.ContainsFunc(p.allSinks(), saves) || plan.Shared && checkpoint.IsIn(dir)) {
		return StateDir(dir).place()
	}
	return given
}

// Reset removes the pipeline's progress from where [Plan.Progress] says it is, so
// that the next run starts over. It fails while a run is under way, and leaves
// the outputs alone; their files then count as somebody else's.
func (p *Pipeline) Reset(ctx context.Context) error {
	plan, err := p.Plan()
	if err != nil {
		return err
	}
	if cluster := p.State.place().Cluster; cluster != nil {
		err := cluster.Reset(ctx, p.name, p.state(plan), "")
		for _, s := range p.sources { // a source would go on from what it has kept itself
			if err == nil && s.resetter != nil {
				err = s.resetter.Reset(ctx, p.name)
			}
		}
		return err
	}
	if plan.Shared {
		for _, s := range p.sources {
			if s.resetter == nil {
				return fmt.Errorf("%s cannot remove its progress", s.Description)
			}
			if err := s.resetter.Reset(ctx, p.name); err != nil {
				return err
			}
		}
	}
	if state := p.state(plan); state.Open != nil {
		return engine.Reset(ctx, state.Open, plan.Shared)
	}
	return nil
}

// ResetStep removes the state, timers and unfinished records of the keyed step that had
// that name in an earlier run. It fails while a run is under way.
func (p *Pipeline) ResetStep(ctx context.Context, name string) error {
	plan, err := p.Plan()
	if err != nil {
		return err
	}
	state := p.state(plan)
	if cluster := p.State.place().Cluster; cluster != nil && name != "" {
		return cluster.Reset(ctx, p.name, state, name)
	} else if state.Open == nil {
		return fmt.Errorf("no step called %q has saved state", name)
	}
	return engine.ResetStep(ctx, state.Open, name)
}
