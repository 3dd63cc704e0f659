package generate

import (
	"io"
	"strconv"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// orderSize is about how many bytes an order takes as JSON.
const orderSize = 250

var (
	orderShape = record.NewShape(
		"order_id", "customer_id", "ts", "status", "sku", "quantity", "price_cents", "currency", "channel", "shipping")
	shippingShape = record.NewShape("country", "city", "zip", "kg")
	firstOrder    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	// Two in three orders are paid, and three in four have a quantity above 1.
	statuses   = []string{"paid", "paid", "paid", "paid", "paid", "paid", "pending", "refunded", "cancelled"}
	quantities = []int64{1, 1, 2, 2, 3, 4, 5, 8}
	channels   = []string{"web", "mobile", "store", "partner"}
	towns      = []struct{ country, city, currency string }{
		{"US", "San Francisco", "USD"}, {"US", "Chicago", "USD"}, {"US", `New York "Midtown"`, "USD"},
		{"US", `Dallas\Fort Worth`, "USD"}, {"DE", "München", "EUR"}, {"DE", "Hamburg", "EUR"},
		{"FR", "Marseille", "EUR"}, {"NL", "Rotterdam", "EUR"}, {"GB", "Manchester", "GBP"},
		{"GB", "Edinburgh", "GBP"}, {"BR", "São Paulo", "BRL"}, {"JP", "東京", "JPY"},
		{"PL", "Kraków", "PLN"}, {"IN", "Bengaluru", "INR"}, {"CA", "Toronto", "CAD"}, {"AU", "Melbourne", "AUD"},
	}
)

// orders makes a range of orders as they are asked for.
type orders struct {
	seed      uint64
	next, end int64

	dice
	text     [64]byte
	fields   [10]record.Value
	address  [4]record.Value
	shipping record.Record
}

func (o *orders) Next() (record.Record, error) {
	if o.next == o.end {
		return record.Record{}, io.EOF
	}
	o.next++
	o.start(o.seed, o.next)
	text := o.text[:0]
	code := func(prefix string, least int) record.Value {
		start := len(text)
		text = strconv.AppendInt(append(text, prefix...), int64(least)+o.below(9*least), 10)
		return record.BorrowText(text[start:])
	}
	town := pick(&o.dice, towns)
	o.address = [...]record.Value{
		record.Text(town.country), record.Text(town.city), code("", 10_000),
		record.Decimal(record.Fixed{Small: 5 + o.below(3000), Scale: 2}),
	}
	o.shipping = record.New(shippingShape, o.address[:])
	o.fields = [...]record.Value{
		record.Int(o.next),
		code("c-", 100_000),
		record.Timestamp(firstOrder.Add(time.Duration(10*o.next+o.below(10)) * time.Millisecond)),
		record.Text(pick(&o.dice, statuses)),
		code("SKU-", 100_000),
		record.Int(pick(&o.dice, quantities)),
		record.Int(99 + o.below(30_000)),
		record.Text(town.currency),
		record.Text(pick(&o.dice, channels)),
		record.Object(&o.shipping),
	}
	return record.New(orderShape, o.fields[:]), nil
}

func (o *orders) Meta() connector.Meta { return connector.Meta{Offset: o.next - 1} }
func (o *orders) Raw() []byte          { return nil }
func (o *orders) Close()               {}
