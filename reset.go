package weir

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// Reset removes the pipeline's progress from where [Plan.Progress] says it is, so
// that the next run starts over. It fails while a run is under way, and leaves
// the outputs alone; their files then count as somebody else's.
func (p *Pipeline) Reset(ctx context.Context) error {
	plan, err := p.Plan()
	if err != nil {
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
	state := p.state(plan)
	if state.open == nil {
		return nil
	}
	authority, err := state.open(ctx)
	if err != nil {
		return err
	}
	saved, err := authority.Restore()
	if err == nil {
		// Beside a group, the state directory goes on knowing the pipeline's files.
		maps.DeleteFunc(saved, func(key checkpoint.Key, _ []byte) bool { return plan.Shared && key.Kind != checkpoint.Lane })
		err = authority.Commit(checkpoint.Difference(saved, nil))
	}
	return errors.Join(err, authority.Close())
}
