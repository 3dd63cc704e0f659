package table_test

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/format/parquet"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

var scalars = []record.Value{
	{}, {}, record.Bool(true), record.Int(1), record.Int(math.MinInt64), record.Uint(math.MaxUint64), record.Float(1.5), record.Float(math.NaN()),
	record.Float(1e300), record.Decimal(record.Fixed{Small: -15, Scale: 1}), record.Decimal(record.Fixed{Small: 1, Scale: 30}),
	record.Decimal(record.Fixed{Big: new(big.Int).Lsh(big.NewInt(-1), 119)}), record.Text("x"), record.Text("\xff"), record.Text("7"),
	record.Text("2026-01-01"), record.Text("2026-01-01 10:00:00"), record.Bytes([]byte{0xff}), record.Date(time.Unix(0, 0)),
	record.Timestamp(time.Unix(-1, 1)), record.Timestamp(time.Unix(1<<60, 0)), record.Interval(record.Period{Days: 1}), record.Interval(record.Period{Micros: -1}),
}

func drawValue(t *rapid.T, depth int) record.Value {
	switch choice := rapid.IntRange(0, 4).Draw(t, ""); {
	case depth > 0 && choice == 3:
		items := make([]record.Value, rapid.IntRange(0, 2).Draw(t, ""))
		for i := range items {
			items[i] = drawValue(t, depth-1)
		}
		return record.List(items)
	case depth > 0 && choice == 4:
		return record.Object(new(drawRecord(t, depth-1)))
	}
	return rapid.SampledFrom(scalars).Draw(t, "")
}

func drawRecord(t *rapid.T, depth int) (r record.Record) {
	for range rapid.IntRange(0, 2).Draw(t, "") {
		r = r.With(rapid.SampledFrom([]string{"a", "b"}).Draw(t, ""), drawValue(t, depth))
	}
	return r
}

// A draft that could not be packed would stop its pipeline for good.
func TestWhatADraftTakesCanBePacked(t *testing.T) {
	types := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "a.b"}), rapid.SampledFrom([]string{
		"text", "json", "double", "float", "bigint", "ubigint", "smallint", "decimal(38,10)", "decimal(4,1)", "date", "timestamp", "interval", "blob", "boolean", "text[]", "double[]",
	}), 0, 1)
	seeded.Check(t, func(t *rapid.T) {
		for _, open := range []func(map[string]string) format.Container[record.Record]{
			func(types map[string]string) format.Container[record.Record] {
				return parquet.Records(parquet.Options{Types: types, Codec: "none"})
			},
			func(types map[string]string) format.Container[record.Record] {
				return avro.Records(avro.Options{Types: types})
			},
		} {
			e, _ := open(nil).NewEncoder("", nil)
			var draft []byte
			rows := 0
			for range 4 {
				if next, err := open(types.Draw(t, "types")).NewEncoder("", e.State()); err == nil {
					e = next
				}
				add := e.NewAppender()
				for range 5 {
					if out, err := add(draft, drawRecord(t, 3)); err == nil {
						draft, rows = out, rows+1
					}
				}
			}
			var file bytes.Buffer
			if err := e.(format.Packer).Pack(&file, bytes.NewReader(draft)); err != nil {
				t.Fatalf("%v, with %s", err, e.State())
			}
			if got := formattest.Unpack(open(nil), bytes.NewReader(file.Bytes()), file.Len(), nil, 100); got.Err != nil || len(got.Values) != rows {
				t.Fatalf("%d of %d rows; %v %v, with %s", len(got.Values), rows, got.Err, got.Bad, e.State())
			}
		}
	})
}

func TestWorkersWidenColumnsSideBySide(t *testing.T) {
	f := parquet.Records(parquet.Options{})
	e, _ := f.NewEncoder("", nil)
	drafts := make([][]byte, 5)
	drafts[0], _ = e.NewAppender()(nil, formattest.Record(t, `{"n":1,"open":null}`))
	var all sync.WaitGroup
	for i, text := range []string{`{"n":1.5}`, `{"open":{"a":1}}`, `{"open":"x"}`, `{"open":{"b":[2]}}`} {
		all.Go(func() { drafts[i+1], _ = e.NewAppender()(nil, formattest.Record(t, text)) })
	}
	all.Wait()
	var file bytes.Buffer
	if err := e.(format.Packer).Pack(&file, bytes.NewReader(slices.Concat(drafts...))); err != nil {
		t.Fatal(err)
	}
	want := `{"n":1.0,"open":null}
{"n":1.5,"open":null}
{"n":null,"open":{"a":1}}
{"n":null,"open":"x"}
{"n":null,"open":{"b":[2]}}`
	if got := formattest.Lines(t, f, file.Bytes()); got != want {
		t.Error(got)
	}
}

func TestWideningRoundsNoExactNumber(t *testing.T) {
	exact := func(digits int64, scale int) record.Value {
		return record.Decimal(record.Fixed{Small: digits, Scale: scale})
	}
	spelled := func(text string) record.Value { return formattest.Record(t, `{"n":`+text+`}`).Get("n") }
	for _, c := range []struct {
		values []record.Value
		want   string
	}{
		{[]record.Value{spelled("9007199254740993"), spelled("1.5")}, `"9007199254740993" "1.5"`},
		{[]record.Value{spelled("1.5"), spelled("-9007199254740993")}, `"1.5" "-9007199254740993"`},
		{[]record.Value{spelled("1.5"), record.Uint(math.MaxUint64)}, `"1.5" "18446744073709551615"`},
		{[]record.Value{spelled("1.5"), exact(1234567890123456789, 2)}, `"1.5" "12345678901234567.89"`},
		{[]record.Value{spelled("123456789012345678901234567"), spelled("1")}, `123456789012345678901234567 1`},
		{[]record.Value{spelled("9007199254740993"), spelled("-1")}, `9007199254740993 -1`},
		{[]record.Value{spelled("1.5"), exact(1234, 2), spelled("1234567890123456800")}, `1.5 12.34 1234567890123456800.0`},
	} {
		for _, f := range []format.Container[record.Record]{parquet.Records(parquet.Options{}), avro.Records(avro.Options{})} {
			e, _ := f.NewEncoder("", nil)
			var draft []byte
			add := e.NewAppender()
			for _, v := range c.values {
				draft, _ = add(draft, record.Record{}.With("n", v))
			}
			var file bytes.Buffer
			if err := e.(format.Packer).Pack(&file, bytes.NewReader(draft)); err != nil {
				t.Fatal(err)
			}
			if got := strings.NewReplacer(`{"n":`, "", "}", "", "\n", " ").Replace(formattest.Lines(t, f, file.Bytes())); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		}
	}
}
