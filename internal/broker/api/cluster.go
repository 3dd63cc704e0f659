package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/wire"
)

// Every client may do everything: a bit for each operation that there is.
const (
	topicOperations   = 0b1101_1111_1000
	clusterOperations = 0b1_1111_1010_0000
)

// insideDomain is that of the names by which a node's own clients know the nodes.
const insideDomain = ".node.invalid"

// InsideNode returns the node that such a name stands for.
func InsideNode(host string) (id int32, ok bool) {
	text, ok := strings.CutSuffix(host, insideDomain)
	n, err := strconv.ParseInt(text, 10, 32)
	return int32(n), ok && err == nil
}

// address returns where a client finds a node.
func (h *Handler) address(client wire.Client, n meta.Node) (host string, port int32) {
	if client.Inside && n.Peer != "" {
		return fmt.Sprint(n.ID, insideDomain), n.Port
	}
	return cmp.Or(n.Host, hostOf(client.Local)), n.Port
}

func (h *Handler) metadata(ctx context.Context, client wire.Client, r *kmsg.MetadataRequest) kmsg.Response {
	image, response := h.Replicas.View().Image, kmsg.NewPtrMetadataResponse()
	for _, id := range image.NodeIDs() {
		if n := image.Nodes[id]; !n.Fenced {
			host, port := h.address(client, n)
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: host, Port: port})
		}
	}
	if len(response.Brokers) == 0 {
		return nil
	}
	response.ClusterID, response.ControllerID = &image.ClusterID, h.controllerFor(image)
	if r.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}
	asked, create := r.Topics, h.AutoCreate && (r.AllowAutoTopicCreation || r.Version < 4)
	if asked == nil || len(asked) == 0 && r.Version == 0 {
		create = false
		for _, name := range slices.Sorted(maps.Keys(image.Topics)) {
			asked = append(asked, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	first := journal.Once[meta.ID]()
	for _, topic := range asked {
		answer := kmsg.NewMetadataResponseTopic()
		t, err := h.lookUpTopic(ctx, topic, create)
		switch {
		case err != nil:
			if answer.Topic, answer.TopicID, answer.ErrorCode = topic.Topic, topic.TopicID, journal.Code(err); r.Version < 12 && topic.Topic == nil {
				answer.Topic = new("")
			}
		case !first(t.ID):
			continue
		default:
			describeTopic(&answer, image, t)
		}
		if r.IncludeTopicAuthorizedOperations {
			answer.AuthorizedOperations = topicOperations
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func (h *Handler) lookUpTopic(ctx context.Context, asked kmsg.MetadataRequestTopic, create bool) (*replica.Topic, error) {
	if asked.Topic == nil || asked.TopicID != (meta.ID{}) {
		if t := h.Replicas.View().TopicByID(asked.TopicID); t != nil {
			return t, nil
		}
		return nil, kerr.UnknownTopicID
	}
	name := *asked.Topic
	if t := h.Replicas.View().Topic(name); t != nil {
		return t, nil
	}
	if err := meta.CheckName(name); err != nil || !create {
		return nil, cmp.Or(err, meta.UnknownTopic(name))
	}
	_, err := h.Controller.Do(ctx, meta.CreateTopic(meta.NewTopic{Name: name, Partitions: h.Partitions, Replicas: meta.DefaultReplicas}))
	if t := h.Replicas.View().Topic(name); t != nil {
		return t, nil
	}
	if errors.Is(err, kerr.InvalidTopicException) || errors.Is(err, kerr.PolicyViolation) {
		return nil, err
	}
	return nil, meta.UnknownTopic(name)
}

// controllerFor returns where admin requests are to go, which is any node that is up.
func (h *Handler) controllerFor(image *meta.Image) int32 {
	for _, id := range append([]int32{h.NodeID}, image.NodeIDs()...) {
		if !image.Nodes[id].Fenced {
			return id
		}
	}
	return -1
}

func describeTopic(answer *kmsg.MetadataResponseTopic, image *meta.Image, t *replica.Topic) {
	answer.Topic, answer.TopicID, answer.IsInternal = &t.Name, t.ID, meta.Internal(t.Name)
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		answer.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.InSync,
		}
		if p.Leader == meta.NoLeader {
			answer.Partitions[i].ErrorCode = kerr.LeaderNotAvailable.Code
		}
		_, err := t.Lead(int32(i), replica.AnyEpoch)
		for _, id := range p.Replicas {
			if image.Nodes[id].Fenced || id == p.Leader && errors.Is(err, kerr.KafkaStorageError) {
				answer.Partitions[i].OfflineReplicas = append(answer.Partitions[i].OfflineReplicas, id)
			}
		}
	}
}

func (h *Handler) findCoordinator(client wire.Client, r *kmsg.FindCoordinatorRequest) kmsg.Response {
	const groups, transactions = 0, 1
	image := h.Replicas.View().Image
	find := func(key *string) kmsg.FindCoordinatorResponseCoordinator {
		found, topic := kmsg.FindCoordinatorResponseCoordinator{Key: *key, NodeID: -1, Port: -1}, meta.OffsetsTopic
		if r.CoordinatorType == transactions {
			topic = meta.TransactionsTopic
		}
		switch leader, _ := image.Leader(topic, journal.PartitionFor(*key, meta.InternalPartitions)); {
		case r.CoordinatorType != groups && r.CoordinatorType != transactions:
			found.ErrorCode = kerr.InvalidRequest.Code
		case leader == meta.NoLeader:
			found.ErrorCode = kerr.CoordinatorNotAvailable.Code
		default:
			found.NodeID = leader
			found.Host, found.Port = h.address(client, image.Nodes[leader])
		}
		return found
	}
	one := find(&r.CoordinatorKey)
	return &kmsg.FindCoordinatorResponse{ErrorCode: one.ErrorCode, NodeID: one.NodeID, Host: one.Host, Port: one.Port, Coordinators: each(r.CoordinatorKeys, find)}
}

func (h *Handler) describeCluster(client wire.Client, r *kmsg.DescribeClusterRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeClusterResponse()
	if r.EndpointType != response.EndpointType {
		response.ErrorCode = kerr.MismatchedEndpointType.Code
		return response
	}
	image := h.Replicas.View().Image
	response.ClusterID, response.ControllerID = image.ClusterID, h.controllerFor(image)
	for _, id := range image.NodeIDs() {
		if n := image.Nodes[id]; !n.Fenced || r.IncludeFencedBrokers {
			host, port := h.address(client, n)
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: id, Host: host, Port: port, IsFenced: n.Fenced})
		}
	}
	if r.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	return response
}
