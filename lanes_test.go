package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

func TestOldEpochCountsForNothing(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int])
		p.Workers, p.PendingBatches = 4, 2
		attempts := []chan struct{}{make(chan struct{}), make(chan struct{})}
		var attempt atomic.Int64
		weir.To(weir.Map(weir.From(p, source), func(n int) (int, error) {
			if n == 1 {
				<-attempts[attempt.Add(1)-1]
			}
			return n, nil
		}), sink)
		sendEach(source, "a", upTo(5)...)
		weirtest.Start(t, p)
		clock.Settle()
		succeeds(t, source.Revoke(t.Context(), "a"))
		same(t, "committed by the revoke", source.Committed("a"), 1)

		source.Assign("a")
		clock.Settle()
		close(attempts[0])
		clock.Advance(time.Minute)
		holds(t, sink, 0)
		same(t, "pending batches", p.Status().Sources[0].Pending, 2)

		close(attempts[1])
		clock.Advance(time.Second)
		holds(t, sink, upTo(5)...)
		same(t, "budget in use", p.Status().BudgetUsed, 0)
	})
}

func TestLosingWrittenRecordsOfAnExactlyOnceSinkEndsTheRun(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[int])
		weir.To(weir.From(p, source), sink)
		sendEach(source, "a", 0, 1)
		run := weirtest.Start(t, p)
		clock.Settle()
		lost, cancel := context.WithCancel(t.Context())
		cancel()
		fails(t, source.Revoke(lost, "a"), "canceled")
		fails(t, run.Wait(), "lane a was lost")

		source.Assign("a")
		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, 0, 1)
	})
}

func TestDrainOfASlowSinkCommitsWhatItCanInTime(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, source := weirtest.New(t), new(weirtest.Source[int])
		sink := &weirtest.Sink[int]{BeforeWrite: func(context.Context, []int) error {
			<-time.After(time.Second)
			return nil
		}}
		weir.To(weir.From(p, source), sink)
		sendEach(source, "a", upTo(100)...)
		run := weirtest.Start(t, p)
		clock.Settle()
		succeeds(t, run.Stop())
		holds(t, sink, upTo(13)...)
		same(t, "committed", source.Committed("a"), 13)

		source.End()
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, upTo(100)...)
	})
}

// custom is a source that a test drives through the connector contract.
type custom struct {
	once bool // it cannot be replayed
	run  func(context.Context, connector.Lanes[int]) error
	env  connector.SourceEnv
}

func (c *custom) Info() connector.SourceInfo {
	return connector.SourceInfo{Description: "custom", Replayable: !c.once}
}

func (c *custom) Open(_ context.Context, env connector.SourceEnv) (connector.Reader[int], error) {
	c.env = env
	return c, nil
}

func (c *custom) Run(ctx context.Context, lanes connector.Lanes[int]) error { return c.run(ctx, lanes) }
func (c *custom) Close() error                                              { return nil }

// counting is a lane of the numbers from next to end, in batches of two.
type counting struct{ next, end int }

func countingLane(id string, first, end int) connector.LaneSpec[int] {
	return connector.LaneSpec[int]{ID: id, Queued: true, Open: func(_ context.Context, position []byte) (connector.Lane[int], error) {
		next, _ := strconv.Atoi(string(position))
		return &counting{max(first, next), end}, nil
	}}
}

func (c *counting) Poll(context.Context) (connector.Batch[int], error) {
	if c.next >= c.end {
		return connector.Batch[int]{}, io.EOF
	}
	c.next += 2
	return connector.Batch[int]{Records: connector.SliceRecords([]int{c.next - 2, c.next - 1}, 0), Position: []byte(strconv.Itoa(c.next))}, nil
}

func (c *counting) Wait(context.Context) error { return nil }
func (c *counting) Close() error               { return nil }

func TestLanesStartResumeAndAreForgotten(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[int])
	source := &custom{run: func(_ context.Context, lanes connector.Lanes[int]) error {
		late := countingLane("late", 0, 4)
		late.Start = []byte("2")
		lanes.Add(late)
		lanes.Add(countingLane("gone", 4, 6))
		lanes.Forget("gone")
		lanes.Add(countingLane("late", 0, 8))
		return nil
	}}
	weir.To(weir.From(p, source), sink)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, 2, 3, 4, 5, 4, 5, 6, 7)

	source.run = func(context.Context, connector.Lanes[int]) error { return nil }
	succeeds(t, p.Run(t.Context()))
	same(t, "saved", fmt.Sprintf("%s", source.env.Saved), "map[late:8]")
}

func TestFailingReaderStopsTheRun(t *testing.T) {
	for want, run := range map[string]func(context.Context, connector.Lanes[int]) error{
		"source: no access": func(context.Context, connector.Lanes[int]) error { return errors.New("no access") },
		"source: panic: oh": func(context.Context, connector.Lanes[int]) error { panic("oh") },
		"listing twice": func(_ context.Context, lanes connector.Lanes[int]) error {
			lanes.Listed()
			lanes.Listed()
			return nil
		},
	} {
		p := weirtest.New(t)
		weir.To(weir.From(p, &custom{run: run}), new(weirtest.Sink[int]))
		fails(t, p.Run(t.Context()), want)
	}
}
