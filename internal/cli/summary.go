package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/status"
)

// summary is what a run has done.
type summary struct {
	Name       string  `json:"name"`
	Read       int64   `json:"read"`
	Written    int64   `json:"written"`
	Filtered   int64   `json:"filtered"`
	Rejected   int64   `json:"rejected"`
	Late       int64   `json:"late,omitempty"`
	Unfinished int64   `json:"unfinished,omitempty"` // in async steps
	Seconds    float64 `json:"seconds"`
	Rate       int64   `json:"records_per_second"`
	Error      string  `json:"error,omitempty"`
}

func newSummary(name string, s status.Pipeline, err error) summary {
	sum := summary{name, s.Read, s.Written, s.Filtered, s.Rejected, s.Late, 0, s.Elapsed.Seconds(), rate(s.Read, s.Elapsed), ""}
	for _, step := range s.AsyncSteps {
		for _, events := range step.Events {
			sum.Unfinished += int64(events)
		}
	}
	if err != nil {
		sum.Error = err.Error()
	}
	return sum
}

func rate(records int64, over time.Duration) int64 {
	return int64(float64(records) / max(over, time.Microsecond).Seconds())
}

func (s summary) counts() string {
	text := fmt.Sprintf("read %s, written %s, filtered %s, rejected %s",
		humanize.Comma(s.Read), humanize.Comma(s.Written), humanize.Comma(s.Filtered), humanize.Comma(s.Rejected))
	if s.Late > 0 {
		text += ", late " + humanize.Comma(s.Late)
	}
	if s.Unfinished > 0 {
		text += ", unfinished " + humanize.Comma(s.Unfinished)
	}
	return text
}

func (s summary) String() string {
	return fmt.Sprintf("%s: %s in %.2fs (%s records/s)", s.Name, s.counts(), s.Seconds, humanize.Comma(s.Rate))
}

func (f runFlags) summarize(ctx context.Context, out *terminal, p *spec.Built, plan weir.Plan, err error) {
	s := p.Status()
	sum := newSummary(p.Outline.Name, s, err)
	idle := s.Read+s.Written+s.Filtered+s.Rejected == 0 // a run may only finish what the last one has read
	switch {
	case f.json:
		_ = writeJSON(os.Stderr, sum) // there is nowhere else to tell
	case err != nil && idle:
	case idle && s.Resumed && f.replay != "":
		out.say(p.Outline.Name + ": these dead letters have all been replayed")
	case idle && s.Resumed && ctx.Err() == nil && plan.Partitions > 0:
		out.say(p.Outline.Name + ": nothing new for this process since the last run; use weir reset to start over")
	case idle && s.Resumed && ctx.Err() == nil:
		out.say(p.Outline.Name + ": nothing new since the last run; use --fresh to start over")
	case s.Rejected+s.Late > 0 && p.Outline.DeadLetter != "":
		out.say(fmt.Sprintf("%v; the %s records are in %s", sum, lettered(s), p.Outline.DeadLetter))
	default:
		out.say(sum.String())
	}
}

// lettered says which kinds of record have gone to the dead letter sink.
func lettered(s status.Pipeline) string {
	switch {
	case s.Late == 0:
		return "bad"
	case s.Rejected == 0:
		return "late"
	}
	return "bad and late"
}
