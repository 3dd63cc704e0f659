// Package controller keeps a cluster's metadata in Raft, behind one event loop.
// Each turn of the loop handles one command or one timer.
package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/disk"
)

const (
	tick = 500 * time.Millisecond
	// snapshotAfter is how many bytes of changes are kept before a snapshot replaces them.
	snapshotAfter = 256 << 10
	queueLength   = 1024
)

// Config is the settings of a controller.
type Config struct {
	Files disk.FS
	Dir   string
	// ID is the node's identity in Raft.
	ID uint64
	// Found permits starting a new cluster if Dir holds none.
	Found bool
	// Applied gets each image, on the loop, before the command that made it is answered.
	Applied  func(*meta.Image)
	Recorder Recorder // may be nil
	Log      *slog.Logger
}

// Controller is one member of the quorum.
type Controller struct {
	config   Config
	commands chan *command
	stop     chan struct{}
	stopped  chan struct{}

	// The rest belongs to the loop.
	node    *raft.RawNode
	store   *store
	image   *meta.Image // with all that is committed
	applied uint64
	head    *meta.Image // with all that is proposed
	waiting []*command  // for their commits, in order
	unsaved *raft.Ready // what the disk has not taken
	failure error       // why not
}

type command struct {
	ctx             context.Context
	decide          meta.Command
	queued, started time.Time
	change          meta.Change
	done            chan error // nil once answered
}

// Open restores the metadata and starts the loop. It passes the first image to
// Applied before it returns.
func Open(config Config) (*Controller, error) {
	if config.Recorder == nil {
		config.Recorder = noRecorder{}
	}
	s, err := openStore(config.Files, config.Dir, config.Log)
	if err != nil {
		return nil, fmt.Errorf("the controller's data in %s: %w", config.Dir, err)
	}
	c := &Controller{config: config, store: s, commands: make(chan *command, queueLength), stop: make(chan struct{}), stopped: make(chan struct{})}
	if err := c.restore(); err != nil {
		return nil, errors.Join(fmt.Errorf("the controller's data in %s: %w", config.Dir, err), s.log.Close())
	}
	config.Applied(c.image)
	go c.loop()
	return c, nil
}

func (c *Controller) restore() error {
	if last, _ := c.store.LastIndex(); last == 0 {
		if !c.config.Found {
			return errors.New("it is missing, although the node has topics; put it back")
		}
		if err := c.store.found(c.config.ID, meta.Change{}.Encode()); err != nil {
			return err
		}
	}
	snapshot, _ := c.store.Snapshot()
	if !slices.Contains(snapshot.GetMetadata().GetConfState().GetVoters(), c.config.ID) {
		return errors.New("it is another node's")
	}
	whole, err := meta.DecodeChange(snapshot.GetData())
	if err != nil {
		return err
	}
	c.image, c.applied = new(meta.Image).Apply(whole), snapshot.GetMetadata().GetIndex()
	c.node, err = raft.NewRawNode(&raft.Config{
		ID: c.config.ID, Storage: c.store, Applied: c.applied, ElectionTick: 10, HeartbeatTick: 1,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, PreVote: true, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err != nil {
		return err
	}
	// The only voter wins at once, and so commits all that it has.
	if err := c.node.Campaign(); err != nil {
		return err
	}
	c.advance()
	c.head = c.image
	return c.failure
}

// Do runs a command, and returns its change once that is committed and applied.
// After a time-out or a storage error, the change may still take effect.
func (c *Controller) Do(ctx context.Context, decide meta.Command) (meta.Change, error) {
	done := make(chan error, 1)
	cmd := &command{ctx: ctx, decide: decide, queued: time.Now(), done: done}
	for queue := c.commands; ; {
		select {
		case queue <- cmd:
			queue = nil
		case err := <-done:
			return cmd.change, err
		case <-ctx.Done():
			return meta.Change{}, fmt.Errorf("%w: the controller has not answered", kerr.RequestTimedOut)
		case <-c.stopped:
			return meta.Change{}, fmt.Errorf("%w: the node is stopping", kerr.NotController)
		}
	}
}

// Close stops the loop.
func (c *Controller) Close() error {
	close(c.stop)
	<-c.stopped
	return c.store.log.Close()
}

func (c *Controller) loop() {
	defer close(c.stopped)
	recorder, ticker := c.config.Recorder, time.NewTicker(tick)
	defer ticker.Stop()
	for {
		idle := time.Now()
		var cmd *command
		select {
		case cmd = <-c.commands:
		case <-ticker.C:
		case <-c.stop:
			return
		}
		start := time.Now()
		recorder.IdleTime(start.Sub(idle))
		recorder.OperationStarted()
		if cmd == nil {
			c.onTick()
			recorder.ProcessingTime(time.Since(start))
			continue
		}
		cmd.started = start
		recorder.QueueTime(start.Sub(cmd.queued))
		if cmd.ctx.Err() != nil {
			recorder.OperationTimedOut()
		}
		c.onCommand(cmd)
	}
}

func (c *Controller) onTick() {
	c.node.Tick()
	if c.advance(); c.failure == nil && c.store.sinceSnapshot > snapshotAfter {
		if err := c.store.compact(c.applied, c.image.Whole().Encode()); err != nil {
			c.store.sinceSnapshot = 0
			c.config.Log.Warn(fmt.Sprintf("the controller could not write a snapshot: %v", err))
		}
	}
}

func (c *Controller) onCommand(cmd *command) {
	var err error
	if c.advance(); c.failure != nil {
		err = c.failure
	} else if cmd.change, err = cmd.decide(c.head); err == nil {
		err = c.node.Propose(cmd.change.Encode())
	}
	if err != nil {
		c.answer(cmd, err)
		return
	}
	c.head, c.waiting = c.head.Apply(cmd.change), append(c.waiting, cmd)
	if c.advance(); c.failure != nil {
		c.answer(cmd, c.failure)
	}
}

func (c *Controller) answer(cmd *command, err error) {
	if cmd.done != nil {
		c.config.Recorder.ProcessingTime(time.Since(cmd.started))
		cmd.done <- err
		cmd.done = nil
	}
}

// advance saves and applies what Raft has ready. What the disk refuses is tried
// again in each later turn.
func (c *Controller) advance() {
	for c.unsaved != nil || c.node.HasReady() {
		if c.unsaved == nil {
			c.unsaved = new(c.node.Ready())
		}
		if c.failure = c.store.save(c.unsaved); c.failure != nil {
			return
		}
		for _, entry := range c.unsaved.CommittedEntries {
			if c.failure = c.apply(entry.GetData()); c.failure != nil {
				return
			}
			c.applied = entry.GetIndex()
		}
		c.node.Advance(*c.unsaved)
		c.unsaved = nil
	}
}

func (c *Controller) apply(data []byte) error {
	if len(data) == 0 { // a new leader's first entry
		return nil
	}
	change, err := meta.DecodeChange(data)
	if err != nil {
		return err
	}
	// While the history is replayed, nobody waits.
	if c.image = c.image.Apply(change); len(c.waiting) > 0 {
		c.config.Applied(c.image)
		c.answer(c.waiting[0], nil)
		c.waiting = c.waiting[1:]
	}
	return nil
}
