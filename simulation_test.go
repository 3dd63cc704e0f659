package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

// chaos makes steps and sinks slow, and fail in each way, by a seed.
type chaos struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (c *chaos) below(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.IntN(n)
}

var errCrash = errors.New("crash")

func (c *chaos) strike() error {
	<-time.After(time.Duration(c.below(20)*c.below(20)) * time.Millisecond)
	switch n := c.below(150); {
	case n == 0:
		return connector.Fatal(errCrash)
	case n < 8:
		return connector.Transient(errors.New("busy"))
	}
	return nil
}

// disturb runs p to its end through drains and crashes, and calls meddle now and then.
func (c *chaos) disturb(t *testing.T, clock weirtest.Clock, p *weir.Pipeline, meddle func() (more bool)) {
	p.Log = slog.New(slog.DiscardHandler)
	for more := true; ; {
		p.Workers, p.PendingBatches, p.Memory = 1+c.below(6), 1+c.below(8), 1<<(10+c.below(12))
		p.CheckpointInterval, p.DrainTimeout = time.Duration(1+c.below(1000))*time.Millisecond, time.Duration(1+c.below(2000))*time.Millisecond
		run := weirtest.Start(t, p)
		for range c.below(20) {
			clock.Advance(time.Duration(c.below(300)) * time.Millisecond)
			more = meddle()
		}
		var err error
		if more || c.below(3) > 0 {
			err = run.Stop()
		} else if err = run.Wait(); err == nil {
			same(t, "budget in use", p.Status().BudgetUsed, 0)
			return
		}
		if err != nil && !errors.Is(err, errCrash) {
			fails(t, err, "drain_timeout")
		}
		clock.Advance(time.Minute) // for what the deadline left behind
	}
}

// build makes p write each number twice to two sinks, and multiples of seven as letters.
func (c *chaos) build(p *weir.Pipeline, source connector.Source[int]) (check func(t *testing.T, lane func(int) bool, sent []int)) {
	sink := &weirtest.Sink[int]{BeforeWrite: func(context.Context, []int) error { return c.strike() }}
	other := new(weirtest.Sink[int])
	letters := &weirtest.Sink[connector.DeadLetter]{BeforeWrite: func(context.Context, []connector.DeadLetter) error { return c.strike() }}
	doubled := weir.FlatMap(weir.From(p, source), func(n int) ([]int, error) {
		if n%7 == 0 {
			return nil, errors.New("seven")
		}
		return []int{n, n}, c.strike()
	})
	weir.To(doubled, sink)
	weir.To(doubled, other)
	weir.DeadLetters(p, letters)
	return func(t *testing.T, lane func(int) bool, sent []int) {
		var want, wantBad, bad []int
		for _, n := range sent {
			if n%7 == 0 {
				wantBad = append(wantBad, n)
			} else {
				want = append(want, n, n)
			}
		}
		for _, letter := range letters.Records() {
			n, _ := strconv.Atoi(string(letter.Record))
			bad = append(bad, n)
		}
		of := func(records []int) string {
			return fmt.Sprint(slices.DeleteFunc(records, func(n int) bool { return !lane(n) }))
		}
		same(t, "the sink", of(sink.Records()), fmt.Sprint(want))
		same(t, "the other sink", of(other.Records()), fmt.Sprint(want))
		same(t, "the letters", of(bad), fmt.Sprint(wantBad))
	}
}

func eachSeed(t *testing.T, test func(*testing.T, weirtest.Clock, *chaos)) {
	eachSeedOf(t, 100, test)
}

func eachSeedOf(t *testing.T, seeds uint64, test func(*testing.T, weirtest.Clock, *chaos)) {
	if testing.Short() {
		seeds = max(seeds/5, 1)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
				test(t, clock, &chaos{random: rand.New(rand.NewPCG(seed, 0))})
			})
		})
	}
}

func TestExactlyOnceThroughRebalancesCrashesAndDrains(t *testing.T) {
	eachSeed(t, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		const lanes = 4
		p, source := weirtest.New(t), new(weirtest.Source[int])
		check := c.build(p, source)
		var sent [lanes][]int
		turns := 0
		c.disturb(t, clock, p, func() bool {
			if turns++; turns > 60 {
				source.End()
				return false
			}
			lane := c.below(lanes)
			id := strconv.Itoa(lane)
			switch c.below(8) {
			case 0:
				_ = source.Revoke(t.Context(), id) // it fails if the run does
				source.Assign(id)
			case 1:
				source.Fail(id, []error{errCrash, connector.Transient(errCrash)}[c.below(2)])
			default:
				start := len(sent[lane])
				for range 1 + c.below(4) {
					sent[lane] = append(sent[lane], lanes*len(sent[lane])+lane)
				}
				source.Send(id, sent[lane][start:]...)
			}
			return true
		})
		for lane := range lanes {
			check(t, func(n int) bool { return n%lanes == lane }, sent[lane])
		}
	})
}

func TestPromise6SameResultsWithAnyWorkersKilledOrNot(t *testing.T) {
	eachSeed(t, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		p := weirtest.New(t)
		check := c.build(p, &custom{run: func(_ context.Context, lanes connector.Lanes[int]) error {
			for i := range 20 {
				lanes.Add(countingLane(strconv.Itoa(i), 6*i, 6*i+6))
			}
			return nil
		}})
		c.disturb(t, clock, p, func() bool { return false })
		check(t, func(int) bool { return true }, upTo(120))
	})
}
