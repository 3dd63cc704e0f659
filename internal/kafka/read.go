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
		kgo.MetadataMaxAge(10 * time.Second), // to see a topic grow
	}
}

// FollowGrowth gives a consumer without a group each partition that is added to a
// topic, from its start, until ctx is done.
func FollowGrowth(ctx context.Context, admin, consumer *kgo.Client, topic Topic) {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now, _ := FindTopic(ctx, admin, topic.Name) // the consumer reports what is wrong
		for ; now.ID == topic.ID && topic.Partitions < now.Partitions; topic.Partitions++ {
			consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic.Name: {topic.Partitions: kgo.NewOffset().AtStart()}})
		}
	}
}

// Read returns the next committed records of a partition, and the offset to go on
// from. It returns none only if it got to the end and waited there. Unlike a
// consumer, it can thus tell the end from a gap left by compaction or an abort.
//
// It decompresses no further batch once it has enough records, or 4 MiB of them.
//
// A broker answers a connection's fetches in order, so reads that wait need a
// client each.
func Read(ctx context.Context, client *kgo.Client, topic Topic, partition int32, offset int64, enough int, wait time.Duration) ([]*kgo.Record, int64, error) {
	until := time.Now().Add(wait)
	for {
		answer, err := fetch(ctx, client, topic, partition, offset, max(time.Until(until), 0))
		if err != nil {
			return nil, offset, fmt.Errorf("topic %q, partition %d: %w", topic.Name, partition, err)
		}
		how := kgo.ProcessFetchPartitionOpts{Topic: topic.Name, Partition: partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
		allowed, records := &ration{most: 4 * fetchBytes}, 0
		got, next := kgo.ProcessFetchPartition(how, answer, allowed, func(batch kgo.FetchBatchMetrics) {
			if records += batch.NumRecords; records >= enough {
				allowed.used.Store(allowed.most)
			}
		})
		if got.Err != nil && !errors.Is(got.Err, ErrRationed) {
			return nil, offset, fmt.Errorf("topic %q, partition %d, offset %d: %w", topic.Name, partition, offset, got.Err)
		}
		if len(got.Records) > 0 || next == offset && !time.Now().Before(until) {
			return got.Records, next, nil
		}
		offset = next
	}
}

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
