package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/group"
	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/storage"
	"github.com/weir/weir/internal/broker/txn"
)

// internalPartitions is how many partitions a new cluster's internal topics get.
// Few enough for commits to share fsyncs, and enough to spread over some nodes.
const internalPartitions = 12

// startCoordinators joins the two coordinators to each other and to the logs.
func (n *Node) startCoordinators(ctx context.Context) error {
	offsets, err := n.internalTopic(ctx, meta.OffsetsTopic)
	if err != nil {
		return err
	}
	transactions, err := n.internalTopic(ctx, meta.TransactionsTopic)
	if err != nil {
		return err
	}
	h := &n.handler
	h.Groups = group.New(group.Config{
		Partitions: len(offsets.Partitions), Log: n.config.Log, InitialDelay: n.config.GroupDelay,
		Topic: func(name string) ([16]byte, int32, bool) {
			if t := h.Replicas.View().Topic(name); t != nil {
				return t.ID, int32(len(t.Partitions)), true
			}
			return meta.ID{}, 0, false
		},
		Admit: func(ctx context.Context, id string, producer int64, epoch int16, partition int32, add bool) error {
			return h.Transactions.Admit(ctx, id, producer, epoch, add, journal.TopicPartition{Topic: meta.OffsetsTopic, Partition: partition})
		},
	})
	n.own(func() error { h.Groups.Close(); return nil })
	h.Transactions = txn.New(txn.Config{
		Partitions: len(transactions.Partitions), Log: n.config.Log, NextProducerID: h.Controller.ProducerIDs(), WriteMarker: n.writeMarker,
		Exists: func(p journal.TopicPartition) bool {
			_, err := h.Replicas.View().Topic(p.Topic).Lead(p.Partition, replica.AnyEpoch)
			return !errors.Is(err, kerr.UnknownTopicOrPartition)
		},
		OffsetsPartition: func(group string) journal.TopicPartition {
			return journal.TopicPartition{Topic: meta.OffsetsTopic, Partition: journal.PartitionFor(group, len(offsets.Partitions))}
		},
	})
	n.own(func() error { h.Transactions.Close(); return nil })
	// Groups come first, because transactions that were being committed send them markers.
	n.lead(offsets, h.Groups.Lead)
	n.lead(transactions, h.Transactions.Lead)
	return nil
}

func (n *Node) internalTopic(ctx context.Context, name string) (*replica.Topic, error) {
	_, err := n.handler.Controller.Do(ctx, meta.CreateTopic(meta.NewTopic{
		Name: name, Partitions: internalPartitions, Replicas: 1,
		// Small segments are compacted soon, which keeps the next start short.
		Configs: map[string]string{"cleanup.policy": "compact", "segment.bytes": fmt.Sprint(8 << 20)},
	}))
	if t := n.handler.Replicas.View().Topic(name); t != nil {
		return t, nil
	}
	return nil, err
}

// lead loads a coordinator's partitions. One that is damaged leaves only its own
// groups or transactions unserved.
func (n *Node) lead(t *replica.Topic, lead func(partition, leaderEpoch int32, log journal.Log) error) {
	for i := range int32(len(t.Partitions)) {
		p, err := t.Lead(i, replica.AnyEpoch)
		if err == nil {
			err = lead(i, p.LeaderEpoch, journalLog{p})
		}
		if err != nil {
			n.config.Log.Error(fmt.Sprintf("what is kept in partition %d of %s cannot be served: %v", i, t.Name, err))
		}
	}
}

func (n *Node) writeMarker(where journal.TopicPartition, marker batch.Batch, done func(error)) {
	if where.Topic == meta.OffsetsTopic {
		n.handler.Groups.WriteMarker(where.Partition, marker, done)
		return
	}
	switch p, err := n.handler.Replicas.View().Topic(where.Topic).Lead(where.Partition, replica.AnyEpoch); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		go done(nil)
	case err != nil:
		go done(err)
	default:
		journalLog{p}.Append(marker, func(_ int64, err error) { done(err) })
	}
}

// journalLog is a partition as a coordinator sees it.
type journalLog struct{ partition replica.Partition }

func (l journalLog) Append(b batch.Batch, done func(int64, error)) {
	l.partition.Append(b, storage.AppendOptions{LeaderEpoch: l.partition.LeaderEpoch}, func(at storage.Appended, err error) { done(at.BaseOffset, err) })
}

func (l journalLog) Scan(each func(batch.Batch) error) error {
	return l.partition.Scan(l.partition.Offsets().Start, each)
}
