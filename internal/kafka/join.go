package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Joining returns the settings of one member of a group that reads the topics in
// starts. Where it is given a partition without a committed offset, it commits the
// start before it reads, or the next owner would take a later "latest" and skip
// records. A partition that is not in starts is new, and starts at 0.
//
// It calls settled whenever it has been given its share, and has committed those starts.
func Joining(group string, starts map[string]Offsets, settled func()) []kgo.Opt {
	var member *kgo.Client // the client calls the functions below one after another
	return append(Consuming(),
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(slices.Collect(maps.Keys(starts))...), kgo.BlockRebalanceOnPoll(),
		kgo.HeartbeatInterval(500*time.Millisecond), kgo.SessionTimeout(10*time.Second),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, added map[string][]int32) {
			if member = client; len(added) == 0 {
				settled()
			}
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, fetched map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			fresh := map[string]map[int32]kgo.EpochOffset{}
			for topic, partitions := range fetched {
				for partition, offset := range partitions {
					if offset.EpochOffset().Offset >= 0 {
						continue
					}
					if fresh[topic] == nil {
						fresh[topic] = map[int32]kgo.EpochOffset{}
					}
					start := starts[topic][partition]
					partitions[partition], fresh[topic][partition] = kgo.NewOffset().At(start), kgo.EpochOffset{Epoch: -1, Offset: start}
				}
			}
			if err := Commit(ctx, member, fresh); err != nil {
				return nil, err // the member joins again, and is asked again
			}
			settled()
			return fetched, nil
		}))
}

// Commit commits offsets for a member of a group, and returns the first failure.
func Commit(ctx context.Context, member *kgo.Client, offsets map[string]map[int32]kgo.EpochOffset) (failure error) {
	member.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, answer *kmsg.OffsetCommitResponse, err error) {
		if failure = err; err != nil {
			return
		}
		for _, topic := range answer.Topics {
			for _, partition := range topic.Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	return failure
}
