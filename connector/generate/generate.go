// Package generate is a source of made-up records, for trials and benchmarks.
// Each record depends only on the seed and its number.
package generate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/record"
)

// Config says what to generate.
type Config struct {
	// Kind is "orders", "sensors" or "nexmark".
	Kind string `yaml:"kind" required:"true" enum:"orders,sensors,nexmark" doc:"What to make."`
	// Count is how many records there are; 0 is without end.
	Count int64 `yaml:"count" min:"1" doc:"How many records to make; by default there is no end."`
	// Seed chooses the records.
	Seed int64 `yaml:"seed" doc:"The same seed gives the same records; sensors are always the same."`
	// Rate is the most records in a second; 0 is no limit.
	Rate float64 `yaml:"rate" doc:"How fast to make them, such as 1000/s or 500/m; by default as fast as they are taken."`
}

// Source returns the records that config describes, in one lane.
func Source(config Config) connector.Source[record.Record] { return source{config} }

type source struct{ Config }

func (s source) Info() connector.SourceInfo {
	return connector.SourceInfo{Description: fmt.Sprintf("generated %s (seed %d)", s.Kind, s.Seed), Replayable: true, Live: s.Count == 0}
}

func (s source) Open(_ context.Context, env connector.SourceEnv) (connector.Reader[record.Record], error) {
	k, known := kinds[s.Kind]
	switch {
	case !known:
		return nil, fmt.Errorf("generate: unknown kind %q; use orders, sensors or nexmark", s.Kind)
	case s.Count < 0 || !(s.Rate >= 0):
		return nil, errors.New("generate: count and rate cannot be negative")
	case s.Count == 0 && env.UntilEnd:
		return nil, errors.New("generate has no end for --until-end to stop at; set count")
	}
	return reader{s.Config, k, env.BatchSize}, nil
}

// kind makes the records from next up to end, each of about size bytes.
type kind struct {
	size int
	make func(seed, next, end int64) connector.Records[record.Record]
}

var kinds = map[string]kind{
	"orders": {orderSize, func(seed, next, end int64) connector.Records[record.Record] {
		return &orders{seed: uint64(seed), next: next, end: end}
	}},
	"sensors": {sensorSize, func(_, next, end int64) connector.Records[record.Record] {
		return &readings{next, end, sensors.New()}
	}},
	"nexmark": {nexmarkSize, func(seed, next, end int64) connector.Records[record.Record] {
		return &nexmark{seed: uint64(seed), next: next, end: end}
	}},
}

type reader struct {
	Config
	kind
	batchSize int
}

// positionVersion starts a position, which goes on with the next record's number.
const positionVersion = "1:"

func (r reader) Run(_ context.Context, lanes connector.Lanes[record.Record]) error {
	lanes.Add(connector.LaneSpec[record.Record]{ID: fmt.Sprintf("%s-%d", r.Kind, r.Seed), Open: r.open})
	lanes.Listed()
	return nil
}

func (r reader) open(_ context.Context, position []byte) (connector.Lane[record.Record], error) {
	l := &lane{reader: r, due: time.Now()}
	if position != nil {
		number, ok := strings.CutPrefix(string(position), positionVersion)
		var err error
		if l.next, err = strconv.ParseInt(number, 10, 64); !ok || err != nil {
			return nil, fmt.Errorf("generate: the saved position %q is from a newer version of Weir", position)
		}
	}
	return l, nil
}

func (reader) Close() error { return nil }

type lane struct {
	reader
	next int64
	due  time.Time // of the next record, if there is a rate
}

// Resize implements [connector.Resizer].
func (l *lane) Resize(bytes int) { l.batchSize = bytes }

func (l *lane) Poll(context.Context) (connector.Batch[record.Record], error) {
	n := int64(max(l.batchSize/l.size, 1))
	if l.Count > 0 {
		if n = min(n, l.Count-l.next); n <= 0 {
			return connector.Batch[record.Record]{}, io.EOF
		}
	}
	if l.Rate > 0 {
		// After a stall, at most a second's records come at once.
		now := time.Now()
		late := min(now.Sub(l.due), time.Second)
		if late < 0 {
			return connector.Batch[record.Record]{}, nil
		}
		n = int64(min(float64(n), 1+late.Seconds()*l.Rate))
		l.due = now.Add(-late).Add(time.Duration(min(float64(n)/l.Rate*1e9, math.MaxInt64/2)))
	}
	records := l.make(l.Seed, l.next, l.next+n)
	l.next += n
	return connector.Batch[record.Record]{
		Records:  records,
		Position: strconv.AppendInt([]byte(positionVersion), l.next, 10),
		Size:     int(n) * l.size,
		Lag:      max(l.Count-l.next, 0),
	}, nil
}

func (l *lane) Wait(ctx context.Context) error {
	select {
	case <-time.After(max(time.Until(l.due), time.Millisecond)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
