package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/exchange"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/status"
)

// This file is what a process does with one share of the partitions.

// serve returns nil only when ctx is done.
func (p *process) serve(ctx context.Context, v view, last exchange.Round) error {
	if err := p.insist(ctx, func() error { return p.verify(ctx) }); err != nil {
		return unlessStopped(ctx, err)
	}
	if p.journal.holds(finished(last)) { // this view comes of the others' leaving
		return errFinished
	}
	p.set(func() {
		p.share.Partitions, p.share.Of, p.share.Changes = v.Own, p.layout.Partitions, p.share.Changes+1
	})
	p.config.Log.Info(fmt.Sprintf("this process, of %d, has %d of the %d partitions: %v", v.Processes, len(v.Own), p.layout.Partitions, v.Own))
	round := exchange.Round(v.Round)
	ended := p.ends
	if len(v.Own) > 0 {
		var err error
		if ended, err = p.work(ctx, v); err != nil || ctx.Err() != nil && !ended {
			return err
		}
	}
	if p.enter(status.Running); !ended { // the live lanes are other processes', so this one stands by
		<-ctx.Done()
		return nil
	}
	err := p.insist(ctx, func() error { return p.journal.append(ctx, entry{Done: &done{round, v.Own}}) })
	if err == nil {
		err = p.insist(ctx, func() error { return p.journal.await(ctx, finished(round)) })
	}
	if err == nil {
		return errFinished
	}
	return unlessStopped(ctx, err)
}

// work reports whether the partitions are through with the round's input.
func (p *process) work(ctx context.Context, v view) (ended bool, err error) {
	p.enter(status.Restoring)
	if err := p.insist(ctx, func() error {
		err := p.takeOver(ctx, v.Own)
		if err != nil && !kafka.Lasting(err) { // leaders may have moved
			err = errors.Join(err, p.verify(ctx))
		}
		return err
	}); err != nil {
		return false, unlessStopped(ctx, err)
	}
	if err := p.sweep(ctx, v); err != nil {
		return false, unlessStopped(ctx, err)
	}
	leftovers, err := engine.Leftovers(p.cache, v.Own)
	for _, l := range leftovers {
		if err == nil && l.Awaits {
			settled := func(d *decisions) bool { return d.settled[l.Epoch] }
			err = unlessStopped(ctx, p.insist(ctx, func() error { return p.journal.await(ctx, settled) }))
		}
		if err == nil && l.Settles && ctx.Err() == nil {
			_, err = p.runOnce(ctx, v, l.Partitions, true)
		}
	}
	if err != nil || ctx.Err() != nil {
		return false, err
	}
	return p.runOnce(ctx, v, v.Own, false)
}

func (p *process) newTransactions(v view, own []int) (*Transactions, error) {
	e, err := newEncoder(newPortion(p.cache, p.layout.Partitions, own), p.changelog())
	return &Transactions{encoder: e, process: p, view: v, own: own, topics: p.topics, sources: map[string][16]byte{}, limits: map[string]int32{}}, err
}

// sweep removes the state of the steps that weir reset has dropped.
func (p *process) sweep(ctx context.Context, v view) error {
	t, err := p.newTransactions(v, v.Own)
	t.ctx = ctx
	for step := state.StepID(0); step < p.layout.Issued && err == nil; step++ {
		if !slices.Contains(p.layout.StepIDs(), step) {
			err = inBatches(t, step, func(edits *checkpoint.Edits, key, _ []byte) { edits.Delete(key) }, func(edits *checkpoint.Edits) error { return t.Commit(nil, edits) })
		}
	}
	return errors.Join(err, t.Close())
}

func (p *process) runOnce(ctx context.Context, v view, own []int, settles bool) (ended bool, err error) {
	t, err := p.newTransactions(v, own)
	if err != nil {
		return false, err
	}
	config := p.config
	config.State, config.Epoch = t.open, &engine.Epoch{
		Layout: p.layout, Own: own, Round: exchange.Round(v.Round), Settles: settles, Lost: v.lost, Before: p.run, Link: t,
		Outputs: []string{p.Output(p.plan())},
	}
	for name := range p.topics {
		config.Epoch.Outputs = append(config.Epoch.Outputs, p.Output(name))
	}
	run := engine.NewRun(p.graph, config)
	p.set(func() { p.run, p.phase = run, "" })
	err = run.Do(context.WithValue(ctx, transactionsKey{}, t))
	return err == nil && run.Ended(), errors.Join(err, t.Close()) // a run that is stuck commits no more
}
