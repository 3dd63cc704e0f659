package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/status"
)

// showProgress also warns of unseen fields, until it is stopped.
func showProgress(p *spec.Built, out *terminal) (stop func()) {
	const patience = 10 * time.Second // before a field counts as one that no record has
	warned := map[string]bool{}
	warn := func() {
		for _, warning := range p.Unseen() {
			if !warned[warning] {
				warned[warning] = true
				out.warn(warning)
			}
		}
	}
	var redraw <-chan time.Time
	if isTerminal(os.Stderr) && !p.Prints {
		redraw = time.Tick(200 * time.Millisecond)
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var meter progress
		for check := time.Tick(patience); ; {
			select {
			case <-redraw:
				out.show(meter.line(p.Status()))
			case <-check:
				warn()
			case <-stopping:
				out.show("")
				warn()
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// progress words a run's status, with its rate over the last few looks.
type progress struct{ recent []status.Pipeline }

func (p *progress) line(s status.Pipeline) string {
	const looks = 10
	p.recent = append(p.recent[max(len(p.recent)-looks, 0):], s)
	first, sum := p.recent[0], newSummary("", s, nil)
	if len(p.recent) > 1 {
		sum.Rate = rate(s.Read-first.Read, s.Elapsed-first.Elapsed)
	}
	line := fmt.Sprintf("%s %v: %s, %s/s", s.Phase, s.Elapsed.Truncate(time.Second), sum.counts(), humanize.Comma(sum.Rate))
	switch m := s.Merge; {
	case s.Share != nil && s.Share.ToRestore > 0:
		line += fmt.Sprintf("; %d%% of the state is restored", 100*s.Share.Restored/s.Share.ToRestore)
	case m == nil || m.Held < time.Second:
	case m.Hold == status.Listing:
		line += "; waiting for the first listing of " + m.Source
	default:
		line += fmt.Sprintf("; waiting for %s: lane %s (%s)", m.Source, m.Lane, m.Hold)
	}
	return line
}
