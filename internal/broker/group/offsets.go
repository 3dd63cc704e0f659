package group

import (
	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
)

type offset struct {
	at          int64
	leaderEpoch int32
	metadata    string
	topicID     [16]byte
	// committed and expires are Unix milliseconds. The second is 0 unless the
	// client chose a retention.
	committed, expires int64
	// order is the record's place among those that the machine has applied.
	order int64
}

// current reports whether o belongs to the topic that now has the name.
func (m *machine) current(topic string, o offset) bool {
	id, _, ok := m.topic(topic)
	return ok && id == o.topicID
}

// change writes changes, with any other records, and applies them once durable.
func (m *machine) change(g *group, by batch.Producer, changes []change, records []batch.Record, then func(error)) {
	if len(changes)+len(records) == 0 {
		then(nil)
		return
	}
	all := make([]batch.Record, 0, len(changes)+len(records))
	for _, c := range changes {
		all = append(all, m.offsetRecord(g, c))
		g.writing[c.TopicPartition]++
	}
	m.write(g, by, append(all, records...), func(err error) {
		for _, c := range changes {
			if g.writing[c.TopicPartition]--; g.writing[c.TopicPartition] == 0 {
				delete(g.writing, c.TopicPartition)
			}
			if err == nil {
				m.apply(g, by, c)
			}
		}
		then(err)
	})
}

// apply takes a durable record. Of a key's records the last in the log wins,
// whenever its transaction commits, as that is the one compaction keeps.
func (m *machine) apply(g *group, by batch.Producer, c change) {
	if c.offset == nil {
		delete(g.offsets, c.TopicPartition)
		for _, offsets := range g.pending {
			delete(offsets, c.TopicPartition)
		}
		return
	}
	m.applied++
	c.offset.order = m.applied
	if !by.Transactional {
		g.offsets[c.TopicPartition] = *c.offset
		return
	}
	if g.pending[by.ID] == nil {
		g.pending[by.ID] = map[journal.TopicPartition]offset{}
		if m.open[by.ID] == nil {
			m.open[by.ID] = map[*group]bool{}
		}
		m.open[by.ID][g] = true
	}
	g.pending[by.ID][c.TopicPartition] = *c.offset
}

// end takes a durable marker.
func (m *machine) end(producerID int64, commit bool) {
	for g := range m.open[producerID] {
		for p, o := range g.pending[producerID] {
			if commit && o.order > g.offsets[p].order {
				g.offsets[p] = o
			}
		}
		delete(g.pending, producerID)
	}
	delete(m.open, producerID)
}

// unstable reports whether an open transaction has an offset for p.
func (g *group) unstable(p journal.TopicPartition) bool {
	for _, offsets := range g.pending {
		if _, ok := offsets[p]; ok {
			return true
		}
	}
	return false
}

// A guard stands from before a transactional commit is admitted until it is
// appended. If one of its producer's markers comes in between, the admission
// may be for a transaction that has ended, which no marker would end again.
type guard struct {
	producerID int64
	broken     bool
}

func (m *machine) writeMarker(marker batch.Batch, reply func(error)) {
	producerID, commit := marker.ProducerID(), marker.Commits()
	for guard := range m.guards {
		guard.broken = guard.broken || guard.producerID == producerID
	}
	m.Append(marker, func(err error) {
		if err == nil {
			for g := range m.open[producerID] {
				m.sweepWithin(g, sweepDelay)
			}
			m.end(producerID, commit)
		}
		reply(err)
	})
}
