package conformance

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
)

// producer is a transactional client. Its name is also that of its topic and group.
type producer struct {
	*peer
	name     string
	version  int16 // of EndTxn; 5 is KIP-890
	id       int64
	epoch    int16
	sequence int32
}

func (x *producer) init(label string, id int64, epoch int16, timeout int32) {
	answer := x.ask(label, &kmsg.InitProducerIDRequest{
		Version: max(x.version, 3), TransactionalID: &x.name, TransactionTimeoutMillis: timeout, ProducerID: id, ProducerEpoch: epoch,
	}).(*kmsg.InitProducerIDResponse)
	if answer.ErrorCode == 0 {
		x.id, x.epoch, x.sequence = answer.ProducerID, answer.ProducerEpoch, 0
	}
}

func (x *producer) addPartitions(label string, topics ...string) {
	r := &kmsg.AddPartitionsToTxnRequest{Version: min(x.version, 3), TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch}
	for _, topic := range topics {
		r.Topics = append(r.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	x.ask(label, r)
}

// add does what the broker does by itself for clients of KIP-890.
func (x *producer) add(label string) {
	if x.version < 5 {
		x.addPartitions(label, x.name)
		x.ask(label, &kmsg.AddOffsetsToTxnRequest{Version: x.version, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Group: x.name})
	}
}

func (x *producer) write(label string) {
	r := produce(7+x.version, x.name, records(batch.Producer{ID: x.id, Epoch: x.epoch, Sequence: x.sequence, Transactional: true}, 1000, label))
	r.TransactionID = &x.name
	if x.ask(label, r).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode == 0 {
		x.sequence++
	}
	x.ask(label, &kmsg.TxnOffsetCommitRequest{
		Version: x.version, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Group: x.name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: x.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(len(label)), LeaderEpoch: -1}}}},
	})
}

func (x *producer) describe() kmsg.Request {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}
}

func (x *producer) end(label string, commit bool) {
	answer := x.ask(fmt.Sprint(label, ", commit ", commit), &kmsg.EndTxnRequest{
		Version: x.version, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Commit: commit,
	}).(*kmsg.EndTxnResponse)
	if answer.ErrorCode == 0 && x.version == 5 {
		x.epoch, x.sequence = answer.ProducerEpoch, 0
	}
	x.await(x.describe(), "Ongoing|Empty|Complete|NOT_FOUND")
}

func (x *producer) look(label string) {
	x.ask(label, x.describe())
	x.ask(label, fetch(12, x.name, 0, func(r *kmsg.FetchRequest, _ *kmsg.FetchRequestTopicPartition) { r.IsolationLevel = 1 }))
	stable := listOffsets(7, x.name, -1)
	stable.IsolationLevel = 1
	x.ask(label, stable)
	x.ask(label, describeProducers(x.name))
	x.ask(label, member{group: x.name}.stableOffsets())
}

func transactions(p *peer) {
	for _, version := range []int16{1, 4, 5} {
		x := &producer{peer: p, name: fmt.Sprint("v", version), version: version}
		p.create(x.name, 1, timeless...)
		x.end("unknown id", true)
		x.init("no time-out", -1, -1, 0)
		x.init("half an identity", 4, -1, 1000)
		x.init("first", -1, -1, 60_000)
		x.end("nothing begun", true)
		x.end("nothing begun", false)
		x.addPartitions("with an unknown topic", "nothing", x.name)
		x.write("not added")
		x.add("first")
		x.write("kept")
		p.ask("open", x.describe())
		first := *x
		x.end("first", true)
		x.look("committed")
		retry := first
		retry.end("retry", true)
		retry = first
		retry.end("retry", false)
		retry.write("after the end")

		x.add("second")
		x.write("dropped")
		if x.look("open"); version == 5 {
			first.end("late, from the first", true)
			x.look("still open")
		}
		x.end("second", false)
		x.look("aborted")

		x.add("third")
		x.write("fenced")
		old := *x
		x.init("a new instance", -1, -1, 60_000)
		old.add("fenced")
		old.write("zombie")
		old.end("fenced", true)
		old.init("fenced", old.id, old.epoch, 60_000)

		x.init("with a short time-out", -1, -1, 1)
		x.addPartitions("fourth", x.name)
		p.await(x.describe(), "CompleteAbort")
		x.write("too late")
		x.end("timed out", true)
		x.init("recovers", x.id, x.epoch, 60_000)
		x.look("in the end")
	}
	p.ask("all", &kmsg.ListTransactionsRequest{Version: 1, DurationFilterMillis: -1, StateFilters: []string{"Empty", "x"}})
}
