package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
	"github.com/weir/weir/status"
	"github.com/weir/weir/weirtest"
)

// pause stands for a call, on a fake clock.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func calling(t *testing.T, key func(int) int, f func(context.Context, int) (int, error), opts ...weir.Option) (*weir.Pipeline, *weirtest.Source[int], *weirtest.Sink[int]) {
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int])
	weir.To(weir.Async(weir.KeyBy(weir.From(p, source), key), f, opts...), sink)
	return p, source, sink
}

func unfinished(p *weir.Pipeline) (n int) {
	for _, step := range p.Status().AsyncSteps {
		for _, events := range step.Events {
			n += events
		}
	}
	return n
}

func TestPromise4HungCallDelaysNeitherOtherKeysNorCheckpoints(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := calling(t, modulo(10), func(ctx context.Context, n int) (int, error) {
			if n == 0 {
				return n, pause(ctx, 30*time.Second)
			}
			return n, pause(ctx, 20*time.Millisecond)
		}, weir.Timeout(0))
		weirtest.Start(t, p)
		source.Send("0", 0, 10, 20, 1)
		clock.Advance(20 * time.Millisecond)
		holds(t, sink, 1) // as soon as its call has returned
		clock.Advance(time.Second)
		same(t, "committed", source.Committed("0"), 4)

		s := p.Status().AsyncSteps[0]
		same(t, "the status", fmt.Sprint(s.Name, s.Events[status.Processing], s.Events[status.Scheduling], s.LongestQueue, s.Oldest), "async1 2 3 1.02s")
		if want := (status.TransitionTotal{From: status.Processing, To: status.ToFinalize, Count: 1, Time: 20 * time.Millisecond}); !slices.Contains(s.Transitions, want) {
			t.Errorf("transitions: %v", s.Transitions)
		}
		clock.Advance(30 * time.Second)
		holds(t, sink, 1, 0, 10, 20)
	})
}

func TestConcurrencyAndRateAreReachedAndKept(t *testing.T) {
	for want, option := range map[int]weir.Option{320: weir.Concurrency(32), 50: weir.Rate(50)} {
		weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
			var started atomic.Int64
			p, source := weirtest.New(t), weirtest.SourceOf(upTo(1000)...)
			weir.To(weir.Async(weir.Unordered(weir.From(p, source)), func(ctx context.Context, n int) (int, error) {
				started.Add(1)
				return n, pause(ctx, 100*time.Millisecond)
			}, option), new(weirtest.Sink[int]))
			weirtest.Start(t, p)
			clock.Advance(999 * time.Millisecond)
			same(t, "calls in a second", started.Load(), int64(want))
		})
	}
}

func TestHotKeyNeverWaitsForASlot(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		var hot atomic.Int64
		p, source, _ := calling(t, func(n int) int { return n * min(n%2, 1) }, func(ctx context.Context, n int) (int, error) {
			hot.Add(int64(1 - n%2))
			return n, pause(ctx, 20*time.Millisecond)
		}, weir.Concurrency(4))
		source.Send("0", upTo(1000)...)
		weirtest.Start(t, p)
		clock.Advance(999 * time.Millisecond)
		same(t, "the hot key's calls", hot.Load(), 50)
	})
}

func TestPromise3QueuesStayBoundedAndADrainSavesThem(t *testing.T) {
	for name, key := range map[string]func(int) int{"one key": modulo(1), "all keys": modulo(1 << 30)} {
		t.Run(name, func(t *testing.T) {
			weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
				var down atomic.Bool
				down.Store(true)
				p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int])
				p.Log = slog.New(slog.DiscardHandler)
				quick := weir.Async(weir.KeyBy(weir.From(p, source), key), func(_ context.Context, n int) (int, error) { return n, nil }, weir.QueueBytes(1<<20))
				weir.To(weir.Async(weir.KeyBy(quick, key), func(_ context.Context, n int) (int, error) {
					if down.Load() {
						return 0, connector.Transient(errors.New("down"))
					}
					return n, nil
				}, weir.QueueBytes(1<<20)), sink)
				for batch := range slices.Chunk(upTo(20_000), 100) {
					source.Send("0", batch...)
				}
				run := weirtest.Start(t, p)
				clock.Advance(time.Minute)
				if s := p.Status(); s.Read > 10_000 || s.CheckpointAge > time.Second || source.Committed("0") != unfinished(p) {
					t.Errorf("read %d, committed %d, unfinished %d, checkpoint age %v", s.Read, source.Committed("0"), unfinished(p), s.CheckpointAge)
				}
				succeeds(t, run.Stop())

				down.Store(false)
				source.End()
				succeeds(t, p.Run(t.Context()))
				got := sink.Records()
				if name == "all keys" {
					slices.Sort(got)
				}
				same(t, "all came out in order", slices.Equal(got, upTo(20_000)), true)
				same(t, "budget in use", p.Status().BudgetUsed, 0)
			})
		})
	}
}

func TestTimedOutCallIsNotOverlappedAndCountsForNothing(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, _ weirtest.Clock) {
		var trace []string
		p, source, sink := oneKey(t, weir.ProcessAsync, func(c *textCall, n int) error {
			trace = append(trace, fmt.Sprint("begin ", n))
			if n == 0 {
				<-c.Context().Done()
				<-time.After(time.Minute) // it does not take the hint
			}
			trace = append(trace, fmt.Sprint("end ", c.Context().Err()))
			return counter(c, n)
		}, weir.Timeout(time.Second), weir.Retries(1))
		letters := new(weirtest.Sink[connector.DeadLetter])
		weir.DeadLetters(p, letters)
		source.Send("0", 0, 1)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "1:1")
		same(t, "calls", strings.Join(trace, ", "), strings.Repeat("begin 0, end context deadline exceeded, ", 2)+"begin 1, end <nil>")
		same(t, "the letter", letters.Records()[0].Error, "the call took longer than its timeout of 1s, and no retries are left")
	})
}

func TestListenerSeesEachTransitionWithItsTimes(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, _ weirtest.Clock) {
		seen, busy := map[uint64]string{}, true
		p, source, _ := calling(t, modulo(1), func(ctx context.Context, n int) (int, error) {
			if n == 1 {
				return 0, errors.New("bad")
			} else if busy {
				busy = false
				return 0, connector.Transient(errors.New("busy"))
			}
			return n, pause(ctx, time.Second)
		}, weir.Listen(func(tr status.Transition) {
			seen[tr.Event] += fmt.Sprintf("%s %v %s, ", tr.From, tr.At.Sub(tr.Since).Round(time.Second), tr.To)
		}))
		p.SkipBadRecords = true
		source.Send("0", 0, 1)
		source.End()
		succeeds(t, p.Run(t.Context()))
		same(t, "retried", seen[0], "scheduling 0s to_process, to_process 0s processing, processing 1s to_finalize, to_finalize 0s finalizing, finalizing 0s done, ")
		same(t, "bad", seen[1], "scheduling 1s to_process, to_process 0s processing, processing 0s failed, failed 0s done, ")
	})
}

func TestUnfinishedRecordKeepsItsOriginTimeAndIdempotencyKey(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		var mu sync.Mutex
		var calls []string
		p, source := weirtest.New(t), new(weirtest.Source[int])
		p.Log = slog.New(slog.DiscardHandler)
		twice := weir.FlatMap(weir.From(p, source), func(n int) ([]int, error) { return []int{n, n}, nil })
		again := weir.Process(weir.KeyBy(twice, modulo(1)), func(c *weir.Call[int, int], n int) error { c.Emit(n); c.Emit(n); return nil })
		weir.To(weir.ProcessAsync(weir.Unordered(weir.Merge(twice, again)), func(c *weir.Call[record.Value, int], _ int) error {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, fmt.Sprint(weir.IdempotencyKey(c.Context()), " ", c.Meta().Position(), " ", c.Now().Unix()))
			return connector.Transient(errors.New("down"))
		}), new(weirtest.Sink[int]))
		source.Send("0", 5, 5)
		distinct := func(d time.Duration) []string {
			run := weirtest.Start(t, p)
			clock.Advance(d)
			succeeds(t, run.Stop())
			defer func() { calls = nil }()
			return slices.Compact(slices.Sorted(slices.Values(calls)))
		}
		first := distinct(time.Minute)
		same(t, "distinct calls", len(first), 12)
		same(t, "a UUID", regexp.MustCompile(`^\w{8}-\w{4}-8\w{3}-[89ab]\w{3}-\w{12} 0@[01] `).MatchString(first[0]), true)
		same(t, "after a restart", fmt.Sprint(distinct(time.Minute)), fmt.Sprint(first))
		p.Fresh = true
		for _, call := range distinct(time.Second) {
			same(t, "a fresh start has an old key", strings.Contains(fmt.Sprint(first), call[:36]), false)
		}
	})
}

func TestPromise8DrainGivesUpCallsAndTheNextRunMakesThem(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		state, source, sink := weir.StateInMemory(), new(weirtest.Source[int]), new(weirtest.Sink[string])
		latency := time.Hour
		build := func(step keyedStep, opts ...weir.Option) *weir.Pipeline {
			p := weirtest.New(t)
			p.State = state
			weir.To(step(weir.KeyBy(weir.From(p, source), modulo(1)), func(c *textCall, n int) error {
				_ = pause(c.Context(), latency) // what a call that was given up returns does not count
				return counter(c, n)
			}, opts...), sink)
			return p
		}
		run := weirtest.Start(t, build(weir.ProcessAsync))
		source.Send("0", 0, 1)
		clock.Settle()
		succeeds(t, run.Stop())
		holds(t, sink)

		latency = 0
		source.End()
		fails(t, build(weir.ProcessAsync, weir.Name("other")).Run(t.Context()), `"async" is gone, but has 2 unfinished records`)
		fails(t, build(weir.Process, weir.Name("async")).Run(t.Context()), "is no longer async")
		texts := weirtest.New(t)
		texts.State = state
		lists := weir.Map(weir.From(texts, source), func(int) ([]string, error) { return nil, nil })
		weir.To(weir.Async(weir.Unordered(lists), func(context.Context, []string) (string, error) { return "", nil }), sink)
		fails(t, texts.Run(t.Context()), "left 0@", "can no longer take it")

		succeeds(t, build(weir.ProcessAsync).Run(t.Context()))
		source.Send("0", 2)
		succeeds(t, build(weir.Process, weir.Name("async")).Run(t.Context()))
		holds(t, sink, "0:1", "1:2", "2:3")
	})
}
