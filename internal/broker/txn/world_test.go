package txn_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/group"
	"github.com/weir/weir/internal/broker/journal"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
	"github.com/weir/weir/internal/broker/txn"
)

const (
	timeout      = time.Minute
	offsetsTopic = "__consumer_offsets"
)

var errDiskFull = errors.New("no space left on device")

// A world is both coordinators, and the topic "out". Its partitions share a log.
type world struct {
	testing.TB
	txns                *txn.Coordinator
	groups              *group.Coordinator
	state, offsets, out jt.Log
	ids, outMarkers     atomic.Int64
}

func story(t *testing.T, name string, tell func(w *world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{TB: t}
			w.start()
			defer w.stop()
			tell(w)
		})
	})
}

func (w *world) start() {
	w.groups = group.New(group.Config{
		Partitions: 1,
		Topic:      func(string) ([16]byte, int32, bool) { return [16]byte{1}, 8, true },
		Admit: func(ctx context.Context, id string, producerID int64, epoch int16, partition int32, add bool) error {
			return w.txns.Admit(ctx, id, producerID, epoch, add, journal.TopicPartition{Topic: offsetsTopic, Partition: partition})
		},
	})
	w.txns = txn.New(txn.Config{
		Partitions:       1,
		NextProducerID:   func(context.Context) (int64, error) { return w.ids.Add(1), nil },
		Exists:           func(p journal.TopicPartition) bool { return p.Topic == "out" },
		OffsetsPartition: func(string) journal.TopicPartition { return journal.TopicPartition{Topic: offsetsTopic} },
		WriteMarker: func(p journal.TopicPartition, marker batch.Batch, done func(error)) {
			if p.Topic == offsetsTopic {
				w.groups.WriteMarker(p.Partition, marker, done)
				return
			}
			w.outMarkers.Add(1)
			w.out.Append(marker, func(_ int64, err error) { done(err) })
		},
	})
	jt.Equal(w, errors.Join(w.groups.Lead(0, 0, &w.offsets), w.txns.Lead(0, 0, &w.state)), nil)
	synctest.Wait()
}

func (w *world) stop() {
	synctest.Wait()
	w.txns.Close()
	w.groups.Close()
	synctest.Wait()
}

func (w *world) restart() { w.stop(); w.start() }

// pass moves the fake clock.
func (w *world) pass(d time.Duration) { time.Sleep(d); synctest.Wait() }

func (w *world) want(code int16, err error) { w.Helper(); jt.Want(w, code, err) }

// marked checks the outcome and epoch of each marker in "out".
func (w *world) marked(want string) {
	w.Helper()
	var markers []string
	_ = w.out.Scan(func(b batch.Batch) error {
		markers = append(markers, fmt.Sprint(map[bool]string{true: "commit@", false: "abort@"}[b.Commits()], b.ProducerEpoch()))
		return nil
	})
	jt.Equal(w, strings.Join(markers, " "), want)
}

func (w *world) describe() kmsg.DescribeTransactionsResponseTransactionState {
	return jt.Call(w, w.txns.DescribeTransactions, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"t"}}).TransactionStates[0]
}

func (w *world) fetch(partition int32, stable bool) kmsg.OffsetFetchResponseTopicPartition {
	return jt.Call(w, w.groups.OffsetFetch, &kmsg.OffsetFetchRequest{
		Version: 7, Group: "g", RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "in", Partitions: []int32{partition}}},
	}).Topics[0].Partitions[0]
}

// A producer of version 5 has KIP-890; one of version 3 adds partitions itself.
type producer struct {
	w       *world
	name    string
	version int16
	id      int64
	epoch   int16
}

func (w *world) producer(version int16) *producer {
	w.Helper()
	p := &producer{w, "t", version, -1, -1}
	w.want(p.init(), nil)
	return p
}

func (p *producer) init() int16 {
	resp := jt.Call(p.w, p.w.txns.InitProducerID, &kmsg.InitProducerIDRequest{
		Version: p.version, TransactionalID: &p.name, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: p.id, ProducerEpoch: p.epoch,
	})
	if resp.ErrorCode == 0 {
		p.id, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	return resp.ErrorCode
}

func (p *producer) addTopics(topics ...string) []kmsg.AddPartitionsToTxnResponseTopic {
	req := &kmsg.AddPartitionsToTxnRequest{Version: min(p.version, 3), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	return jt.Call(p.w, p.w.txns.AddPartitionsToTxn, req).Topics
}

func (p *producer) add() int16 { return p.addTopics("out")[0].Partitions[0].ErrorCode }

func (p *producer) admit(partition int32) int16 {
	return journal.Code(p.w.txns.Admit(p.w.Context(), p.name, p.id, p.epoch, p.version >= 5, journal.TopicPartition{Topic: "out", Partition: partition}))
}

func (p *producer) sendOffset(partition int32, offset int64) int16 {
	if p.version < 5 {
		req := &kmsg.AddOffsetsToTxnRequest{Version: p.version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
		if code := jt.Call(p.w, p.w.txns.AddOffsetsToTxn, req).ErrorCode; code != 0 {
			return code
		}
	}
	return jt.Call(p.w, p.w.groups.TxnOffsetCommit, &kmsg.TxnOffsetCommitRequest{
		Version: p.version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "in", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (p *producer) end(commit bool) int16 {
	resp := jt.Call(p.w, p.w.txns.EndTxn, &kmsg.EndTxnRequest{Version: p.version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
	if resp.ErrorCode == 0 && p.version >= 5 {
		p.id, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	return resp.ErrorCode
}

func (p *producer) commit() int16 { return p.end(true) }
func (p *producer) abort() int16  { return p.end(false) }

// copy returns the producer as it is now, to send a late or repeated request.
func (p *producer) copy() *producer { return new(*p) }
