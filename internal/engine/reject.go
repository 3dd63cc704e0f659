package engine

import (
	"errors"
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
)

// This file is what the output does with bad records.

// skipsLogged is how many skipped records a run names before it only counts them.
const skipsLogged = 5

// reject applies the error policy to a part's bad records.
func (r *Run) reject(records []badRecord) error {
	switch {
	case len(records) == 0:
		return nil
	case !r.tolerant():
		r.meter.failed(records[0].letter.Step, fault.BadRecord)
		return records[0]
	case r.graph.letters != nil:
		if err := r.writeLetters(records); err != nil {
			return err
		}
	}
	r.meter.remember(records)
	for _, bad := range records {
		if errors.Is(bad.cause, errLate) {
			continue
		}
		r.meter.failed(bad.letter.Step, fault.BadRecord)
		if n := r.meter.rejected(); n <= skipsLogged && r.graph.letters == nil {
			r.config.Log.Warn(fmt.Sprintf("skipped %v", bad.located()))
			if n == skipsLogged {
				r.config.Log.Warn("further bad records are only counted; add a dead_letter to keep them")
			}
		}
	}
	return nil
}

// letterOrigin is that of the bad record, but a letter is never a tombstone.
type letterOrigin connector.Meta

func (o letterOrigin) Meta() connector.Meta {
	if o.Message != nil && o.Message.Tombstone {
		o.Message = new(*o.Message)
		o.Message.Tombstone = false
	}
	return connector.Meta(o)
}

// writeLetters fails if a letter is refused: there is nowhere else for it to go.
func (r *Run) writeLetters(records []badRecord) error {
	o := r.outlets[len(r.outlets)-1]
	b := o.take().(*typedBuffer[connector.DeadLetter])
	for _, bad := range records {
		// Without a ledger, runs that share an input would give the same numbers.
		if r.epoch == nil && (r.config.State != nil || !r.config.Share) {
			r.ledger.Issued++
			bad.letter.Number = r.ledger.Issued
		}
		if err := r.call(r.ctx, o.name, func() error { return b.Add(bad.letter, letterOrigin(bad.letter.Meta)) }); err != nil {
			return o.explain(fmt.Errorf("%w, for %w", err, bad.located()))
		}
		if o.node.watched.Load() {
			offer(o.node, bad.letter.Position, bad.letter)
		}
	}
	if _, err := b.Seal(); err != nil {
		return o.explain(err)
	}
	var refused error
	if err := r.write(o, b, func(bad badRecord) { refused = bad.located() }); err != nil {
		return err
	}
	r.meter.passed([]*probe{{o.node, int64(len(records))}})
	b.Reset()
	o.free.Put(b)
	return refused
}
