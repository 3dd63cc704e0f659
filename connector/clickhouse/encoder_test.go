package clickhouse

import (
	"database/sql"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// encoderFor takes columns as "name type", or "name type DEFAULT".
func encoderFor[T any](t testing.TB, columns ...string) *encoder[T] {
	c := &catalog{frozen: true, shards: make([]*shard, 1), warn: func(string) {}, warned: map[string]bool{}, retry: once}
	c.config.Batch = Batch{Rows: 1 << 30, Size: 1 << 30}
	described := new(table)
	for _, text := range columns {
		name, rest, _ := strings.Cut(text, " ")
		typ, kind, _ := strings.Cut(rest, " ")
		described.columns = append(described.columns, &tableColumn{name, typ, kind, parseType(typ)})
	}
	c.current.Store(described)
	return newEncoder(t.Context(), new(sink[T]), c)
}

// inserts returns each chunk's rows on a line.
func inserts[T any](t *testing.T, e *encoder[T]) (lines []string) {
	chunks, err := e.finish(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range chunks {
		b, err := c.unpack()
		if err != nil {
			t.Fatal(err)
		}
		var line string
		for i := range b.rows {
			line += b.row(i).String()
		}
		lines = append(lines, line)
	}
	return lines
}

func TestDefaultsAreLeftOutAndOrderIsKeptWhereItMatters(t *testing.T) {
	for ordered, want := range map[bool][]string{
		false: {`{"a":1,"b":"x","d":5}{"a":4,"b":"","d":6}`, `{"a":2,"b":""}{"a":3,"b":"y"}`},
		true:  {`{"a":1,"b":"x","d":5}`, `{"a":2,"b":""}{"a":3,"b":"y"}`, `{"a":4,"b":"","d":6}`},
	} {
		e := encoderFor[record.Record](t, "a Int8", "b String", "unused String", "d Int8 DEFAULT", "m Int8 MATERIALIZED")
		e.catalog.current.Load().ordered = ordered
		for _, text := range []string{`{"a":1,"b":"x","d":5,"m":1}`, `{"a":2,"other":1}`, `{"d":null,"b":"y","a":3}`, `{"a":4,"d":6}`} {
			if err := e.add(parsed(t, text).Record(), 0, new(connector.Meta)); err != nil {
				t.Fatal(err)
			}
		}
		if got := inserts(t, e); !slices.Equal(got, want) {
			t.Errorf("ordered %t: got %v", ordered, got)
		}
	}
}

func TestManyShapesAreBounded(t *testing.T) {
	e := encoderFor[record.Record](t, "a Int64")
	warnings := 0
	e.catalog.warn = func(string) { warnings++ }
	for i := range 3 * mostCached {
		if err := e.add(parsed(t, fmt.Sprintf(`{"a":1,"f%d":1}`, i)).Record(), 0, new(connector.Meta)); err != nil {
			t.Fatal(err)
		}
	}
	if rows := strings.Count(strings.Join(inserts(t, e), ""), "{"); rows != 3*mostCached || len(e.plans) > mostCached+1 || warnings != mostWarned+1 {
		t.Errorf("%d rows, %d plans and %d warnings", rows, len(e.plans), warnings)
	}
}

func TestTheQuickWaysAgreeWithTheGeneralOne(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for _, n := range append(powers[:], 0, 10413792000, 10413792000e3, 10413792000e6, 9223372036e9) {
		numbers = append(numbers, n-1, n, -n)
	}
	for _, typ := range []string{"Int64", "UInt64", "DateTime64(0)", "DateTime64(2)", "DateTime64(3)", "DateTime64(6)", "DateTime64(9)", "String"} {
		typed, dynamic := encoderFor[struct{ A int64 }](t, "a "+typ), encoderFor[record.Record](t, "a "+typ)
		for _, n := range numbers {
			var want []string
			if b := blockOf(typ); b.columns[0].add(record.Int(n)) == nil {
				want = []string{b.row(0).String()}
			}
			_ = typed.add(struct{ A int64 }{n}, 0, new(connector.Meta))
			_ = dynamic.add(record.Record{}.With("a", record.Int(n)), 0, new(connector.Meta))
			if a, b := inserts(t, typed), inserts(t, dynamic); !slices.Equal(a, want) || !slices.Equal(b, want) {
				t.Errorf("%d into %s: got %v and %v, want %v", n, typ, a, b, want)
			}
		}
	}
}

type level int

func (l level) MarshalText() ([]byte, error) { return []byte(fmt.Sprint("level ", int(l))), nil }

func TestAStructGivesWhatItsRecordGives(t *testing.T) {
	type row struct {
		UserID  int
		Small   []uint16
		Level   level
		Address netip.Addr
		Note    sql.NullString
		Weight  *float32
		At      time.Time
		Blob    []byte
		Rank    *int8
	}
	columns := []string{"UserID UInt64", "small Array(UInt8)", "level String", "address IPv4", "note Nullable(String)",
		"weight Nullable(Float64)", "at DateTime64(3)", "blob String", "rank Int8 DEFAULT"}
	at, address := time.UnixMilli(1772000000123), netip.MustParseAddr("1.2.3.4")
	e := encoderFor[row](t, columns...)
	var errs []string
	for _, r := range []row{
		{7, []uint16{1, 2}, 3, address, sql.NullString{String: "n", Valid: true}, new(float32(0.5)), at, []byte("b"), new(int8(1))},
		{Small: []uint16{1, 300}, Address: address, At: at},
		{Address: address},
		{Address: address, At: at},
	} {
		if err := e.add(r, 0, new(connector.Meta)); err != nil {
			errs = append(errs, err.Error())
		}
	}
	want := []string{
		`column "small": item 2: 300 does not fit UInt8`,
		`column "at": "0001-01-01T00:00:00Z" does not fit DateTime64(3)`,
		`{"UserID":7,"small":[1,2],"level":"level 3","address":"1.2.3.4","note":"n","weight":0.5,"at":"2026-02-25T06:13:20.123Z","blob":"b","rank":1}`,
		`{"UserID":0,"small":[],"level":"level 0","address":"1.2.3.4","note":null,"weight":null,"at":"2026-02-25T06:13:20.123Z","blob":""}`,
	}
	if got := slices.Concat(errs, inserts(t, e)); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

type reading struct {
	BatchID, Ts, Value int64
	Seq                int32
	Sensor, Name, Note string
	Quality            *float64
	Tags               []string
	Price              float64
	ID                 string
}

var readingColumns = []string{"batch_id UInt64", "ts DateTime64(3)", "value Int64", "seq UInt16", "sensor LowCardinality(String)",
	"name LowCardinality(String)", "note String", "quality Nullable(Float64)", "tags Array(LowCardinality(String))", "price Decimal(38,18)", "id UUID"}

func TestARowTakesNoAllocation(t *testing.T) {
	row := reading{1, 1772000000123, 5, 2, "sensor-1", "metric_1", "a note", new(0.5), []string{"tag-1", "tag-2"}, 12.5, "00112233-4455-6677-8899-aabbccddeeff"}
	shown, _ := schema.NewView[reading]()(row)
	typed, dynamic, meta := encoderFor[reading](t, readingColumns...), encoderFor[record.Record](t, readingColumns...), new(connector.Meta)
	for name, add := range map[string]func() error{
		"struct": func() error { return typed.add(row, 0, meta) },
		"record": func() error { return dynamic.add(shown, 0, meta) },
	} {
		if allocations := testing.AllocsPerRun(10_000, func() {
			if err := add(); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("a %s takes %v allocations", name, allocations)
		}
	}
}
