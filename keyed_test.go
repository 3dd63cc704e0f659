package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

type textCall = weir.Call[int, string]

var count = weir.NewValue[int]("count")

func modulo(m int) func(int) int { return func(n int) int { return n % m } }

// counter emits "record:how many its key has had".
func counter(c *textCall, n int) error {
	seen, _ := count.Get(c)
	count.Set(c, seen+1)
	c.Emit(fmt.Sprint(n, ":", seen+1))
	return nil
}

type keyedStep = func(weir.Keyed[int, int], func(*textCall, int) error, ...weir.Option) weir.Stream[string]

// onBoth runs a test with Process and with ProcessAsync, on a fake clock.
func onBoth(t *testing.T, test func(*testing.T, weirtest.Clock, keyedStep)) {
	for name, step := range map[string]keyedStep{"tasks": weir.Process[int, int, string], "async": weir.ProcessAsync[int, int, string]} {
		t.Run(name, func(t *testing.T) {
			weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) { test(t, clock, step) })
		})
	}
}

// oneKey returns a pipeline that takes all records through f under the key 7.
func oneKey(t *testing.T, step keyedStep, f func(*textCall, int) error, opts ...weir.Option) (*weir.Pipeline, *weirtest.Source[int], *weirtest.Sink[string]) {
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
	weir.To(step(weir.KeyBy(weir.From(p, source), func(int) int { return 7 }), f, opts...), sink)
	return p, source, sink
}

func TestPromise6KeyedStepsGiveTheSameWithAnyWorkers(t *testing.T) {
	var want []string
	byThree, byLength := map[int]int{}, map[int]int{}
	for n := range 3000 {
		byThree[n%300]++
		text := fmt.Sprint(n, ":", byThree[n%300])
		byLength[len(text)]++
		want = append(want, fmt.Sprint(text, "/", byLength[len(text)]))
	}
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
	first := weir.Process(weir.KeyBy(weir.From(p, source), modulo(300)), counter)
	weir.To(weir.Process(weir.KeyBy(first, func(s string) int { return len(s) }), func(c *textCall, s string) error {
		seen, _ := count.Get(c)
		count.Set(c, seen+1)
		c.Emit(fmt.Sprint(s, "/", seen+1))
		return nil
	}), sink)
	source.End()
	for run, numbers := range slices.Collect(slices.Chunk(upTo(3000), 500)) {
		for batch := range slices.Chunk(numbers, 70) {
			source.Send("0", batch...)
		}
		p.Workers = []int{1, 7, 2, 300, 3, 1}[run]
		succeeds(t, p.Run(t.Context()))
		same(t, "budget in use", p.Status().BudgetUsed, 0)
	}
	holds(t, sink, want...)
}

func TestFailedCallLeavesNoOutputAndNoWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, _ weirtest.Clock, step keyedStep) {
		attempts := map[int]int{}
		p, source, sink := oneKey(t, step, func(c *textCall, n int) error {
			_ = counter(c, n)
			switch attempts[n]++; {
			case n == 1:
				return errors.New("one")
			case n == 2 && attempts[n] < 3:
				return connector.Transient(errors.New("busy"))
			case n == 3:
				panic("three")
			}
			return nil
		}, weir.Name("step"))
		letters := new(weirtest.Sink[connector.DeadLetter])
		weir.DeadLetters(p, letters)
		source.Send("0", upTo(5)...)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0:1", "2:2", "4:3")
		var bad []string
		for _, l := range letters.Records() {
			bad = append(bad, fmt.Sprintf("%s %s %s %.5s", l.Step, l.Position, l.Record, l.Error))
		}
		same(t, "letters", strings.Join(bad, "; "), "step 0@1 1 one; step 0@3 3 panic")
	})
}

func TestBadRecordInAKeyedStepStopsTheRunAndLosesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, _ weirtest.Clock, step keyedStep) {
		broken := errors.New("broken")
		p, source, sink := oneKey(t, step, func(c *textCall, n int) error {
			if n == 2 && broken != nil {
				return broken
			}
			return counter(c, n)
		})
		sendEach(source, "0", 0, 1, 2)
		source.End()
		fails(t, p.Run(t.Context()), "0@2", "broken", "dead_letter")
		broken = nil
		source.Send("0", 3)
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0:1", "1:2", "2:3", "3:4")
	})
}

func TestNoResultPassesARecordThatStopsTheRun(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, release := weirtest.New(t), new(weirtest.Source[int]), make(chan struct{})
		counted := step(weir.KeyBy(weir.From(p, source), modulo(1)), func(c *textCall, n int) error {
			if n == 1 {
				return errors.New("one")
			}
			return counter(c, n)
		})
		var called []string
		weir.To(weir.Async(weir.KeyBy(counted, func(string) int { return 0 }), func(_ context.Context, s string) (string, error) {
			called = append(called, s)
			return s, nil
		}), new(weirtest.Sink[string]))
		weir.To(counted, stalled[string](release)) // so that the run does not hear of the failure yet
		run := weirtest.Start(t, p)
		for n := range 3 {
			source.Send("0", n)
			clock.Advance(10 * time.Millisecond)
		}
		close(release)
		fails(t, run.Wait(), "one")
		same(t, "calls", fmt.Sprint(called), "[0:1]")
	})
}

func TestListsAndMapsExpireItemByItem(t *testing.T) {
	type visit struct {
		page string
		N    int
	}
	recent, pages := weir.NewList[visit]("recent").Expiring(time.Minute), weir.NewMap[string, int]("pages").Expiring(time.Minute)
	last := weir.NewValue[int]("last").Expiring(30 * time.Second)
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, sink := oneKey(t, step, func(c *textCall, n int) error {
			before, _ := last.Get(c)
			last.Set(c, n)
			recent.Append(c, visit{"p", n})
			pages.Set(c, fmt.Sprint("k", n), n)
			if pages.Delete(c, "k2"); n == 5 {
				recent.Clear(c)
				pages.Clear(c)
				last.Clear(c)
			}
			own, _ := pages.Get(c, fmt.Sprint("k", n))
			c.Emit(fmt.Sprint(before, own, slices.Collect(recent.All(c)), maps.Collect(pages.All(c))))
			return nil
		})
		source.End()
		for n, pause := range []time.Duration{0, 0, 20, 45, 1, 1} {
			clock.Advance(pause * time.Second)
			source.Send("0", n+1)
			succeeds(t, p.Run(t.Context()))
		}
		holds(t, sink, "0 1 [{p 1}] map[k1:1]", "1 0 [{p 1} {p 2}] map[k1:1]", "2 3 [{p 1} {p 2} {p 3}] map[k1:1 k3:3]",
			"0 4 [{p 3} {p 4}] map[k3:3 k4:4]", "4 0 [] map[]", "0 6 [{p 6}] map[k6:6]")
	})
}

func TestTimersMoveFireOnceAndOutlastARun(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		start := time.Now()
		p, source, sink := oneKey(t, step, func(c *textCall, seconds int) error {
			if c.SetTimer("quiet", c.Now().Add(time.Duration(seconds)*time.Second)); seconds == 0 {
				c.ClearTimer("quiet")
			}
			return nil
		}, weir.OnTimer(func(c *textCall, name string) error {
			c.Emit(fmt.Sprint(name, c.Key(), "@", time.Since(start)))
			return nil
		}))
		run := weirtest.Start(t, p)
		for _, seconds := range []int{10, 10, 2, 100, 0, 20} { // moved later, moved earlier, cleared
			source.Send("0", seconds)
			clock.Advance(5 * time.Second)
		}
		succeeds(t, run.Stop())
		holds(t, sink, "quiet7@12s")
		clock.Advance(time.Minute)
		source.End()
		for range 2 {
			succeeds(t, p.Run(t.Context()))
			holds(t, sink, "quiet7@12s", "quiet7@1m30s")
		}
	})
}

func TestTimerThatIsDueAtTheEndFires(t *testing.T) {
	onBoth(t, func(t *testing.T, _ weirtest.Clock, step keyedStep) {
		p, source, sink := oneKey(t, step, func(c *textCall, _ int) error {
			c.SetTimer("now", c.Now())
			return pause(c.Context(), time.Second)
		}, weir.OnTimer(func(c *textCall, name string) error { c.Emit(name); return nil }))
		source.Send("0", 1)
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "now")
	})
}

func TestPromise3RecordWithVeryManyResultsPassesKeyedStepsInATinyBudget(t *testing.T) {
	const many = 30_000
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, release := weirtest.New(t), make(chan struct{})
		p.Memory, p.Workers = 64<<10, 2
		sink, direct := stalled[string](release), new(weirtest.Sink[int])
		numbers := weir.FlatMap(weir.From(p, weirtest.SourceOf(many)), func(n int) ([]int, error) { return upTo(n), nil })
		weir.To(step(weir.KeyBy(numbers, modulo(100)), counter), sink)
		weir.To(numbers, direct)
		run := weirtest.Start(t, p)
		clock.Advance(time.Minute)
		if used := p.Status().BudgetUsed; used > 4*p.Memory {
			t.Errorf("%d bytes are in flight", used)
		}
		close(release)
		succeeds(t, run.Wait())
		same(t, "results", len(sink.Records())+len(direct.Records()), 2*many)
	})
}

func TestFailedTimerIsALetterAndDoesNotFireAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, _ := oneKey(t, step, func(c *textCall, _ int) error {
			c.SetTimer("soon", time.Time{})
			c.SetTimer("never", time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
			return nil
		}, weir.OnTimer(func(*textCall, string) error { return errors.New("no") }))
		letters := new(weirtest.Sink[connector.DeadLetter])
		weir.DeadLetters(p, letters)
		source.Send("0", 1)
		for range 2 {
			run := weirtest.Start(t, p)
			clock.Advance(time.Minute)
			succeeds(t, run.Stop())
		}
		same(t, "letters", len(letters.Records()), 1)
		same(t, "the letter", string(letters.Records()[0].Record), `{"key":7,"timer":"soon"}`)
	})
}

func TestStateAndTimersFarLargerThanTheCache(t *testing.T) {
	const keys = 20_000
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
		p.StateCache, p.CheckpointInterval = 256<<10, time.Hour
		weir.To(step(weir.KeyBy(weir.From(p, source), modulo(keys)), func(c *textCall, n int) error {
			sum, _ := count.Get(c)
			count.Set(c, sum+n)
			c.SetTimer("", c.Now().Add(time.Second))
			return nil
		}, weir.OnTimer(func(c *textCall, _ string) error {
			sum, _ := count.Get(c)
			c.Emit(fmt.Sprint(sum - 2*c.Key()))
			return nil
		})), sink)
		for batch := range slices.Chunk(upTo(2*keys), 500) {
			source.Send("0", batch...)
		}
		weirtest.Start(t, p)
		clock.Advance(2 * time.Second)
		holds(t, sink, slices.Repeat([]string{fmt.Sprint(keys)}, keys)...)
		if n := p.Status().Checkpoints; n < 5 {
			t.Errorf("only %d checkpoints have made room", n)
		}
	})
}

func TestStepsKeepTheirStateOrAreRefused(t *testing.T) {
	state, source, sink := weir.StateInMemory(), new(weirtest.Source[int]), new(weirtest.Sink[string])
	source.End()
	var log strings.Builder
	build := func(steps ...[]weir.Option) *weir.Pipeline {
		p := weirtest.New(t)
		p.State, p.Log = state, slog.New(slog.NewTextHandler(&log, nil))
		numbers := weir.From(p, source)
		out := weir.Map(numbers, func(int) (string, error) { return "none", nil })
		for _, opts := range steps { // the last one is written
			out = weir.Process(weir.KeyBy(numbers, modulo(1)), counter, opts...)
		}
		weir.To(out, sink)
		return p
	}
	gives := func(p *weir.Pipeline, want string) {
		t.Helper()
		source.Send("0", 0)
		succeeds(t, p.Run(t.Context()))
		same(t, "the last result", sink.Records()[len(sink.Records())-1], want)
	}
	unnamed, named := []weir.Option(nil), []weir.Option{weir.Name("process")}
	gives(build(unnamed), "0:1")
	fails(t, build(unnamed, unnamed).Run(t.Context()), `"process" is gone and "process#1/2" is new`)
	gives(build(named), "0:2")
	fails(t, build([]weir.Option{weir.Version("2")}).Run(t.Context()), `"process" has changed`, "reset --step")
	gives(build(), "none")
	fails(t, errors.New(log.String()), "is gone, and its state is kept")
	gives(build(unnamed, named), "0:3")

	fails(t, build().ResetStep(t.Context(), "processor"), `did you mean "process"`)
	succeeds(t, build().ResetStep(t.Context(), "process"))
	succeeds(t, build().ResetStep(t.Context(), "process#1/1"))
	versioned := []weir.Option{weir.Version("2")}
	gives(build(versioned), "0:1")
	gives(build(unnamed, versioned), "0:2") // under another name

	fresh := build(unnamed, versioned)
	fresh.Fresh = true
	gives(fresh, "0:7")
	succeeds(t, build().Reset(t.Context()))
	gives(build(unnamed, versioned), "0:8")
}

func TestStateOfAnotherTypeStopsTheRun(t *testing.T) {
	p, source, _ := oneKey(t, weir.Process, func(c *textCall, n int) error {
		if n == 0 {
			return counter(c, n)
		}
		weir.NewValue[[]string]("count").Get(c)
		t.Error("the call went on")
		return nil
	})
	p.SkipBadRecords = true
	source.Send("0", 0, 1)
	fails(t, p.Run(t.Context()), `the state "count"`, "does not fit")
}

func TestMistakesInKeyedSteps(t *testing.T) {
	type numbers = weir.Stream[int]
	keyed := func(in numbers) weir.Keyed[int, int] { return weir.KeyBy(in, modulo(1)) }
	for want, add := range map[string]func(numbers){
		"Concurrency is for Async":  func(in numbers) { weir.Process(keyed(in), counter, weir.Concurrency(2)) },
		"filter: Version is for":    func(in numbers) { weir.Filter(in, func(int) bool { return true }, weir.Version("1")) },
		"concurrency must be from":  func(in numbers) { weir.ProcessAsync(keyed(in), counter, weir.Concurrency(0)) },
		"or time is negative":       func(in numbers) { weir.ProcessAsync(keyed(in), counter, weir.Timeout(-1)) },
		"but the step needs a func": func(in numbers) { weir.Process(keyed(in), counter, weir.OnTimer[int, int](nil)) },
		"its key cannot be stored": func(in numbers) {
			weir.Process(weir.KeyBy(in, func(int) chan int { return nil }), func(*weir.Call[chan int, int], int) error { return nil })
		},
		"its unfinished inputs": func(in numbers) {
			funcs := weir.Map(in, func(int) (func(), error) { return nil, nil })
			weir.Async(weir.Unordered(funcs), func(context.Context, func()) (int, error) { return 0, nil })
		},
		"longer than 64 KiB": func(in numbers) {
			weir.Process(weir.KeyBy(in, func(int) string { return strings.Repeat("k", 70_000) }), func(*weir.Call[string, int], int) error { return nil })
		},
		"needs weir.OnTimer": func(in numbers) {
			weir.Process(keyed(in), func(c *textCall, _ int) error { c.SetTimer("", c.Now()); return nil })
		},
		"has no key, and so no state": func(in numbers) {
			weir.ProcessAsync(weir.KeyBy(in, func(int) *int { return nil }), func(c *weir.Call[*int, int], _ int) error { count.Get(c); return nil })
		},
		"step: no password": func(in numbers) {
			weir.Process(keyed(in), counter, weir.Name("step"), weir.OnStart(func(context.Context) (func(), error) { return nil, errors.New("no password") }))
		},
	} {
		p := weirtest.New(t)
		in := weir.From(p, weirtest.SourceOf(1))
		add(in)
		weir.To(in, new(weirtest.Sink[int]))
		fails(t, p.Run(t.Context()), want)
	}
}

func TestPromise7LostLaneTakesKeyedStateBack(t *testing.T) {
	onBoth(t, func(t *testing.T, clock weirtest.Clock, step keyedStep) {
		p, source, sink := oneKey(t, step, counter)
		p.Delivery = weir.AtLeastOnce
		run := weirtest.Start(t, p)
		source.Send("0", 0)
		clock.Advance(1500 * time.Millisecond)
		source.Send("0", 1)
		clock.Settle()
		lost, cancel := context.WithCancel(t.Context())
		cancel()
		_ = source.Revoke(lost, "0")
		fails(t, run.Wait(), "was lost")
		source.Assign("0")
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, "0:1", "1:2")
	})
}
