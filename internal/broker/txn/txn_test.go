package txn_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
	"github.com/weir/weir/internal/broker/txn"
)

func TestTransactions(t *testing.T) {
	story(t, "a commit shows at once, and may be repeated", func(w *world) {
		p := w.producer(3)
		w.want(p.commit(), kerr.InvalidTxnState)
		w.want(p.admit(0), kerr.InvalidTxnState)
		w.want(p.add(), nil)
		w.want(p.admit(0), nil)
		w.want(p.sendOffset(0, 42), nil)
		w.want(p.commit(), nil)
		jt.Equal(w, w.fetch(0, true).Offset, 42)
		w.want(p.commit(), nil)
		w.want(p.abort(), kerr.InvalidTxnState)
		w.want(p.admit(0), kerr.InvalidTxnState)
		w.marked("commit@0")
	})
	story(t, "a late EndTxn from an earlier transaction does not end the current one", func(w *world) {
		p := w.producer(5)
		w.want(p.admit(0), nil)
		late := p.copy()
		w.want(p.commit(), nil)
		w.restart()
		retry := late.copy()
		w.want(retry.commit(), nil)
		jt.Equal(w, *retry, *p)
		w.want(late.abort(), kerr.InvalidTxnState)
		w.want(late.admit(0), kerr.InvalidProducerEpoch)
		w.want(p.admit(0), nil)
		w.want(late.commit(), kerr.ProducerFenced)
		jt.Equal(w, w.describe().State, "Ongoing")
		w.want(p.abort(), nil)
		w.want(p.commit(), kerr.InvalidTxnState)
		w.want(p.abort(), nil)
		jt.Equal(w, p.epoch, 3)
		w.marked("commit@1 abort@2")
	})
	story(t, "a new producer aborts and fences the old one", func(w *world) {
		old := w.producer(4)
		w.want(old.add(), nil)
		p := w.producer(4)
		w.marked("abort@1")
		jt.Equal(w, p.epoch, 2)
		w.want(p.add(), nil)
		w.want(old.add(), kerr.ProducerFenced)
		w.want(old.commit(), kerr.ProducerFenced)
		w.want(old.init(), kerr.ProducerFenced)
		old.version = 1
		w.want(old.commit(), kerr.InvalidProducerEpoch)
		old.id++
		w.want(old.add(), kerr.InvalidProducerIDMapping)
		w.want(p.commit(), nil)
	})
	story(t, "a producer recovers with a new epoch, even if the answer is lost", func(w *world) {
		p := w.producer(4)
		retry := p.copy()
		w.want(p.init(), nil)
		w.restart()
		w.want(retry.init(), nil)
		jt.Equal(w, [2]int16{p.epoch, retry.epoch}, [2]int16{1, 1})
	})
	story(t, "a time-out aborts, over a restart and a full disk", func(w *world) {
		p := w.producer(4)
		w.want(p.add(), nil)
		w.pass(timeout / 2)
		w.restart()
		w.state.Fail(errDiskFull)
		w.want(p.commit(), kerr.CoordinatorNotAvailable)
		w.pass(timeout / 2)
		w.marked("")
		w.state.Fail(nil)
		w.pass(time.Second)
		w.marked("abort@1")
		w.want(p.commit(), kerr.ProducerFenced)
		w.want(p.init(), nil)
	})
	story(t, "a prepared commit is completed after a restart", func(w *world) {
		p := w.producer(5)
		w.want(p.admit(0), nil)
		w.out.Fail(errDiskFull)
		w.want(p.commit(), nil)
		w.want(p.admit(0), kerr.ConcurrentTransactions)
		w.restart()
		jt.Equal(w, w.describe().State, "PrepareCommit")
		next := jt.Begin(func() int16 { return p.admit(0) })
		w.out.Fail(nil)
		w.want(<-next, nil)
		w.marked("commit@1")
	})
	story(t, "partitions that are added together share writes", func(w *world) {
		p := w.producer(5)
		w.state.Hold(true)
		var adds []<-chan int16
		for partition := range int32(20) {
			adds = append(adds, jt.Begin(func() int16 { return p.admit(partition) }))
		}
		w.state.Step(nil)
		w.state.Step(nil)
		for _, add := range adds {
			w.want(<-add, nil)
		}
		jt.Equal(w, len(w.describe().Topics[0].Partitions), 20)
	})
	story(t, "an unused id expires", func(w *world) {
		p := w.producer(4)
		w.pass(txn.Retention - time.Second)
		w.want(w.describe().ErrorCode, nil)
		w.pass(time.Second)
		w.restart()
		w.want(w.describe().ErrorCode, kerr.TransactionalIDNotFound)
		w.want(p.add(), kerr.InvalidProducerIDMapping)
		w.want(p.init(), nil)
	})
	story(t, "bad requests get Kafka's codes", func(w *world) {
		init := func(id *string, timeout time.Duration, producerID int64) int16 {
			return jt.Call(w, w.txns.InitProducerID, &kmsg.InitProducerIDRequest{
				Version: 4, TransactionalID: id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: producerID, ProducerEpoch: -1,
			}).ErrorCode
		}
		w.want(init(nil, 0, -1), nil)
		w.want(init(new(""), timeout, -1), kerr.InvalidRequest)
		w.want(init(new("t"), timeout, 3), kerr.InvalidRequest)
		w.want(init(new("t"), txn.MaxTimeout+time.Millisecond, -1), kerr.InvalidTransactionTimeout)
		added := w.producer(3).addTopics("out", "nowhere")
		w.want(added[0].Partitions[0].ErrorCode, kerr.OperationNotAttempted)
		w.want(added[1].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
		jt.Equal(w, w.describe().State, "Empty")
	})
	story(t, "listing filters by state, age and name", func(w *world) {
		w.want(w.producer(3).add(), nil)
		w.pass(time.Second)
		list := func(state string, age int64, pattern string) *kmsg.ListTransactionsResponse {
			return jt.Call(w, w.txns.ListTransactions, &kmsg.ListTransactionsRequest{Version: 2, StateFilters: []string{state}, DurationFilterMillis: age, TransactionalIDPattern: &pattern})
		}
		jt.Equal(w, len(list("Ongoing", 999, "t|u").TransactionStates), 1)
		jt.Equal(w, len(list("Ongoing", 1000, "").TransactionStates)+len(list("Empty", -1, "").TransactionStates)+len(list("Ongoing", -1, "u*").TransactionStates), 0)
		jt.Equal(w, list("ongoing", -1, "").UnknownStateFilters[0], "ongoing")
		w.want(list("Ongoing", -1, "(").ErrorCode, kerr.InvalidRegularExpression)
	})
}

func TestEpochsRunOut(t *testing.T) {
	worn := func(w *world) *producer {
		key, value := kmsg.TxnMetadataKey{TransactionalID: "t"}, kmsg.NewTxnMetadataValue()
		value.ProducerID, value.ProducerEpoch, value.LastUpdateTimestamp = 1000, math.MaxInt16-2, time.Now().UnixMilli()
		w.state.Append(batch.Build(batch.NoProducer, []batch.Record{{Key: key.AppendTo(nil), Value: value.AppendTo(nil)}}), func(int64, error) {})
		w.restart()
		return w.producer(5)
	}
	for name, step := range map[string]func(*producer) int16{"at a commit": (*producer).commit, "at a recovery": (*producer).init} {
		story(t, name, func(w *world) {
			p := worn(w)
			w.want(p.admit(0), nil)
			retry := p.copy()
			w.want(step(p), nil)
			jt.Equal(w, [2]int64{p.id, int64(p.epoch)}, [2]int64{1, 0})
			w.restart()
			w.want(step(retry), nil)
			jt.Equal(w, *retry, *p)
			w.want(p.admit(0), nil)
		})
	}
	story(t, "at a new producer", func(w *world) {
		old := worn(w)
		jt.Equal(w, w.producer(5).id, 1)
		w.want(old.init(), kerr.ProducerFenced)
	})
}
