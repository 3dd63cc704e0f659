package group

import (
	"log/slog"
	"time"

	"github.com/weir/weir/internal/broker/journal"
)

// machine holds the groups of one partition. Offsets change only once their
// records are durable, in the log's order, so they are what a restart would
// load. Membership changes at once, and is saved when a rebalance ends.
type machine struct {
	*journal.Agenda
	log          *slog.Logger
	initialDelay time.Duration
	topic        func(name string) (id [16]byte, partitions int32, ok bool)
	unique       func() string

	groups map[string]*group
	// open holds the groups in which each producer id has pending offsets.
	open   map[int64]map[*group]bool
	guards map[*guard]bool
	// applied counts offset records, to tell which of two is later in the log.
	applied int64
}

// A phase is named as clients show it.
type phase string

const (
	empty   phase = "Empty"
	joining phase = "PreparingRebalance"
	syncing phase = "CompletingRebalance"
	stable  phase = "Stable"
)

type group struct {
	name string
	membership

	offsets map[journal.TopicPartition]offset
	// pending holds the offsets of open transactions, by producer id.
	pending map[int64]map[journal.TopicPartition]offset
	// writing counts the records on their way to the log, by partition.
	writing map[journal.TopicPartition]int
	// writes counts the batches on their way to the log.
	writes int
	// stored is set while the log has a record of the membership, and unsaved
	// while that record wrongly has members.
	stored, unsaved bool
	// emptying counts the writes that say the group is empty, for which the
	// requests in onEmptied wait.
	emptying  int
	onEmptied []func(error)
	sweep     journal.Timer
}

func (m *machine) group(name string) *group {
	g := m.groups[name]
	if g == nil {
		g = &group{
			name:       name,
			membership: newMembership(),
			offsets:    map[journal.TopicPartition]offset{},
			pending:    map[int64]map[journal.TopicPartition]offset{},
			writing:    map[journal.TopicPartition]int{},
		}
		m.groups[g.name] = g
	}
	return g
}

// unused reports whether g has no members and no offsets, and none coming.
func (g *group) unused() bool {
	return g.phase == empty && len(g.invited)+len(g.offsets)+len(g.pending)+g.writes == 0
}

// forget drops g if neither the log nor a client knows it, and reports that.
func (m *machine) forget(g *group) bool {
	if g.stored || !g.unused() {
		return false
	}
	m.Stop(&g.sweep)
	delete(m.groups, g.name)
	return true
}

// Start implements journal.Machine.
func (m *machine) Start() {
	for _, g := range m.groups {
		if m.forget(g) {
			continue
		}
		for _, mem := range g.members {
			m.touch(g, mem)
		}
		m.sweepWithin(g, sweepDelay)
	}
}

func (m *machine) enter(g *group, p phase) {
	g.phase, g.since = p, m.Now.UnixMilli()
	m.sweepWithin(g, sweepDelay)
}
