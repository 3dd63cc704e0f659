package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
)

const (
	groupType = "classic"

	// allOperations is what a client may do to a group where there are no ACLs.
	allOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
)

// DescribeGroups reports groups and their members.
func (c *Coordinator) DescribeGroups(_ context.Context, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp, first := &kmsg.DescribeGroupsResponse{Version: req.Version}, journal.Once[string]()
	for _, name := range req.Groups {
		if !first(name) {
			continue
		}
		d := kmsg.NewDescribeGroupsResponseGroup()
		d.Group = name
		d.ErrorCode = journal.Code(c.shards.Do(c.shards.For(name), func(m *machine) error {
			if g := m.groups[name]; g != nil {
				g.describe(&d)
				return nil
			}
			if d.State = "Dead"; req.Version < 6 {
				return nil
			}
			d.ErrorMessage = new(fmt.Sprintf("Group %s not found.", name))
			return kerr.GroupIDNotFound
		}))
		if req.IncludeAuthorizedOperations && d.ErrorCode == 0 {
			d.AuthorizedOperations = allOperations
		}
		resp.Groups = append(resp.Groups, d)
	}
	return resp
}

func (g *membership) describe(d *kmsg.DescribeGroupsResponseGroup) {
	d.State, d.ProtocolType = string(g.phase), g.protocolType
	for _, mem := range g.members {
		dm := kmsg.DescribeGroupsResponseGroupMember{MemberID: mem.id, InstanceID: mem.instance, ClientID: mem.client.ID, ClientHost: mem.client.Host}
		if g.phase == stable {
			d.Protocol, dm.ProtocolMetadata, dm.MemberAssignment = g.protocol, mem.metadata(g.protocol), mem.assignment
		}
		d.Members = append(d.Members, dm)
	}
}

// ListGroups lists the groups that pass the filters.
func (c *Coordinator) ListGroups(_ context.Context, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), value) })
	}
	wanted := map[phase]bool{}
	for _, p := range []phase{empty, joining, syncing, stable} {
		wanted[p] = passes(req.StatesFilter, string(p)) && passes(req.TypesFilter, groupType)
	}
	resp := &kmsg.ListGroupsResponse{Version: req.Version}
	c.shards.Each(func(m *machine) {
		for _, g := range m.groups {
			if wanted[g.phase] {
				resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: g.name, ProtocolType: g.protocolType, GroupState: string(g.phase), GroupType: groupType})
			}
		}
	})
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return cmp.Compare(a.Group, b.Group) })
	return resp
}

// DeleteGroups deletes empty groups with their offsets.
func (c *Coordinator) DeleteGroups(ctx context.Context, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := &kmsg.DeleteGroupsResponse{Version: req.Version}
	seen := map[string]bool{}
	for _, name := range req.Groups {
		if seen[name] {
			continue
		}
		seen[name] = true
		err := c.shards.Await(ctx, c.shards.For(name), func(m *machine, reply func(error)) {
			switch g := m.groups[name]; {
			case g == nil:
				reply(kerr.GroupIDNotFound)
			case g.phase != empty:
				reply(kerr.NonEmptyGroup)
			default:
				for id := range g.invited {
					m.uninvite(g, id)
				}
				m.remove(g, reply)
			}
		})
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: journal.Code(err)})
	}
	return resp
}

// OffsetDelete deletes offsets of topics that no member is subscribed to.
func (c *Coordinator) OffsetDelete(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	resp := &kmsg.OffsetDeleteResponse{Version: req.Version}
	err := checkName(req.Group)
	if err == nil {
		err = c.shards.Await(ctx, c.shards.For(req.Group), func(m *machine, reply func(error)) {
			switch g := m.groups[req.Group]; {
			case g == nil:
				reply(kerr.GroupIDNotFound)
			case g.phase != empty && g.protocolType != consumerProtocol:
				reply(kerr.NonEmptyGroup)
			default:
				resp.Topics = m.deleteOffsets(g, req.Topics, reply)
			}
		})
	}
	if err != nil {
		resp.ErrorCode, resp.Topics = journal.Code(err), nil
	}
	return resp
}

func (m *machine) deleteOffsets(g *group, topics []kmsg.OffsetDeleteRequestTopic, reply func(error)) (results []kmsg.OffsetDeleteResponseTopic) {
	var changes []change
	subscribed := g.subscriptions()
	for _, topic := range topics {
		result := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		_, partitions, exists := m.topic(topic.Topic)
		for _, asked := range topic.Partitions {
			p := journal.TopicPartition{Topic: result.Topic, Partition: asked.Partition}
			var err error
			switch _, has := g.offsets[p]; {
			case !exists || p.Partition < 0 || p.Partition >= partitions:
				err = kerr.UnknownTopicOrPartition
			case subscribed(p.Topic):
				err = kerr.GroupSubscribedToTopic
			case has || g.writing[p] > 0 || g.unstable(p):
				changes = append(changes, change{TopicPartition: p})
			}
			result.Partitions = append(result.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: journal.Code(err)})
		}
		results = append(results, result)
	}
	m.change(g, batch.NoProducer, changes, nil, reply)
	return results
}
