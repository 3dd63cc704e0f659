package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalance starts a rebalance, or moves on the one under way.
func (m *machine) rebalance(g *group, reason string) {
	if g.phase != joining {
		m.log.Debug("rebalancing", "group", g.name, "generation", g.generation, "reason", reason)
		g.gathering = g.phase == empty && m.initialDelay > 0
		m.enter(g, joining)
		for _, mem := range g.members {
			mem.owesSync = false
			if mem.onSync != nil {
				mem.answerSync(kmsg.SyncGroupResponse{}, kerr.RebalanceInProgress)
				m.touch(g, mem)
			}
		}
		if g.gathering {
			m.gather(g, m.initialDelay, g.rebalanceTimeout())
		} else {
			m.After(&g.deadline, g.rebalanceTimeout(), func() { m.form(g) })
		}
	}
	m.formIfJoined(g)
}

// gather holds back an empty group's rebalance for as long as members keep
// coming, up to the time left.
func (m *machine) gather(g *group, delay, left time.Duration) {
	g.grew = false
	m.After(&g.deadline, delay, func() {
		if left -= delay; g.grew && left > 0 {
			m.gather(g, min(m.initialDelay, left), left)
		} else {
			m.form(g)
		}
	})
}

func hasJoined(mem *member) bool { return mem.onJoin != nil }

func (m *machine) formIfJoined(g *group) {
	if g.phase != joining {
		return
	}
	absent := slices.ContainsFunc(g.members, func(mem *member) bool { return !hasJoined(mem) })
	if len(g.members)+len(g.invited) == 0 || !absent && !g.gathering && len(g.invited) == 0 {
		m.form(g)
	}
}

// form starts the next generation. Of the members that have not joined it,
// static ones keep their place until their session ends.
func (m *machine) form(g *group) {
	g.gathering = false
	for _, mem := range slices.Clone(g.members) {
		if !hasJoined(mem) && mem.instance == nil {
			m.evict(g, mem, "it did not join the rebalance in time")
		}
	}
	if len(g.members) == 0 {
		m.Stop(&g.deadline)
		g.generation++
		g.protocol = ""
		m.enter(g, empty)
		m.saveEmpty(g)
		return
	}
	if g.leader == nil || !hasJoined(g.leader) {
		first := slices.IndexFunc(g.members, hasJoined)
		if first < 0 {
			m.After(&g.deadline, max(g.rebalanceTimeout(), time.Second), func() { m.form(g) })
			return
		}
		g.leader = g.members[first]
	}
	g.generation++
	g.protocol = g.vote()
	m.enter(g, syncing)
	for _, mem := range g.members {
		mem.owesSync = true
		if hasJoined(mem) {
			mem.answerJoin(g.joined(mem), nil)
			m.touch(g, mem)
		}
	}
	m.After(&g.deadline, g.rebalanceTimeout(), func() {
		before := len(g.members)
		for _, mem := range slices.Clone(g.members) {
			if mem.owesSync {
				m.evict(g, mem, "it did not ask for its assignment in time")
			}
		}
		if len(g.members) < before {
			m.rebalance(g, "a member did not ask for its assignment")
		}
	})
}

// touch starts a member's session time-out anew.
func (m *machine) touch(g *group, mem *member) {
	m.After(&mem.session, mem.sessionTimeout, func() {
		// A member cannot send heartbeats while it waits for an answer.
		if mem.onJoin != nil || mem.onSync != nil {
			m.touch(g, mem)
			return
		}
		m.evict(g, mem, "its session timed out")
		m.rebalance(g, "a member's session timed out")
	})
}

func (m *machine) evict(g *group, mem *member, reason string) {
	m.log.Info("removing a member from its group", "group", g.name, "member", mem.id, "reason", reason)
	m.drop(g, mem)
}

func (m *machine) drop(g *group, mem *member) {
	mem.dismiss(kerr.UnknownMemberID)
	m.Stop(&mem.session)
	g.remove(mem)
}
