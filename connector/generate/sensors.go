package generate

import (
	"io"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// sensorSize is about how many bytes a batch of events takes as JSON.
const sensorSize = 10_000

// readings makes a range of the sensors' batches as they are asked for.
type readings struct {
	next, end int64
	batch     func(number int64) record.Record
}

func (g *readings) Next() (record.Record, error) {
	if g.next == g.end {
		return record.Record{}, io.EOF
	}
	g.next++
	return g.batch(g.next - 1), nil
}

func (g *readings) Meta() connector.Meta { return connector.Meta{Offset: g.next - 1} }
func (g *readings) Raw() []byte          { return nil }
func (g *readings) Close()               {}
