package conformance

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
)

// member is who a group request claims to be from.
type member struct {
	*peer
	group, id  string
	instance   *string
	generation int32
}

func (m member) joining(version int16) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 30_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{
			{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"read"}}).AppendTo(nil)},
		},
	}
}

func (m member) join(label string, version int16) member {
	answer := m.ask(label, m.joining(version)).(*kmsg.JoinGroupResponse)
	m.id, m.generation = answer.MemberID, answer.Generation
	return m
}

func (m member) sync(label string, version int16, protocol string) {
	m.ask(label, &kmsg.SyncGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: &protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: []byte("share")}},
	})
}

func (m member) commit(label string, version int16, topic string, metadata *string) {
	m.ask(label, &kmsg.OffsetCommitRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 5, LeaderEpoch: 3, Metadata: metadata}}}},
	})
}

func (m member) act(label string) {
	m.ask(label, &kmsg.HeartbeatRequest{Version: 4, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation})
	m.commit(label, 8, "read", nil)
	m.commit(label, 9, "read", nil)
	m.sync(label, 3, "range")
	m.sync(label, 5, "range")
}

func (m member) leave(label string, version int16) {
	m.ask(label, &kmsg.LeaveGroupRequest{Version: version, Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{
		{MemberID: m.id, InstanceID: m.instance}, {InstanceID: new("stranger")},
	}})
}

func (m member) stableOffsets() kmsg.Request {
	return &kmsg.OffsetFetchRequest{Version: 9, RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{{Group: m.group, MemberEpoch: -1}}}
}

func (m member) look(label string) {
	for _, version := range []int16{1, 7} {
		m.ask(label, &kmsg.OffsetFetchRequest{Version: version, Group: m.group, Topics: []kmsg.OffsetFetchRequestTopic{
			{Topic: "read", Partitions: []int32{0, 7}}, {Topic: "nothing", Partitions: []int32{0}},
		}})
	}
	m.ask(label, m.stableOffsets())
	for _, version := range []int16{5, 6} {
		m.ask(label, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{m.group}, IncludeAuthorizedOperations: true})
	}
}

func (m member) delete(label string) {
	first := []kmsg.OffsetDeleteRequestTopicPartition{{}}
	m.ask(label, &kmsg.OffsetDeleteRequest{Group: m.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "nothing", Partitions: first}, {Topic: "read", Partitions: first}}})
	m.ask(label, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{m.group}})
}

func groups(p *peer) {
	p.create("read", 1)
	p.ask("a group's", &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "g"})
	p.ask("two transactions'", &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 1, CoordinatorKeys: []string{"a", "b"}})
	// While Kafka loads a group's partition, it lets any heartbeat pass.
	p.await(&kmsg.DescribeGroupsRequest{Groups: []string{"absent"}}, "Dead")
	p.ask("internal topic", produce(9, "__consumer_offsets", records(batch.NoProducer, 1000, "a")))
	for _, name := range []string{"absent", ""} {
		m, label := member{peer: p, group: name, id: "m", generation: 1}, "group '"+name+"'"
		m.act(label)
		m.leave(label, 1)
		m.leave(label, 5)
		m.look(label)
		m.delete(label)
		m.join(label, 5)
		m.join(label, 9)
	}

	newcomer := member{peer: p, group: "g", generation: -1}
	hasty := newcomer.joining(9)
	hasty.SessionTimeoutMillis = 1
	p.ask("short session", hasty)
	a := newcomer.join("asks for an id", 9).join("with it", 9)
	a.look("before the sync")
	a.commit("before the sync", 8, "read", nil)
	a.sync("other protocol", 5, "other")
	a.sync("leader", 5, "range")
	a.act("stable")
	member{p, "g", a.id, nil, 2}.act("wrong generation")
	member{p, "g", "m", nil, 1}.act("wrong member")
	newcomer.act("nobody")
	a.commit("unknown topic", 8, "nothing", nil)
	a.commit("long metadata", 8, "read", new(strings.Repeat("x", 4097)))
	a.commit("metadata", 2, "read", new("note"))
	a.look("stable")
	a.delete("stable")
	p.ask("stable", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"Stable"}})
	foreign := newcomer.joining(9)
	foreign.ProtocolType = "connect"
	p.ask("other type", foreign)
	a.leave("first", 5)
	b := newcomer.join("without asking for an id", 2)
	a.act("gone")
	b.leave("last", 1)
	b.look("empty")

	newcomer.instance = new("static")
	s := newcomer.join("static", 9)
	s.sync("static", 5, "range")
	newcomer.join("replaces itself", 9)
	newcomer.join("replaces itself", 5)
	s.act("fenced")
	s.join("fenced", 9)
	s.leave("fenced", 5)
	newcomer.leave("by instance", 5)
	newcomer.delete("empty")
	newcomer.instance = nil
	newcomer.commit("without members", 8, "read", nil)
	newcomer.look("without members")
}
