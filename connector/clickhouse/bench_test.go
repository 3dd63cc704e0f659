package clickhouse

import (
	"strings"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/record"
)

type event struct {
	BatchID, BatchTsMs, SendTsUs, Value int64
	Seq                                 int32
	Sensor, Region, Name, Unit          string
	Quality                             *float64
	Tags                                []string
}

// BenchmarkSensors encodes and compresses rows like those of the warehouse
// benchmark. The last case shows what it would cost to leave dictionaries to the server.
func BenchmarkSensors(b *testing.B) {
	var events []event
	var records []record.Record
	batch, fill, view := sensors.New(), schema.NewFill[event](), schema.NewView[event]()
	for number := range int64(50) {
		outer, _ := fill(batch(number))
		for _, item := range batch(number).Get("events").List() {
			e, _ := fill(item.Record())
			e.BatchID, e.BatchTsMs, e.SendTsUs, e.Sensor, e.Region = outer.BatchID, outer.BatchTsMs, outer.SendTsUs, outer.Sensor, outer.Region
			r, _ := view(e)
			events, records = append(events, e), append(records, r.Clone())
		}
	}
	const columns = "batch_id UInt64,batch_ts_ms DateTime64(3),send_ts_us DateTime64(6),value Int64,seq UInt16," +
		"sensor $,region $,name $,unit $,quality Nullable(Float64),tags Array($)"
	with := func(text string) []string { return strings.Split(strings.ReplaceAll(columns, "$", text), ",") }
	b.Run("structs", func(b *testing.B) { benchmark(b, events, with("LowCardinality(String)")) })
	b.Run("records", func(b *testing.B) { benchmark(b, records, with("LowCardinality(String)")) })
	b.Run("structs-plain-strings", func(b *testing.B) { benchmark(b, events, with("String")) })
}

func benchmark[T any](b *testing.B, rows []T, columns []string) {
	e, meta := encoderFor[T](b, columns...), &connector.Meta{Source: "source", Lane: "sensors/0"}
	var chunks []*chunk
	var err error
	for b.Loop() {
		for i := 0; i < len(rows) && err == nil; i++ {
			meta.Offset = int64(i / 100)
			err = e.add(rows[i], 0, meta)
		}
		if err == nil {
			chunks, err = e.finish(chunks[:0])
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(rows)), "ns/row")
	b.ReportMetric(float64(len(chunks[0].frames))/float64(len(rows)), "B/row")
}
