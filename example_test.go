package weir_test

import (
	"context"
	"fmt"
	"log"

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
