package weir_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

// span is a shape of windows in seconds. A session has no every.
type span struct{ size, every int }

func (s span) windows() weir.Windows {
	if s.every == 0 {
		return weir.Session(time.Duration(s.size) * time.Second)
	}
	return weir.Hop(time.Duration(s.size)*time.Second, time.Duration(s.every)*time.Second)
}

// starts returns those of the windows that a time is in, from the last.
func (s span) starts(at int) (starts []int) {
	for start := at; start > at-s.size; start-- {
		if start%s.every == 0 {
			starts = append(starts, start)
		}
	}
	return starts
}

type visit struct{ ID, Key, At int }

type visits struct {
	key, start, end int
	list            []visit
}

// inBatch groups visits as a batch job would. The windows are in the order of their ends, and then of rank.
func (s span) inBatch(all []visit, rank func(visits) int) (windows []visits) {
	open := map[[2]int]*visits{}
	sessions := map[int]*visits{}
	for _, v := range slices.SortedStableFunc(slices.Values(all), byTime) {
		if s.every == 0 {
			w := sessions[v.Key]
			if w == nil || v.At >= w.end {
				w = &visits{key: v.Key, start: v.At}
				sessions[v.Key], open[[2]int{v.Key, v.At}] = w, w
			}
			w.end, w.list = v.At+s.size, append(w.list, v)
			continue
		}
		for _, start := range s.starts(v.At) {
			w := cmp.Or(open[[2]int{v.Key, start}], &visits{key: v.Key, start: start, end: start + s.size})
			open[[2]int{v.Key, start}], w.list = w, append(w.list, v)
		}
	}
	for w := range maps.Values(open) {
		windows = append(windows, *w)
	}
	slices.SortFunc(windows, func(a, b visits) int { return cmp.Or(a.end-b.end, rank(a)-rank(b)) })
	return windows
}

func byTime(a, b visit) int { return a.At - b.At }

// collect fails for some visits. Its sums are large enough to be stored in pieces.
var collect = weir.Fold(func(list []visit, v visit) ([]visit, error) {
	if v.ID%23 == 0 {
		return nil, errors.New("bad")
	}
	return append(list, v), nil
}, func(a, b []visit) []visit { return append(a, b...) })

// arrivals merges lanes, and leaves out the visits that are late or bad.
func (s span) arrivals(all []visit, lanes [][]int, outOfOrder int) (kept []visit) {
	lanes, latest := slices.Clone(lanes), map[int]int{}
	for range all {
		next := -1
		for i, lane := range lanes {
			if len(lane) > 0 && (next < 0 || all[lane[0]].At < all[lanes[next][0]].At) {
				next = i
			}
		}
		v := all[lanes[next][0]]
		lanes[next] = lanes[next][1:]
		before, begun := latest[next]
		if latest[next] = v.At; begun {
			latest[next] = max(before, v.At)
		}
		late := v.At < before-outOfOrder
		if s.every > 0 {
			late = slices.Min(s.starts(v.At))+s.size <= before-outOfOrder
		}
		if v.ID%23 != 0 && (!late || !begun || outOfOrder < 0) {
			kept = append(kept, v)
		}
	}
	return kept
}

func TestWindowsGiveWhatABatchJobDoesKilledOrNot(t *testing.T) {
	spans := []span{{1, 1}, {60, 60}, {10, 2}, {7, 3}, {12, 1}, {1, 0}, {3, 0}, {20, 0}}
	eachSeedOf(t, 16, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		s, chained, keys, outOfOrder := spans[c.below(len(spans))], spans[c.below(len(spans))], []int{1, 2, 4, 30}[c.below(4)], []int{-1, 0, 6}[c.below(3)]
		all, lanes := make([]visit, 240), make([][]int, 1+c.below(3))
		var opts []weir.Option
		if outOfOrder >= 0 {
			opts = append(opts, weir.MaxOutOfOrder(time.Duration(outOfOrder)*time.Second))
		}
		for i := range all { // on both sides of 1970
			if all[i] = (visit{i, c.below(keys), i - 120 - c.below(3)*c.below(6)}); outOfOrder < 0 {
				all[i].At = c.below(240) - 120
			}
			lane := c.below(len(lanes))
			lanes[lane] = append(lanes[lane], i)
		}
		p, letters, panes, best, again := weirtest.New(t), new(weirtest.Sink[connector.DeadLetter]), new(weirtest.Sink[string]), new(weirtest.Sink[string]), new(weirtest.Sink[string])
		panes.BeforeWrite = func(context.Context, []string) error { return c.strike() }
		read := weir.Map(weir.From(p, c.recutSource(lanes)), func(i int) (visit, error) { return all[i], c.strike() })
		timed := weir.Timed(read, func(v visit) time.Time { return time.Unix(int64(v.At), 0) }, opts...)
		windows := weir.Window(weir.KeyBy(timed, func(v visit) int { return v.Key }), s.windows(), collect)
		type pane = weir.Pane[int, []visit]
		show(windows, panes, func(w pane) any {
			return visits{w.Key, int(w.Start.Unix()), int(w.End.Unix()), slices.SortedStableFunc(slices.Values(w.Value), byTime)}
		})
		show(weir.Top(weir.Unordered(windows), 2, func(a, b pane) int { return len(b.Value) - len(a.Value) }), best, func(r weir.Ranked[pane]) any {
			return []int{r.Rank, r.Value.Key, int(r.Value.End.Unix())}
		})
		if chained.every == 0 {
			chained.every = chained.size
		}
		show(weir.Window(weir.KeyBy(windows, func(w pane) int { return w.Key % 2 }), chained.windows(), weir.Count[pane]()), again, func(w weir.Pane[int, int64]) any {
			return []int{w.Key, int(w.End.Unix()), int(w.Value)}
		})
		weir.DeadLetters(p, letters)
		c.disturb(t, clock, p, func() bool { return false })

		kept := s.arrivals(all, lanes, outOfOrder)
		same(t, "letters", len(letters.Records()), len(all)-len(kept))
		var wantPanes, wantBest, wantAgain []string
		var results []visit
		rivals := map[int][]visits{}
		// Those that end together may come in any order.
		gotPanes, gotAgain := panes.Records(), again.Records()
		for _, w := range s.inBatch(kept, func(w visits) int { return placeIn(gotPanes, fmt.Sprintf("{%d %d %d ", w.key, w.start, w.end)) }) {
			group := w.end * min(s.every, 1)
			wantPanes, results, rivals[group] = append(wantPanes, fmt.Sprint(w)), append(results, visit{0, w.key % 2, w.end - 1}), append(rivals[group], w)
		}
		holds(t, panes, wantPanes...)
		for _, group := range slices.Sorted(maps.Keys(rivals)) {
			slices.SortStableFunc(rivals[group], func(a, b visits) int { return len(b.list) - len(a.list) })
			for i, w := range rivals[group][:min(len(rivals[group]), 2)] {
				wantBest = append(wantBest, fmt.Sprint([]int{i + 1, w.key, w.end}))
			}
		}
		holds(t, best, wantBest...)
		for _, w := range chained.inBatch(results, func(w visits) int { return placeIn(gotAgain, fmt.Sprintf("[%d %d ", w.key, w.end)) }) {
			wantAgain = append(wantAgain, fmt.Sprint([]int{w.key, w.end, len(w.list)}))
		}
		holds(t, again, wantAgain...)
		keepsNothing(t, p)
	})
}

func placeIn(list []string, prefix string) int {
	return slices.IndexFunc(list, func(s string) bool { return strings.HasPrefix(s, prefix) })
}

func TestResultsOfWindowsHaveOneOrderKilledOrNot(t *testing.T) {
	var first string
	eachSeedOf(t, 5, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		p, sink := weirtest.New(t), &weirtest.Sink[string]{BeforeWrite: func(context.Context, []string) error { return c.strike() }}
		timed := weir.Timed(weir.From(p, c.recutSource([][]int{upTo(600)})), func(n int) time.Time { return second(n / 100) }, weir.MaxOutOfOrder(0))
		show(weir.Window(weir.KeyBy(timed, modulo(170)), weir.Hop(3*time.Second, time.Second), weir.Count[int]()), sink, func(w weir.Pane[int, int64]) any { return w })
		c.disturb(t, clock, p, func() bool { return false })
		got := fmt.Sprint(sink.Records())
		first = cmp.Or(first, got)
		same(t, "as in the first run", got == first && len(sink.Records()) > 1000, true)
	})
}

func keepsNothing(t *testing.T, p *weir.Pipeline) {
	t.Helper()
	cells, err := weir.CellsOfKeys(t.Context(), p)
	succeeds(t, err)
	same(t, "cells of state", cells, 0)
}

func show[T any](in weir.Stream[T], sink *weirtest.Sink[string], as func(T) any) {
	weir.To(weir.Map(in, func(v T) (string, error) { return fmt.Sprint(as(v)), nil }), sink)
}

// counts counts live records, which are seconds, in windows.
func counts(t *testing.T, windows weir.Windows) (*weir.Pipeline, *weirtest.Source[int], *weirtest.Sink[string]) {
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
	countInto(p, source, sink, windows)
	return p, source, sink
}

func countInto(p *weir.Pipeline, source connector.Source[int], sink *weirtest.Sink[string], windows weir.Windows) {
	show(weir.Window(weir.Unordered(weir.Timed(weir.From(p, source), second)), windows, weir.Count[int]()), sink, func(w weir.Pane[record.Value, int64]) any {
		return fmt.Sprintf("%d-%d:%d", w.Start.Unix()-second(0).Unix(), w.End.Unix()-second(0).Unix(), w.Value)
	})
}

func TestWindowsCloseWhenLanesAreIdle(t *testing.T) {
	for want, windows := range map[string]weir.Windows{
		"0-60:2 | 3600-3660:1":                            weir.Tumble(time.Minute),
		"-1800-1800:2 0-3600:2 | 1800-5400:1 3600-7200:1": weir.Hop(time.Hour, 30*time.Minute),
		"10-620:2 | 3620-4220:1":                          weir.Session(10 * time.Minute),
	} {
		weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
			oneIdle, later, _ := strings.Cut(want, " | ")
			p, source, sink := counts(t, windows)
			source.Send("quiet", 10)
			source.Send("busy", 20)
			weirtest.Start(t, p)
			clock.Advance(30 * time.Second)
			source.Send("busy", 3620)
			clock.Advance(29 * time.Second)
			holds(t, sink)
			clock.Advance(2 * time.Second)
			holds(t, sink, strings.Fields(oneIdle)...)
			clock.Advance(30 * time.Second)
			holds(t, sink, strings.Fields(oneIdle+" "+later)...)
		})
	}
}

func TestRecordFromTheFutureClosesNoWindow(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		const future = 100 * 365 * 24 * 3600
		p, source, sink := counts(t, weir.Tumble(time.Minute))
		source.Send("0", 1, future, 2, 70)
		run := weirtest.Start(t, p)
		clock.Advance(time.Hour)
		holds(t, sink, "0-60:2", "60-120:1")
		source.End()
		succeeds(t, run.Wait())
		holds(t, sink, "0-60:2", "60-120:1", fmt.Sprintf("%d-%d:1", future, future+60))
	})
}

func TestLateRecordsAreCountedAndAStopLeavesWindowsOpen(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := counts(t, weir.Tumble(time.Minute))
		source.Send("0", 1, 69, 59, 70, 58, 60)
		run := weirtest.Start(t, p)
		clock.Advance(time.Second)
		succeeds(t, run.Stop())
		holds(t, sink, "0-60:2")
		same(t, "late", p.Status().Late, 1)
		cells, _ := weir.CellsOfKeys(t.Context(), p)
		same(t, "there is state", cells > 0, true)

		changed := weirtest.New(t)
		changed.State, changed.Dir = p.State, p.Dir
		countInto(changed, source, sink, weir.Tumble(time.Hour))
		fails(t, changed.Run(t.Context()), `the step "window" has changed`)

		source.Send("0", 57, 61)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0-60:2", "60-120:4")
	})
}

// inBatchesOf is one lane of the numbers up to n.
func inBatchesOf(size, n int) connector.Source[int] {
	return connector.SourceFunc("numbers", func(_ context.Context, next int) (batch []int, _ int, err error) {
		for ; next < n && len(batch) < size; next++ {
			batch = append(batch, next)
		}
		if next == n {
			err = io.EOF
		}
		return batch, next, err
	})
}

// weighed counts the bytes of it that are stored.
type weighed []byte

var storedBytes atomic.Int64

func (w *weighed) MarshalBinary() ([]byte, error)    { storedBytes.Add(int64(len(*w))); return *w, nil }
func (w *weighed) UnmarshalBinary(data []byte) error { *w = data; return nil }

func TestLargeAccumulatorIsNotRewrittenForEachBatch(t *testing.T) {
	const records, each = 1000, 300
	for _, windows := range []weir.Windows{weir.Tumble(time.Hour), weir.Session(3 * time.Second)} {
		p, sink := weirtest.New(t), new(weirtest.Sink[string])
		timed := weir.Timed(weir.From(p, inBatchesOf(1, records)), second)
		show(weir.Window(weir.Unordered(timed), windows, weir.Fold(
			func(sum weighed, _ int) (weighed, error) { return append(sum, make([]byte, each)...), nil },
			func(a, b weighed) weighed { return append(a, b...) },
		)), sink, func(w weir.Pane[record.Value, weighed]) any { return len(w.Value) })
		storedBytes.Store(0)
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, fmt.Sprint(records*each))
		if times := storedBytes.Load() / (records * each); times > 8 {
			t.Errorf("each byte was stored %d times", times)
		}
	}
}

func TestAccumulatorMayBeLargerThanAValueOfState(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[string])
	timed := weir.Timed(weir.From(p, weirtest.SourceOf(1, 64<<20, 2)), func(int) time.Time { return second(0) })
	show(weir.Window(weir.Unordered(timed), weir.Tumble(time.Hour), weir.Fold(
		func(sum []byte, n int) ([]byte, error) { return append(append(sum, make([]byte, n)...), 'x'), nil },
		func(a, b []byte) []byte { return append(a, b...) },
	)), sink, func(w weir.Pane[record.Value, []byte]) any {
		return []int{len(w.Value), bytes.Count(w.Value, []byte("x"))}
	})
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, fmt.Sprint([]int{64<<20 + 6, 3}))
	keepsNothing(t, p)
}

func TestWindowWhoseMergeFailsIsADeadLetterAndLeavesNoState(t *testing.T) {
	p, sink, letters := weirtest.New(t), new(weirtest.Sink[string]), new(weirtest.Sink[connector.DeadLetter])
	timed := weir.Timed(weir.From(p, weirtest.SourceOf(upTo(400)...)), func(n int) time.Time { return second(n / 200) })
	show(weir.Window(weir.KeyBy(timed, modulo(200)), weir.Hop(2*time.Second, time.Second), weir.Fold(
		func(_, n int) (int, error) { return n, nil },
		func(a, b int) int { return b / (a - 7) },
	)), sink, func(w weir.Pane[int, int]) any { return w.Value })
	weir.DeadLetters(p, letters)
	succeeds(t, p.Run(t.Context()))
	same(t, "the other results", len(sink.Records()), 3*200-1)
	same(t, "letters", len(letters.Records()), 1)
	fails(t, errors.New(letters.Records()[0].Error), "cannot be put together", "divide by zero")
	same(t, "the letter", string(letters.Records()[0].Record), `{"keys":[7]}`)
	keepsNothing(t, p)
}

func TestRecordWithTooLongAKeyIsBadByItself(t *testing.T) {
	p, sink, letters := weirtest.New(t), new(weirtest.Sink[string]), new(weirtest.Sink[connector.DeadLetter])
	keyed := weir.KeyBy(weir.Timed(weir.From(p, weirtest.SourceOf(1, 2, 3)), second), func(n int) string { return strings.Repeat("k", 66_000-n%2*1000) })
	show(weir.Window(keyed, weir.Session(time.Hour), weir.Count[int]()), sink, func(w weir.Pane[string, int64]) any { return []int{len(w.Key), int(w.Value)} })
	weir.DeadLetters(p, letters)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "[65000 2]")
	same(t, "the letter", string(letters.Records()[0].Record), "2")
}

func TestTopNeedsNoEventTime(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[string])
	best := weir.Top(weir.KeyBy(weir.From(p, inBatchesOf(7, 100)), modulo(2)), 3, func(a, b int) int { return b%10 - a%10 })
	show(best, sink, func(r weir.Ranked[int]) any { return r })
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "{1 8}", "{2 18}", "{3 28}", "{1 9}", "{2 19}", "{3 29}")
}

func TestMistakesInWindows(t *testing.T) {
	type numbers = weir.Stream[int]
	shaped := func(windows weir.Windows) func(numbers) {
		return func(in numbers) { weir.Window(weir.Unordered(weir.Timed(in, second)), windows, weir.Count[int]()) }
	}
	for want, add := range map[string]func(numbers){
		"must be above 0":         shaped(weir.Tumble(0)),
		"up to 3660 days":         shaped(weir.Session(1 << 62)),
		"would leave records out": shaped(weir.Hop(1, 2)),
		"the limit is 20000":      shaped(weir.Hop(time.Hour, time.Millisecond)),
		"must come from Tumble":   shaped(weir.Windows{}),
		"window needs event time": func(in numbers) { weir.Window(weir.Unordered(in), weir.Tumble(1), weir.Count[int]()) },
		"which the results of top lack": func(in numbers) {
			weir.Window(weir.Unordered(weir.Top(weir.Unordered(weir.Timed(in, second)), 1, cmp.Compare)), weir.Tumble(1), weir.Count[weir.Ranked[int]]())
		},
		"n must be from 1": func(in numbers) { weir.Top(weir.Unordered(in), 0, cmp.Compare) },
		"OnStart is for":   func(in numbers) { weir.Top(weir.Unordered(in), 1, cmp.Compare, weir.OnStart(nil), weir.Version("1")) },
		"cannot be stored": func(in numbers) {
			weir.Window(weir.Unordered(weir.Timed(in, second)), weir.Tumble(1), weir.Fold[int, chan int](nil, nil))
		},
	} {
		p := weirtest.New(t)
		add(weir.From(p, weirtest.SourceOf(1)))
		fails(t, p.Run(t.Context()), want)
	}
}

func TestCloseThatWasCutShortIsFinishedBeforeNewInput(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		const size, keys = 1000, 5
		p, source := weirtest.New(t), weirtest.SourceOf(100_000, 100_001, 100_002, 100_003, 100_004)
		p.Memory, p.CheckpointInterval = 64<<10, 100*time.Millisecond
		timed := weir.Timed(weir.From(p, source), second, weir.MaxOutOfOrder(time.Hour))
		counts := weir.Window(weir.KeyBy(timed, modulo(keys)), weir.Hop(size*time.Second, time.Second), weir.Count[int]())
		var down atomic.Bool
		sink := new(weirtest.Sink[int64])
		// While that step is full, the window's timers wait.
		weir.To(weir.Async(weir.Unordered(counts), func(ctx context.Context, pane weir.Pane[int, int64]) (int64, error) {
			if down.Load() {
				return 0, pause(ctx, time.Hour)
			}
			return pane.Value, nil
		}, weir.Timeout(0)), sink)
		down.Store(true)
		for range 2 {
			run := weirtest.Start(t, p)
			clock.Advance(time.Second)
			succeeds(t, run.Stop())
			if n := unfinished(p); n == 0 || n >= size*keys {
				t.Fatalf("%d windows have closed", n)
			}
		}
		down.Store(false)
		source.Send("0", 99_500, 99_501, 99_502, 99_503, 99_504)
		succeeds(t, p.Run(t.Context()))
		same(t, "each record is alone in each of its windows", slices.Equal(sink.Records(), slices.Repeat([]int64{1}, 2*size*keys)), true)
	})
}
