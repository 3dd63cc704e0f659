package avro_test

import (
	"testing"

	oracle "github.com/twmb/avro"

	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/internal/sensors"
)

type sensorBatch struct {
	BatchID   int64         `avro:"batch_id"`
	BatchTsMs int64         `avro:"batch_ts_ms"`
	SendTsUs  int64         `avro:"send_ts_us"`
	Sensor    string        `avro:"sensor"`
	Region    *string       `avro:"region"`
	Events    []sensorEvent `avro:"events"`
}

type sensorEvent struct {
	Seq     int32    `avro:"seq"`
	Name    string   `avro:"name"`
	Unit    string   `avro:"unit"`
	Value   int64    `avro:"value"`
	Quality *float64 `avro:"quality"`
	Tags    []string `avro:"tags"`
}

var sensorOptions = avro.Options{Schema: sensors.Schema}

func sensorMessages(t testing.TB) (messages [][]byte) {
	batch, marshal := sensors.New(), avro.Records(sensorOptions).NewMarshaler(t.Context(), "")
	for b := range int64(256) {
		m, err := marshal(nil, batch(b))
		if err != nil {
			t.Fatal(err)
		}
		messages = append(messages, m)
	}
	return messages
}

// BenchmarkSensors compares the package with the library that it would otherwise use.
func BenchmarkSensors(b *testing.B) {
	messages, library := sensorMessages(b), oracle.MustParse(sensors.Schema)
	records, structs := avro.Records(sensorOptions).NewUnmarshaler(b.Context()), avro.Of[sensorBatch](sensorOptions).NewUnmarshaler(b.Context())
	marshal, batch := avro.Records(sensorOptions).NewMarshaler(b.Context(), ""), sensors.New()(1)
	var tree any
	if _, err := library.Decode(messages[1], &tree); err != nil {
		b.Fatal(err)
	}
	var out []byte
	for _, c := range []struct {
		name string
		run  func([]byte) error
	}{
		{"decode/records", func(m []byte) error { _, err := records(m); return err }},
		{"decode/library-maps", func(m []byte) error { _, err := library.Decode(m, new(any), oracle.AliasInput()); return err }},
		{"decode/structs", func(m []byte) error { _, err := structs(m); return err }},
		{"decode/library-structs", func(m []byte) error { _, err := library.Decode(m, new(sensorBatch)); return err }},
		{"decode/library-structs-aliased", func(m []byte) error {
			_, err := library.Decode(append([]byte(nil), m...), new(sensorBatch), oracle.AliasInput())
			return err
		}},
		{"encode/records", func([]byte) (err error) { out, err = marshal(out[:0], batch); return err }},
		{"encode/library-maps", func([]byte) (err error) { out, err = library.AppendEncode(out[:0], tree); return err }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := c.run(messages[i%len(messages)]); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(100*b.N), "ns/event")
		})
	}
}
