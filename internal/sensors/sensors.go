// Package sensors makes the records that connector/generate has under that name. Tests and
// benchmarks take them from here, with their schema.
package sensors

import (
	"strconv"

	"github.com/weir/weir/record"
)

// Schema describes the records in Avro.
const Schema = `{"type":"record","name":"SensorBatch","fields":[
{"name":"batch_id","type":"long"},
{"name":"batch_ts_ms","type":"long"},
{"name":"send_ts_us","type":"long"},
{"name":"sensor","type":"string"},
{"name":"region","type":["null","string"],"default":null},
{"name":"events","type":{"type":"array","items":{"type":"record","name":"Event","fields":[
{"name":"seq","type":"int"},
{"name":"name","type":"string"},
{"name":"unit","type":"string"},
{"name":"value","type":"long"},
{"name":"quality","type":["null","double"],"default":null},
{"name":"tags","type":{"type":"array","items":"string"}}]}}}]}`

const eventsPerBatch = 100

var (
	batchShape = record.NewShape("batch_id", "batch_ts_ms", "send_ts_us", "sensor", "region", "events")
	eventShape = record.NewShape("seq", "name", "unit", "value", "quality", "tags")

	units       = [...]string{"count", "bytes", "ms", "drop", "ratio", "celsius", "volts", "rpm"}
	sensorNames = numbered("sensor-", 1024)
	regions     = numbered("region-", 7)
	metrics     = numbered("metric_", 32)
	// tags goes round twice, so that any few in a row are a slice of it.
	tags = append(numbered("tag-", 16), numbered("tag-", 16)...)
)

func numbered(prefix string, n int) []record.Value {
	names := make([]record.Value, n)
	for i := range names {
		names[i] = record.Text(prefix + strconv.Itoa(i))
	}
	return names
}

// New returns a function, for one goroutine, that makes the record with a given
// number, from 0. That is valid until the next call.
func New() func(number int64) record.Record { return new(maker).batch }

type maker struct {
	fields [6]record.Value
	list   [eventsPerBatch]record.Value
	events [eventsPerBatch]record.Record
	values [eventsPerBatch][6]record.Value
}

func (g *maker) batch(b int64) record.Record {
	for s := range int64(eventsPerBatch) {
		var quality record.Value
		if (b+s)%5 != 0 {
			quality = record.Float(float64((13*b+7*s)%100) / 100)
		}
		g.values[s] = [...]record.Value{
			record.Int(s), metrics[(31*b+s)%32], record.Text(units[(7*b+s)%8]),
			record.Int((1000003*b + 97*s) % 2147483647), quality, record.List(tags[(b+s)%16:][:(b+s)%4]),
		}
		g.events[s] = record.New(eventShape, g.values[s][:])
		g.list[s] = record.Object(&g.events[s])
	}
	var region record.Value
	if b%10 != 0 {
		region = regions[b%7]
	}
	g.fields = [...]record.Value{
		record.Int(b), record.Int(1772000000000 + b), record.Int(1772000000000000 + b),
		sensorNames[b%1024], region, record.List(g.list[:]),
	}
	return record.New(batchShape, g.fields[:])
}
