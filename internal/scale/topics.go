package scale

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/kafka"
)

// names is a pipeline's name, which is its group's too.
type names string

func (n names) group() string     { return string(n) }
func (n names) plan() string      { return "weir-" + string(n) + "-plan" }
func (n names) changelog() string { return "weir-" + string(n) + "-state" }

func (n names) shuffle(step state.StepID) string { return fmt.Sprintf("weir-%s-shuffle-%d", n, step) }

// transactional returns the transactional id of the process whose first partition that is.
func (n names) transactional(partition int) string { return fmt.Sprintf("weir-%s-%d", n, partition) }

// of returns a layout's topics, which are all but the plan.
func (n names) of(layout engine.Layout) []string {
	topics := []string{n.changelog()}
	for _, step := range layout.StepIDs() {
		topics = append(topics, n.shuffle(step))
	}
	return topics
}

func (n names) owns(topic string) bool {
	return regexp.MustCompile(`^weir-` + regexp.QuoteMeta(string(n)) + `-(plan|state|shuffle-\d+)$`).MatchString(topic)
}

// batchLimit is the size of the largest batch that goes to the pipeline's topics.
const batchLimit = 1_000_000

// needs returns the settings without which a topic would lose records, or keep too many.
func (n names) needs(topic string) map[string]string {
	if topic == n.changelog() {
		return map[string]string{"cleanup.policy": "compact"}
	}
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

// site is a pipeline's place in a cluster.
type site struct {
	*Config
	names
	admin *kgo.Client
}

func idOf(topic kafka.Topic) string { return hex.EncodeToString(topic.ID[:]) }

func isMissing(err error) bool { return errors.Is(err, kerr.UnknownTopicOrPartition) }

// find waits a little for a topic that the broker may have yet to hear of.
func (s *site) find(ctx context.Context, name string) (kafka.Topic, error) {
	for until := time.Now().Add(3 * time.Second); ; {
		topic, err := kafka.FindTopic(ctx, s.admin, name)
		if !isMissing(err) && !errors.Is(err, kerr.LeaderNotAvailable) || time.Now().After(until) || pause(ctx, poll) != nil {
			return topic, err
		}
	}
}

// ensure makes a topic unless it is there.
func (s *site) ensure(ctx context.Context, name string, partitions int) (kafka.Topic, error) {
	topic, err := kafka.FindTopic(ctx, s.admin, name)
	if !isMissing(err) {
		return topic, err
	}
	admin := kadm.NewClient(s.admin)
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return topic, err
	}
	replicas := cmp.Or(s.Replicas, min(len(brokers), 3))
	// Segments are small, since only closed ones are compacted or deleted.
	settings := map[string]string{"segment.bytes": strconv.Itoa(50 << 20), "max.message.bytes": strconv.Itoa(1<<20 + 12)}
	if maps.Copy(settings, s.needs(name)); replicas >= 3 {
		settings["min.insync.replicas"] = "2"
	}
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	made, err := admin.CreateTopic(ctx, int32(partitions), int16(replicas), configs, name)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return topic, fmt.Errorf("cannot make the %w", kafka.Refusal("topic", name, err, made.ErrMessage))
	}
	return s.find(ctx, name)
}

// inspect refuses a topic that is not as the pipeline needs it. It returns how long that keeps tombstones.
func (s *site) inspect(ctx context.Context, topic kafka.Topic, partitions int) (tombstones time.Duration, err error) {
	if topic.ID == [16]byte{} { // a cache could not tell the topic from one that was made again
		return 0, kafka.Final(errors.New("the brokers give topics no IDs; a state needs Kafka 2.8 or later"))
	}
	if int(topic.Partitions) != partitions {
		return 0, kafka.Final(fmt.Errorf("topic %q has %d partitions, and the pipeline needs %d, which cannot change; start over with weir reset",
			topic.Name, topic.Partitions, partitions))
	}
	configs, err := kafka.Configs(ctx, s.admin, topic.Name)
	if isMissing(err) { // this broker has yet to hear of it
		err = errors.New(err.Error())
	}
	needs := s.needs(topic.Name)
	for _, config := range configs {
		value := config.MaybeValue()
		number, _ := strconv.ParseInt(value, 10, 64)
		switch need := needs[config.Key]; {
		case config.Key == "delete.retention.ms":
			tombstones = time.Duration(min(number, 1<<40)) * time.Millisecond
		case config.Key == "max.message.bytes" && number < batchLimit:
			need = strconv.Itoa(batchLimit)
			fallthrough
		case need != "" && need != value:
			return 0, kafka.Final(fmt.Errorf("topic %q has %s=%s, with which the pipeline's records are not safe; run: weir topic alter %[1]s --config %[2]s=%[4]s",
				topic.Name, config.Key, value, need))
		}
	}
	return tombstones, err
}

// findAgain refuses a topic that is not the one with that ID.
func (s *site) findAgain(ctx context.Context, name, id string) (kafka.Topic, error) {
	topic, err := s.find(ctx, name)
	if isMissing(err) || err == nil && idOf(topic) != id {
		return topic, kafka.Final(fmt.Errorf("topic %q has been deleted, and with it a part of the pipeline's progress; start over with weir reset", name))
	}
	return topic, err
}

// producer returns a client for which the pipeline's own records name their partitions.
func (s *site) producer(ctx context.Context, limits map[string]int32, codec *kgo.CompressionCodec, more ...kgo.Opt) (*kgo.Client, error) {
	return s.Connect(ctx, nil, append(more,
		kgo.RecordPartitioner(partitioner(s.names)), kgo.MaxBufferedRecords(30_000), kgo.ConcurrentTransactionsBackoff(2*time.Millisecond),
		kgo.ProducerBatchCompression(*cmp.Or(codec, new(kgo.SnappyCompression()))),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return cmp.Or(limits[topic], batchLimit) }))...)
}

type partitioner names

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if names(p).owns(topic) {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.UniformBytesPartitioner(64<<10, true, true, nil).ForTopic(topic) // as a client has by default
}
