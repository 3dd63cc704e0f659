package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/internal/outbox"
)

// transactions writes each batch of an outbox once. The transaction also commits
// the batch's number, as the offset in partition 0 of a group that has no members.
// That group has the name of the transactional id.
type transactions struct {
	pipeline, topic string
	connect         func(context.Context, ...kgo.Opt) (*kgo.Client, error)
	reject          func(*kgo.Record, connector.Meta, error) error

	// After any failure the client is dropped. The next one ends its transaction.
	client *kgo.Client
	id     string
	stored receipt
}

// receipt is what the brokers hold of the last batch.
type receipt struct {
	sequence int64
	// refused holds error codes by row, as JSON in the offset's metadata.
	refused map[int]int16
}

// mostRefused keeps a receipt within the default of offset.metadata.max.bytes.
const mostRefused = 256

// open fences every earlier client, and learns what they have committed.
func (t *transactions) open(ctx context.Context, label outbox.Label) (err error) {
	t.id = "weir-" + t.pipeline + "-" + label.Writer
	if t.client, err = t.connect(ctx, kgo.TransactionalID(t.id), kgo.MaxBufferedRecords(30_000)); err != nil {
		return err
	}
	var offsets kadm.OffsetResponses
	if _, _, err = t.client.ProducerID(ctx); err == nil {
		offsets, err = kadm.NewClient(t.client).FetchOffsets(kadm.RequireStable(ctx), t.id)
	}
	if err = cmp.Or(err, offsets.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return t.fail(err)
	}
	t.stored = receipt{}
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.At > t.stored.sequence {
			t.stored = receipt{sequence: o.At}
			_ = json.Unmarshal([]byte(o.Metadata), &t.stored.refused) // it is empty without any
		}
	})
	if _, err = label.Delivered(t.stored.sequence); err != nil {
		t.close()
	}
	return err
}

func (t *transactions) close() {
	if t.client != nil {
		t.client.Close()
		t.client = nil
	}
}

// fail drops the client. A new one mends all but missing rights and topics.
func (t *transactions) fail(err error) error {
	t.close()
	if fault.KindOf(err, fault.BadRecord) == fault.Fatal || isMissing(err) || errors.Is(err, errUnanswered) {
		return err
	}
	err = kafka.Refusal("transaction", t.id, err, "")
	for _, lasting := range []error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.InvalidTransactionTimeout, kerr.OffsetMetadataTooLarge,
	} {
		if errors.Is(err, lasting) {
			return connector.Fatal(err)
		}
	}
	return connector.Transient(err)
}

// saved is a batch's rows. They become records only as they are sent, since those
// take more memory.
type saved struct {
	rowReader
	all    []byte
	starts []int
	run    int // how many are sent at a time
}

func (s *saved) at(row int) *kgo.Record {
	s.rows = s.all[s.starts[row]:]
	return s.next()
}

func (s *saved) between(from, to int, except map[int]int16) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for row := from; row < to; row++ {
			if _, left := except[row]; !left && !yield(s.at(row)) {
				return
			}
		}
	}
}

func (t *transactions) deliver(ctx context.Context, b *outbox.Batch) error {
	if t.client == nil {
		if err := t.open(ctx, b.Label); err != nil {
			return err
		}
	}
	rows := &saved{rowReader{topic: t.topic}, b.Rows, rowStarts(b.Rows), b.Trail.Rows()}
	if t.stored.sequence < b.Sequence {
		if err := t.write(ctx, b.Sequence, rows); err != nil {
			return t.fail(err)
		}
	}
	for _, row := range slices.Sorted(maps.Keys(t.stored.refused)) {
		if err := t.reject(rows.at(row), b.Trail.At(row), kerr.ErrorForCode(t.stored.refused[row])); err != nil {
			return err
		}
	}
	return nil
}

func (t *transactions) write(ctx context.Context, sequence int64, rows *saved) error {
	next, n := receipt{sequence, map[int]int16{}}, len(rows.starts)
	err := t.transact(ctx, rows, 0, n, &next)
	if isGuilty(err) {
		try := func(from, to int) error { return t.transact(ctx, rows, from, to, nil) }
		_, err = outbox.Sift(n, try, isGuilty, func(row int, cause error) error {
			code, _ := errors.AsType[*kerr.Error](cause)
			if next.refused[row] = code.Code; len(next.refused) > mostRefused {
				return connector.Fatal(fmt.Errorf("more than %d records of one checkpoint were refused, so the topic's settings have to change: %w",
					mostRefused, kafka.Refusal("topic", rows.topic, cause, "")))
			}
			return nil
		})
		for again := err == nil && len(next.refused) < n; again; {
			// If they are refused now, the topic's limit is lower than the client was told.
			err = t.transact(ctx, rows, 0, n, &next)
			if again = isGuilty(err) && rows.run > 1; again {
				rows.run = max(rows.run/4, 1)
			}
		}
	}
	if err == nil {
		t.stored = next
	}
	return err
}

// transact commits rows with a receipt. Without one, it only tries them.
func (t *transactions) transact(ctx context.Context, rows *saved, from, to int, with *receipt) error {
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	var err error
	for ; from < to && err == nil; from += rows.run {
		err = produce(ctx, t.client, t.topic, rows.between(from, min(from+rows.run, to), cmp.Or(with, new(receipt)).refused))
	}
	if err == nil && with != nil {
		if err := t.store(ctx, with); err != nil {
			return err
		}
		return t.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil && !isGuilty(err) {
		return err
	}
	return cmp.Or(t.client.EndTransaction(ctx, kgo.TryAbort), err)
}

func (t *transactions) store(ctx context.Context, r *receipt) error {
	topic, err := kafka.FindTopic(ctx, t.client, t.topic) // newer brokers want its ID
	if err != nil {
		return err
	}
	producer, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = t.id, producer, epoch, t.id
	added, err := add.RequestWith(ctx, t.client)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	if offset.Offset = r.sequence; len(r.refused) > 0 {
		text, _ := json.Marshal(r.refused) // numbers cannot fail
		offset.Metadata = new(string(text))
	}
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.ProducerID, commit.ProducerEpoch, commit.Group = t.id, producer, epoch, t.id
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.topic, TopicID: topic.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, t.client)
	switch {
	case err != nil:
		return err
	case len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1:
		return errors.New("the broker's answer left the offset out")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}
