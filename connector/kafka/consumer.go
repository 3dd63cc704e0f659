package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
)

// consumer is an open source. One goroutine fetches into the partitions' queues,
// one watches the topics, one probes their heads, and in a group one commits.
type consumer struct {
	config SourceConfig
	env    connector.SourceEnv
	group  string
	admin  *kgo.Client
	// As they were at the start.
	starts, ends map[string]kafka.Offsets
	foreign      map[address]bool // other processes read these

	lanes  announcer
	client *kgo.Client
	hangUp context.CancelFunc     // ends the client's requests
	member *member                // nil without a group
	topics map[string]kafka.Topic // the watcher's own

	confirms atomic.Bool // a sink has asked for that

	prefetch
}

// announcer is a [connector.Lanes] without its record type.
type announcer struct {
	listed func()
	revoke func(context.Context, string) error
	forget func(string)
	add    func(p *partition, start []byte)
}

func newConsumer(config SourceConfig, env connector.SourceEnv, admin *kgo.Client) *consumer {
	return &consumer{
		config: config, env: env, group: cmp.Or(config.Group, env.Pipeline), admin: admin,
		starts: map[string]kafka.Offsets{}, ends: map[string]kafka.Offsets{}, foreign: map[address]bool{},
		prefetch: prefetch{
			host: env.Host, limit: int(env.Memory / 4), partitions: map[address]*partition{}, full: map[*partition]bool{},
			ordered: env.Ordered, added: make(chan struct{}, 1), unread: map[address]bool{}, drained: make(chan struct{}, 1), ended: make(chan struct{}),
		},
	}
}

func (c *consumer) warn(format string, args ...any) { c.env.Log.Warn(fmt.Sprintf(format, args...)) }

func (c *consumer) run(ctx context.Context, lanes announcer) error {
	c.lanes = lanes
	defer c.stop()
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		if err := c.divide(ctx, c.topics[name], 0); err != nil {
			return err
		}
	}
	if c.env.UntilEnd {
		c.expect(c.starts, c.ends)
	}
	if err := c.env.Host.Retry(ctx, func() error { return c.start(ctx) }); err != nil || c.client == nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(c.fetch(ctx)) })
	running.Go(func() { stop(c.watch(ctx)) })
	running.Go(func() { c.probe(ctx) })
	var refused chan error
	if c.member != nil {
		refused = c.member.refused
	}
	select {
	case <-c.ended:
		return nil
	case err := <-refused:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ration is about how much the client holds of a fetch that is not yet polled.
func (c *consumer) ration() int { return int(min(max(c.env.Memory/8, 8<<10), 128<<20)) }

// merging returns the settings for an ordered read. There every partition holds a fetch at
// once, and a paused one that the merge needs waits for the fetch that is under way.
func (c *consumer) merging(most int32) []kgo.Opt {
	const growth = 32 // of small, compressed records in memory
	partitions := 1
	for _, topic := range c.topics {
		partitions += int(topic.Partitions)
	}
	each := min(max(c.limit/partitions/growth, 16<<10), int(most))
	return []kgo.Opt{kgo.FetchMaxPartitionBytes(int32(each)), kgo.FetchMaxWait(100 * time.Millisecond)}
}

// start makes the client, which begins to join or to fetch.
func (c *consumer) start(ctx context.Context) error {
	if c.env.Share {
		if err := c.claimStarts(ctx); err != nil {
			return classify(err)
		}
		if c.stopped { // there is nothing to join for
			c.lanes.listed()
			return nil
		}
	}
	options, err := c.config.connection().Options()
	if err != nil {
		return err
	}
	alive, hangUp := context.WithCancel(context.Background())
	fetchSize := int32(c.ration() / 8)
	options = append(append(options, kafka.Consuming()...), kafka.Rationing(int64(c.ration()))...)
	options = append(options, kgo.WithContext(alive), kgo.FetchMaxBytes(fetchSize), kgo.FetchMaxPartitionBytes(fetchSize/4),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.WithPools(new(recycler)))
	if c.env.Ordered {
		options = append(options, c.merging(fetchSize/4)...)
	}
	if c.env.Share {
		c.member = newMember(c)
		options = append(options, c.member.options()...)
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		hangUp()
		return err
	}
	c.client, c.hangUp, c.pauser = client, hangUp, client
	c.host.Hold(c.ration())
	if c.member != nil {
		c.member.begin(alive)
		return nil
	}
	for _, topic := range c.topics {
		c.takeAll(topic, 0)
	}
	c.lanes.listed()
	return nil
}

// takeAll adds the partitions of a topic from one on, for a consumer without a group.
func (c *consumer) takeAll(topic kafka.Topic, from int32) {
	for number := from; number < topic.Partitions; number++ {
		a := address{topic.Name, number}
		if c.foreign[a] {
			continue
		}
		p := c.newPartition(a, c.starts[topic.Name][number])
		p.identity = topic
		c.add(p)
		c.lanes.add(p, p.position().bytes())
	}
}

func (c *consumer) newPartition(a address, start int64) *partition {
	p := &partition{address: a, consumer: c, arrived: make(chan struct{}, 1), batchSize: c.env.BatchSize, next: start, fetched: start, epoch: -1, end: noEnd}
	if p.head = c.ends[a.topic][a.number]; c.env.UntilEnd {
		p.end = p.head
	}
	return p
}

// resume starts to fetch a partition at its saved position. A group does that itself.
func (c *consumer) resume(p *partition, saved []byte) error {
	if c.member != nil {
		return nil
	}
	at, err := parsePosition(saved)
	if err != nil {
		return err
	}
	if !at.within(p.identity) {
		c.warn("%s: the topic has been deleted and made again, so it is read from its start", p.id())
		at = position{Epoch: -1}
	}
	if p.seek(at) {
		c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.topic: {p.number: kgo.NewOffset().At(at.Offset).WithEpoch(at.Epoch)}})
	}
	return nil
}

// release ends the epochs of partitions, and waits for the checkpoint of what the
// sinks got of them. Those that miss ctx's deadline are lost.
func (c *consumer) release(ctx context.Context, partitions []*partition) {
	var revoking sync.WaitGroup
	for _, p := range partitions {
		revoking.Go(func() {
			if err := c.lanes.revoke(ctx, p.id()); errors.Is(err, context.DeadlineExceeded) {
				c.warn("%s had to be given up during a write, so its next reader repeats some records", p.id())
			}
		})
	}
	revoking.Wait()
}

func (c *consumer) fetch(ctx context.Context) error {
	var lastWarning string
	for c.awaitRoom(ctx) {
		fetches := c.client.PollFetches(ctx)
		fetches.EachPartition(c.accept)
		// No partition is revoked between the poll and here.
		c.client.AllowRebalance()
		for _, f := range fetches.Errors() {
			err := kafka.Refusal("group", c.group, f.Err, "")
			if f.Topic != "" {
				err = kafka.Refusal("partition", address{f.Topic, f.Partition}.id(), f.Err, "")
			}
			switch {
			case errors.Is(err, kerr.InvalidSessionTimeout):
				return fmt.Errorf("the broker does not allow a session_timeout of %v; most take 6s to 30m", c.member.session)
			case ctx.Err() != nil || errors.Is(err, kafka.ErrRationed):
			case !kafka.Passing(err) && !kerr.IsRetriable(err):
				return err
			case err.Error() != lastWarning:
				lastWarning = err.Error()
				c.warn("%v", err)
			}
		}
	}
	return nil
}

// Confirm implements [connector.Confirmer].
func (c *consumer) Confirm(ctx context.Context) error {
	if c.confirms.Store(true); len(c.find(func(*partition) bool { return true })) == 0 || c.member == nil {
		return nil
	}
	return c.member.confirm(ctx)
}

// closeTime is how long the last commit may take, and then leaving the group.
const closeTime = 10 * time.Second

func (c *consumer) Close() (err error) {
	if c.member != nil && c.client != nil {
		err = c.member.leave()
	}
	if c.client != nil {
		c.host.Hold(-c.ration())
		c.hangUp()
		c.client.Close()
	}
	c.admin.Close()
	return err
}
