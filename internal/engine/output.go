package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/steady"
)

// output serves the sinks until the last barrier or an error. Without a merge or keyed steps, one
// goroutine admits batches and writes them.
func (r *Run) output() error {
	r.ticker = time.NewTimer(r.interval)
	defer r.ticker.Stop()
	if test := steady.Of(r.ctx); test != nil {
		test.Tick = r.sequencer.tick
	}
	enter := func(m message) error { return r.send(r.entrance.out, m) }
	if r.sequencer.merger != nil {
		defer context.AfterFunc(r.reading, r.sequencer.stopMerging)()
		enter = r.entrance.pass
		r.staged(r.entrance, r.entrance.forward)
	} else if len(r.stages) == 0 {
		return r.admit(r.consume)
	}
	for _, s := range r.stages {
		if r.epoch != nil {
			s.listen()
		}
		r.staged(s, s.operator.serve)
		r.staged(s, s.forward)
	}
	r.staged(r.entrance, func() error { return enter(message{over: new(r.admit(enter))}) })
	for {
		select {
		case m := <-r.exit:
			if m.over != nil {
				return errors.Join(*m.over, r.salvage(*m.over))
			}
			if err := r.consume(m); err != nil {
				return err
			}
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// salvage follows a run's last message. If a bad record has stopped it past the last checkpoint, and the
// input cannot be read again, it makes what the sinks have durable. State and positions stay as they were.
func (r *Run) salvage(err error) error {
	_, bad := err.(badRecord) //nolint:errorlint // a fatal error may wrap another pipeline's
	if !bad || r.sequencer.complete() || !slices.ContainsFunc(r.inputs, func(in *input) bool { return !in.info.Replayable }) {
		return nil
	}
	r.stopReading()
	return r.commit(&barrier{last: true}, nil)
}

func (r *Run) consume(m message) error {
	switch {
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case m.watermark != nil || m.reopened:
		if r.ending.through = !m.reopened && *m.watermark == closing; r.ending.through {
			signal(r.ending.passed)
		}
		return nil
	case m.ended:
		r.sequencer.settle()
		return nil
	case m.barrier != nil:
		defer r.ticker.Reset(r.interval)
		return r.checkpoint(m.barrier, nil)
	}
	defer r.budget.Resize(m.part.memory, 0)
	err := r.writePart(m.part)
	if r.backlog.grown() > r.config.Memory/4 {
		r.sequencer.tick()
	}
	return err
}

func (r *Run) writePart(p *part) error {
	var busy []int
	for i, out := range p.outputs {
		if out.records > 0 {
			busy = append(busy, i)
		}
	}
	r.unprepared = r.unprepared || len(busy) > 0 || len(p.bad) > 0
	if p.shipment != nil {
		r.epoch.load(r, p.shipment)
	}
	refused := make([][]badRecord, len(p.outputs))
	err := r.each(busy, func(i int) error {
		return r.write(r.outlets[i], p.outputs[i].buffer, func(bad badRecord) { refused[i] = append(refused[i], bad) })
	})
	if err != nil {
		return err
	}
	r.meter.read(p.input, p.read, p.filtered, p.bytes)
	r.meter.late(p.late)
	for _, i := range busy {
		r.meter.wrote(i, p.outputs[i].records-int64(len(refused[i])), p.outputs[i].bytes, time.Since(p.issued))
		p.bad = append(p.bad, refused[i]...)
	}
	for _, number := range p.replayed {
		r.ledger.replayed(number)
	}
	err = r.reject(append(p.bad, r.backlog.take()...))
	r.recycle(p)
	return err
}

func (r *Run) write(o *outlet, b buffer, reject func(badRecord)) error {
	defer o.busy.start().stop()
	return o.explain(r.call(r.ctx, o.name, func() error { return b.write(r.ctx, o.name, reject) }))
}

func (o *outlet) explain(err error) error {
	if bad, ok := errors.AsType[badRecord](err); err == nil || ok && bad.letter.Step == o.name {
		return err
	}
	return fmt.Errorf("%s: %w", o.name, err)
}

func (r *Run) recycle(p *part) {
	for i, out := range p.outputs {
		if out.buffer != nil {
			out.buffer.Reset()
			r.outlets[i].free.Put(out.buffer)
		}
	}
	*p = part{}
}

// eachOutlet makes a call to a range of the sinks side by side, with retries.
func (r *Run) eachOutlet(from, to int, call func(int, *outlet) error) error {
	var all []int
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return r.each(all, func(i int) error {
		o := r.outlets[i]
		defer o.busy.start().stop()
		return o.explain(r.call(r.ctx, o.name, func() error { return call(i, o) }))
	})
}

// each runs calls side by side. The first to fail aborts the run, so that it does
// not wait for another that is being retried.
func (r *Run) each(indexes []int, call func(int) error) error {
	if len(indexes) == 1 {
		return call(indexes[0])
	}
	var calls sync.WaitGroup
	var first sync.Once
	var failure error
	for _, i := range indexes {
		r.spawn(&calls, func() {
			if err := call(i); err != nil {
				first.Do(func() { failure = err })
				r.abort(err)
			}
		})
	}
	calls.Wait()
	if failure == nil {
		return context.Cause(r.ctx)
	}
	return failure
}
