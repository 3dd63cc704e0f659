package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/status"
	"github.com/weir/weir/weirtest"
)

// y2k is where a fake clock starts. A record is a number of seconds from a year before.
var y2k = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return y2k.AddDate(-1, 0, 0).Add(time.Duration(n) * time.Second) }

// listing is a source that lists its lanes after a delay, and ends.
func listing(delay time.Duration, specs ...connector.LaneSpec[int]) *custom {
	return &custom{run: func(ctx context.Context, lanes connector.Lanes[int]) error {
		if err := pause(ctx, delay); err != nil {
			return err
		}
		for _, spec := range specs {
			lanes.Add(spec)
		}
		lanes.Listed()
		return nil
	}}
}

// byPriority merges sources whose priorities fall.
func byPriority(t *testing.T, sources ...connector.Source[int]) (*weir.Pipeline, *weirtest.Sink[int]) {
	p, sink := weirtest.New(t), new(weirtest.Sink[int])
	var streams []weir.Stream[int]
	for i, source := range slices.Backward(sources) {
		streams = append(streams, weir.Ordered(weir.From(p, source, weir.Name([]string{"alpha", "beta", "gamma"}[i])), weir.Priority(-i)))
	}
	weir.To(weir.Merge(streams[0], streams[1:]...), sink)
	return p, sink
}

func holder(p *weir.Pipeline) string {
	m := p.Status().Merge
	return strings.TrimSpace(fmt.Sprint(m.Hold, " ", m.Source, " ", m.Lane))
}

func TestMergeWaitsForEverySourcesFirstListing(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, sink := byPriority(t, listing(8*time.Second, countingLane("a", 0, 4)), listing(0, countingLane("b", 4, 8)), listing(0, countingLane("c", 8, 12)))
		run := weirtest.Start(t, p)
		clock.Advance(7 * time.Second)
		holds(t, sink)
		same(t, "the hold", holder(p), "listing alpha")
		succeeds(t, run.Wait())
		holds(t, sink, upTo(12)...)
	})
}

func TestEmptySourcesAndLanesHoldNobody(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		laneless, silent, busy := new(weirtest.Source[int]), new(weirtest.Source[int]), new(weirtest.Source[int])
		silent.Send("never written to")
		p, sink := byPriority(t, laneless, silent, busy)
		weirtest.Start(t, p)
		busy.Send("0", 1, 2)
		clock.Settle()
		holds(t, sink, 1, 2)
		same(t, "the hold", holder(p), string(status.AtHead))
	})
}

// slowLane opens after a delay, and then says for as long that it is behind.
func slowLane(spec connector.LaneSpec[int], delay time.Duration) connector.LaneSpec[int] {
	open := spec.Open
	spec.Open = func(ctx context.Context, position []byte) (connector.Lane[int], error) {
		_ = pause(ctx, delay)
		lane, err := open(ctx, position)
		return &lagging{lane, delay}, err
	}
	return spec
}

type lagging struct {
	connector.Lane[int]
	left time.Duration
}

func (l *lagging) Poll(ctx context.Context) (connector.Batch[int], error) {
	if l.left > 0 {
		return connector.Batch[int]{Behind: true}, nil
	}
	return l.Lane.Poll(ctx)
}

func (l *lagging) Wait(ctx context.Context) error {
	defer func() { l.left = 0 }()
	return pause(ctx, l.left)
}

func TestLaneThatAppearsLaterShutsTheGateAgain(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		var log strings.Builder
		low := new(weirtest.Source[int])
		p, sink := byPriority(t, &custom{run: func(ctx context.Context, lanes connector.Lanes[int]) error {
			lanes.Listed()
			_ = pause(ctx, time.Second)
			lanes.Add(slowLane(countingLane("new", 1, 3), 15*time.Second))
			return nil
		}}, low)
		p.Log = slog.New(slog.NewTextHandler(&log, nil))
		low.Send("0", 0)
		weirtest.Start(t, p)
		clock.Advance(2 * time.Second)
		low.Send("0", 3)
		for _, want := range []string{"probing alpha new", "behind alpha new"} {
			clock.Advance(12 * time.Second)
			holds(t, sink, 0)
			same(t, "the hold", holder(p), want)
		}
		clock.Advance(12 * time.Second)
		holds(t, sink, upTo(4)...)
		fails(t, errors.New(log.String()), "has waited 10s for alpha: lane new")
	})
}

func TestSecondListingIsAnErrorInAMerge(t *testing.T) {
	p, _ := byPriority(t, &custom{run: func(_ context.Context, lanes connector.Lanes[int]) error {
		lanes.Listed()
		lanes.Listed()
		return nil
	}}, listing(time.Hour))
	fails(t, p.Run(t.Context()), "alpha", "first listing twice")
}

func TestRecordThatIsNotDueLetsLowerPrioritiesPass(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, sink := weirtest.New(t), new(weirtest.Sink[int])
		at := func(n int) time.Time { return y2k.Add(time.Duration(n) * time.Second) }
		weir.To(weir.Merge(
			weir.Timed(weir.From(p, weirtest.SourceOf(-100, -5), weir.Name("retries")), at, weir.Priority(1), weir.HoldFor(time.Minute)),
			weir.Ordered(weir.From(p, weirtest.SourceOf(7))),
		), sink)
		weirtest.Start(t, p)
		clock.Advance(54 * time.Second)
		holds(t, sink, -100, 7)
		same(t, "the hold", holder(p), "not_due retries 0")
		clock.Advance(time.Second)
		holds(t, sink, -100, 7, -5)
	})
}

// marks shows each record with the watermark that it is judged by.
func marks(t *testing.T, opts ...weir.Option) (*weir.Pipeline, *weirtest.Source[int], *weirtest.Sink[string]) {
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
	weir.To(weir.Process(weir.KeyBy(weir.Timed(weir.From(p, source), second, opts...), modulo(1)), func(c *textCall, n int) error {
		if c.Time().Before(c.Watermark()) {
			c.Emit(fmt.Sprint(n, " late"))
		} else {
			c.Emit(fmt.Sprint(n))
		}
		return nil
	}), sink)
	return p, source, sink
}

func watermark(p *weir.Pipeline) int { return int(p.Status().Merge.Watermark.Sub(second(0)).Seconds()) }

func TestWatermarkFollowsTheSlowestLaneUntilThatIsIdle(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := marks(t, weir.MaxOutOfOrder(5*time.Second), weir.Idle(time.Minute))
		source.Send("quiet", 10)
		source.Send("busy", 20, 16, 14)
		run := weirtest.Start(t, p)
		clock.Advance(30 * time.Second)
		source.Send("busy", 100)
		clock.Advance(29 * time.Second)
		same(t, "with both lanes", watermark(p), 5)
		same(t, "the slowest", p.Status().Merge.SlowestLane, "quiet")
		clock.Advance(time.Second)
		same(t, "with one idle", watermark(p), 95)
		clock.Advance(30 * time.Second)
		same(t, "with both idle", watermark(p), 155)
		source.Send("quiet", 154, 155)
		clock.Settle()
		succeeds(t, run.Stop())
		source.Send("new", 100)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "10", "20", "16", "14 late", "100", "154 late", "155", "100 late")
	})
}

func TestRecordFromTheFutureNeitherParksItsLaneNorMakesOthersLate(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, _ weirtest.Clock) {
		const future = 100 * 365 * 24 * 3600
		p, source, sink := marks(t, weir.MaxOutOfOrder(0))
		source.Send("a", 1, future, 3, 5)
		source.Send("b", 2, 4, 6)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "1", fmt.Sprint(future), "2", "3", "4", "5", "6")
		same(t, "counted", p.Status().Merge.Future, 1)
	})
}

func TestEventTimersOnABacklogFireAsTheyWouldLive(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, _ weirtest.Clock) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
		seen := count.Expiring(10 * time.Second)
		timed := weir.Timed(weir.From(p, source), second, weir.MaxOutOfOrder(0))
		weir.To(weir.Process(weir.KeyBy(timed, modulo(1)), func(c *textCall, n int) error {
			before, _ := seen.Get(c)
			seen.Set(c, before+1)
			c.SetTimer("quiet", c.Time().Add(10*time.Second))
			c.Emit(fmt.Sprint(n, ":", before))
			return nil
		}, weir.EventTime(), weir.OnTimer(func(c *textCall, name string) error {
			c.Emit(fmt.Sprint(name, " ", c.Time().Sub(second(0))))
			if c.Time().After(second(40)) {
				c.SetTimer("again", c.Time().Add(time.Second))
			}
			return nil
		})), sink)
		source.Send("0", 0, 5, 30, 35)
		source.End()
		p.UntilEnd = true
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0:0", "5:1", "quiet 15s", "30:0", "35:1")
		p.UntilEnd = false
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0:0", "5:1", "quiet 15s", "30:0", "35:1", "quiet 45s")
	})
}

func TestEventTimeDoesNotPassTheOldestUnfinishedEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
		timed := weir.Timed(weir.From(p, source), second, weir.MaxOutOfOrder(0))
		called := weir.Async(weir.Unordered(timed), func(ctx context.Context, n int) (int, error) {
			return n, pause(ctx, time.Duration(min(n%10, 1))*20*time.Second)
		})
		weir.To(step(weir.KeyBy(called, func(n int) int { return n / 10 }), func(c *textCall, _ int) error {
			n, _ := count.Get(c)
			count.Set(c, n+1)
			c.SetTimer("", second(10*c.Key()+10))
			return nil
		}, weir.EventTime(), weir.OnTimer(func(c *textCall, _ string) error {
			n, _ := count.Get(c)
			c.Emit(fmt.Sprint(c.Key(), ":", n))
			return nil
		})), sink)
		source.Send("0", 0, 1, 10, 20)
		run := weirtest.Start(t, p)
		clock.Advance(5 * time.Second)
		succeeds(t, run.Stop()) // it gives the slow call up
		weirtest.Start(t, p)
		clock.Advance(19 * time.Second)
		holds(t, sink)
		clock.Advance(2 * time.Second)
		same(t, "results", fmt.Sprint(slices.Sorted(slices.Values(sink.Records()))), "[0:2 1:1]")
	})
}

// recut is a queued lane whose batches end somewhere else in each run, and which can rest.
type recut struct {
	chaos   *chaos
	records []int
	next    int
	open    *atomic.Int64
	awake   bool
}

func (l *recut) Poll(context.Context) (connector.Batch[int], error) {
	if !l.awake {
		if l.awake = true; l.open.Add(1) > 128 {
			return connector.Batch[int]{}, errors.New("too many lanes are open")
		}
	}
	if l.next == len(l.records) {
		return connector.Batch[int]{}, io.EOF
	}
	start := l.next
	l.next = min(start+1+l.chaos.below(8), len(l.records))
	return connector.Batch[int]{Records: connector.SliceRecords(l.records[start:l.next], int64(start)), Position: []byte(strconv.Itoa(l.next))}, nil
}

func (l *recut) Rest() {
	if l.awake {
		l.open.Add(-1)
	}
	l.awake = false
}

func (l *recut) Wait(context.Context) error { return nil }
func (l *recut) Close() error               { l.Rest(); return nil }

func (c *chaos) recutSource(contents [][]int) connector.Source[int] {
	var specs []connector.LaneSpec[int]
	var open atomic.Int64
	for i, records := range contents {
		specs = append(specs, connector.LaneSpec[int]{ID: fmt.Sprintf("%04d", i), Queued: true, Open: func(_ context.Context, position []byte) (connector.Lane[int], error) {
			next, _ := strconv.Atoi(string(position))
			return &recut{chaos: c, records: records, next: next, open: &open}, nil
		}})
	}
	return listing(0, specs...)
}

func TestPromise6MergedLanesGiveTheSameKilledOrNot(t *testing.T) {
	eachSeed(t, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		// A record is its time times ten, plus its lane.
		contents := make([][]int, 1+c.below(6))
		for n := range 100 {
			if lane := c.below(len(contents)); c.below(5) > 0 {
				contents[lane] = append(contents[lane], (n/2-c.below(2)*c.below(6))*10+lane+100)
			}
		}
		build := func(strike func() error) (*weir.Pipeline, *weirtest.Sink[string], *weirtest.Sink[connector.DeadLetter]) {
			p, letters := weirtest.New(t), new(weirtest.Sink[connector.DeadLetter])
			sink := &weirtest.Sink[string]{BeforeWrite: func(context.Context, []string) error { return strike() }}
			exploded := weir.FlatMap(weir.From(p, c.recutSource(contents)), func(n int) ([]int, error) {
				if n%17 == 0 {
					return nil, errors.New("bad")
				}
				return [][]int{{n}, {n}, {n, n + 10, n}, nil}[n/10%4], strike()
			})
			timed := weir.Timed(exploded, func(n int) time.Time { return second(n / 10) }, weir.MaxOutOfOrder(2*time.Second))
			weir.To(weir.Process(weir.KeyBy(timed, modulo(7)), func(c *textCall, n int) error {
				c.SetTimer("", c.Time().Add(3*time.Second))
				c.Emit(fmt.Sprint(n, c.Time().Before(c.Watermark())))
				return nil
			}, weir.EventTime(), weir.OnTimer(func(c *textCall, _ string) error {
				c.Emit(fmt.Sprint("timer ", c.Key(), " ", c.Time().Unix()))
				return nil
			})), sink)
			weir.DeadLetters(p, letters)
			return p, sink, letters
		}
		calm, want, wantLetters := build(func() error { return nil })
		succeeds(t, calm.Run(t.Context()))
		p, got, letters := build(c.strike)
		c.disturb(t, clock, p, func() bool { return false })

		records := func(s *weirtest.Sink[string]) string {
			return fmt.Sprint(slices.DeleteFunc(s.Records(), func(r string) bool { return strings.HasPrefix(r, "timer") }))
		}
		same(t, "the records, in order", records(got), records(want))
		same(t, "with the timers", fmt.Sprint(slices.Sorted(slices.Values(got.Records()))), fmt.Sprint(slices.Sorted(slices.Values(want.Records()))))
		same(t, "letters", len(letters.Records()), len(wantLetters.Records()))
	})
}

func TestThousandsOfLanesMergeInATinyBudgetPastAStalledSink(t *testing.T) {
	eachSeedOf(t, 1, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		const lanes, each = 2000, 10
		contents := make([][]int, lanes)
		for n := range lanes * each {
			contents[n*7%lanes] = append(contents[n*7%lanes], n)
		}
		p, release := weirtest.New(t), make(chan struct{})
		sink := stalled[int](release)
		p.Memory = 64 << 10
		weir.To(weir.Timed(weir.From(p, c.recutSource(contents)), second), sink)
		run := weirtest.Start(t, p)
		clock.Advance(time.Minute)
		close(release)
		succeeds(t, run.Wait())
		same(t, "in order", slices.Equal(sink.Records(), upTo(lanes*each)), true)
		same(t, "budget in use", p.Status().BudgetUsed, 0)
	})
}

func TestMistakesInOrdering(t *testing.T) {
	type numbers = weir.Stream[int]
	for want, add := range map[string]func(numbers) numbers{
		"takes its records from before": func(in numbers) numbers { weir.To(in, new(weirtest.Sink[int])); return weir.Ordered(in) },
		"or the merge already":          func(in numbers) numbers { return weir.Ordered(weir.Ordered(in)) },
		"ordered twice":                 func(in numbers) numbers { return weir.Merge(weir.Ordered(in), weir.Ordered(in)) },
		"HoldFor is for Timed":          func(in numbers) numbers { return weir.Ordered(in, weir.HoldFor(1)) },
		"is negative":                   func(in numbers) numbers { return weir.Timed(in, second, weir.MaxOutOfOrder(-1)) },
		"has no time":                   func(in numbers) numbers { return weir.Timed(in, func(int) time.Time { return time.Time{} }) },
		"outside the years 1700 to 2199": func(in numbers) numbers {
			return weir.Timed(in, func(int) time.Time { return y2k.AddDate(7999, 0, 0) })
		},
		"process needs event time": func(in numbers) numbers {
			weir.Process(weir.KeyBy(in, modulo(1)), counter, weir.EventTime())
			return in
		},
	} {
		p := weirtest.New(t)
		weir.To(add(weir.From(p, weirtest.SourceOf(1))), new(weirtest.Sink[int]))
		fails(t, p.Run(t.Context()), want)
	}
}

func TestLaneThatUntilEndHasEndedHoldsTheWatermarkIfItHadRecords(t *testing.T) {
	p, source, sink := marks(t, weir.MaxOutOfOrder(0))
	p.UntilEnd = true
	source.Send("empty")
	source.Send("slow", 10)
	source.Send("fast", 20, 30)
	source.End()
	succeeds(t, p.Run(t.Context()))
	same(t, "the watermark", watermark(p), 10)
	source.Send("slow", 11)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "10", "20", "30", "11")
}

func TestSourceLeavesTheMergeOnlyBetweenBatches(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		source, sink := weirtest.SourceOf(-100, 0), new(weirtest.Sink[int])
		held, plain := weirtest.New(t), weirtest.New(t)
		weir.To(weir.Timed(weir.From(held, source), func(n int) time.Time { return y2k.Add(time.Duration(n) * time.Second) }, weir.HoldFor(time.Minute)), sink)
		weir.To(weir.From(plain, source), sink)
		plain.State = held.State
		run := weirtest.Start(t, held)
		clock.Settle()
		succeeds(t, run.Stop())
		fails(t, plain.Run(t.Context()), "in the middle of a batch")
		succeeds(t, held.Run(t.Context()))
		source.Send("0", 1)
		succeeds(t, plain.Run(t.Context()))
		holds(t, sink, -100, 0, 1)
	})
}
