// Package weir builds and runs stream pipelines.
//
// Make a [Pipeline] with [New], give it sources with [From], steps such as [Map]
// and [Filter], and sinks with [To]; then call [Pipeline.Run]. A run that is
// stopped or killed is taken up by the next one where its last checkpoint left it.
//
// Steps run on all cores at once, so their functions must be safe for concurrent
// use. Each lane's records still reach the sinks in their order. An error or a
// panic in a step makes its record a bad one, unless [connector.Transient] or
// [connector.Fatal] marks the error.
//
// [KeyBy] leads to the steps that keep each key's order: [Process], which has state and
// timers, and [Async] and [ProcessAsync], which make thousands of slow calls at once. [Timed]
// gives records the event time that [Window] and [JoinWithin] need.
package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/status"
)

// Pipeline is a graph of sources, steps and sinks, and the settings for running
// it. A zero setting means its default. Change neither while it runs.
type Pipeline struct {
	// State is where progress is kept. By default that is nowhere for a pipeline
	// that only prints, the consumer group for one that reads Kafka, has no keyed
	// step and delivers at least once, and otherwise Dir.
	State State
	// Dir is the default state directory, and the cache of a state in Kafka: by default .weir/NAME.
	Dir string
	// Delivery is the guarantee that all sinks must give, or else the pipeline is
	// refused. By default files and objects are written exactly once where the
	// sources allow it, and other sinks at least once.
	Delivery Delivery
	// SkipBadRecords makes a pipeline without [DeadLetters] count bad records and
	// go on. By default the first one stops the run.
	SkipBadRecords bool

	// CheckpointInterval is the time between checkpoints: by default 1 s, and at
	// most 50 ms if a source cannot be replayed.
	CheckpointInterval time.Duration
	// DrainTimeout is how long a run may take to stop: by default 25 s.
	DrainTimeout time.Duration

	// Workers is how many of the sources' batches go through the steps at once, and how many
	// tasks a keyed step has: by default one for each core. If they all hang, other lanes get spare ones.
	Workers int
	// Memory is the budget in bytes for all that is in flight: by default 256 MiB.
	Memory int64
	// StateCache is the memory in bytes for keyed state, of which the rest is on disk: by default 128 MiB.
	StateCache int64
	// RecordSize is the size in bytes past which a record is bad: by default 16 MiB.
	RecordSize int
	// PendingBatches is how many batches a lane may have in flight: by default 1,024.
	PendingBatches int

	// Fresh forgets saved progress and replaces the pipeline's own output files.
	Fresh bool
	// Overwrite permits replacing files that the pipeline did not write.
	Overwrite bool
	// UntilEnd makes live sources end at their present end.
	UntilEnd bool
	// Revision identifies the steps. A run warns if the last one had another.
	Revision string
	// Log gets warnings. The default is [slog.Default].
	Log *slog.Logger

	name     string
	graph    engine.Graph
	sources  []*sourceNode
	sinks    []sinkNode
	letters  *sinkNode
	stateful bool // it has a keyed step
	async    bool // and an async one
	names    map[scopedName]bool
	unnamed  map[string][]*engine.Step // by kind
	err      error                     // the first mistake in building
	latest   atomic.Pointer[engine.Process]
}

const defaultStateCache = 128 << 20

// New returns an empty pipeline. The name is that of its default state directory
// and consumer group.
func New(name string) *Pipeline {
	return &Pipeline{name: name, names: map[scopedName]bool{}, unnamed: map[string][]*engine.Step{}}
}

// Run runs the pipeline from its last checkpoint until its sources end or ctx is
// done. In that case it drains: it stops reading, writes what is in flight and
// commits; what keyed steps have not begun within a second is left to the next run. It returns nil if it ended or drained cleanly.
func (p *Pipeline) Run(ctx context.Context) error { return p.run(ctx, nil) }

// Replay is like Run, but reads dead letters and feeds each in at the step that
// failed, as the JSON that it holds. The sources' positions are left alone, and
// letters that an earlier Replay has fed in are left out.
func (p *Pipeline) Replay(ctx context.Context, letters connector.Source[connector.DeadLetter]) error {
	if p.Fresh {
		return errors.New("a replay adds to the output of earlier runs, so it cannot be fresh")
	}
	return p.run(ctx, letters)
}

func (p *Pipeline) run(ctx context.Context, letters connector.Source[connector.DeadLetter]) error {
	plan, err := p.Plan()
	if err != nil {
		return err
	}
	if plan.Shared && p.Fresh {
		return errors.New("progress is kept in the consumer group, which other processes may share, so --fresh does not forget it; " +
			"stop them all and use weir reset")
	}
	cluster, state := p.State.place().Cluster, p.state(plan)
	if cluster != nil && p.Fresh {
		return errors.New("progress is kept in Kafka, which other processes may share, so --fresh does not forget it; stop them all and use weir reset")
	} else if cluster != nil && letters != nil {
		return errors.New("dead letters cannot be replayed into a state that is in Kafka; write their records to the pipeline's input")
	}
	config := engine.Config{
		Workers:            cmp.Or(p.Workers, runtime.GOMAXPROCS(0)),
		Memory:             plan.Memory,
		StateCache:         cmp.Or(p.StateCache, defaultStateCache),
		RecordSize:         cmp.Or(p.RecordSize, 16<<20),
		PendingBatches:     cmp.Or(p.PendingBatches, 1024),
		CheckpointInterval: cmp.Or(p.CheckpointInterval, time.Second),
		DrainTimeout:       plan.DrainTimeout,
		Skip:               p.SkipBadRecords,
		Fresh:              p.Fresh,
		Overwrite:          p.Overwrite,
		UntilEnd:           p.UntilEnd,
		Revision:           p.Revision,
		Log:                cmp.Or(p.Log, slog.Default()),
		State:              state.Open,
		StateDir:           state.Dir,
		Exact:              p.exact(plan),
		Share:              plan.Shared,
		Name:               p.name,
		Replay:             letters,
	}
	var run engine.Process
	if cluster != nil {
		run = cluster.NewProcess(&p.graph, config)
	} else {
		run = engine.NewRun(&p.graph, config)
	}
	p.latest.Store(&run)
	return run.Do(ctx)
}

// Status describes the run under way, or else the last one. It may be called on
// any goroutine.
func (p *Pipeline) Status() status.Pipeline {
	if run := p.latest.Load(); run != nil {
		return (*run).Status()
	}
	return status.Pipeline{Name: p.name, Phase: status.Starting}
}

// Sample returns the next n records that leave the named [status.Node] or enter that sink, or those
// that have when ctx is done. n is at most 100, and 16 calls may wait for a node. It may be called
// on any goroutine once the pipeline is built. Only while it waits are records encoded for it.
func (p *Pipeline) Sample(ctx context.Context, node string, n int) ([]status.Sample, error) {
	return p.graph.Sample(ctx, node, n)
}

func (p *Pipeline) refuse(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}
