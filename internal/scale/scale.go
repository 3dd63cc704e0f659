// Package scale runs a pipeline as one of any number of processes that keep their state in Kafka.
//
// Lanes and keys belong to a fixed number of partitions, which a consumer group hands out:
//
//	process.go      takes one share of them after another, and
//	share.go        makes a run of the engine for each
//	member.go       is in the group, whose leader follows
//	balance.go
//	agree.go        has the processes agree on the pipeline's layout, in
//	journal.go      a topic that also holds
//	splits.go       the partition of each file or source partition
//	topics.go       makes and checks the topics
//	restore.go      brings a partition's state from the changelog into
//	cache.go        the state directory
//	commit.go       is the transaction of a checkpoint, with
//	fence.go        the offsets that only a member can commit,
//	changelog.go    its changes to state, and the messages of
//	shuffle.go
package scale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafka"
)

// Config is an [engine.Cluster]. Package connector/kafka documents its settings.
type Config struct {
	Connection kafka.Connection
	// Connect returns a client that has reached a broker. Its error may be transient.
	Connect                  func(context.Context, *slog.Logger, ...kgo.Opt) (*kgo.Client, error)
	PartitionCount, Replicas int
	SessionTimeout           time.Duration
	// Locate reads the position of a lane that is a partition of a topic.
	Locate func(lane string, position []byte) (Offset, bool)
	// Output returns what [connector.SourceEnv.Outputs] calls a topic.
	Output func(topic string) string
	// Mistake is what is wrong with Connection.
	Mistake error
}

// Offset is a place in a topic. The ID is zero on a broker that gives none.
type Offset struct {
	Topic     string
	ID        [16]byte
	Partition int32
	At        int64
}

// Partitions implements [engine.Cluster].
func (c *Config) Partitions() int { return cmp.Or(c.PartitionCount, 12) }

func (c *Config) session() time.Duration { return cmp.Or(c.SessionTimeout, 10*time.Second) }

// Check implements [engine.Cluster].
func (c *Config) Check(pipeline string) error {
	const longest = 200
	switch {
	case kafka.CheckTopicName(pipeline) != nil || len(pipeline) > longest:
		return fmt.Errorf("the pipeline's name %q goes into those of its topics, so it must be 1 to %d of a-z, A-Z, 0-9, '.', '_' and '-'", pipeline, longest)
	case c.PartitionCount < 0 || c.PartitionCount > state.Ranges:
		return fmt.Errorf("the state's partitions must be from 1 to %d", state.Ranges)
	case c.Replicas < 0 || c.Replicas > 1<<15-1 || c.SessionTimeout < 0:
		return errors.New("the state's replicas or session_timeout are out of range")
	}
	return c.Mistake
}

// classify marks an error of a request unless repeating that is futile.
func classify(err error) error {
	if err == nil || kafka.Lasting(err) || fault.KindOf(err, fault.Transient) == fault.Fatal {
		return err
	}
	return fault.Mark(err, fault.Transient)
}

// pause reports ctx's cause if that ends it.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll is the time between two looks at something that another process or a broker is about to change.
const poll = 50 * time.Millisecond

// patiently repeats a request that a coordinator puts off, as when it has yet to end the last transaction.
func patiently(ctx context.Context, request func() error) error {
	for wait := time.Millisecond; ; wait = min(2*wait, poll) {
		err := request()
		if !errors.Is(err, kerr.ConcurrentTransactions) && !errors.Is(err, kerr.UnstableOffsetCommit) && !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			return err
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
}
