package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/record"
	"github.com/weir/weir/status"
)

// A sample ends when each sink has sampleSize records, or after sampleTime.
const (
	sampleSize = 3
	sampleTime = 3 * time.Second
)

// sample is the first results of a pipeline.
type sample struct {
	Records map[string][]record.Record `json:"records"` // by sink
	Bad     []string                   `json:"bad_records,omitempty"`
	status  status.Pipeline
}

// takeSample runs a pipeline from its beginning, with neither its sinks nor its state.
func takeSample(loaded *spec.File, tolerant bool) (*sample, error) {
	ctx, stop := context.WithTimeout(context.Background(), sampleTime)
	defer stop()
	s := &sample{Records: map[string][]record.Record{}}
	var mu sync.Mutex
	wanted := sampleSize * max(len(loaded.Sinks), 1)
	p, err := loaded.Rehearse(func(sink string, records []record.Record) {
		mu.Lock()
		defer mu.Unlock()
		n := min(len(records), sampleSize-len(s.Records[sink]))
		s.Records[sink] = append(s.Records[sink], records[:n]...)
		if wanted -= n; wanted == 0 {
			stop()
		}
	}, func(letters []connector.DeadLetter) {
		for _, l := range letters[:min(len(letters), sampleSize-len(s.Bad))] {
			s.Bad = append(s.Bad, fmt.Sprintf("%s: %s: %s", l.Position, l.Step, l.Error))
		}
	})
	if err != nil {
		return nil, err
	}
	out := newTerminal()
	p.Log = out.logger()
	if err := p.Run(ctx); err != nil {
		return nil, err
	}
	for _, warning := range p.Unseen() {
		out.warn(warning)
	}
	if s.status = p.Status(); len(s.Bad) > 0 && !tolerant {
		return s, errors.New("the sample has bad records, which would stop a run: " + s.Bad[0])
	}
	return s, nil
}
