package weir_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestTimerThatATimerSetsFiresBeforeTheKeysLaterOnes(t *testing.T) {
	p, source, sink := weirtest.New(t), new(weirtest.Source[int]), new(weirtest.Sink[string])
	timed := weir.Timed(weir.From(p, source), second, weir.MaxOutOfOrder(0))
	weir.To(weir.Process(weir.KeyBy(timed, modulo(1000)), func(c *textCall, n int) error {
		c.SetTimer("tick", second(n+10))
		c.SetTimer("end", second(n+35))
		return nil
	}, weir.EventTime(), weir.OnTimer(func(c *textCall, name string) error {
		if c.Emit(fmt.Sprint(name, " ", c.Time().Sub(second(0)))); name == "tick" {
			c.SetTimer("tick", c.Time().Add(10*time.Second))
		} else {
			c.ClearTimer("tick")
		}
		return nil
	})), sink)
	source.Send("0", 0, 100)
	source.End()
	p.UntilEnd = true
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "tick 10s", "tick 20s", "tick 30s", "end 35s")
}

func TestTimerWaitsForRecordsThatTookALongerWay(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[string])
	timed := weir.Timed(weir.From(p, weirtest.SourceOf(0, 1, 20)), second, weir.MaxOutOfOrder(0))
	parity := func(odd int) weir.Stream[int] { return weir.Filter(timed, func(n int) bool { return n%2 == odd }) }
	longer := weir.Process(weir.KeyBy(parity(1), modulo(1)), func(c *weir.Call[int, int], n int) error { c.Emit(n); return nil })
	weir.To(weir.Process(weir.KeyBy(weir.Merge(parity(0), longer), modulo(1)), func(c *textCall, n int) error {
		if n == 0 {
			c.SetTimer("", second(10))
		}
		if n < 10 {
			seen, _ := count.Get(c)
			count.Set(c, seen+1)
		}
		return nil
	}, weir.EventTime(), weir.OnTimer(func(c *textCall, _ string) error {
		seen, _ := count.Get(c)
		c.Emit(fmt.Sprint(seen))
		return nil
	})), sink)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "2")
}
