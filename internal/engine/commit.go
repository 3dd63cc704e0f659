package engine

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// checkpoint commits b together with changes, which may be nil.
func (r *Run) checkpoint(b *barrier, changes checkpoint.Changes) error {
	needed := changes != nil || b.last || len(b.marks) > 0
	if needed {
		if err := r.commit(b, changes); err != nil {
			return err
		}
	}
	r.meter.checkpointed(needed)
	r.sequencer.finish(b)
	return nil
}

func (r *Run) commit(b *barrier, changes checkpoint.Changes) error {
	states := make([][]byte, len(r.outlets))
	if err := r.eachOutlet(func(i int, o *outlet) (err error) {
		states[i], err = o.writer.Prepare(r.ctx, b.last)
		return err
	}); err != nil {
		return err
	}
	if changes == nil {
		changes = checkpoint.Changes{}
	}
	for i, o := range r.outlets {
		changes[sinkKey(o.name)] = states[i]
	}
	if r.ledger.Issued > 0 {
		changes[ledgerKey], _ = json.Marshal(r.ledger) // numbers cannot fail
	}
	r.sequencer.seal(b, changes)
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if err := r.authority.Commit(changes); err != nil {
		return err
	}
	if err := r.eachOutlet(func(i int, o *outlet) error { return o.writer.Finish(r.ctx, states[i]) }); err != nil {
		return err
	}
	for _, m := range b.marks {
		for _, committed := range m.committed {
			committed()
		}
	}
	return nil
}
