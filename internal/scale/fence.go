package scale

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/kafka"
)

// commitOffsets is the fence: the group takes them only from a member of its present generation.
func (t *Transactions) commitOffsets(ctx context.Context, id int64, epoch int16, p pending) error {
	add, commit := kmsg.NewPtrAddOffsetsToTxnRequest(), kmsg.NewPtrTxnOffsetCommitRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = t.process.transactional(t.own[0]), id, epoch, t.process.group()
	commit.TransactionalID, commit.ProducerID, commit.ProducerEpoch, commit.Group = add.TransactionalID, id, epoch, add.Group
	commit.MemberID, commit.Topics = t.view.id, t.offsets(ctx, p)
	err := patiently(ctx, func() error {
		added, err := add.RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(added.ErrorCode)
	})
	// A member keeps its partitions from one generation to the next, until it gives them up.
	for err == nil {
		now, changed := t.process.member.look()
		commit.Generation = now.generation
		err = patiently(ctx, func() error { return t.askCommit(ctx, commit) })
		if !errors.Is(err, kerr.IllegalGeneration) && !errors.Is(err, kerr.RebalanceInProgress) {
			break
		}
		select {
		case <-changed:
			err = context.Cause(t.view.lost)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (t *Transactions) askCommit(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) error {
	answer, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	taken := 0
	for _, topic := range answer.Topics {
		if topic.Topic != t.topic && (topic.Topic != "" || topic.TopicID != t.topics[t.topic].ID) {
			continue // its offsets are only for show
		}
		for _, partition := range topic.Partitions {
			if taken++; partition.ErrorCode != 0 {
				return kerr.ErrorForCode(partition.ErrorCode)
			}
		}
	}
	if taken != len(t.own) {
		return errors.New("the broker's answer left an offset out")
	}
	return nil
}

func (t *Transactions) offsets(ctx context.Context, p pending) []kmsg.TxnOffsetCommitRequestTopic {
	all, copies := slices.Concat(p.consumed, slices.DeleteFunc(p.lanes, func(o Offset) bool { return t.isForeign(ctx, o) })), t.process.cache.look().Copies
	for _, partition := range t.own {
		all = append(all, Offset{t.topic, t.topics[t.topic].ID, int32(partition), copies[partition].Offset})
	}
	topics := map[string]kmsg.TxnOffsetCommitRequestTopic{}
	for _, o := range all {
		partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = o.Partition, o.At, new(kafka.Shown)
		topics[o.Topic] = kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.ID, Partitions: append(topics[o.Topic].Partitions, partition)}
	}
	return slices.Collect(maps.Values(topics))
}

// isForeign reports whether a lane's topic is in another cluster.
func (t *Transactions) isForeign(ctx context.Context, o Offset) bool {
	id, asked := t.sources[o.Topic]
	if !asked {
		topic, err := kafka.FindTopic(ctx, t.process.admin, o.Topic)
		if id = topic.ID; err == nil || isMissing(err) || kafka.Lasting(err) {
			t.sources[o.Topic] = id
		}
	}
	return id != o.ID || id == [16]byte{}
}
