package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/status"
)

// The causes, which docs/troubleshooting.md explains.
const (
	None        Cause = "none"
	Starting    Cause = "starting"
	Failing     Cause = "failing"
	SlowSink    Cause = "slow_sink"
	Checkpoints Cause = "checkpoints"
	HotKey      Cause = "hot_key"
	SlowCalls   Cause = "slow_calls"
	RateLimit   Cause = "rate_limit"
	SlowStep    Cause = "slow_step"
	Shuffle     Cause = "shuffle"
	NotListed   Cause = "not_listed"
	LaneBehind  Cause = "lane_behind"
	SilentLane  Cause = "silent_lane"
	HoldFor     Cause = "hold_for"
	Workers     Cause = "workers"
	SlowSource  Cause = "slow_source"
)

const (
	// saturated is the share of the time from which something counts as always at work.
	saturated = 0.8
	// A wait is worth naming once it has lasted for noticeable, and is a fault from tooLong on.
	noticeable, tooLong = time.Second, 30 * time.Second
)

// finding is a bottleneck, and how long that is known to have lasted.
type finding struct {
	Bottleneck
	lasted time.Duration
}

func found(cause Cause, node string, format string, args ...any) *finding {
	return &finding{Bottleneck: Bottleneck{Cause: cause, Node: node, Text: fmt.Sprintf(format, args...)}}
}

func (f *finding) advise(advice string) *finding { f.Advice = advice; return f }
func (f *finding) inLane(lane string) *finding   { f.Lane = lane; return f }
func (f *finding) stuck(stuck bool) *finding     { f.Stuck = stuck; return f }

// waited is for a cause that lets nothing pass.
func (f *finding) waited(d time.Duration) *finding {
	f.lasted, f.Stuck = d, d >= tooLong
	return f
}

// diagnose looks from the sinks back to the sources, since what is slow holds up all before it.
func (s span) diagnose() *finding {
	for _, look := range []func() *finding{s.phase, s.output, s.steps, s.shuffle, s.input, s.lanes, s.eventTime, s.pace} {
		if f := look(); f != nil {
			return f
		}
	}
	return s.keepingUp()
}

func (s span) phase() *finding {
	switch p := s.last(); {
	case p.Phase == status.Stopped:
		return found(None, "", "The run has ended.")
	case s.throughout(func(p status.Pipeline) bool { return p.Share != nil && p.Share.Trouble != "" }):
		return found(Failing, "", "A request for the state in Kafka fails and is being retried: %s", p.Share.Trouble).stuck(true).advise(passes)
	case p.Phase == status.Joining:
		return found(Starting, "", "The process waits for its group to hand out the partitions.").
			advise("If that lasts, see whether the brokers can be reached, and whether another process is frozen.")
	case p.Phase == status.Restoring && p.Share != nil && p.Share.ToRestore > 0:
		return found(Starting, "", "State is being restored from Kafka, and %d%% is done.", 100*p.Share.Restored/p.Share.ToRestore)
	case p.Phase == status.Restoring:
		return found(Starting, "", "The process waits for the last transaction of its partitions to end.")
	case p.Phase != status.Starting:
		return nil
	}
	for _, n := range s.last().Nodes {
		if f := s.failing(n); f != nil {
			return f
		} else if s.busy(n.Name) >= saturated && n.Kind == status.SourceNode { // some list as they open
			return found(NotListed, n.Name, "%s has not yet said which lanes it has, and the pipeline cannot start without that.", s.title(n.Name)).waited(n.Stalled).advise(reach)
		} else if s.busy(n.Name) >= saturated {
			return found(Starting, n.Name, "%s is still being opened.", s.title(n.Name)).waited(n.Stalled).advise(reach)
		}
	}
	return found(Starting, "", "The pipeline is starting.")
}

// failing is nil unless n has been retrying for a while, and has got nothing else done.
func (s span) failing(n status.Node) *finding {
	calls, _ := s.calls(n.Name)
	e, step := errorsOf(s.last(), n.Name), asyncOf(s.last(), n.Name)
	// Among calls that succeed, a few that fail hold up only their keys.
	if !s.throughout(func(p status.Pipeline) bool { return errorsOf(p, n.Name).Failing > 0 }) || calls > 0 && 2*e.Failing < step.Concurrency {
		return nil
	}
	// A sink's records count only when their whole batch is through.
	advancing := n.Kind == status.SinkNode && s.last().Phase != status.Starting && s.busy(n.Name) >= saturated && n.Stalled < 2*noticeable
	return found(Failing, n.Name, "%s fails and is being retried: %s", s.title(n.Name), e.LastError).stuck(calls+s.passing(n.Name) == 0 && !advancing).advise(passes)
}

// pressed reports whether input is waiting. Without that, being always at work may only mean that batches are small.
func (s span) pressed() bool {
	p := s.last()
	return 2*p.BudgetUsed >= p.BudgetLimit || slices.ContainsFunc(p.Sources, func(source status.Source) bool {
		return source.OldestPending >= noticeable || s.gated(source) || s.behind(source)
	}) || slices.ContainsFunc(p.AsyncSteps, func(step status.AsyncStep) bool { return step.Oldest >= noticeable })
}

// gated reports whether a source's lanes often wait for their earlier batches to get through.
func (s span) gated(source status.Source) bool {
	return s.rate(func(p status.Pipeline) float64 { return sourceOf(p, nodeName(p, source.Name)).Gated.Seconds() }) >= 0.25
}

// behind reports whether a source has more to read than it does in a second.
func (s span) behind(source status.Source) bool {
	name := nodeName(s.last(), source.Name)
	return s.throughout(func(p status.Pipeline) bool { return float64(sourceOf(p, name).Lag) > s.passing(name) })
}

// output is about the one goroutine that serves the sinks and commits.
func (s span) output() *finding {
	committing := s.rate(func(p status.Pipeline) float64 { return p.Committing.Seconds() })
	slowest, most, all := "", 0.0, committing
	for _, n := range s.last().Nodes {
		if n.Kind != status.SinkNode {
			continue
		} else if f := s.failing(n); f != nil {
			return f
		}
		busy := s.busy(n.Name)
		if all += busy; busy > most {
			slowest, most = n.Name, busy
		}
	}
	rate, stalled := s.passing(slowest), nodeOf(s.last(), slowest).Stalled
	takes := "takes " + perSecond(rate)
	switch {
	case all < saturated || !s.pressed() && (rate > 0 || most < 0.99):
		return nil
	case committing > most:
		return found(Checkpoints, "", "Saving checkpoints takes %s of the time.", percent(committing)).
			advise("Raise checkpoint.interval or limits.state_cache, or put the state on a faster disk.")
	case stalled >= 3*noticeable:
		return found(SlowSink, slowest, "%s takes nothing: a write or commit has not returned.", s.title(slowest)).waited(stalled).advise(reach)
	case rate == 0:
		takes = "is still writing one batch"
	}
	return found(SlowSink, slowest, "%s is slow: it is at work %s of the time, and %s.", s.title(slowest), percent(most), takes).
		advise("All else waits for it. Give it larger batches or more concurrency, or make its target faster.")
}
