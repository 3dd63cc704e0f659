package weir_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/weirtest"
)

type Order struct {
	ID    int  `json:"id"`
	Cents int  `json:"cents"`
	Paid  bool `json:"paid"`
}

type Receipt struct {
	Text string `json:"text"`
}

func Example() {
	p := weir.New("receipts")
	orders := weir.From(p, weirtest.SourceOf(Order{1, 250, true}, Order{2, 990, false}, Order{3, 1200, true}))
	paid := weir.Filter(orders, func(o Order) bool { return o.Paid })
	receipts := weir.Map(paid, func(o Order) (Receipt, error) {
		return Receipt{fmt.Sprintf("order %d: %d cents", o.ID, o.Cents)}, nil
	})
	weir.To(receipts, file.Sink(file.SinkConfig{Path: "-"}, json.Of[Receipt]()))
	if err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"text":"order 1: 250 cents"}
	// {"text":"order 3: 1200 cents"}
}

func ExampleProcess() {
	spent := weir.NewValue[int]("spent")
	p := weir.New("totals")
	orders := weir.From(p, weirtest.SourceOf(Order{1, 250, true}, Order{2, 990, false}, Order{3, 1200, true}))
	totals := weir.Process(weir.KeyBy(orders, func(o Order) bool { return o.Paid }), func(c *weir.Call[bool, Receipt], o Order) error {
		cents, _ := spent.Get(c)
		spent.Set(c, cents+o.Cents)
		c.Emit(Receipt{fmt.Sprintf("paid %v: %d cents so far", c.Key(), cents+o.Cents)})
		return nil
	})
	weir.To(totals, file.Sink(file.SinkConfig{Path: "-"}, json.Of[Receipt]()))
	if err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"text":"paid true: 250 cents so far"}
	// {"text":"paid false: 990 cents so far"}
	// {"text":"paid true: 1450 cents so far"}
}

func ExampleAsync() {
	p := weir.New("charges")
	orders := weir.From(p, weirtest.SourceOf(Order{1, 250, true}, Order{2, 990, true}))
	receipts := weir.Async(weir.KeyBy(orders, func(o Order) int { return o.ID }), func(ctx context.Context, o Order) (Receipt, error) {
		// A real call would pass weir.IdempotencyKey(ctx) to the service.
		return Receipt{fmt.Sprintf("charged %d cents", o.Cents)}, ctx.Err()
	}, weir.Concurrency(256), weir.Timeout(5*time.Second))
	weir.To(receipts, file.Sink(file.SinkConfig{Path: "-"}, json.Of[Receipt]()))
	if err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// {"text":"charged 250 cents"}
	// {"text":"charged 990 cents"}
}
