package weir_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func holds[T comparable](t testing.TB, sink *weirtest.Sink[T], want ...T) {
	t.Helper()
	if got := sink.Records(); !slices.Equal(got, want) {
		t.Fatalf("the sink holds %v, want %v", got, want)
	}
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t testing.TB, err error, saying ...string) {
	t.Helper()
	for _, text := range saying {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one that says %q", err, text)
		}
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// sendEach sends each number in a batch of its own.
func sendEach(source *weirtest.Source[int], lane string, numbers ...int) {
	for _, n := range numbers {
		source.Send(lane, n)
	}
}

// holdAt is a step that waits for release before it passes one record on.
func holdAt(record int, release chan struct{}) func(int) (int, error) {
	return func(n int) (int, error) {
		if n == record {
			<-release
		}
		return n, nil
	}
}

// stalled returns a sink that takes nothing until release is closed.
func stalled[T any](release chan struct{}) *weirtest.Sink[T] {
	return &weirtest.Sink[T]{BeforeWrite: func(ctx context.Context, _ []T) error {
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func TestPromise1CheckpointNeverPassesUnwrittenRecords(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink, release := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int]), make(chan struct{})
		p.Workers = 4
		weir.To(weir.Map(weir.From(p, source), holdAt(2, release)), sink)
		sendEach(source, "a", upTo(6)...)
		weirtest.Start(t, p)
		clock.Advance(time.Minute)
		holds(t, sink, 0, 1)
		same(t, "committed", source.Committed("a"), 2)

		close(release)
		clock.Settle()
		holds(t, sink, upTo(6)...)
		same(t, "committed before the next barrier", source.Committed("a"), 2)
		clock.Advance(time.Second)
		same(t, "committed", source.Committed("a"), 6)
	})
}

func TestPromise2NoRecordVanishes(t *testing.T) {
	p, letters := weirtest.New(t), new(weirtest.Sink[connector.DeadLetter])
	small, large := new(weirtest.Sink[int]), &weirtest.Sink[int]{BeforeWrite: func(_ context.Context, batch []int) error {
		if slices.Contains(batch, 8) {
			return connector.BadRecord(errors.New("refused"))
		}
		return nil
	}}
	checked := weir.Map(weir.From(p, weirtest.SourceOf(upTo(10)...)), func(n int) (int, error) {
		if n == 1 {
			return n, errors.New("failed")
		}
		return n + 0*(1/(n-2)), nil
	})
	weir.To(weir.Filter(checked, func(n int) bool { return n < 4 }), small)
	weir.To(weir.Filter(checked, func(n int) bool { return n > 5 }), large)
	weir.DeadLetters(p, letters)
	succeeds(t, p.Run(t.Context()))

	holds(t, small, 0, 3)
	holds(t, large, 6, 7, 9)
	var got []string
	for _, l := range letters.Records() {
		cause, _, _ := strings.Cut(l.Error, " (at ")
		got = append(got, fmt.Sprintf("%s %s %s %s: %s", l.Source, l.Position, l.Step, l.Record, cause))
	}
	same(t, "letters", strings.Join(got, "\n"),
		"source 0@1 map 1: failed\nsource 0@2 map 2: panic: runtime error: integer divide by zero\nsource 0@8 sink#2 8: refused")
	s := p.Status()
	same(t, "read, written, filtered, rejected", [...]int64{s.Read, s.Written, s.Filtered, s.Rejected}, [...]int64{10, 5, 2, 3})
}

func TestPromise3MemoryIsBoundedWithAStalledSink(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		const lanes, budget = 20, 1 << 20
		type row struct{ texts []string }
		p, release := weirtest.New(t), make(chan struct{})
		p.Memory, p.Workers = budget, 2
		var polled atomic.Int64
		var streams []weir.Stream[row]
		for i := range lanes {
			streams = append(streams, weir.From(p, connector.SourceFunc(fmt.Sprint(i), func(_ context.Context, at int) ([]row, int, error) {
				polled.Add(8 << 10)
				return slices.Repeat([]row{{[]string{strings.Repeat("x", 1<<10)}}}, 8), at + 1, nil
			})))
		}
		weir.To(weir.Merge(streams[0], streams[1:]...), stalled[row](release))
		run := weirtest.Start(t, p)
		clock.Advance(time.Hour)
		if n := polled.Load(); n > budget || n < budget/2 {
			t.Errorf("%d bytes were polled with a budget of %d", n, budget)
		}
		fails(t, run.Stop(), "drain_timeout")
	})
}

func TestPromise3MemoryIsBoundedWhenOneRecordYieldsMany(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		const results = 100_000
		p, release := weirtest.New(t), make(chan struct{})
		p.Memory, p.Workers = 1<<20, 2
		var emitted atomic.Int64
		sink := stalled[int](release)
		weir.To(weir.Apply(weir.From(p, weirtest.SourceOf(0)), func(_ connector.Origin, emit func(int)) func(int) error {
			return func(int) error {
				for n := range results {
					emitted.Add(1)
					emit(n)
				}
				return nil
			}
		}), sink)
		run := weirtest.Start(t, p)
		clock.Advance(time.Hour)
		if n := emitted.Load(); n > results/5 {
			t.Errorf("%d results are held for a sink that takes none", n)
		}
		close(release)
		succeeds(t, run.Wait())
		holds(t, sink, upTo(results)...)
		same(t, "budget in use", p.Status().BudgetUsed, 0)
	})
}

func TestPromise3WhatRecordsPointToCounts(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, release := weirtest.New(t), new(weirtest.Source[int]), make(chan struct{})
		defer close(release)
		p.Memory, p.Workers = 1<<20, 2
		var made atomic.Int64
		weir.To(weir.Map(weir.From(p, source), func(int) (*map[string][]byte, error) {
			made.Add(1)
			return &map[string][]byte{"body": make([]byte, 100<<10)}, nil
		}), stalled[*map[string][]byte](release))
		sendEach(source, "a", upTo(100)...)
		weirtest.Start(t, p)
		clock.Advance(time.Minute)
		if n := made.Load(); n > 15 {
			t.Errorf("%d records of 100 KiB are held in a budget of 1 MiB", n)
		}
	})
}

func TestPromise4SlowLaneHoldsBackOnlyItself(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink, release := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int]), make(chan struct{})
		p.Workers, p.PendingBatches = 2, 3
		weir.To(weir.Map(weir.From(p, source), holdAt(0, release)), sink)
		sendEach(source, "slow", upTo(10)...)
		weirtest.Start(t, p)
		clock.Settle()
		sendEach(source, "fast", 100, 101, 102, 103, 104)
		clock.Advance(5 * time.Second)
		holds(t, sink, 100, 101, 102, 103, 104)
		same(t, "committed", source.Committed("fast"), 5)
		s := p.Status().Sources[0]
		same(t, "pending batches", s.Pending, 3)
		same(t, "lag", s.Lag, 7)
		same(t, "time gated", s.Gated, 5*time.Second)
		same(t, "age of the oldest batch", s.OldestPending, 5*time.Second)

		close(release)
		clock.Advance(time.Second)
		same(t, "committed", source.Committed("slow"), 10)
		same(t, "time gated", p.Status().Sources[0].Gated, 5*time.Second)
	})
}

func TestPromise4LaneThatHangsAllWorkersHoldsBackOnlyItself(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink, release := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int]), make(chan struct{})
		defer close(release)
		p.Workers = 2
		var hanging atomic.Int64
		weir.To(weir.FlatMap(weir.From(p, source), func(n int) ([]int, error) {
			if n >= 100 {
				return []int{n}, nil
			}
			if n > 0 {
				hanging.Add(1)
				<-release
			}
			return make([]int, 50_000), nil // several parts
		}), sink)
		source.Send("slow", 0, 1)
		sendEach(source, "slow", 2, 3, 4)
		weirtest.Start(t, p)
		clock.Settle()
		sendEach(source, "fast", 100, 101)
		clock.Advance(2 * time.Second)
		holds(t, sink, 100, 101)
		same(t, "committed", source.Committed("fast"), 2)
		same(t, "workers that the slow lane has", hanging.Load(), 2)
	})
}

func TestPromise5LaneKeepsItsOrderOnAllWorkers(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int])
		p.Workers = 8
		turns := make([]chan struct{}, p.Workers)
		for i := range turns {
			turns[i] = make(chan struct{})
		}
		var waiting atomic.Int64
		weir.To(weir.Map(weir.From(p, source), func(n int) (int, error) {
			waiting.Add(1)
			<-turns[n]
			return n, nil
		}), sink)
		sendEach(source, "a", upTo(p.Workers)...)
		source.End()
		run := weirtest.Start(t, p)
		clock.Settle()
		same(t, "busy workers", waiting.Load(), 8)
		for _, turn := range slices.Backward(turns) {
			holds(t, sink)
			close(turn)
			clock.Settle()
		}
		succeeds(t, run.Wait())
		holds(t, sink, upTo(8)...)
	})
}

func TestPromise7LostLaneIsNotCommitted(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, release := weirtest.New(t), new(weirtest.Source[int]), make(chan struct{})
		var written []int
		weir.To(weir.From(p, source), connector.SinkFunc("log", func(_ context.Context, batch []int) error {
			if written = append(written, batch...); batch[0] == 2 {
				<-release
			}
			return nil
		}))
		weir.DeadLetters(p, new(weirtest.Sink[connector.DeadLetter]))
		source.Send("a", 0)
		run := weirtest.Start(t, p)
		clock.Advance(time.Second)
		sendEach(source, "a", 1, 2, 3)
		clock.Settle()

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		fails(t, source.Revoke(ctx, "a"), "deadline")
		close(release)
		clock.Advance(time.Minute)
		same(t, "committed", source.Committed("a"), 1)

		source.Assign("a")
		source.End()
		succeeds(t, run.Wait())
		same(t, "written", fmt.Sprint(written), "[0 1 2 1 2 3]")
	})
}

func TestPromise8ShutdownEndsByItsDeadlineWithTheSinkDown(t *testing.T) {
	for name, down := range map[string]func(chan struct{}) error{
		"refusing": func(chan struct{}) error { return connector.Transient(errors.New("connection refused")) },
		"hanging":  func(release chan struct{}) error { <-release; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
				p, source, release := weirtest.New(t), new(weirtest.Source[int]), make(chan struct{})
				var up atomic.Bool
				sink := &weirtest.Sink[int]{BeforeWrite: func(_ context.Context, batch []int) error {
					if batch[0] == 0 || up.Load() {
						return nil
					}
					return down(release)
				}}
				weir.To(weir.From(p, source), sink)
				sendEach(source, "a", upTo(4)...)
				run := weirtest.Start(t, p)
				clock.Advance(time.Minute)
				start := time.Now()
				err := run.Stop()
				fails(t, err, "drain_timeout (25s)")
				if name == "refusing" {
					fails(t, err, "connection refused")
				}
				if took := time.Since(start); took > 25*time.Second {
					t.Errorf("the drain took %v on the fake clock", took)
				}

				up.Store(true)
				close(release)
				clock.Settle()
				same(t, "committed after the deadline", source.Committed("a"), 0)
				source.End()
				succeeds(t, p.Run(t.Context()))
				holds(t, sink, upTo(4)...)
			})
		})
	}
}
