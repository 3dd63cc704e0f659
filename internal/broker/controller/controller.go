// Package controller keeps a cluster's metadata in Raft, of which every node is a member.
//
//	controller.go  is the event loop; each turn handles one command, message or timer
//	machine.go     drives Raft, which restore.go starts
//	commands.go    turns commands into entries
//	watch.go       founds a cluster, and admits, fences and promotes its nodes
//	store.go       is Raft's disk
package controller

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/meta"
)

// Controller runs a [Machine]. It is safe for concurrent use.
type Controller struct {
	machine  *Machine
	recorder Recorder
	events   chan event
	quorum   atomic.Pointer[Quorum]
	waiting  atomic.Int64 // commands in the machine, at the last tick
	stop     chan struct{}
	stopped  chan struct{}
}

// event has a command or a message.
type event struct {
	queued  time.Time
	ctx     context.Context
	command *Command
	from    int32
	message Message
}

// Open restores the metadata and starts the loop.
func Open(config Config) (*Controller, error) {
	m, err := NewMachine(config)
	if err != nil {
		return nil, err
	}
	c := &Controller{machine: m, recorder: config.Recorder, events: make(chan event, mostQueued), stop: make(chan struct{}), stopped: make(chan struct{})}
	if c.quorum.Store(new(m.Quorum())); c.recorder == nil {
		c.recorder = noRecorder{}
	}
	go c.loop()
	return c, nil
}

// Do runs a command, and returns its change once that is committed, and applied by the nodes that are up.
// After a time-out or a storage error, the change may still take effect.
func (c *Controller) Do(ctx context.Context, decide meta.Command) (meta.Change, error) {
	return c.do(ctx, decide, true)
}

// Tell is like Do, but waits for no other node to apply the change.
func (c *Controller) Tell(ctx context.Context, decide meta.Command) (meta.Change, error) {
	return c.do(ctx, decide, false)
}

func (c *Controller) do(ctx context.Context, decide meta.Command, spreads bool) (meta.Change, error) {
	var change meta.Change
	done := make(chan error, 1)
	e := event{queued: time.Now(), ctx: ctx, command: &Command{Decide: decide, Spreads: spreads, Done: func(decided meta.Change, err error) {
		change = decided
		done <- err
	}}}
	for queue := c.events; ; {
		select {
		case queue <- e:
			queue = nil
		case err := <-done:
			return change, err
		case <-ctx.Done():
			return meta.Change{}, fmt.Errorf("%w: the controller has not answered", kerr.RequestTimedOut)
		case <-c.stopped:
			return meta.Change{}, fmt.Errorf("%w: the node is stopping", kerr.NotController)
		}
	}
}

// Receive waits for room in the queue.
func (c *Controller) Receive(from int32, m Message) {
	select {
	case c.events <- event{queued: time.Now(), from: from, message: m}:
	case <-c.stopped:
	}
}

// Quorum returns what was known at the last tick.
func (c *Controller) Quorum() Quorum { return *c.quorum.Load() }

// Depth counts the commands and messages that wait for their turn, and the commands that wait to be proposed.
func (c *Controller) Depth() int { return len(c.events) + int(c.waiting.Load()) }

// HandOver gives the node's partitions, and the lead of the quorum, to others.
func (c *Controller) HandOver(ctx context.Context) error {
	self := c.machine.Self
	_, err := c.Do(ctx, meta.Stop(self.ID, self.Process))
	for tick := time.Tick(Tick / 2); err == nil && c.Quorum().Leader == self.ID; err = ctx.Err() {
		<-tick
	}
	return err
}

// Stopped is closed when the loop has ended, which it does by itself if the node cannot go on. Close then tells why.
func (c *Controller) Stopped() <-chan struct{} { return c.stopped }

// Close stops the loop.
func (c *Controller) Close() error {
	close(c.stop)
	<-c.stopped
	if err := c.machine.Close(); c.machine.Fatal == nil {
		return err
	}
	return c.machine.Fatal
}

func (c *Controller) loop() {
	defer close(c.stopped)
	ticker := time.NewTicker(Tick)
	defer ticker.Stop()
	for c.machine.Fatal == nil {
		idle := time.Now()
		var e event
		select {
		case e = <-c.events:
		case <-ticker.C:
		case <-c.stop:
			return
		}
		start := time.Now()
		c.recorder.IdleTime(start.Sub(idle))
		if c.recorder.OperationStarted(); !e.queued.IsZero() {
			c.recorder.QueueTime(start.Sub(e.queued))
		}
		switch {
		case e.command != nil:
			c.submit(e, start)
			continue
		case e.queued.IsZero():
			c.machine.Tick()
			c.quorum.Store(new(c.machine.Quorum()))
			c.waiting.Store(int64(len(c.machine.queue)))
		default:
			c.machine.Receive(e.from, e.message)
		}
		c.recorder.ProcessingTime(time.Since(start))
	}
}

func (c *Controller) submit(e event, start time.Time) {
	if e.ctx.Err() != nil {
		c.recorder.OperationTimedOut()
	}
	done := e.command.Done
	e.command.Done = func(change meta.Change, err error) {
		c.recorder.ProcessingTime(time.Since(start))
		done(change, err)
	}
	c.machine.Submit(e.command)
}
