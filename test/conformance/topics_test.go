package conformance

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// newTopic takes configs as "name=value".
func newTopic(name string, partitions int32, replicas int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, c := range configs {
		name, value, _ := strings.Cut(c, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

func creation(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 10_000, Topics: topics}
}

func metadata(version int16, name string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
}

// create makes a topic, and returns its id once it is served.
func (p *peer) create(name string, partitions int32, configs ...string) [16]byte {
	p.ask(name, creation(newTopic(name, partitions, 1, configs...)))
	for i := range partitions {
		r := listOffsets(7, name, -1)
		r.Topics[0].Partitions[0].Partition = i
		p.await(r, "Offset:0")
	}
	p.await(metadata(12, name), "Replicas")
	return p.send(metadata(12, name)).(*kmsg.MetadataResponse).Topics[0].TopicID
}

func topics(p *peer) {
	id := p.create("a.b", 2)
	assigned := func(name string, partitions int32, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
		t := newTopic(name, partitions, -1)
		for i, on := range replicas {
			t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: on})
		}
		return t
	}
	p.ask("each kind", creation(
		newTopic("a.b", 1, 1), newTopic("a_b", 1, 1), newTopic("", 1, 1), newTopic("..", 1, 1), newTopic("a/b", 1, 1),
		newTopic("no-partitions", 0, 1), newTopic("no-replicas", 1, 0), newTopic("two-replicas", 1, 2), newTopic("defaults", -1, -1),
		newTopic("twice", 1, 1), newTopic("twice", 1, 1), newTopic("unknown-config", 1, 1, "x=1"), newTopic("bad-value", 1, 1, "retention.ms=x"),
		newTopic("low-value", 1, 1, "segment.bytes=100"), newTopic("bad-policy", 1, 1, "cleanup.policy=keep"),
		assigned("assigned", -1, []int32{1}), assigned("unknown-node", -1, []int32{9}), assigned("node-twice", -1, []int32{1, 1}),
		assigned("no-node", -1, nil), assigned("counted-too", 1, []int32{1}),
	))
	trial := creation(newTopic("trial", 1, 1))
	trial.ValidateOnly = true
	p.ask("validate only", trial)
	p.await(metadata(12, "defaults"), "Replicas")
	for _, version := range []int16{0, 1, 4, 7, 9, 12, 13} {
		p.ask("known", metadata(version, "a.b"))
	}
	for _, name := range []string{"defaults", "trial", "a/b"} {
		p.ask(name, metadata(12, name))
	}
	p.ask("none", &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}})
	p.ask("by id", &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}, {TopicID: [16]byte{9}}}})
	automatic := metadata(8, "automatic")
	automatic.AllowAutoTopicCreation, automatic.IncludeTopicAuthorizedOperations, automatic.IncludeClusterAuthorizedOperations = true, true, true
	p.await(automatic, "Replicas")
	p.ask("made on first use", automatic)
	p.ask("brokers", &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeClusterAuthorizedOperations: true})
	p.ask("controllers", &kmsg.DescribeClusterRequest{Version: 1, EndpointType: 2})
	p.ask("without SASL", &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})

	grow := func(label, name string, count int32, on ...kmsg.CreatePartitionsRequestTopicAssignment) {
		p.ask(label, &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count, Assignment: on}}})
	}
	grow("unknown", "nothing", 2)
	grow("fewer", "a.b", 1)
	grow("as many", "a.b", 2)
	grow("too few assigned", "a.b", 4, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: []int32{1}})
	grow("unknown node", "a.b", 3, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: []int32{9}})
	grow("more", "a.b", 3)
	p.await(metadata(12, "a.b"), "Partition:2")
	p.ask("grown", metadata(12, "a.b"))

	p.ask("by name", &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 10_000, TopicNames: []string{"defaults", "nothing", "assigned", "assigned"}})
	p.ask("by id", &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 10_000, Topics: []kmsg.DeleteTopicsRequestTopic{
		{TopicID: id}, {TopicID: [16]byte{9}}, {}, {Topic: new("automatic"), TopicID: [16]byte{8}},
	}})
	p.await(metadata(12, "a.b"), "UNKNOWN")
}

func configs(p *peer) {
	const topic = kmsg.ConfigResourceTypeTopic
	p.create("configured", 1, "retention.ms=5000")
	describe := func(name string, keys ...string) kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: topic, ResourceName: name, ConfigNames: keys}}}
	}
	p.ask("defaults", describe("configured", "cleanup.policy", "compression.type", "delete.retention.ms", "max.compaction.lag.ms",
		"max.message.bytes", "message.timestamp.after.max.ms", "message.timestamp.type", "min.cleanable.dirty.ratio", "min.compaction.lag.ms",
		"retention.bytes", "retention.ms", "segment.bytes", "segment.ms", "no.such.key"))
	p.ask("unknown", describe("nothing"))
	p.ask("invalid", describe("a/b"))
	type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig
	alter := func(label, name string, edits ...edit) {
		p.ask(label, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: topic, ResourceName: name, Configs: edits}}})
	}
	alter("unknown topic", "nothing", edit{Name: "retention.ms", Value: new("1")})
	alter("unknown key", "configured", edit{Name: "x", Value: new("1")})
	alter("bad value", "configured", edit{Name: "min.cleanable.dirty.ratio", Value: new("2")})
	alter("no value", "configured", edit{Name: "retention.ms"})
	alter("twice", "configured", edit{Name: "retention.ms", Value: new("1")}, edit{Name: "retention.ms", Value: new("2")})
	alter("no list", "configured", edit{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")})
	alter("append and delete", "configured", edit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("compact")},
		edit{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpDelete})
	changed := describe("configured", "cleanup.policy", "retention.ms", "segment.ms")
	p.await(changed, "compact")
	p.ask("altered", changed)
	p.ask("replace", &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: topic, ResourceName: "configured", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new("77777")}},
	}}})
	p.await(changed, "77777")
	p.ask("replaced", changed)
}
