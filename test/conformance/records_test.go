package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
)

// timeless keeps Kafka from acting on the records' timestamps, which are of 1970.
var timeless = []string{"retention.ms=-1", "segment.ms=9223372036854775807"}

func records(from batch.Producer, timestamp int64, values ...string) batch.Batch {
	var all []batch.Record
	for i, value := range values {
		all = append(all, batch.Record{Offset: int64(i), Timestamp: timestamp + int64(i), Value: []byte(value)})
	}
	return batch.Build(from, all)
}

func produce(version int16, topic string, data []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: data}},
	}}}
}

func fetch(version int16, topic string, offset int64, adjust ...func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) *kmsg.FetchRequest {
	r, part := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	r.Version, part.FetchOffset, part.PartitionMaxBytes = version, offset, 1<<20
	r.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	for _, f := range adjust {
		f(r, &r.Topics[0].Partitions[0])
	}
	return r
}

func listOffsets(version int16, topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

func produceAndFetch(p *peer) {
	id := p.create("log", 2, "max.message.bytes=1000", "retention.ms=-1")
	p.create("keyed", 1, "cleanup.policy=compact")
	p.create("stamped", 1, "message.timestamp.type=LogAppendTime")
	times := []int64{-1, -2, -3, -4, -7, 0, 1001, 1500, 3001, 9999}
	lookUp := func(label string) {
		for _, timestamp := range times {
			p.ask(fmt.Sprint(label, " ", timestamp), listOffsets(8, "log", timestamp))
		}
		for _, epoch := range []int32{-1, 0, 1} {
			p.ask(fmt.Sprint(label, " ", epoch), &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
				{Topic: "log", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: epoch}, {Partition: 1, CurrentLeaderEpoch: 1}, {Partition: 5}}},
			}})
		}
	}
	lookUp("empty")
	p.ask("empty", fetch(12, "log", 0))

	one := records(batch.NoProducer, 1000, "a", "b", "c")
	zstd, _ := records(batch.NoProducer, 3000, "d", "e").Compress(batch.Zstd)
	p.ask("first", produce(3, "log", one))
	p.ask("too old for zstd", produce(6, "log", zstd))
	p.ask("zstd", produce(7, "log", zstd))
	byID := produce(13, "", records(batch.NoProducer, 2000, "f"))
	byID.Topics[0].TopicID = id
	p.ask("by id", byID)
	byID.Topics[0].TopicID = [16]byte{9}
	p.ask("unknown id", byID)
	p.ask("unknown topic", produce(9, "nothing", one))
	wrong := produce(9, "log", one)
	wrong.Acks = 2
	p.ask("acks", wrong)
	wrong.Acks, wrong.Topics[0].Partitions[0].Partition = 1, 2
	p.ask("unknown partition", wrong)
	flipped := slices.Clone(one)
	flipped[len(flipped)-2]++
	p.ask("checksum", produce(9, "log", flipped))
	p.ask("two batches", produce(9, "log", slices.Concat(one, one)))
	p.ask("cut short", produce(9, "log", one[:len(one)-1]))
	p.ask("nothing", produce(9, "log", []byte{}))
	p.ask("no transactional id", produce(9, "log", records(batch.Producer{ID: 1, Transactional: true}, 1000, "x")))
	p.ask("too large", produce(9, "log", records(batch.NoProducer, 1000, strings.Repeat("x", 1000))))
	p.ask("far future", produce(9, "log", records(batch.NoProducer, 1<<50, "x")))
	p.ask("no key", produce(9, "keyed", one))
	p.ask("append time", produce(9, "stamped", one))

	type (
		request   = kmsg.FetchRequest
		partition = kmsg.FetchRequestTopicPartition
	)
	for _, offset := range []int64{-1, 0, 1, 3, 5, 6, 7} {
		p.ask(fmt.Sprint("from ", offset), fetch(12, "log", offset))
	}
	for _, version := range []int16{4, 5, 7, 11} {
		p.ask("from 5", fetch(version, "log", 5))
	}
	p.ask("above the partition's size", fetch(12, "log", 1, func(_ *request, p *partition) { p.PartitionMaxBytes = 1 }))
	p.ask("above the request's size", fetch(12, "log", 1, func(r *request, _ *partition) { r.MaxBytes = 1 }))
	p.ask("waits in vain", fetch(12, "log", 5, func(r *request, _ *partition) { r.MinBytes, r.MaxWaitMillis = 1<<20, 20 }))
	p.ask("future epoch", fetch(12, "log", 0, func(_ *request, p *partition) { p.CurrentLeaderEpoch = 1 }))
	p.ask("unknown session", fetch(12, "log", 0, func(r *request, _ *partition) { r.SessionID, r.SessionEpoch = 77, 1 }))
	p.ask("unknown partition", fetch(12, "log", 0, func(_ *request, p *partition) { p.Partition = 2 }))
	p.ask("unknown topic", fetch(12, "nothing", 0))
	p.ask("by id", fetch(17, "", 5, func(r *request, _ *partition) { r.Topics[0].TopicID = id }))
	p.ask("unknown id", fetch(13, "", 0, func(r *request, _ *partition) { r.Topics[0].TopicID = [16]byte{9} }))
	lookUp("filled")
	p.ask("too old for -3", listOffsets(6, "log", -3))
	p.ask("oldest version", listOffsets(1, "log", 1001))
	p.ask("unknown topic", listOffsets(7, "nothing", -1))

	remove := func(topic string, offset int64) {
		p.ask(fmt.Sprint(topic, " ", offset), &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 10_000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
		}})
	}
	remove("nothing", 0)
	remove("keyed", 0)
	for _, offset := range []int64{7, -2, 2, 1} {
		remove("log", offset)
	}
	p.ask("deleted", fetch(12, "log", 1))
	p.ask("at the new start", fetch(12, "log", 2))
	lookUp("trimmed")
	remove("log", -1)
	lookUp("emptied")
	p.ask("after deletion", produce(9, "log", one))
}

func idempotence(p *peer) {
	p.create("once", 1, timeless...)
	id := p.ask("idempotent", &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse).ProducerID
	send := func(label string, epoch int16, sequence int32, values ...string) {
		p.ask(label, produce(9, "once", records(batch.Producer{ID: id, Epoch: epoch, Sequence: sequence}, 1000, values...)))
	}
	send("first", 0, 0, "a", "b")
	send("again", 0, 0, "a", "b")
	send("overlapping", 0, 1, "b", "c")
	send("gap", 0, 3, "d")
	for sequence := range int32(5) {
		send("next", 0, 2+sequence, "n")
	}
	send("five back", 0, 2, "n")
	send("six back", 0, 0, "a", "b")
	send("new epoch, not from 0", 1, 7, "x")
	send("new epoch", 1, 0, "x")
	send("old epoch", 0, 7, "y")
	send("no sequence", 1, -1, "z")
	p.ask("all", fetch(12, "once", 0))
	p.ask("one", describeProducers("once"))
	p.ask("unknown", describeProducers("nothing"))
}

func describeProducers(topic string) kmsg.Request {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
}
