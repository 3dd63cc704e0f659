package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

// LeaveGroup removes members. A static one may be named by its instance id alone.
func (c *Coordinator) LeaveGroup(ctx context.Context, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	leaving := []kmsg.LeaveGroupResponseMember{{MemberID: req.MemberID}}
	if req.Version >= 3 {
		leaving = nil
		for _, mem := range req.Members {
			leaving = append(leaving, kmsg.LeaveGroupResponseMember{MemberID: mem.MemberID, InstanceID: mem.InstanceID})
		}
	}
	err := checkName(req.Group)
	if err == nil {
		err = c.shards.Await(ctx, c.shards.For(req.Group), func(m *machine, reply func(error)) {
			m.leave(m.groups[req.Group], leaving, reply)
		})
	}
	resp := &kmsg.LeaveGroupResponse{Version: req.Version, ErrorCode: journal.Code(err)}
	switch {
	case err != nil:
	case req.Version >= 3:
		resp.Members = leaving
	default:
		resp.ErrorCode = leaving[0].ErrorCode
	}
	return resp
}

// leave fills in the members' error codes before it returns.
func (m *machine) leave(g *group, leaving []kmsg.LeaveGroupResponseMember, reply func(error)) {
	if g == nil {
		for i := range leaving {
			leaving[i].ErrorCode = kerr.UnknownMemberID.Code
		}
		reply(nil)
		return
	}
	before := len(g.members)
	for i, who := range leaving {
		if g.invited[who.MemberID] != nil {
			m.uninvite(g, who.MemberID)
			continue
		}
		if who.MemberID == "" && who.InstanceID != nil && g.byInstance[*who.InstanceID] != nil {
			who.MemberID = g.byInstance[*who.InstanceID].id
		}
		mem, err := g.find(who.MemberID, who.InstanceID)
		if leaving[i].ErrorCode = journal.Code(err); err == nil {
			m.drop(g, mem)
		}
	}
	if len(g.members) < before {
		m.rebalance(g, "a member left")
	} else {
		m.formIfJoined(g)
	}
	if g.phase == empty && g.emptying > 0 {
		g.onEmptied = append(g.onEmptied, reply)
	} else {
		reply(nil)
	}
}

// saveEmpty saves that g has lost its last member. That cannot be undone, so
// if the write fails, the sweep tries again.
func (m *machine) saveEmpty(g *group) {
	g.emptying++
	m.save(g, func(err error) {
		if g.unsaved = err != nil; g.unsaved {
			m.sweepWithin(g, retryDelay)
		}
		if g.emptying--; g.emptying == 0 {
			for _, reply := range g.onEmptied {
				reply(err)
			}
			g.onEmptied = nil
		}
	})
}
