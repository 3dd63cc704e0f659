package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const fetchBytes = 1 << 20 // a larger batch still comes whole

// Consuming returns the settings of a consumer of committed records. It is given
// transaction markers too, so that it can commit past one that ends a partition.
func Consuming() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4 * fetchBytes), kgo.FetchMaxWait(500 * time.Millisecond),
	}
}

// Joining returns the settings of a member of a group that reads the topics in
// starts, from those offsets wherever the group has committed none. They are fixed
// ahead, so that "latest" does not move on while the member joins or rebalances.
func Joining(group string, starts map[string]Offsets) []kgo.Opt {
	var topics []string
	for topic := range starts {
		topics = append(topics, topic)
	}
	return append(Consuming(),
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.BlockRebalanceOnPoll(),
		kgo.HeartbeatInterval(500*time.Millisecond), kgo.SessionTimeout(10*time.Second),
		kgo.MetadataMaxAge(10*time.Second), // to see a topic grow
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, fetched map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for topic, partitions := range fetched {
				for partition, offset := range partitions {
					if start, ok := starts[topic][partition]; ok && offset.EpochOffset().Offset < 0 {
						partitions[partition] = kgo.NewOffset().At(start)
					}
				}
			}
			return fetched, nil
		}))
}

// Read returns the next committed records of a partition, and the offset to go on
// from. It returns none only if it got to the end and waited there. Unlike a
// consumer, it can thus tell the end from a gap left by compaction or an abort.
//
// A broker answers a connection's fetches in order, so reads that wait need a
// client each.
func Read(ctx context.Context, client *kgo.Client, topic Topic, partition int32, offset int64, wait time.Duration) ([]*kgo.Record, int64, error) {
	until := time.Now().Add(wait)
	for {
		answer, err := fetch(ctx, client, topic, partition, offset, max(time.Until(until), 0))
		if err != nil {
			return nil, offset, fmt.Errorf("topic %q, partition %d: %w", topic.Name, partition, err)
		}
		how := kgo.ProcessFetchPartitionOpts{Topic: topic.Name, Partition: partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
		got, next := kgo.ProcessFetchPartition(how, answer, decompressor, nil)
		if got.Err != nil {
			return nil, offset, fmt.Errorf("topic %q, partition %d, offset %d: %w", topic.Name, partition, offset, got.Err)
		}
		if len(got.Records) > 0 || next == offset && !time.Now().Before(until) {
			return got.Records, next, nil
		}
		offset = next
	}
}

var decompressor = kgo.DefaultDecompressor()

func fetch(ctx context.Context, client *kgo.Client, topic Topic, partition int32, offset int64, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	leader := topic.Placement[partition].Leader
	if leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.FetchOffset, from.PartitionMaxBytes = partition, offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	request.MinBytes, request.MaxBytes, request.IsolationLevel = 1, fetchBytes, 1
	request.MaxWaitMillis = int32((wait + time.Millisecond - 1).Milliseconds())
	response, err := client.Broker(int(leader)).RetriableRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	answer := response.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return nil, err
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return nil, errors.New("the broker's answer left it out")
	}
	return &answer.Topics[0].Partitions[0], nil
}
