package generate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/generate"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

func pipeline(t *testing.T, config generate.Config) (*weir.Pipeline, *weirtest.Sink[record.Record]) {
	p, sink := weirtest.New(t), new(weirtest.Sink[record.Record])
	config.Kind = "orders"
	weir.To(weir.From(p, generate.Source(config)), sink)
	return p, sink
}

func all(t *testing.T, config generate.Config) []record.Record {
	p, sink := pipeline(t, config)
	if err := p.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return sink.Records()
}

func TestOrdersAreThoseOfTheFilesBenchmark(t *testing.T) {
	orders, bytes, kept := all(t, generate.Config{Count: 10_000}), 0, 0
	for _, o := range orders {
		if bytes += len(o.String()); o.Get("status").Text() == "paid" && o.Get("quantity").Int() >= 2 {
			kept++
		}
	}
	if len(orders) != 10_000 || bytes < 2_400_000 || bytes > 2_600_000 || kept < 4800 || kept > 5200 {
		t.Errorf("%d orders take %d bytes, and %d pass the filter", len(orders), bytes, kept)
	}
	if other := all(t, generate.Config{Count: 1, Seed: 1}); other[0].String() == orders[0].String() {
		t.Error("the seed makes no difference")
	}
}

func TestRateAndRestartsDoNotChangeTheRecords(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, sink := pipeline(t, generate.Config{Count: 10_000, Seed: 7, Rate: 2000})
		run := weirtest.Start(t, p)
		clock.Advance(2 * time.Second)
		if err := run.Stop(); err != nil {
			t.Fatal(err)
		}
		if n := len(sink.Records()); n < 3990 || n > 4001 {
			t.Errorf("%d records in two fake seconds", n)
		}
		if err := p.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if fmt.Sprint(sink.Records()) != fmt.Sprint(all(t, generate.Config{Count: 10_000, Seed: 7})) {
			t.Error("the records differ from those of one run")
		}
	})
}
