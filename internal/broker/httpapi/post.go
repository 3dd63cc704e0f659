package httpapi

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

// post writes a body's records to one partition, in their order.
func (s *Server) post(ctx context.Context, r *request) (answer, error) {
	var key []byte
	if text, given := r.text("key"); given {
		key = []byte(text)
	}
	partition := r.number("partition", -1, 0, math.MaxInt32)
	if err := r.check(); err != nil {
		return answer{}, err
	}
	body, release, err := s.readBody(ctx, r)
	defer release()
	if err != nil {
		return answer{}, err
	}
	values, err := splitValues(body)
	if err != nil {
		return answer{}, err
	}
	topic, err := kafka.EnsureTopic(ctx, s.admin, r.PathValue("topic"))
	switch {
	case err != nil:
	case topic.Internal:
		err = badRequest("topic %q is the broker's own", topic.Name)
	case partition >= 0:
		err = topic.Has(partition)
	case key != nil:
		partition = int64(topic.PartitionOf(key))
	default:
		partition = anyPartition(topic)
	}
	if err != nil {
		return answer{}, err
	}
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic.Name, Partition: int32(partition), Key: key, Value: value}
	}
	offsets, err := s.write(ctx, topic, records)
	return jsonAnswer(struct {
		Topic     string   `json:"topic"`
		Partition int64    `json:"partition"`
		Offsets   []*int64 `json:"offsets"`
	}{topic.Name, partition, offsets}), err
}

// anyPartition prefers one that has a leader.
func anyPartition(topic kafka.Topic) int64 {
	partition := rand.N(topic.Partitions)
	for tries := topic.Partitions; tries > 0 && topic.Placement[partition].Leader < 0; tries-- {
		partition = (partition + 1) % topic.Partitions
	}
	return int64(partition)
}

// write returns the records' offsets, which other posts' records may come between.
func (s *Server) write(ctx context.Context, topic kafka.Topic, records []*kgo.Record) ([]*int64, error) {
	producer, rules, err := s.producerFor(ctx, topic)
	if err != nil {
		return nil, err
	}
	defer producer.users.Done()
	for i, r := range records {
		if rules.NeedsKey && r.Key == nil {
			return nil, badRequest("topic %q is compacted, so its records need a key; give one with ?key=; nothing was written", topic.Name)
		}
		if size, most := kafka.Size(r), rules.Room(); size > most {
			return nil, tooLarge("record %d has %d bytes, and the topic's max.message.bytes allows %d; nothing was written", i+1, size, most)
		}
	}
	// The request's own context would fail the other posts in a shared batch.
	results := producer.client.ProduceSync(s.ctx, records...)
	acknowledged := make(map[*kgo.Record]*int64, len(results))
	for _, result := range results {
		if result.Err == nil {
			acknowledged[result.Record] = &result.Record.Offset
		}
	}
	offsets := make([]*int64, len(records))
	for i, r := range records {
		offsets[i] = acknowledged[r]
	}
	if err = kafka.Refusal("topic", topic.Name, results.FirstErr(), ""); err != nil && len(acknowledged) > 0 {
		partly := asProblem(err)
		partly.Written = offsets
		err = partly
	}
	return offsets, err
}
