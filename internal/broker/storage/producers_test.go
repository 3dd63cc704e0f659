package storage

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/disk/crashfs"
)

func idempotent(epoch int16, sequence int32, pairs ...string) batch.Batch {
	return build(batch.Producer{ID: 7, Epoch: epoch, Sequence: sequence}, pairs...)
}

func transactional(epoch int16, sequence int32, pairs ...string) batch.Batch {
	return build(batch.Producer{ID: 8, Epoch: epoch, Sequence: sequence, Transactional: true}, pairs...)
}

func marker(epoch int16, commit bool) batch.Batch { return batch.Marker(8, epoch, commit, 1, 0) }

func TestSequencesAndEpochs(t *testing.T) {
	files := crashfs.New()
	for i, step := range []struct {
		b      batch.Batch
		offset int64
		err    error
	}{
		{idempotent(0, math.MaxInt32, "a", "b"), 0, nil}, // Unknown, so it starts anywhere, and wraps.
		{idempotent(0, math.MaxInt32, "a", "b"), 0, nil},
		{idempotent(0, 2, "a"), -1, kerr.OutOfOrderSequenceNumber},
		{idempotent(0, 1, "a"), 2, nil},
		{idempotent(0, 2, "a"), 3, nil},
		{idempotent(0, 3, "a"), 4, nil},
		{idempotent(0, 4, "a"), 5, nil},
		{idempotent(0, math.MaxInt32, "a", "b"), 0, nil},
		{idempotent(0, 5, "a"), 6, nil},
		{idempotent(0, math.MaxInt32, "a", "b"), -1, kerr.OutOfOrderSequenceNumber},
		{idempotent(1, 6, "a"), -1, kerr.OutOfOrderSequenceNumber},
		{idempotent(1, 0, "a"), 7, nil},
		{idempotent(0, 6, "a"), -1, kerr.InvalidProducerEpoch},
		{transactional(0, 0, "a"), 8, nil},
		{build(batch.Producer{ID: 8, Sequence: 1}, "a"), -1, kerr.InvalidTxnState},
		{marker(1, true), 9, nil},
		{transactional(0, 1, "a"), -1, kerr.InvalidProducerEpoch},
		{transactional(1, 1, "a"), -1, kerr.OutOfOrderSequenceNumber},
		{transactional(1, 0, "a"), 10, nil},
		{marker(0, false), -1, kerr.InvalidProducerEpoch}, // Late, from the first transaction.
		{batch.Marker(8, 1, false, 0, 0), -1, kerr.TransactionCoordinatorFenced},
	} {
		l := open(t, files, Config{})
		a := send(l, 0, step.b)[0]
		wantError(t, a.err, step.err)
		equal(t, []int64{int64(i), a.BaseOffset}, []int64{int64(i), step.offset})
		if i%2 == 0 {
			must(t, l.Close())
		}
		files = killed(files)
	}
	l := open(t, files, Config{})
	equal(t, l.Offsets(), Offsets{0, 11, 10})
	must(t, l.Clean(t.Context(), time.Now().Add(producerExpiry+time.Minute)))
	all := l.Producers()
	equal(t, all, []Producer{{8, 1, 0, 1, all[0].LastTimestamp, 10}})
}

func TestAProducerOutlivesItsRecords(t *testing.T) {
	files := crashfs.New()
	l := open(t, files, Config{Delete: true})
	add(t, l, idempotent(0, 0, "a"))
	must(t, l.Clean(t.Context(), time.Now().Add(time.Minute)))
	l = open(t, killed(files), Config{})
	equal(t, []any{l.Size(), l.Offsets(), send(l, 0, idempotent(0, 0, "a"))[0].BaseOffset}, []any{0, Offsets{1, 1, 1}, 0})
}

func TestAMarkerVoidsEarlierGuards(t *testing.T) {
	l := open(t, crashfs.New(), Config{})
	equal(t, l.Guard(8, 0).Ongoing, false)
	add(t, l, transactional(0, 0, "a"))
	guard := l.Guard(8, 0)
	equal(t, []bool{guard.Ongoing, l.Guard(8, 1).Ongoing}, []bool{true, false})
	add(t, l, marker(0, false))
	result := make(chan error)
	l.Append(transactional(0, 1, "a"), AppendOptions{FromClient: true, Guard: guard}, func(_ Appended, err error) { result <- err })
	wantError(t, <-result, kerr.InvalidTxnState)
	equal(t, l.Offsets(), Offsets{0, 2, 2})

	// A coordinator's offset commits have no sequence.
	for range 2 {
		l.Append(transactional(0, -1, "a"), AppendOptions{}, func(_ Appended, err error) { result <- err })
		must(t, <-result)
	}
	equal(t, l.Offsets(), Offsets{0, 4, 2})
}

func TestNothingIsAnsweredOrReadBeforeItIsDurable(t *testing.T) {
	syncing, outcome := make(chan struct{}), make(chan error)
	hold := false
	l := open(t, crashfs.New().Before(func(op errorfs.Op) error {
		if hold && op.Kind == errorfs.OpFileSyncData {
			hold = false
			syncing <- struct{}{}
			return <-outcome
		}
		return nil
	}), Config{FlushMessages: 1})
	add(t, l, plain(1))
	hold = true
	answers := make(chan error, 3)
	queue := func(b batch.Batch) {
		l.Append(b, AppendOptions{FromClient: true}, func(_ Appended, err error) { answers <- err })
	}
	queue(idempotent(0, 0, "a"))
	<-syncing
	queue(idempotent(0, 0, "a"))
	queue(idempotent(0, 1, "b"))
	equal(t, []int64{int64(len(answers)), l.Offsets().End}, []int64{0, 1})
	outcome <- syscall.ENOSPC
	for range 3 {
		wantError(t, <-answers, kerr.KafkaStorageError)
	}
	// A batch still in flight must not overtake the first, which will be retried.
	wantError(t, send(l, 0, idempotent(0, 2, "c"))[0].err, kerr.OutOfOrderSequenceNumber)
	add(t, l, idempotent(0, 0, "a"), idempotent(0, 1, "b"))
	equal(t, l.Offsets().End, 3)
}
