package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

var errDown = connector.Transient(errors.New("down"))

func echo[T any](_ context.Context, v T) (T, error) { return v, nil }

func TestPromise3AsyncStepStartsNoCallsForAStalledSinkOrAFullStep(t *testing.T) {
	for name, then := range map[string]func(weir.Stream[string]){
		"sink": func(in weir.Stream[string]) { weir.To(in, stalled[string](nil)) },
		"step": func(in weir.Stream[string]) {
			weir.To(weir.Async(weir.Unordered(in), func(context.Context, string) (string, error) { return "", errDown }, weir.QueueBytes(1<<20)), new(weirtest.Sink[string]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
				var calls atomic.Int64
				p := weirtest.New(t)
				p.Log = slog.New(slog.DiscardHandler)
				then(weir.Async(weir.Unordered(weir.From(p, weirtest.SourceOf(upTo(1000)...))), func(ctx context.Context, _ int) (string, error) {
					calls.Add(1)
					return strings.Repeat("x", 100<<10), pause(ctx, time.Millisecond)
				}, weir.Concurrency(1)))
				run := weirtest.Start(t, p)
				clock.Advance(time.Minute)
				if n := calls.Load(); n > map[string]int64{"sink": 300, "step": 30}[name] {
					t.Errorf("%d calls were made", n)
				}
				_ = run.Stop()
			})
		})
	}
}

func TestBacklogStaysInTheSourceWhileAStepHasEnoughToDo(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, _ := calling(t, modulo(1<<30), func(ctx context.Context, n int) (int, error) { return n, pause(ctx, time.Second) })
		for batch := range slices.Chunk(upTo(10_000), 100) {
			source.Send("0", batch...)
		}
		weirtest.Start(t, p)
		clock.Advance(1500 * time.Millisecond)
		if n := unfinished(p); n < 1000 || n > 2000 {
			t.Errorf("%d records are queued", n)
		}
	})
}

func TestPromise3QueueCountsEachRecordsOwnSizeAlsoAfterARestart(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source := weirtest.New(t), new(weirtest.Source[int])
		p.Memory, p.Log = 4<<20, slog.New(slog.DiscardHandler)
		texts := weir.Map(weir.From(p, source), func(n int) (string, error) { return strings.Repeat("x", max(1, (1-n)*200<<10)), nil })
		weir.To(weir.Async(weir.KeyBy(texts, func(s string) int { return len(s) }), func(_ context.Context, s string) (string, error) {
			if len(s) > 1 {
				return "", errDown
			}
			return s, nil
		}), new(weirtest.Sink[string]))
		for range 50 {
			source.Send("0", upTo(200)...)
		}
		for range 2 {
			run := weirtest.Start(t, p)
			clock.Advance(time.Minute)
			if s := p.Status(); unfinished(p) > 10 || s.CheckpointAge > time.Second || s.AsyncSteps[0].QueuedBytes/int64(unfinished(p)) > 210<<10 {
				t.Errorf("%d records in %d bytes are queued, and the checkpoint is %v old", unfinished(p), s.AsyncSteps[0].QueuedBytes, s.CheckpointAge)
			}
			succeeds(t, run.Stop())
		}
	})
}

func TestPromise3LargeResultsOfRecordsAndTimersWaitForTheSink(t *testing.T) {
	for _, timers := range []bool{false, true} {
		weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
			var made atomic.Int64
			large := func(c *textCall) {
				made.Add(1)
				c.Emit(strings.Repeat("x", 20<<10))
			}
			p := weirtest.New(t)
			p.Memory = 4 << 20
			weir.To(weir.Process(weir.KeyBy(weir.From(p, weirtest.SourceOf(upTo(3000)...)), modulo(3000)), func(c *textCall, _ int) error {
				if timers {
					c.SetTimer("", c.Now())
				} else {
					large(c)
				}
				return nil
			}, weir.OnTimer(func(c *textCall, _ string) error { large(c); return nil })), stalled[string](nil))
			run := weirtest.Start(t, p)
			if clock.Advance(time.Minute); made.Load() > 1500 || made.Load() == 0 {
				t.Errorf("%d results were made", made.Load())
			}
			_ = run.Stop()
		})
	}
}

func TestProcessMakesNoCallForAKeyAfterAFailureThatStopsTheRun(t *testing.T) {
	var calls []int
	p, source, _ := oneKey(t, weir.Process, func(_ *textCall, n int) error {
		if calls = append(calls, n); n == 1 {
			return connector.Fatal(errors.New("one"))
		}
		return nil
	})
	source.Send("0", 0, 1, 2)
	source.Send("0", 3)
	fails(t, p.Run(t.Context()), "one")
	same(t, "calls", fmt.Sprint(calls), "[0 1]")
}

func TestResultsBeforeABadRecordOfInputThatIsReadOnceAreKept(t *testing.T) {
	state, sink := weir.StateInMemory(), new(weirtest.Sink[string])
	for _, first := range []int{0, 10} {
		p, source := weirtest.New(t), listing(0, countingLane(fmt.Sprint(first), first, first+4))
		p.State, source.once = state, true
		weir.To(weir.Process(weir.KeyBy(weir.From(p, source), modulo(100)), func(c *textCall, n int) error {
			if n%10 == 3 {
				return errors.New("three")
			}
			return counter(c, n)
		}), sink)
		fails(t, p.Run(t.Context()), "three")
	}
	holds(t, sink, "0:1", "1:1", "2:1", "10:1", "11:1", "12:1")
}

func TestInputThatCouldNotBeSavedIsBadAtOnce(t *testing.T) {
	p := weirtest.New(t)
	values := weir.Map(weir.From(p, weirtest.SourceOf(1)), func(int) (map[string]any, error) { return map[string]any{"a": []string{"b"}}, nil })
	weir.To(weir.Async(weir.Unordered(values), echo, weir.Timeout(math.MaxInt64)), new(weirtest.Sink[map[string]any]))
	fails(t, p.Run(t.Context()), "0@0", "could not be saved")
}

func TestEachFiringOfEachTimerHasAnIdempotencyKeyOfItsOwn(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
		in := weir.KeyBy(weir.From(p, source), modulo(1))
		step := func() weir.Stream[string] {
			return weir.Process(in, func(c *textCall, _ int) error { c.SetTimer("flush", y2k); return nil },
				weir.OnTimer(func(c *textCall, _ string) error { c.Emit(""); return nil }))
		}
		weir.To(weir.Async(weir.Unordered(weir.Merge(step(), step())), func(ctx context.Context, _ string) (string, error) {
			return weir.IdempotencyKey(ctx), ctx.Err()
		}, weir.Timeout(math.MaxInt64)), sink)
		weirtest.Start(t, p)
		for range 2 {
			source.Send("0", 1)
			clock.Advance(time.Second)
		}
		same(t, "distinct keys", len(slices.Compact(slices.Sorted(slices.Values(sink.Records())))), 4)
	})
}

func TestPanicInBuildingAStepAfterAKeyedOneIsReported(t *testing.T) {
	p := weirtest.New(t)
	counted := weir.Process(weir.KeyBy(weir.From(p, weirtest.SourceOf(1)), modulo(1)), counter)
	weir.To(weir.Apply(counted, func(connector.Origin, func(int)) func(string) error { panic("mine") }), new(weirtest.Sink[int]))
	fails(t, p.Run(t.Context()), "panic: mine")
}

func TestTimersWaitWhileTheStepTheyFeedIsFull(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		const keys = 20_000
		p, source := weirtest.New(t), weirtest.SourceOf(upTo(keys)...)
		p.Workers, p.Log = 1, slog.New(slog.DiscardHandler)
		var fired atomic.Int64
		alarms := step(weir.KeyBy(weir.Merge(weir.From(p, source), weir.From(p, new(weirtest.Source[int]))), modulo(keys)), func(c *textCall, n int) error {
			c.SetTimer("", c.Now().Add(time.Duration(1+n/1000)*time.Second))
			return nil
		}, weir.OnTimer(func(c *textCall, _ string) error { fired.Add(1); c.Emit(""); return nil }))
		weir.To(weir.Async(weir.Unordered(alarms), func(context.Context, string) (string, error) { return "", errDown }), new(weirtest.Sink[string]))
		weirtest.Start(t, p)
		if clock.Advance(time.Minute); fired.Load() < 1000 || fired.Load() > 5000 || unfinished(p) > 7000 {
			t.Errorf("%d timers have fired, and %d events are unfinished", fired.Load(), unfinished(p))
		}
	})
}
