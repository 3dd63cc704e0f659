package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/status"
)

// Status may be called at any time, on any goroutine.
func (r *Run) Status() status.Pipeline {
	s, now := r.meter.snapshot()
	s.BudgetUsed = r.budget.Used()
	s.Merge = r.sequencer.describe(r.inputs, s.Sources, now)
	for _, st := range r.stages {
		if o, ok := st.operator.(interface {
			describe(time.Time) status.AsyncStep
		}); ok {
			s.AsyncSteps = append(s.AsyncSteps, o.describe(now))
		}
		if hot := st.hot.Load(); hot != nil {
			n := &s.Nodes[slices.IndexFunc(s.Nodes, func(n status.Node) bool { return n.Name == st.Name })]
			n.HotKey, n.HotShare = showKey(hot.key), hot.share
		}
	}
	if r.epoch != nil {
		s.Share = &status.Share{Ahead: r.epoch.ahead.Load()}
	}
	return s
}

func (m *meter) snapshot() (status.Pipeline, time.Time) {
	defer m.lock()()
	s, now := m.counts, time.Now()
	if s.Phase == status.Stopped {
		now = m.stopped
	}
	s.Sources, s.Sinks, s.BadRecords = slices.Clone(s.Sources), slices.Clone(s.Sinks), slices.Clone(s.BadRecords)
	s.Working, s.Committing = m.working.add(0), m.committing.add(0)
	for _, n := range m.nodes {
		n.From, n.Parts, n.Records = slices.Clone(n.From), slices.Clone(n.Parts), m.records[n.out]
		n.Busy, n.Stalled = m.ofNodes[n.node].add(0), m.ofNodes[n.node].stalled()
		if i := slices.IndexFunc(s.Sinks, func(sink status.Sink) bool { return sink.Name == n.Name }); i >= 0 {
			n.Records = s.Sinks[i].Records
		}
		s.Nodes = append(s.Nodes, n.Node)
	}
	s.Elapsed, s.CheckpointAge = now.Sub(m.started), now.Sub(m.committed)
	for _, step := range slices.Sorted(maps.Keys(m.errors)) {
		s.Errors = append(s.Errors, m.errors[step])
	}
	return s, now
}

func (s *sequencer) describe(inputs []*input, sources []status.Source, now time.Time) *status.Merge {
	defer s.lock()()
	for i, in := range inputs {
		sources[i].Listed, sources[i].Gated = in.listed, in.gated
	}
	for l := range s.lanes {
		source := &sources[slices.Index(inputs, l.input)]
		source.Lanes++
		lag := l.lag
		if l.gauge != nil && !l.dropped {
			if lag = l.gauge(); source.LaneLags == nil {
				source.LaneLags = map[string]int64{}
			}
			source.LaneLags[l.id] = lag
		}
		source.Lag += lag
		if !l.gatedSince.IsZero() {
			source.Gated += max(now.Sub(l.gatedSince), 0)
		}
		if l.dropped {
			continue
		}
		source.Pending += l.tracker.Gate().Pending()
		for oldest := range l.tracker.Pending() {
			if age := now.Sub(oldest.issued); age > source.OldestPending {
				source.OldestPending, source.OldestLane = age, l.id
			}
			break
		}
	}
	if s.merger == nil {
		return nil
	}
	return s.merger.describe(now)
}
