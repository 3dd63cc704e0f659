package monitor

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/status"
)

// This file finds the bottleneck among the steps.

func (s span) steps() *finding {
	for _, n := range slices.Backward(s.last().Nodes) {
		var f *finding
		if n.Kind == status.SourceNode || n.Kind == status.SinkNode {
			continue
		} else if f = s.failing(n); f == nil && n.Kind == status.AsyncNode {
			f = s.async(n)
		} else if f == nil && n.Kind == status.KeyedNode && s.busy(n.Name) >= saturated && s.pressed() {
			f = s.keyed(n)
		}
		if f != nil {
			return f
		}
	}
	return nil
}

func (s span) async(n status.Node) *finding {
	step := asyncOf(s.last(), n.Name)
	rate, each := s.calls(n.Name)
	running, all := step.Events[status.Processing], unfinished(step)
	full := float64(running) >= saturated*float64(step.Concurrency)
	switch {
	case len(s) == 1 || running == 0 || step.Oldest < noticeable && (!s.pressed() || all <= 2*running):
		return nil
	case step.Rate > 0 && rate >= saturated*step.Rate:
		return found(RateLimit, n.Name, "%s is at its rate of %s calls a second.", s.title(n.Name), humanize.CommafWithDigits(step.Rate, 2)).
			advise("Raise its rate if the service allows that, or give it a cache.")
	case !full && step.Events[status.ToProcess] > step.Concurrency: // it has free slots, so a later step holds it back
		return nil
	case rate == 0 && errorsOf(s.last(), n.Name).Failing == 0:
		return found(SlowCalls, n.Name, "%s waits for calls that have not returned, %s of them.", s.title(n.Name), count(running)).waited(step.Oldest).
			advise("See whether the service answers, and give the step a timeout.")
	case full:
		return found(SlowCalls, n.Name, "%s uses %s of its %s slots, and a call takes %v.", s.title(n.Name), count(running), count(step.Concurrency), round(each)).
			advise("Raise its concurrency if the service can take that, or give it a cache.")
	case n.HotKey == "" || step.LongestQueue < 4:
		return nil
	}
	f := found(HotKey, n.Name, "The key %s is hot in %s: it has %s of the %s unfinished records, and its calls go one at a time, %v each.",
		n.HotKey, n.Name, count(step.LongestQueue), count(all), round(each))
	if f.Key = n.HotKey; n.HotShare < 0.25 { // one of many such, so naming it would mislead
		f = found(HotKey, n.Name, "%s has too few keys: records wait behind others of their key, and only %s of its %s slots are in use.",
			s.title(n.Name), count(running), count(step.Concurrency))
	}
	return f.advise("More concurrency does not help. Order by a finer key, or by none, or give the step a cache.")
}

// keyed is about a keyed step that sets the pace.
func (s span) keyed(n status.Node) *finding {
	if n.HotShare > 0.5 && s.last().Workers > 1 {
		f := found(HotKey, n.Name, "The key %s is hot in %s: it has about %s of the records, and one core does all of a key's.", n.HotKey, n.Name, percent(n.HotShare))
		f.Key = n.HotKey
		return f.advise("More workers do not help. Use a finer key, or filter that one out.")
	}
	return found(SlowStep, n.Name, "%s is at work %s of the time.", s.title(n.Name), percent(s.busy(n.Name))).
		advise("Give the pipeline more cores or, if the state is larger than that, more limits.state_cache.")
}

func (s span) shuffle() *finding {
	if !s.throughout(func(p status.Pipeline) bool { return p.Share != nil && p.Share.Ahead }) {
		return nil
	}
	return found(Shuffle, "", "This process is ahead of the others, and reads no more until the keyed steps have taken what it has sent.").
		advise("Look at the other processes: one of them has the bottleneck.")
}
