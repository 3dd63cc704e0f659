package weir_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

type pair = weir.Joined[int, int]

// lastDigit is a key, which is null for 9.
func lastDigit(n int) *int {
	if n%10 == 9 {
		return nil
	}
	return new(n % 10)
}

func TestTableIsLoadedFirstAndThenUpdated(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, records, updates, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Source[int]), new(weirtest.Sink[pair])
		rows := weir.Ordered(weir.Merge(weir.From(p, listing(8*time.Second, countingLane("rows", 108, 112))), weir.From(p, updates)))
		rows = weir.Process(weir.KeyBy(rows, modulo(1)), func(c *weir.Call[int, int], n int) error { c.Emit(n); return nil })
		weir.To(weir.JoinTable(weir.KeyBy(weir.From(p, records), lastDigit), weir.KeyBy(rows, lastDigit), weir.LeftJoin()), sink)
		records.Send("0", 1, 2, 9)
		run := weirtest.Start(t, p)
		clock.Advance(10 * time.Second)
		updates.Send("0", 201)
		clock.Settle()
		succeeds(t, run.Stop())
		records.Send("0", 11, 18)
		weirtest.Start(t, p)
		clock.Advance(10 * time.Second)
		holds(t, sink, pair{1, 111, true}, pair{2, 0, false}, pair{9, 0, false}, pair{11, 201, true}, pair{18, 108, true})
	})
}

func TestPromise6IntervalJoinEqualsALoopThroughAllTrouble(t *testing.T) {
	eachSeedOf(t, 60, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		// A record is its time times ten, plus its key.
		within, outer, bounded := c.below(6), c.below(2) == 0, c.below(3) > 0
		var sides [2][][]int
		for side := range sides {
			sides[side] = make([][]int, 1+c.below(2))
			for at := 10; at < 70; at += c.below(4) {
				lane := &sides[side][c.below(len(sides[side]))]
				*lane = append(*lane, 10*(at-c.below(3)*c.below(4))+[]int{0, 0, 1, 2, 9}[c.below(5)])
			}
		}
		var punctual [2][]int
		late := 0
		for side, lanes := range sides {
			for _, lane := range lanes {
				latest := 0
				for _, n := range lane {
					if latest = max(latest, n/10); bounded && n/10 < latest-4 {
						late++
					} else {
						punctual[side] = append(punctual[side], n)
					}
				}
			}
		}
		var want []string
		for _, l := range punctual[0] {
			before := len(want)
			for _, r := range punctual[1] {
				if l%10 == r%10 && l%10 != 9 && max(l/10-r/10, r/10-l/10) <= within {
					want = append(want, fmt.Sprint(pair{l, r, true}, l/10))
				}
			}
			if outer && len(want) == before {
				want = append(want, fmt.Sprint(pair{Left: l}, l/10))
			}
		}

		p, letters := weirtest.New(t), new(weirtest.Sink[connector.DeadLetter])
		sink := &weirtest.Sink[string]{BeforeWrite: func(context.Context, []string) error { return c.strike() }}
		p.StateCache = 1 << (10 + c.below(12))
		side := func(lanes [][]int) weir.Keyed[*int, int] {
			slow := weir.Map(weir.From(p, c.recutSource(lanes)), func(n int) (int, error) { return n, c.strike() })
			opts := []weir.Option{weir.MaxOutOfOrder(4 * time.Second)}
			if !bounded {
				opts = nil
			}
			return weir.KeyBy(weir.Timed(slow, func(n int) time.Time { return second(n / 10) }, opts...), lastDigit)
		}
		var opts []weir.Option
		if outer {
			opts = append(opts, weir.LeftJoin())
		}
		joined := weir.JoinWithin(side(sides[0]), side(sides[1]), time.Duration(within)*time.Second, opts...)
		// A timer for the second after a result's time must not have fired yet.
		weir.To(weir.Process(weir.KeyBy(joined, func(j pair) int { return j.Left / 10 }), func(c *textCall, j pair) error {
			if _, over := count.Get(c); over {
				t.Errorf("%v came after its watermark", j)
			}
			c.SetTimer("", c.Time().Add(1))
			c.Emit(fmt.Sprint(j, int(c.Time().Sub(second(0)).Seconds())))
			return nil
		}, weir.EventTime(), weir.OnTimer(func(c *textCall, _ string) error { count.Set(c, 1); return nil })), sink)
		weir.DeadLetters(p, letters)
		c.disturb(t, clock, p, func() bool { return false })
		same(t, "results", strings.Join(slices.Sorted(slices.Values(sink.Records())), "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"))
		same(t, "late records", len(letters.Records()), late)
	})
}

func TestEventTimeEndsWithTheInputThoughTheTableIsLive(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, rows, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
		rows.Send("0", 10)
		timed := weir.Timed(weir.From(p, listing(0, countingLane("file", 0, 2))), second)
		joined := weir.JoinTable(weir.KeyBy(timed, lastDigit), weir.KeyBy(weir.From(p, rows), lastDigit))
		weir.To(weir.Process(weir.KeyBy(joined, func(j pair) int { return j.Right }), func(c *textCall, _ pair) error {
			c.SetTimer("", c.Time().Add(time.Hour))
			return nil
		}, weir.EventTime(), weir.OnTimer(func(c *textCall, _ string) error { c.Emit(fmt.Sprint(c.Key())); return nil })), sink)
		weirtest.Start(t, p)
		clock.Settle()
		holds(t, sink, "10")
		same(t, "filtered, by the join and by the step after it", p.Status().Filtered, 2)
	})
}

func TestJoinRemovesWhatCanNoLongerMatch(t *testing.T) {
	p, source, dir := weirtest.New(t), new(weirtest.Source[int]), t.TempDir()
	p.State, p.UntilEnd = weir.StateDir(dir), true
	keyed := weir.KeyBy(weir.Timed(weir.From(p, source), second, weir.MaxOutOfOrder(0)), lastDigit)
	weir.To(weir.JoinWithin(keyed, keyed, 5*time.Second), new(weirtest.Sink[pair]))
	source.End()
	for _, step := range []struct{ record, states int }{{1, 2}, {5, 2}, {20, 0}} {
		source.Send("0", step.record)
		succeeds(t, p.Run(t.Context()))
		report, err := engine.Inspect(t.Context(), dir, engine.Query{Keys: []record.Value{record.Int(1)}, Limit: 10})
		succeeds(t, err)
		states := 0
		for _, key := range report.Steps[0].Keys {
			states += len(key.States)
		}
		same(t, fmt.Sprint("the first key's maps after ", step.record), states, step.states)
	}
}

func TestTableThatIsJoinedWithAnotherIsLoadedAfterThat(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[int])
	var from func(rows ...int) weir.Stream[int]
	from = func(rows ...int) weir.Stream[int] {
		own := weir.From(p, listing(0, countingLane("rows", rows[0]-1, rows[0]+1)))
		if len(rows) == 1 {
			return own
		}
		joined := weir.JoinTable(weir.KeyBy(own, modulo(1)), weir.KeyBy(from(rows[1:]...), modulo(1)))
		return weir.Map(joined, func(j pair) (int, error) { return j.Left + j.Right, nil })
	}
	weir.To(from(1, 20, 300, 4000), sink)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, 4320, 4321)
}

func TestUnmatchedRecordsOfOneKeyAndTimeAllPassASecondJoin(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[int])
	timed := func(records ...int) weir.Stream[int] {
		return weir.Timed(weir.From(p, weirtest.SourceOf(records...)), func(int) time.Time { return y2k })
	}
	left := timed(1, 2, 3)
	for range 2 {
		joined := weir.JoinWithin(weir.KeyBy(left, modulo(1)), weir.KeyBy(timed(), modulo(1)), time.Second, weir.LeftJoin())
		left = weir.Map(joined, func(j pair) (int, error) { return j.Left, nil })
	}
	weir.To(left, sink)
	succeeds(t, p.Run(t.Context()))
	same(t, "results", fmt.Sprint(slices.Sorted(slices.Values(sink.Records()))), "[1 2 3]")
}

func TestEachPairHasAnIdempotencyKeyOfItsOwn(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[string])
	left := weir.Timed(weir.From(p, weirtest.SourceOf(1, 2, 3)), second, weir.Priority(1))
	right := weir.Apply(weir.Timed(weir.From(p, weirtest.SourceOf(4)), second), func(_ connector.Origin, emit func(int)) func(int) error {
		return func(n int) error { emit(n); emit(n + 1); return nil }
	})
	joined := weir.JoinWithin(weir.KeyBy(left, modulo(1)), weir.KeyBy(right, modulo(1)), time.Minute)
	weir.To(weir.Async(weir.Unordered(joined), func(ctx context.Context, _ pair) (string, error) { return weir.IdempotencyKey(ctx), nil }), sink)
	succeeds(t, p.Run(t.Context()))
	same(t, "distinct keys", len(slices.Compact(slices.Sorted(slices.Values(sink.Records())))), 6)
}
