package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/exchange"
	"github.com/weir/weir/internal/engine/retry"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/status"
)

// process is an [engine.Process].
type process struct {
	*site
	graph  *engine.Graph
	config engine.Config
	// ends says that the input does. With rounds, a run takes the input for listed once; see [exchange.Round].
	ends, rounds bool

	cache      *cache
	journal    *journal
	member     *member
	trimmer    trimmer
	layout     engine.Layout
	topics     map[string]kafka.Topic // as last verified
	tombstones time.Duration          // how long the changelog keeps them

	restoring atomic.Pointer[restoring]
	trouble   atomic.Pointer[string]
	mu        sync.Mutex
	phase     status.Phase // or "" for that of run
	run       *engine.Run  // the last
	share     status.Share
	started   time.Time
	stopped   time.Time
}

// NewProcess implements [engine.Cluster].
func (c *Config) NewProcess(g *engine.Graph, config engine.Config) engine.Process {
	p := &process{site: &site{Config: c, names: names(config.Name)}, graph: g, config: config, phase: status.Starting, started: time.Now()}
	p.ends, p.rounds = g.Finite(config.UntilEnd)
	p.rounds = p.rounds || p.ends
	return p
}

func (p *process) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *process) enter(phase status.Phase) { p.set(func() { p.phase, p.stopped = phase, time.Now() }) }

// Status implements [engine.Process].
func (p *process) Status() status.Pipeline {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := status.Pipeline{Name: p.config.Name, BudgetLimit: p.config.Memory}
	if p.run != nil {
		s = p.run.Status()
	}
	share := p.share
	share.Ahead = s.Share != nil && s.Share.Ahead
	switch s.Share, s.Elapsed = &share, time.Since(p.started); {
	case p.phase == status.Stopped:
		s.Elapsed = p.stopped.Sub(p.started)
		fallthrough
	case p.phase != "":
		s.Phase = p.phase
	case s.Phase == status.Stopped: // only that run has
		s.Phase = status.Running
	}
	if trouble := p.trouble.Load(); trouble != nil {
		s.Share.Trouble = *trouble
	}
	if r := p.restoring.Load(); r != nil {
		s.Share.Restored, s.Share.ToRestore = r.done.Load(), r.total.Load()
	}
	return s
}

// insist repeats what fails for the time being.
func (p *process) insist(ctx context.Context, call func() error) error {
	attempt := func() error { return classify(call()) }
	defer p.trouble.Store(nil)
	return retry.After(ctx, attempt(), func(err error, pause time.Duration) {
		p.trouble.Store(new(err.Error()))
		p.config.Log.Warn(fmt.Sprintf("state: %v; trying again in %v", err, pause.Round(10*time.Millisecond)))
	}, attempt)
}

// Do implements [engine.Process].
func (p *process) Do(ctx context.Context) (err error) {
	defer p.enter(status.Stopped)
	dir, err := p.config.State(ctx, p.config.StateCache/2) // the steps get the rest
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	if p.cache, err = openCache(dir); err != nil {
		return err
	}
	if err = p.insist(ctx, func() (err error) {
		p.admin, err = p.Connect(ctx, p.config.Log)
		return err
	}); err != nil {
		return err
	}
	defer p.admin.Close()
	p.leave(ctx, p.cache.look().Member) // the lock on the directory shows that it is dead
	if err = p.insist(ctx, func() error { return p.agree(ctx) }); err == nil {
		err = p.insist(ctx, func() error {
			client, err := p.Connect(ctx, nil) // so that no heartbeat waits behind another request
			p.member = newMember(p.site, client, p.journal, p.cache)
			return err
		})
	}
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer p.member.client.Close()
	return p.attend(ctx)
}

// unlessStopped is for the error of a time when nothing was in flight.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// attend is a member of the group for as long as it supervises.
func (p *process) attend(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	attending, depart := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	var refused error
	background.Go(func() {
		refused = p.member.serve(attending)
		stop()
	})
	trim := func(ctx context.Context) { p.trimmer.trim(ctx, p.site, p.journal.agreement().Topics, p.config.Log) }
	background.Go(func() {
		for pause(attending, trimInterval) == nil {
			trim(attending)
		}
	})
	err := p.supervise(ctx)
	depart()
	background.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	v, _ := p.member.look()
	p.leave(last, v.id)
	trim(last)
	return errors.Join(refused, err)
}

// errFinished is the end of a job.
var errFinished = errors.New("all processes are through with the input")

// supervise serves one view after another.
func (p *process) supervise(ctx context.Context) error {
	var spent uint64 // the round of the last view
	var failures int
	for ctx.Err() == nil {
		p.enter(status.Joining)
		v, changed := p.member.take()
		if v.Round == 0 || v.Round == spent || p.rounds && !v.Whole {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		outdated, err := p.serveWhileCurrent(ctx, v, exchange.Round(spent))
		switch spent = v.Round; {
		case errors.Is(err, errFinished):
			return nil
		case err == nil:
			continue
		case ctx.Err() != nil && errors.Is(err, errReload):
			return fmt.Errorf("the last commit may have failed, and then the next process does that work again: %w", err)
		case ctx.Err() != nil || !outdated && !errors.Is(err, errReload) && !p.wasLost(ctx, v):
			return err
		}
		p.config.Log.Warn(err.Error())
		if failures++; time.Since(began) > time.Minute {
			failures = 0
		}
		if now, _ := p.member.look(); now.Round == spent {
			_ = pause(ctx, min(poll<<min(failures, 8), 5*time.Second)) // the loop looks at ctx
			p.member.rejoin()
		}
	}
	return nil
}

// wasLost reports whether a failure may come of having lost the partitions, as when a sink finds newer rows than its own.
func (p *process) wasLost(ctx context.Context, v view) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return errors.Is(p.member.confirm(ctx, v), errLost)
}

// serveWhileCurrent drains once a later view needs another run, and then reports that.
func (p *process) serveWhileCurrent(ctx context.Context, v view, last exchange.Round) (outdated bool, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan error, 1)
	go func() { result <- fault.Call(func() error { return p.serve(ctx, v, last) }) }()
	for {
		now, changed := p.member.look()
		p.set(func() { p.share.Processes = now.Processes })
		if now.id != v.id || !slices.Equal(now.Own, v.Own) || p.rounds && now.Round != v.Round {
			stop()
			return true, <-result
		}
		select {
		case err := <-result:
			return false, err
		case <-changed:
		}
	}
}
