package pack

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/weir/weir/record"
)

func everyKind(t *testing.T) record.Value {
	var nested record.Value
	if err := nested.UnmarshalJSON([]byte(`{"p":1234567890.123456789,"":[{},[],{"a":null}],"t":"é\u0000"}`)); err != nil {
		t.Fatal(err)
	}
	return record.List([]record.Value{
		{}, record.Bool(true), record.Bool(false), record.Int(math.MinInt64), record.Uint(math.MaxUint64), record.Float(math.Inf(-1)), record.Float(0.1),
		record.Decimal(record.Fixed{Small: -1234, Scale: 2}), record.Decimal(record.Fixed{Big: new(big.Int).Lsh(big.NewInt(-1), 100), Scale: 3}),
		record.Text(""), record.Bytes([]byte{0xff}), record.Date(time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)),
		record.Timestamp(time.Date(1969, 12, 31, 23, 59, 59, 999_999_999, time.UTC)), record.Interval(record.Period{Months: -1, Days: 2, Micros: 3}), nested,
	})
}

func TestValuesComeBackWithTheirKindsAndDigits(t *testing.T) {
	want := everyKind(t)
	got, rest, err := new(Reader).Read(append(Append(nil, want), "rest"...))
	if err != nil || string(rest) != "rest" || got.String() != want.String() {
		t.Fatalf("%v and %q, %v", got, rest, err)
	}
	for i, v := range got.List() {
		if v.Kind() != want.List()[i].Kind() {
			t.Errorf("%v has become a %v", want.List()[i], v.Kind())
		}
	}
}

func TestACutValueIsAnError(t *testing.T) {
	data := Append(nil, everyKind(t))
	for n := range data {
		if v, _, err := new(Reader).Read(data[:n]); err == nil {
			t.Errorf("%d bytes give %v", n, v)
		}
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	data, r := Append(nil, everyKind(t).List()[14]), new(Reader)
	read := func() { _, _, _ = r.Read(data) }
	if read(); testing.AllocsPerRun(10, read) > 0 {
		t.Error("it allocates")
	}
}
