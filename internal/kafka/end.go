package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// End tells when a consumer has read all that was committed to a topic at the
// moment of FindEnd. Call Admit for each record, and Probe when none come.
type End struct {
	client *kgo.Client
	topic  Topic
	group  string
	ends   Offsets
	next   Offsets // only of the partitions that are not at their end
}

// FindEnd is for a consumer that begins at starts, or at the offsets of its group
// if it has one. The client must not be that consumer.
func FindEnd(ctx context.Context, client *kgo.Client, topic Topic, group string, starts Offsets) (*End, error) {
	ends, err := Latest.Resolve(ctx, client, topic.Name)
	if err != nil {
		return nil, err
	}
	e := &End{client: client, topic: topic, group: group, ends: ends, next: Offsets{}}
	committed, err := e.committed(ctx)
	for partition, offset := range starts {
		if at, ok := committed[partition]; ok {
			offset = at
		}
		if offset < ends[partition] && partition < topic.Partitions {
			e.next[partition] = offset
		}
	}
	return e, err
}

// Reached reports whether nothing is left to read.
func (e *End) Reached() bool { return len(e.next) == 0 }

// Admit notes a record, and reports whether it lies before the end.
func (e *End) Admit(r *kgo.Record) bool {
	e.advance(r.Partition, r.Offset+1)
	return r.Offset < e.ends[r.Partition]
}

func (e *End) advance(partition int32, offset int64) {
	if offset >= e.ends[partition] {
		delete(e.next, partition)
	} else if next, open := e.next[partition]; open {
		e.next[partition] = max(next, offset)
	}
}

// Probe passes over what the consumer will never be given: what other members of
// its group have committed, and records that are aborted, compacted or expired.
func (e *End) Probe(ctx context.Context) error {
	committed, err := e.committed(ctx)
	if err != nil {
		return err
	}
	for partition, offset := range committed {
		e.advance(partition, offset)
	}
	topic, err := FindTopic(ctx, e.client, e.topic.Name)
	if err != nil {
		return err
	}
	if topic.ID != e.topic.ID {
		return Refusal("topic", topic.Name, kerr.UnknownTopicID, "it was deleted and made again")
	}
	for partition, offset := range e.next {
		records, next, err := Read(ctx, e.client, topic, partition, offset, 1, 0)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			var starts Offsets
			starts, err = Earliest.Resolve(ctx, e.client, topic.Name)
			next = starts[partition]
		}
		if err != nil {
			return err
		}
		if len(records) > 0 {
			next = records[0].Offset
		}
		if e.advance(partition, next); next < e.ends[partition] && len(records) > 0 {
			break // one partition with more to read is enough to go on for
		}
	}
	return nil
}

func (e *End) committed(ctx context.Context) (Offsets, error) {
	if e.group == "" {
		return nil, nil
	}
	committed, err := Committed(ctx, e.client, e.group)
	return committed[e.topic.Name], err
}
