package monitor

import (
	"slices"
	"time"

	"github.com/weir/weir/status"
)

// This file finds the bottleneck in the input, once nothing after it is in the way.

func (s span) input() *finding {
	p := s.last()
	for _, n := range append(slices.Clip(p.Nodes), status.Node{Name: "decode"}) {
		if n.Kind == status.SourceNode || n.Kind == "" {
			if f := s.failing(n); f != nil {
				return f
			}
		}
	}
	for _, source := range p.Sources {
		if name := nodeName(p, source.Name); p.Phase == status.Running && s.throughout(func(p status.Pipeline) bool { return !sourceOf(p, name).Listed }) && s.passing(name) == 0 {
			f := found(NotListed, name, "%s has not yet said which lanes it has", s.title(name))
			if f.Text += "."; p.Merge != nil && len(p.Sources) > 1 {
				f.Text += " The ordered merge holds the other sources back until it has."
			}
			if p.Share == nil { // or else the wait began with a rebalance
				f.waited(p.Elapsed)
			}
			return f.advise("Its listing, or the joining of its consumer group, has not returned. " + reach)
		}
	}
	return nil
}

// lanes is about a lane whose next batch does not come.
func (s span) lanes() *finding {
	p := s.last()
	for _, source := range p.Sources {
		// In a merge, batches also wait for other lanes.
		working := s.rate(func(p status.Pipeline) float64 { return p.Working.Seconds() })
		if name := nodeName(p, source.Name); source.OldestPending >= 5*noticeable && working >= saturated && s.passing(name) == 0 {
			return found(Workers, name, "A batch of lane %s is still in the steps, and the rest of that lane waits behind it.", source.OldestLane).
				inLane(source.OldestLane).waited(source.OldestPending).advise("A step is very slow, or hangs. In Go, calls to a service belong in an async step.")
		}
	}
	switch m := p.Merge; {
	case m == nil || m.Held < 2*noticeable:
	case m.Hold == status.Probing:
		return found(LaneBehind, nodeName(p, m.Source), "The ordered merge waits for lane %s, which has not answered its first poll.", m.Lane).inLane(m.Lane).waited(m.Held).advise(reach)
	case m.Hold == status.Behind:
		return found(LaneBehind, nodeName(p, m.Source), "The ordered merge waits for lane %s, which has records that have not arrived.", m.Lane).inLane(m.Lane).waited(m.Held).advise(reach)
	}
	return nil
}

func (s span) eventTime() *finding {
	switch p, m := s.last(), s.last().Merge; {
	case m == nil:
	case m.Silent >= 3*noticeable:
		f := found(SilentLane, nodeName(p, m.SlowestSource), "Lane %s is silent and holds the watermark, so no window closes and no timer fires. It counts as idle in %v.",
			m.SlowestLane, max(m.Idle-m.Silent, 0).Round(time.Second))
		// The default of idle ends it sooner.
		f.lasted, f.Stuck = m.Silent, m.Silent >= 2*time.Minute && s.reading() > 0
		return f.inLane(m.SlowestLane).advise("Lower the source's idle, or see why nothing is written to that lane.")
	case s.throughout(func(p status.Pipeline) bool { return p.Merge != nil && p.Merge.Hold == status.NotDue }):
		return found(HoldFor, nodeName(p, m.Source), "The records of %s wait for their hold_for.", m.Source)
	}
	return nil
}

func (s span) reading() float64 {
	return s.rate(func(p status.Pipeline) float64 { return float64(p.Read) })
}

// pace is for a pipeline that has a backlog, and nothing in its way.
func (s span) pace() *finding {
	p := s.last()
	working := s.rate(func(p status.Pipeline) float64 { return p.Working.Seconds() }) / float64(max(p.Workers, 1))
	// The readers, the keyed steps and the sinks take turns with the workers on the cores, so none need be saturated.
	enough := 0.6
	if slices.ContainsFunc(p.Sources, s.gated) {
		enough = 0.4
		var busiest status.Node
		for _, n := range p.Nodes {
			if n.Kind == status.KeyedNode && s.busy(n.Name) > max(s.busy(busiest.Name), working, enough) {
				busiest = n
			}
		}
		if busiest.Name != "" {
			return s.keyed(busiest)
		}
	}
	if working >= enough {
		return found(Workers, "", "Decoding, the steps and encoding keep the workers busy (%s of %d), at %s.", percent(min(working, 1)), p.Workers, perSecond(s.reading())).
			advise("Nothing is in the way. Give the pipeline more cores, or filter sooner.")
	}
	for _, source := range p.Sources {
		name := nodeName(p, source.Name)
		switch lanes := laggards(source); {
		case !s.behind(source):
		case s.passing(name) > 0:
			return found(SlowSource, name, "%s sets the pace, at %s. The steps and sinks could take more.", s.title(name), perSecond(s.passing(name)))
		case len(lanes) > 0 && source.Pending == 0:
			return found(SlowSource, name, "Lane %s is %s behind, but nothing arrives from it.", lanes[0].Name, count(lanes[0].Lag)).inLane(lanes[0].Name).advise(reach)
		}
	}
	return nil
}

func (s span) keepingUp() *finding {
	p := s.last()
	backlog := slices.ContainsFunc(p.Sources, func(source status.Source) bool { return float64(source.Lag) > s.reading() })
	switch {
	case len(s) == 1 || len(s) < looks && backlog: // it is too soon to say
		return found(Starting, "", "The pipeline is starting.")
	case s.reading() > 0:
		return found(None, "", "The pipeline keeps up with its input, at %s.", perSecond(s.reading()))
	case !slices.ContainsFunc(p.Sources, func(source status.Source) bool { return source.Lanes > 0 }):
		return found(None, "", "No input is arriving, and no source has a lane.").advise("Nothing matches yet, or other processes have all the partitions.")
	}
	return found(None, "", "No input is arriving, and nothing is in the way.")
}
