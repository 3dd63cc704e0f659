package group

import (
	"time"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
)

const (
	// sweepDelay is how long after a change a group is looked at. Until the next
	// change, it is then left alone unless an offset expires.
	sweepDelay = 10 * time.Minute
	retryDelay = 5 * time.Second
)

func (m *machine) sweepWithin(g *group, d time.Duration) {
	if at := m.Now.Add(d); !g.sweep.DueBy(at) {
		m.Set(&g.sweep, at, func() { m.sweep(g) })
	}
}

// sweep deletes expired offsets, those of deleted topics, and then the group.
func (m *machine) sweep(g *group) {
	if m.forget(g) {
		return
	}
	if g.unsaved && g.phase == empty {
		m.saveEmpty(g)
	}
	if g.unused() {
		m.remove(g, func(error) {})
		return
	}
	now, subscribed := m.Now.UnixMilli(), g.subscriptions()
	var expired []change
	for p, o := range g.offsets {
		// A tombstone would delete the newer offset too. Its end brings a sweep.
		if g.writing[p] > 0 || g.unstable(p) {
			continue
		}
		at, expires := g.expiry(o, subscribed(p.Topic))
		if expires && at <= now || !m.current(p.Topic, o) {
			expired = append(expired, change{TopicPartition: p})
		} else if expires {
			m.sweepWithin(g, time.Duration(min(at-now, Retention.Milliseconds()))*time.Millisecond)
		}
	}
	if len(expired) > 0 {
		m.change(g, batch.NoProducer, expired, nil, func(error) {})
	}
}

// expiry returns when o expires if the group stays as it is (KIP-211, KIP-496).
func (g *group) expiry(o offset, subscribed bool) (at int64, expires bool) {
	if g.phase != empty && (g.phase != stable || subscribed) {
		return 0, false
	}
	switch {
	case o.expires != 0:
		return o.expires, true
	case g.phase == empty:
		return max(o.committed, g.since) + Retention.Milliseconds(), true
	}
	return o.committed + Retention.Milliseconds(), true
}

// remove deletes an empty group with all its offsets, also those on their way.
func (m *machine) remove(g *group, then func(error)) {
	var changes []change
	seen := map[journal.TopicPartition]bool{}
	doom := func(p journal.TopicPartition) {
		if !seen[p] {
			seen[p], changes = true, append(changes, change{TopicPartition: p})
		}
	}
	for p := range g.offsets {
		doom(p)
	}
	for p := range g.writing {
		doom(p)
	}
	for _, offsets := range g.pending {
		for p := range offsets {
			doom(p)
		}
	}
	m.change(g, batch.NoProducer, changes, []batch.Record{m.groupRecord(g, nil)}, func(err error) {
		if err == nil {
			g.stored, g.unsaved = false, false
			for producerID := range g.pending {
				delete(m.open[producerID], g)
			}
			clear(g.pending)
			m.forget(g)
		}
		then(err)
	})
}
