package group

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

type syncReply = func(kmsg.SyncGroupResponse, error)

// SyncGroup returns a member's assignment, once the leader's is durable.
func (c *Coordinator) SyncGroup(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	var resp kmsg.SyncGroupResponse
	err := checkName(req.Group)
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		err = kerr.InconsistentGroupProtocol
	}
	if err == nil {
		resp, err = journal.Ask(ctx, c.shards, c.shards.For(req.Group), func(m *machine, reply syncReply) {
			if err := m.sync(req, reply); err != nil {
				reply(kmsg.SyncGroupResponse{}, err)
			}
		})
	}
	resp.Version, resp.ErrorCode = req.Version, journal.Code(err)
	return &resp
}

func (m *machine) member(name string, c claim) (*group, *member, error) {
	g := m.groups[name]
	if g == nil {
		return nil, nil, kerr.UnknownMemberID
	}
	mem, err := g.check(c)
	return g, mem, err
}

// sync either returns an error or sees to it that reply is called.
func (m *machine) sync(req *kmsg.SyncGroupRequest, reply syncReply) error {
	g, mem, err := m.member(req.Group, claim{req.MemberID, req.InstanceID, req.Generation})
	switch {
	case err != nil:
		return err
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.phase == joining:
		return kerr.RebalanceInProgress
	}
	first := mem.owesSync
	mem.answerSync(kmsg.SyncGroupResponse{}, kerr.RebalanceInProgress)
	mem.onSync, mem.owesSync = reply, false
	if g.phase == stable {
		m.assign(g, mem)
	} else if mem == g.leader && first {
		m.distribute(g, req.GroupAssignment)
	}
	return nil
}

func (m *machine) distribute(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, mem := range g.members {
		mem.assignment = nil
	}
	for _, a := range assignments {
		if mem := g.byID[a.MemberID]; mem != nil {
			mem.assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	generation := g.generation
	m.save(g, func(err error) {
		if g.phase != syncing || g.generation != generation {
			return
		}
		if err != nil {
			for _, mem := range g.members {
				mem.answerSync(kmsg.SyncGroupResponse{}, err)
			}
			m.rebalance(g, "the assignment could not be saved")
			return
		}
		m.enter(g, stable)
		for _, mem := range g.members {
			if mem.onSync != nil {
				m.assign(g, mem)
			}
		}
	})
}

func (m *machine) assign(g *group, mem *member) {
	mem.answerSync(kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: mem.assignment}, nil)
	m.touch(g, mem)
}

// Heartbeat keeps a member's session alive, and tells it of a rebalance.
func (c *Coordinator) Heartbeat(_ context.Context, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	err := checkName(req.Group)
	if err == nil {
		err = c.shards.Do(c.shards.For(req.Group), func(m *machine) error {
			g, mem, err := m.member(req.Group, claim{req.MemberID, req.InstanceID, req.Generation})
			if err != nil {
				return err
			}
			m.touch(g, mem)
			if g.phase == joining {
				return kerr.RebalanceInProgress
			}
			return nil
		})
	}
	return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: journal.Code(err)}
}
