package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/storage"
)

// Produce implements [wire.Handler].
func (h *Handler) Produce(ctx context.Context, r *kmsg.ProduceRequest, done func(*kmsg.ProduceResponse)) {
	h.Meter.Request(kmsg.Produce)
	view, response := h.Replicas.View(), &kmsg.ProduceResponse{Version: r.Version, Topics: make([]kmsg.ProduceResponseTopic, len(r.Topics))}
	var unanswered atomic.Int32
	answered := func() {
		if unanswered.Add(-1) < 0 {
			done(response)
		}
	}
	for i, t := range r.Topics {
		answers, lead := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions)), find(view, r.Version >= 13, t.TopicID, t.Topic)
		response.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
		for j, part := range t.Partitions {
			answer := &answers[j]
			answer.Default()
			answer.Partition, answer.BaseOffset = part.Partition, -1
			topic, p, err := lead(part.Partition, replica.AnyEpoch)
			var b batch.Batch
			options := storage.AppendOptions{LeaderEpoch: p.LeaderEpoch, FromClient: true}
			if r.Acks < -1 || r.Acks > 1 {
				err = kerr.InvalidRequiredAcks
			}
			if err == nil {
				b, err = check(r.Version, topic, part.Records)
			}
			if err == nil && b.Transactional() {
				options.Guard, err = h.admit(ctx, r, b, journal.TopicPartition{Topic: topic.Name, Partition: part.Partition}, p)
			}
			if err != nil {
				answer.ErrorCode, answer.ErrorMessage = explain(err)
				continue
			}
			unanswered.Add(1)
			p.Append(b, options, func(at storage.Appended, err error) {
				answer.LogStartOffset = p.Offsets().Start
				if answer.ErrorCode, answer.ErrorMessage = explain(err); err == nil {
					answer.BaseOffset, answer.LogAppendTime = at.BaseOffset, at.LogAppendTime
					h.Meter.Produced(int(b.Count()), len(b))
				}
				answered()
			})
		}
	}
	answered()
}

func check(version int16, t *replica.Topic, records []byte) (batch.Batch, error) {
	switch {
	case version < 3:
		return nil, kerr.UnsupportedVersion
	case meta.Internal(t.Name):
		return nil, fmt.Errorf("%w: only the cluster writes to %s", kerr.InvalidTopicException, t.Name)
	case int64(len(records)) > t.Settings.MaxBatchBytes:
		return nil, fmt.Errorf("%w: the batch has %d bytes, and the topic's max.message.bytes is %d", kerr.MessageTooLarge, len(records), t.Settings.MaxBatchBytes)
	}
	b, err := batch.Check(records, t.Settings.Compact)
	switch {
	case err != nil:
		return nil, err
	case version < 7 && b.Compression() == batch.Zstd:
		return nil, kerr.UnsupportedCompressionType
	case !t.Settings.LogAppendTime && b.MaxTimestamp() > 0 && b.MaxTimestamp()-time.Now().UnixMilli() > t.Settings.MaxMillisAhead:
		return nil, fmt.Errorf("%w: the timestamp %d is further ahead than the topic's message.timestamp.after.max.ms", kerr.InvalidTimestamp, b.MaxTimestamp())
	}
	return b, nil
}

// admit asks the coordinator before a batch opens a transaction in a partition,
// since one that it does not know of would never end.
func (h *Handler) admit(ctx context.Context, r *kmsg.ProduceRequest, b batch.Batch, where journal.TopicPartition, p replica.Partition) (storage.Guard, error) {
	if r.TransactionID == nil {
		return storage.Guard{}, kerr.TransactionalIDAuthorizationFailed
	}
	// An answer holds only if no marker came while it was on its way, as the last
	// transaction's may well do.
	var admitted storage.Guard
	for asked := false; ; asked = true {
		guard := p.Guard(b.ProducerID(), b.ProducerEpoch())
		if guard.Ongoing || asked && guard == admitted {
			return guard, nil
		}
		if err := h.Transactions.Admit(ctx, *r.TransactionID, b.ProducerID(), b.ProducerEpoch(), where, r.Version >= 12); err != nil {
			if p.Refused(b); r.Version >= 11 && errors.Is(err, kerr.InvalidTxnState) {
				err = kerr.TransactionAbortable
			}
			return guard, err
		}
		admitted = guard
	}
}
