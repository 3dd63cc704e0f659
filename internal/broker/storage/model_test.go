package storage

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/internal/seeded"
)

// model is a log beside the list of all that it has acknowledged.
type model struct {
	t      *rapid.T
	random *rand.Rand
	files  *crashfs.FS
	config Config
	log    *Log
	shift  time.Duration
	epoch  int32

	acknowledged []batch.Batch
	doubtful     []batch.Batch // Failed since the last success, so a crash may bring them back.
	durable      int64
	start        int64 // The log starts here at the least,
	maxStart     int64 // and without retention at most here.

	// After fuse more changes to files, failures of them fail.
	fuse, failures int
	cutting        bool
	wreck          *crashfs.FS
}

func TestNoAcknowledgedRecordIsLostDoubledOrMoved(t *testing.T) {
	defer func(n int) { maxKeys = n }(maxKeys)
	seeded.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		maxKeys = pick(r, 3, 1000)
		m := &model{t: t, random: r, files: crashfs.New(), config: Config{
			SegmentBytes: pick[int64](r, 500, 8000, 70_000), FlushMessages: pick[int64](r, 1, 1, 12, 1<<62),
			RetentionBytes: pick[int64](r, -1, 30_000), RetentionAge: pick(r, -1, 25*time.Minute),
			SegmentAge: pick(r, 0, 15*time.Minute), DeleteRetention: pick(r, 0, 5*time.Minute),
			Delete: r.IntN(3) == 0, Compact: r.IntN(2) == 0, MinDirtyRatio: pick(r, 0, 0.5),
		}}
		must(t, disk.MakeDir(m.files, m.files.PathDir(dir)))
		m.reopen()
		for range 80 {
			m.step()
		}
		must(t, m.log.Close())
	})
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) hook(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() == errorfs.OpIsRead || m.failures == 0 {
		return nil
	}
	if m.fuse--; m.fuse >= 0 {
		return nil
	}
	if m.cutting && m.wreck == nil {
		m.cutPower()
	}
	m.failures--
	return syscall.ENOSPC
}

func (m *model) cutPower() {
	m.wreck = m.files.Crash(pick(m.random, 0, 50, 100), rand.New(rand.NewPCG(m.random.Uint64(), 0)))
}

func (m *model) step() {
	r := m.random
	m.fuse = r.IntN(pick(r, 4, 12, 50))
	switch r.IntN(10) {
	case 0:
		m.cutting, m.failures = true, 1<<30
	case 1:
		m.failures = pick(r, 1, 2, 1<<30)
	}
	faulty, closed := m.failures > 0, false
	var err error
	switch n := r.IntN(20); {
	case n < 13:
		err = m.append()
	case n < 18:
		m.shift += time.Duration(r.IntN(10)) * time.Minute
		err = m.log.Clean(context.Background(), time.Now().Add(m.shift))
	case n < 19:
		offset := r.Int64N(m.end() + 1)
		if err = m.log.DeleteBefore(offset); err == nil && !m.config.Delete {
			m.start = max(m.start, offset)
		}
		m.maxStart = max(m.maxStart, offset)
	default:
		if err, closed = m.log.Close(), true; err == nil {
			m.durable = m.end()
		}
	}
	if err != nil && !faulty {
		must(m.t, err)
	} else if err != nil {
		wantError(m.t, err, kerr.KafkaStorageError)
	}
	if m.cutting {
		if m.wreck == nil {
			m.cutPower()
		}
		m.fuse, m.files = 0, m.wreck
		_ = m.log.Close()
		closed = true
	}
	m.cutting, m.failures, m.wreck = false, 0, nil
	if closed {
		m.reopen()
	}
	if faulty || closed || r.IntN(4) == 0 {
		m.check()
	}
}

func (m *model) end() int64 {
	if n := len(m.acknowledged); n > 0 {
		return max(m.acknowledged[n-1].LastOffset()+1, m.log.Offsets().Start)
	}
	return m.log.Offsets().Start
}

// lastData returns a producer's last batch with a sequence.
func lastData(batches []batch.Batch, id int64) (last batch.Batch, epoch int16) {
	for _, b := range batches {
		if b.ProducerID() == id {
			if epoch = b.ProducerEpoch(); !b.Control() {
				last = b
			}
		}
	}
	return last, epoch
}

// next returns a valid batch. Producers 0 and 1 are transactional, 2 is idempotent.
func (m *model) next(before []batch.Batch) batch.Batch {
	r, p := m.random, batch.NoProducer
	now := time.Now().Add(m.shift).UnixMilli()
	if id := r.Int64N(4); id < 3 {
		last, epoch := lastData(before, id)
		if id < 2 && r.IntN(2) == 0 {
			return batch.Marker(id, epoch+int16(r.IntN(2)), r.IntN(2) == 0, 0, now)
		}
		p = batch.Producer{ID: id, Epoch: epoch, Transactional: id < 2}
		if last != nil && last.ProducerEpoch() == epoch && !m.forgot(last) {
			p.Sequence = last.BaseSequence() + last.Count()
		}
	}
	records := make([]batch.Record, 1+r.IntN(3))
	for i := range records {
		records[i] = batch.Record{Timestamp: now - r.Int64N(60_000), Key: []byte{'a' + byte(r.IntN(8))}}
		if r.IntN(5) > 0 {
			records[i].Value = fmt.Append(nil, r.Uint32(), strings.Repeat("v", pick(r, 0, 0, 300, 3000)))
		}
	}
	b, err := batch.Build(p, records).Compress(pick(r, batch.None, batch.None, batch.Snappy))
	must(m.t, err)
	return b
}

// forgot can be true after a crash, of a batch that was deleted before a
// checkpoint had it.
func (m *model) forgot(last batch.Batch) bool {
	return last.BaseOffset() < m.log.Offsets().Start &&
		slices.ContainsFunc(m.acknowledged, func(b batch.Batch) bool { return &b[0] == &last[0] }) &&
		!slices.ContainsFunc(m.log.Producers(), func(p Producer) bool { return p.ID == last.ProducerID() && p.LastSequence >= 0 })
}

func (m *model) append() (err error) {
	all := slices.Clone(m.acknowledged)
	for range 1 + m.random.IntN(5) {
		all = append(all, m.next(all))
	}
	m.epoch += int32(m.random.IntN(8) / 7)
	batches := all[len(m.acknowledged):]
	// The writer starts only when all are queued, so a seed gives the same writes.
	end := m.end()
	m.log.mu.Lock()
	for m.log.busy {
		m.log.idle.Wait()
	}
	m.log.busy = true
	m.log.mu.Unlock()
	answers := make(chan answer, len(batches))
	for _, b := range batches {
		o := AppendOptions{LeaderEpoch: m.epoch, FromClient: !b.Control(), Guard: m.log.Guard(b.ProducerID(), b.ProducerEpoch())}
		m.log.Append(b, o, func(a Appended, err error) { answers <- answer{a, err} })
	}
	m.log.drain()
	for _, b := range batches {
		if a := <-answers; a.err != nil {
			wantError(m.t, a.err, kerr.KafkaStorageError)
			err, m.doubtful = a.err, append(m.doubtful, b)
		} else {
			must(m.t, err)
			equal(m.t, a.BaseOffset, end)
			end, m.acknowledged, m.doubtful = b.LastOffset()+1, append(m.acknowledged, b), nil
		}
	}
	if len(m.acknowledged) > 0 {
		m.durable = max(m.durable, end-m.config.FlushMessages+1)
	}
	return err
}

func (m *model) reopen() {
	if m.random.IntN(3) == 0 { // Recovery loses power too.
		m.cutting, m.fuse, m.failures = true, m.random.IntN(6), 1<<30
		l, err := Open(m.files.Before(m.hook), dir, m.config, nil)
		if m.wreck == nil {
			must(m.t, err)
			m.cutPower()
		}
		if m.fuse = 0; err == nil {
			_ = l.Close()
		}
		m.files, m.cutting, m.failures, m.wreck = m.wreck, false, 0, nil
	}
	m.log = open(m.t, m.files.Before(m.hook), m.config)
	o := m.log.Offsets()
	if o.End < m.durable {
		m.t.Fatalf("the log ends at %d, and was durable up to %d", o.End, m.durable)
	}
	end := m.end()
	m.acknowledged = slices.DeleteFunc(m.acknowledged, func(b batch.Batch) bool { return b.LastOffset() >= o.End })
	must(m.t, m.log.Scan(end, func(b batch.Batch) error {
		if !slices.ContainsFunc(m.doubtful, func(d batch.Batch) bool { return bytes.Equal(d, b) }) {
			return fmt.Errorf("nobody appended the batch at %d", b.BaseOffset())
		}
		m.acknowledged = append(m.acknowledged, slices.Clone(b))
		return nil
	}))
	m.durable, m.doubtful = o.End, nil
}

// committed returns the rows that a consumer may see, and the bounds of the
// last stable offset: a transaction may be forgotten with its deleted records.
func (m *model) committed(o Offsets) (all []row, least, most int64) {
	least, most = o.End, o.End
	outcome := map[int64]bool{}
	for _, b := range slices.Backward(m.acknowledged) {
		commit, decided := outcome[b.ProducerID()]
		switch {
		case b.Control():
			outcome[b.ProducerID()] = b.Commits()
		case b.Transactional() && !decided:
			if least = max(b.BaseOffset(), o.Start); b.LastOffset() >= o.Start {
				most = least
			}
		case commit || !b.Transactional():
			all = append(rows(m.t, b, o.Start), all...)
		}
	}
	return slices.DeleteFunc(all, func(r row) bool { return r.offset >= o.LastStable }), least, most
}

func (m *model) check() {
	t, o := m.t, m.log.Offsets()
	equal(t, o.End, m.end())
	want, least, most := m.committed(o)
	if o.Start < m.start || o.Start > m.maxStart && !m.config.Delete || o.LastStable < least || o.LastStable > most {
		t.Fatalf("got %+v, want a start in %d..%d and a last stable offset in %d..%d", o, m.start, m.maxStart, least, most)
	}
	from := pick(m.random, o.Start, o.Start+m.random.Int64N(o.End-o.Start+1))
	want = slices.DeleteFunc(want, func(r row) bool { return r.offset < from })
	got := consume(t, m.log, from, pick(m.random, 1, 5000, 40_000, 1<<20))
	latest := map[string]row{}
	for _, r := range want {
		latest[r.key] = r
	}
	seen := map[string]bool{}
	for _, r := range want {
		if len(got) > 0 && got[0] == r {
			got, seen[r.key] = got[1:], true
		} else if !m.config.Compact || latest[r.key] == r && (!r.tombstone || seen[r.key]) {
			t.Fatalf("the record at %d is lost", r.offset)
		}
	}
	if len(got) > 0 {
		t.Fatalf("the record at %d should not be there", got[0].offset)
	}
	if last, epoch := lastData(m.acknowledged, m.random.Int64N(3)); last != nil && last.ProducerEpoch() == epoch && last.BaseOffset() >= o.Start {
		equal(t, send(m.log, m.epoch, slices.Clone(last))[0], answer{Appended{last.BaseOffset(), -1}, nil})
	}
	m.checkSearch(o)
}

func (m *model) checkSearch(o Offsets) {
	var all []Found
	must(m.t, m.log.Scan(0, func(b batch.Batch) error {
		equal(m.t, m.log.EpochAt(b.LastOffset()), b.LeaderEpoch())
		return b.Each(func(r batch.Record) error {
			if r.Offset >= o.Start {
				all = append(all, Found{r.Offset, r.Timestamp, b.LeaderEpoch()})
			}
			return nil
		})
	}))
	got, ok, err := m.log.Newest()
	must(m.t, err)
	if equal(m.t, ok, len(all) > 0); !ok {
		return
	}
	equal(m.t, got, slices.MaxFunc(all, func(a, b Found) int { return int(a.Timestamp - b.Timestamp) }))
	timestamp := pick(m.random, all...).Timestamp
	got, _, err = m.log.OffsetAt(timestamp)
	must(m.t, err)
	equal(m.t, got, all[slices.IndexFunc(all, func(f Found) bool { return f.Timestamp >= timestamp })])
}
