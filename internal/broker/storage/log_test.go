package storage

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
)

func TestAReadReturnsTheBatchThatHoldsItsOffset(t *testing.T) {
	files, config := crashfs.New(), Config{SegmentBytes: 100_000, FlushMessages: 1 << 62}
	l := open(t, files, config)
	for i := range 300 {
		size := 10 + i%7*200
		if i == 150 {
			size = 600_000 // Above the segment's size, and every buffer's.
		}
		add(t, l, build(batch.NoProducer, "a", fmt.Sprintf("b=%*d", size, i), "c"))
	}
	for range 2 {
		for offset := range int64(900) {
			_, one := read(t, l, offset, 1, true, false)
			equal(t, one[0].BaseOffset(), offset/3*3)
			_, none := read(t, l, offset, len(one[0])-1, false, false)
			_, exact := read(t, l, offset, len(one[0]), false, false)
			equal(t, []int{len(none), len(exact)}, []int{0, 1})
		}
		must(t, l.Close())
		l = open(t, files, config)
	}
	s, _ := read(t, l, 900, 1<<20, true, false)
	equal(t, []any{s.Len(), s.Offsets}, []any{0, Offsets{0, 900, 900}})
	must(t, l.DeleteBefore(4))
	for _, offset := range []int64{-1, 3, 901} {
		_, err := l.Read(offset, 1, true, false)
		wantError(t, err, kerr.OffsetOutOfRange)
	}
}

func TestTheLogDoesNoNeedlessIO(t *testing.T) {
	var ops []errorfs.OpKind
	files := crashfs.New().Before(func(op errorfs.Op) error {
		ops = append(ops, op.Kind)
		return nil
	})
	did := func(want ...errorfs.OpKind) {
		t.Helper()
		equal(t, ops, want)
		ops = nil
	}
	config := Config{FlushMessages: 1, Compact: true, Delete: true, RetentionAge: -1, RetentionBytes: -1}
	l := open(t, files, config)
	must(t, l.Clean(t.Context(), time.Now()))
	must(t, l.Close())
	did(errorfs.OpList)

	l = open(t, files, config)
	add(t, l, plain(100), plain(100))
	read(t, l, 0, 1, true, false)
	ops = nil
	add(t, l, plain(100))
	did(errorfs.OpFileWriteAt, errorfs.OpFileSyncData, errorfs.OpFileWriteAt)
	read(t, l, 1, 200, true, false)
	did(errorfs.OpFileReadAt)
	read(t, l, 3, 200, true, false)
	must(t, l.Clean(t.Context(), time.Now()))
	did()

	must(t, l.Close())
	ops = nil
	l = open(t, files, config)
	equal(t, slices.Contains(ops, errorfs.OpFileReadAt), false)
	ops = nil
	must(t, l.Clean(t.Context(), time.Now().Add(time.Hour)))
	must(t, l.Close())
	did()
}

func TestEpochsAndAppendTime(t *testing.T) {
	l := open(t, crashfs.New(), Config{LogAppendTime: true})
	old := func() batch.Batch { return batch.Build(batch.NoProducer, []batch.Record{{Timestamp: 5}}) }
	first := send(l, 2, old(), old())[0]
	send(l, 5, old())
	send(l, 3, old())
	for epoch, want := range map[int32][]int64{-1: {-1, -1}, 1: {1, 0}, 2: {2, 2}, 4: {2, 2}, 5: {5, 4}, 6: {5, 4}} {
		found, end := l.EpochEnd(epoch)
		equal(t, []int64{int64(found), end}, want)
	}
	equal(t, []int32{l.EpochAt(1), l.EpochAt(2), l.EpochAt(3)}, []int32{2, 5, 5})
	found, _, err := l.OffsetAt(6)
	must(t, err)
	equal(t, found, Found{0, first.LogAppendTime, 2})
}

func TestWatchersHearOfChangesAndOfTheClose(t *testing.T) {
	l, c := open(t, crashfs.New(), Config{}), make(chan struct{}, 8)
	l.Watch(c)
	add(t, l, plain(1))
	must(t, l.DeleteBefore(1))
	l.Unwatch(c)
	add(t, l, plain(1))
	l.Watch(c)
	l.Abandon()
	equal(t, len(c), 3)
	wantError(t, send(l, 0, plain(1))[0].err, ErrClosed)
}

func openReal(t testing.TB, dir string, config Config) *Log {
	l, err := Open(disk.From(t.Context()), dir, config, nil)
	must(t, err)
	return l
}

func TestASliceOutlivesItsFileAndReachesAnyWriter(t *testing.T) {
	l := openReal(t, t.TempDir(), Config{FlushMessages: 1})
	batches := make([]batch.Batch, 3000) // More than one system call takes.
	for i := range batches {
		batches[i] = plain(3000)
	}
	add(t, l, batches...)
	want := slices.Concat(batches[1:]...)
	s, err := l.Read(1, 1<<30, true, false)
	must(t, err)
	defer s.Close()
	l.Abandon()
	must(t, os.RemoveAll(l.dir))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	out, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	in, err := listener.Accept()
	must(t, err)
	go func() {
		for _, w := range []io.Writer{out, struct{ io.Writer }{out}} {
			if n, err := s.WriteTo(w); err != nil || n != int64(len(want)) {
				t.Errorf("wrote %d bytes: %v", n, err)
			}
		}
		_ = out.Close()
	}()
	got, err := io.ReadAll(in)
	must(t, err)
	must(t, in.Close())
	equal(t, bytes.Equal(got, slices.Concat(want, want)), true)
}

func TestOpenFilesAreBounded(t *testing.T) {
	var logs []*Log
	for range maxOpen {
		logs = append(logs, open(t, crashfs.New(), Config{}))
	}
	for round := range int64(2) {
		for _, l := range logs {
			add(t, l, plain(1))
			_, got := read(t, l, round, 1, true, false)
			equal(t, len(got), 1)
		}
	}
	equal(t, handles.kept.Len(), maxOpen)
	for _, l := range logs {
		must(t, l.Close())
	}
	equal(t, handles.kept.Len(), 0)
}

func TestReadersAndCleaningRunBesideAppends(t *testing.T) {
	l := openReal(t, t.TempDir(), Config{SegmentBytes: 40_000, FlushMessages: 50, Compact: true})
	var stop atomic.Bool
	var wait sync.WaitGroup
	for _, work := range []func() error{
		func() error { return l.Clean(t.Context(), time.Now()) },
		func() error { return l.Scan(0, func(batch.Batch) error { return nil }) },
		func() error { _, _, err := l.Newest(); return err },
	} {
		wait.Go(func() {
			for !stop.Load() && !t.Failed() {
				if err := work(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := range 500 {
		add(t, l, build(batch.NoProducer, fmt.Sprintf("%d=%1000d", i%100, i)))
	}
	stop.Store(true)
	wait.Wait()
	got := consume(t, l, 400, 1<<20)
	equal(t, []int64{int64(len(got)), got[0].offset}, []int64{100, 400})
	must(t, l.Close())
}

func BenchmarkAppend(b *testing.B) {
	for _, flush := range []int64{1, 1 << 62} {
		b.Run(fmt.Sprint("sync=", flush == 1), func(b *testing.B) {
			l := openReal(b, b.TempDir(), Config{FlushMessages: flush})
			batches := []batch.Batch{plain(16 << 10), plain(16 << 10), plain(16 << 10), plain(16 << 10)}
			b.SetBytes(int64(len(batches) * len(batches[0])))
			for b.Loop() {
				add(b, l, batches...)
			}
			l.Abandon()
		})
	}
}

func BenchmarkOpen2000(b *testing.B) {
	root := b.TempDir()
	all := func(use func(*Log)) {
		for i := range 2000 {
			l := openReal(b, filepath.Join(root, fmt.Sprint(i)), Config{FlushMessages: 2})
			use(l)
			must(b, l.Close())
		}
	}
	all(func(l *Log) { add(b, l, idempotent(0, 0, "a=1")) })
	for b.Loop() {
		all(func(*Log) {})
	}
}
