package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic as the cluster sees it now.
type Topic struct {
	Name       string   `json:"name"`
	Partitions int32    `json:"partitions"`
	Replicas   int      `json:"replicas"`
	Internal   bool     `json:"internal"`
	ID         [16]byte `json:"-"`
	// Placement is indexed by partition.
	Placement []kmsg.MetadataResponseTopicPartition `json:"-"`
}

func newTopic(t kmsg.MetadataResponseTopic) Topic {
	topic := Topic{Name: *t.Topic, Partitions: int32(len(t.Partitions)), Internal: t.IsInternal, ID: t.TopicID, Placement: t.Partitions}
	slices.SortFunc(topic.Placement, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	if len(t.Partitions) > 0 {
		topic.Replicas = len(t.Partitions[0].Replicas)
	}
	return topic
}

// Has returns an error unless the topic has that partition.
func (t Topic) Has(partition int64) error {
	if partition < 0 || partition >= int64(t.Partitions) {
		message := fmt.Sprintf("topic %q has no partition %d; its last is %d", t.Name, partition, t.Partitions-1)
		return refusal{message, kerr.UnknownTopicOrPartition}
	}
	return nil
}

// PartitionOf returns where the Java client puts a key, which must not be nil.
func (t Topic) PartitionOf(key []byte) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic(t.Name).Partition(&kgo.Record{Key: key}, int(t.Partitions)))
}

// ListTopics returns all topics, in order of name.
func ListTopics(ctx context.Context, client *kgo.Client) ([]Topic, error) {
	answer, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := []Topic{}
	for _, t := range answer.Topics {
		if t.Topic != nil {
			topics = append(topics, newTopic(t))
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, nil
}

// FindTopic asks a broker, never a cache, for one topic.
func FindTopic(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	return askForTopic(ctx, client, name, false)
}

// EnsureTopic is FindTopic, but has the broker make the topic if it allows that.
func EnsureTopic(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	// Kafka gives the same answer while it makes a topic as when it never will.
	const patience = 2 * time.Second
	for began, pause := time.Now(), 5*time.Millisecond; ; pause = min(2*pause, patience/10) {
		topic, err := askForTopic(ctx, client, name, true)
		if !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.LeaderNotAvailable) || time.Since(began) > patience {
			return topic, err
		}
		select {
		case <-ctx.Done():
			return topic, err
		case <-time.After(pause):
		}
	}
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopicName returns an error for a name that no topic can have.
func CheckTopicName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		message := fmt.Sprintf("%.300q cannot name a topic; use 1 to 249 of a-z, A-Z, 0-9, '.', '_' and '-'", name)
		return refusal{message, kerr.InvalidTopicException}
	}
	return nil
}

func askForTopic(ctx context.Context, client *kgo.Client, name string, create bool) (Topic, error) {
	if err := CheckTopicName(name); err != nil {
		return Topic{}, err
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, create
	answer, err := request.RequestWith(ctx, client)
	switch {
	case err != nil:
	case len(answer.Topics) != 1 || answer.Topics[0].Topic == nil:
		err = kerr.UnknownTopicOrPartition
	case answer.Topics[0].ErrorCode != 0:
		err = kerr.ErrorForCode(answer.Topics[0].ErrorCode)
	case len(answer.Topics[0].Partitions) == 0:
		err = kerr.LeaderNotAvailable
	default:
		return newTopic(answer.Topics[0]), nil
	}
	return Topic{}, Refusal("topic", name, err, "")
}

// Configs returns a topic's settings, in order of name.
func Configs(ctx context.Context, client *kgo.Client, topic string) ([]kadm.Config, error) {
	all, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	var answer kadm.ResourceConfig
	if err == nil {
		answer, err = all.On(topic, nil)
	}
	slices.SortFunc(answer.Configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
	return answer.Configs, Refusal("topic", topic, cmp.Or(err, answer.Err), answer.ErrMessage)
}
