package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/record"
	"github.com/weir/weir/status"
)

// A sample ends when each sink has sampleSize records, or after sampleTime. The
// first sampleShown are printed.
const (
	sampleSize  = 100
	sampleShown = 3
	sampleTime  = 3 * time.Second
)

// connectTime is how long the sinks have to answer.
const connectTime = 30 * time.Second

// sample is the first results of a pipeline.
type sample struct {
	Records   map[string][]record.Record `json:"records"`         // by sink
	Notes     map[string][]string        `json:"notes,omitempty"` // by sink
	StepNotes map[string]string          `json:"step_notes,omitempty"`
	Bad       []string                   `json:"bad_records,omitempty"`
	status    status.Pipeline
}

// takeSample runs a pipeline from its beginning, with neither its sinks nor its
// state, and then shows the sinks what they would have got.
func takeSample(loaded *spec.File, plan weir.Plan, tolerant bool) (*sample, error) {
	reading, stop := context.WithTimeout(context.Background(), sampleTime)
	defer stop()
	s := &sample{Records: map[string][]record.Record{}}
	rehearsal := loaded.Rehearse(sampleSize, stop, func(l connector.DeadLetter) {
		if len(s.Bad) < sampleShown {
			s.Bad = append(s.Bad, fmt.Sprintf("%s: %s: %s", l.Position, l.Step, l.Error))
		}
	})
	out := newTerminal()
	rehearsal.Log = out.logger()
	if err := rehearsal.Run(engine.AsSample(reading)); err != nil {
		return nil, err
	}
	connecting, cancel := context.WithTimeout(context.Background(), connectTime)
	defer cancel()
	results, err := rehearsal.TrySinks(connecting, plan)
	if err != nil {
		return nil, err
	}
	for _, warning := range rehearsal.Unseen() {
		out.warn(warning)
	}
	s.status, s.Notes, s.StepNotes = rehearsal.Status(), map[string][]string{}, rehearsal.StepNotes()
	for _, result := range results {
		if len(result.Good) > 0 {
			s.Records[result.Sink] = result.Good[:min(len(result.Good), sampleShown)]
		}
		if len(result.Notes) > 0 {
			s.Notes[result.Sink] = result.Notes
		}
	}
	if len(s.Bad) > 0 && !tolerant {
		return s, errors.New("the sample has bad records, which would stop a run: " + s.Bad[0])
	}
	return s, nil
}
