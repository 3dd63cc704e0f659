package weir

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
)

// allSinks returns the sinks and the dead letter sink.
func (p *Pipeline) allSinks() []sinkNode {
	if p.letters == nil {
		return p.sinks
	}
	return append(slices.Clip(p.sinks), *p.letters)
}

// exact returns the names of the sinks that are to get each record exactly once.
func (p *Pipeline) exact(plan Plan) map[string]bool {
	names := map[string]bool{}
	for name, delivery := range plan.Delivery {
		if delivery == ExactlyOnce {
			names[name] = true
		}
	}
	if p.letters != nil && p.obstacle(*p.letters) == "" && p.Delivery == ExactlyOnce {
		names[p.letters.name] = true
	}
	return names
}

// Delivery is how often a record's results reach a sink when runs are cut short.
type Delivery string

// The guarantees.
const (
	AtLeastOnce Delivery = "at_least_once"
	ExactlyOnce Delivery = "exactly_once"
)

type sourceNode struct {
	name     string
	used     bool             // it leads to a sink
	ordering *engine.Ordering // nil unless its lanes merge
	bypasses bool             // some of its records go past the merge
	resetter connector.Resetter
	connector.SourceInfo
}

type sinkNode struct {
	name string
	connector.SinkInfo
}

// Plan is what a run of a pipeline would promise.
type Plan struct {
	// Progress names where progress is kept, or is "" for nowhere.
	Progress string
	// Shared says that the sources keep it themselves, so that any number of
	// processes can divide the lanes among them.
	Shared bool
	// Partitions is the most processes that get work if [Pipeline.State] is for several, and otherwise 0.
	Partitions int
	// Delivery holds each sink's guarantee, by its name.
	Delivery map[string]Delivery
	// Memory and StateCache are the settings of those names or their defaults, for a program
	// that plans its own limits around them. StateCache is 0 if there is no keyed step.
	Memory, StateCache int64
	// DrainTimeout is that setting or its default.
	DrainTimeout time.Duration
}

// Plan checks the pipeline, as Run does first. It opens and writes nothing.
func (p *Pipeline) Plan() (Plan, error) {
	switch {
	case p.err != nil:
		return Plan{}, p.err
	case p.name != filepath.Base(p.name) || !filepath.IsLocal(p.name) || p.name == ".":
		return Plan{}, fmt.Errorf("the pipeline's name %q must be one that a folder can have", p.name)
	case min(p.Workers, p.RecordSize, p.PendingBatches) < 0 || min(p.Memory, p.StateCache) < 0 || min(p.CheckpointInterval, p.DrainTimeout) < 0:
		return Plan{}, errors.New("a count, size or time in the pipeline's settings is negative")
	case !slices.Contains([]Delivery{"", AtLeastOnce, ExactlyOnce}, p.Delivery):
		return Plan{}, fmt.Errorf("unknown delivery %q", p.Delivery)
	}
	if err := p.graph.Check(); err != nil {
		return Plan{}, err
	}
	for _, source := range p.sources {
		if !source.used {
			return Plan{}, fmt.Errorf("the source %q leads to no sink", source.name)
		}
		if source.ordering != nil && source.bypasses {
			return Plan{}, fmt.Errorf("the source %q is timed or ordered, but a sink or keyed step takes its records from before that; branch after it", source.name)
		}
	}
	plan := Plan{Delivery: map[string]Delivery{}, Memory: cmp.Or(p.Memory, 256<<20), DrainTimeout: cmp.Or(p.DrainTimeout, 25*time.Second)}
	if p.stateful {
		plan.StateCache = cmp.Or(p.StateCache, defaultStateCache)
	}
	cluster := p.State.place().Cluster
	if cluster != nil {
		if err := p.checkCluster(cluster); err != nil {
			return Plan{}, err
		}
		plan.Partitions = cluster.Partitions()
	}
	for _, sink := range p.sinks {
		switch obstacle := p.obstacle(sink); {
		case obstacle != "" && p.Delivery == ExactlyOnce:
			return Plan{}, fmt.Errorf("delivery cannot be exactly_once: %s; use at_least_once", obstacle)
		case obstacle != "" || p.Delivery == AtLeastOnce || p.Delivery == "" && sink.OnRequest:
			plan.Delivery[sink.name] = AtLeastOnce
		default:
			plan.Delivery[sink.name] = ExactlyOnce
		}
	}
	plan.Shared = p.shares(plan)
	switch dir := p.state(plan).Description; {
	case cluster != nil:
		plan.Progress = p.State.place().Description + ", with a cache in " + dir
	case !plan.Shared:
		plan.Progress = dir
	case dir == "":
		plan.Progress = "the consumer group"
	default:
		plan.Progress = "the consumer group, beside " + dir
	}
	return plan, nil
}

func (p *Pipeline) checkCluster(cluster engine.Cluster) error {
	for _, source := range p.sources {
		if !source.Replayable {
			return fmt.Errorf("%s cannot be read again by another process, so the state cannot be in Kafka; "+
				"have a pipeline of its own write it to a topic, and read that", source.Description)
		}
	}
	return cmp.Or(cluster.Check(p.name), p.graph.CheckShipping())
}

// obstacle returns why sink cannot get each record exactly once, or "".
func (p *Pipeline) obstacle(sink sinkNode) string {
	for _, source := range p.sources {
		if !source.Replayable {
			return source.Description + " cannot be read again after a crash"
		}
	}
	if !sink.ExactlyOnce {
		return sink.Description + " cannot take back what it got before a crash"
	}
	if sink.Local && p.State.place().Cluster != nil {
		return sink.Description + " is on one machine, and the state is in Kafka"
	}
	return ""
}
