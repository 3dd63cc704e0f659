package group

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

// maxIDPrefix is how much of its client id or instance id a member id shows.
const maxIDPrefix = 1024

type joinReply = func(kmsg.JoinGroupResponse, error)

// JoinGroup enters a member into the next generation, and waits until that forms.
func (c *Coordinator) JoinGroup(ctx context.Context, req *kmsg.JoinGroupRequest, client Client) *kmsg.JoinGroupResponse {
	resp := kmsg.JoinGroupResponse{MemberID: req.MemberID}
	t, err := readTerms(req, client)
	if err == nil {
		resp, err = journal.Ask(ctx, c.shards, c.shards.For(req.Group), func(m *machine, reply joinReply) {
			if err := m.join(req, t, reply); err != nil {
				reply(kmsg.JoinGroupResponse{MemberID: req.MemberID}, err)
			}
		})
	}
	if err != nil {
		resp.ErrorCode, resp.Generation = journal.Code(err), -1
		if req.Version < 7 {
			resp.Protocol = new("")
		}
	}
	resp.Version = req.Version
	return &resp
}

func checkName(group string) error {
	if group == "" || len(group) > journal.MaxName {
		return kerr.InvalidGroupID
	}
	return nil
}

func readTerms(req *kmsg.JoinGroupRequest, client Client) (terms, error) {
	t := terms{
		client:           client,
		sessionTimeout:   millis(req.SessionTimeoutMillis),
		rebalanceTimeout: millis(req.RebalanceTimeoutMillis),
	}
	if req.Version == 0 || t.rebalanceTimeout < 0 {
		t.rebalanceTimeout = t.sessionTimeout
	}
	size, longest := 0, len(req.ProtocolType)
	for _, p := range req.Protocols {
		size, longest = size+len(p.Metadata), max(longest, len(p.Name))
	}
	if req.InstanceID != nil {
		longest = max(longest, len(*req.InstanceID))
	}
	switch err := checkName(req.Group); {
	case err != nil:
		return t, err
	case t.sessionTimeout < MinSessionTimeout || t.sessionTimeout > MaxSessionTimeout:
		return t, kerr.InvalidSessionTimeout
	case len(req.Protocols) > MaxProtocols || size > MaxMemberMetadata || longest > journal.MaxName:
		return t, kerr.InvalidRequest
	}
	for _, p := range req.Protocols {
		if !slices.ContainsFunc(t.protocols, func(seen protocol) bool { return seen.name == p.Name }) {
			t.protocols = append(t.protocols, protocol{p.Name, bytes.Clone(p.Metadata)})
		}
	}
	return t, nil
}

// join either returns an error or sees to it that reply is called.
func (m *machine) join(req *kmsg.JoinGroupRequest, t terms, reply joinReply) error {
	if req.MemberID != "" && m.groups[req.Group] == nil {
		return kerr.UnknownMemberID
	}
	g := m.group(req.Group)
	m.sweepWithin(g, sweepDelay)
	_, shared := g.favourite(t.protocols)
	if !shared || req.ProtocolType == "" || g.phase != empty && req.ProtocolType != g.protocolType {
		m.forget(g)
		return kerr.InconsistentGroupProtocol
	}
	if req.MemberID == "" {
		return m.joinFirst(g, req, t, reply)
	}
	if g.invited[req.MemberID] != nil && req.InstanceID == nil {
		m.uninvite(g, req.MemberID)
		m.admit(g, req.ProtocolType, &member{id: req.MemberID, terms: t, onJoin: reply})
		return nil
	}
	mem, err := g.find(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	// A member that only missed the answer gets it again. A stable group's leader
	// joins to ask for a rebalance, as when a topic has grown.
	if mem.sameProtocols(t) && (g.phase == syncing || g.phase == stable && mem != g.leader) {
		reply(g.joined(mem), nil)
		return nil
	}
	mem.answerJoin(kmsg.JoinGroupResponse{}, kerr.RebalanceInProgress)
	g.update(mem, mem.id, t)
	mem.onJoin = reply
	m.rebalance(g, "a member joined again")
	return nil
}

// joinFirst takes a member that has no id yet.
func (m *machine) joinFirst(g *group, req *kmsg.JoinGroupRequest, t terms, reply joinReply) error {
	prefix, static := t.client.ID, req.InstanceID != nil
	if static {
		prefix = *req.InstanceID
	}
	id := strings.ToValidUTF8(prefix[:min(len(prefix), maxIDPrefix)], "") + "-" + m.unique()
	switch {
	case static && g.byInstance[prefix] != nil:
		m.replace(g, g.byInstance[prefix], id, t, req.Version >= 9, reply)
	case len(g.members)+len(g.invited) >= MaxMembers:
		return kerr.GroupMaxSizeReached
	case static:
		m.admit(g, req.ProtocolType, &member{id: id, instance: new(prefix), terms: t, onJoin: reply})
	case req.Version < 4:
		m.admit(g, req.ProtocolType, &member{id: id, terms: t, onJoin: reply})
	default:
		g.invited[id] = new(journal.Timer)
		m.After(g.invited[id], t.sessionTimeout, func() {
			m.uninvite(g, id)
			m.formIfJoined(g)
		})
		reply(kmsg.JoinGroupResponse{MemberID: id}, kerr.MemberIDRequired)
	}
	return nil
}

func (m *machine) uninvite(g *group, id string) {
	m.Stop(g.invited[id])
	delete(g.invited, id)
	m.sweepWithin(g, sweepDelay)
}

func (m *machine) admit(g *group, protocolType string, mem *member) {
	g.protocolType = protocolType
	g.grew = g.gathering
	g.add(mem)
	m.rebalance(g, "a member joined")
}

// replace gives a static member's place to its new incarnation, and fences the
// old one. A stable group goes on without a rebalance if it can.
func (m *machine) replace(g *group, mem *member, id string, t terms, canSkip bool, reply joinReply) {
	mem.dismiss(kerr.FencedInstanceID)
	oldID, oldTerms := mem.id, mem.terms
	g.update(mem, id, t)
	mem.onJoin = reply
	m.touch(g, mem)
	if g.phase != stable || g.vote() != g.protocol {
		m.rebalance(g, "a static member came back")
		return
	}
	generation := g.generation
	m.save(g, func(err error) {
		if g.byID[id] != mem || g.phase != stable || g.generation != generation {
			return // whatever came in between answers the join
		}
		if err != nil {
			g.update(mem, oldID, oldTerms)
			mem.onJoin = nil
			reply(kmsg.JoinGroupResponse{}, err)
			return
		}
		resp := g.joined(mem)
		if mem == g.leader {
			// The leader must not assign again. One that cannot be told so is led to
			// believe that it is not the leader (KIP-814).
			if resp.SkipAssignment = canSkip; !canSkip {
				resp.LeaderID, resp.Members = oldID, nil
			}
		}
		mem.answerJoin(resp, nil)
		m.touch(g, mem)
	})
}

// joined returns what mem is told of the current generation.
func (g *membership) joined(mem *member) kmsg.JoinGroupResponse {
	resp := kmsg.JoinGroupResponse{
		Generation:   g.generation,
		ProtocolType: new(g.protocolType),
		Protocol:     new(g.protocol),
		LeaderID:     g.leader.id,
		MemberID:     mem.id,
	}
	if mem == g.leader {
		for _, other := range g.members {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: other.id, InstanceID: other.instance, ProtocolMetadata: other.metadata(g.protocol),
			})
		}
	}
	return resp
}
