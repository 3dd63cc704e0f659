package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
)

const dir = "/data/orders-0"

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("got %s, want %s", g, w)
	}
}

func open(t tester, files disk.FS, config Config) *Log {
	t.Helper()
	l, err := Open(files, dir, config, nil)
	must(t, err)
	return l
}

func openLogged(files disk.FS, config Config) (*Log, *bytes.Buffer, error) {
	lines := new(bytes.Buffer)
	l, err := Open(files, dir, config, slog.New(slog.NewTextHandler(lines, nil)))
	return l, lines, err
}

func killed(files *crashfs.FS) *crashfs.FS { return files.Crash(100, rand.New(rand.NewPCG(1, 1))) }

// build takes "key=value", or "key" for a tombstone.
func build(p batch.Producer, pairs ...string) batch.Batch {
	var records []batch.Record
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		r := batch.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if ok {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return batch.Build(p, records)
}

func plain(size int) batch.Batch { return build(batch.NoProducer, "k="+strings.Repeat("v", size)) }

type answer struct {
	Appended
	err error
}

// send appends the batches without waiting in between.
func send(l *Log, epoch int32, batches ...batch.Batch) []answer {
	var answers []answer
	var wait sync.WaitGroup
	wait.Add(len(batches))
	for _, b := range batches {
		o := AppendOptions{LeaderEpoch: epoch, FromClient: !b.Control(), Guard: l.Guard(b.ProducerID(), b.ProducerEpoch())}
		l.Append(b, o, func(a Appended, err error) {
			answers = append(answers, answer{a, err})
			wait.Done()
		})
	}
	wait.Wait()
	return answers
}

func add(t tester, l *Log, batches ...batch.Batch) {
	t.Helper()
	for _, a := range send(l, 0, batches...) {
		must(t, a.err)
	}
}

func read(t tester, l *Log, offset int64, maxBytes int, atLeastOne, committed bool) (Slice, []batch.Batch) {
	t.Helper()
	s, err := l.Read(offset, maxBytes, atLeastOne, committed)
	must(t, err)
	defer s.Close()
	data, err := s.AppendTo(nil)
	must(t, err)
	var batches []batch.Batch
	for b := batch.Batch(data); len(b) > 0; b = b[b.Size():] {
		if !b[:b.Size()].Intact() {
			t.Fatalf("a read at %d returned a bad batch", offset)
		}
		batches = append(batches, b[:b.Size()])
	}
	if s.Len() > maxBytes && (!atLeastOne || len(batches) > 1) {
		t.Fatalf("a read of %d bytes returned %d in %d batches", maxBytes, s.Len(), len(batches))
	}
	return s, batches
}

type row struct {
	offset     int64
	key, value string
	tombstone  bool
}

func rows(t tester, b batch.Batch, from int64) (all []row) {
	must(t, b.Each(func(r batch.Record) error {
		if r.Offset >= from {
			all = append(all, row{r.Offset, string(r.Key), string(r.Value), r.Value == nil})
		}
		return nil
	}))
	return all
}

// consume reads as Kafka's consumer does with read_committed.
func consume(t tester, l *Log, from int64, maxBytes int) (all []row) {
	t.Helper()
	for stable := l.Offsets().LastStable; from < stable; {
		s, batches := read(t, l, from, maxBytes, true, true)
		if len(batches) == 0 || batches[0].LastOffset() < from || batches[len(batches)-1].LastOffset() >= stable {
			t.Fatalf("a read at %d of %+v made no progress, or too much", from, s.Offsets)
		}
		slices.SortFunc(s.Aborted, func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		hidden := map[int64]bool{}
		for _, b := range batches {
			for ; len(s.Aborted) > 0 && s.Aborted[0].FirstOffset <= b.LastOffset(); s.Aborted = s.Aborted[1:] {
				hidden[s.Aborted[0].ProducerID] = true
			}
			if b.Control() && !b.Commits() {
				delete(hidden, b.ProducerID())
			} else if !b.Control() && (!b.Transactional() || !hidden[b.ProducerID()]) {
				all = append(all, rows(t, b, from)...)
			}
			from = b.LastOffset() + 1
		}
	}
	return all
}
