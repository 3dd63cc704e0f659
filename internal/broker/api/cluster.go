package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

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

func (h *Handler) host(client wire.Client) string { return cmp.Or(h.Host, hostOf(client.Local)) }

func (h *Handler) metadata(ctx context.Context, client wire.Client, r *kmsg.MetadataRequest) kmsg.Response {
	image, response := h.Replicas.View().Image, kmsg.NewPtrMetadataResponse()
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: h.NodeID, Host: h.host(client), Port: h.Port}}
	response.ClusterID, response.ControllerID = &image.ClusterID, h.NodeID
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
			if answer.Topic, answer.TopicID, answer.ErrorCode = topic.Topic, topic.TopicID, codeOf(err); r.Version < 12 && topic.Topic == nil {
				answer.Topic = new("")
			}
		case !first(t.ID):
			continue
		default:
			describeTopic(&answer, t)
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
	_, err := h.Controller.Do(ctx, meta.CreateTopic(meta.NewTopic{Name: name, Partitions: h.Partitions, Replicas: 1}))
	if t := h.Replicas.View().Topic(name); t != nil {
		return t, nil
	}
	if errors.Is(err, kerr.InvalidTopicException) || errors.Is(err, kerr.PolicyViolation) {
		return nil, err
	}
	return nil, meta.UnknownTopic(name)
}

func describeTopic(answer *kmsg.MetadataResponseTopic, t *replica.Topic) {
	answer.Topic, answer.TopicID, answer.IsInternal = &t.Name, t.ID, meta.Internal(t.Name)
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		answer.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.InSync,
		}
		if _, err := t.Lead(int32(i), replica.AnyEpoch); err != nil {
			answer.Partitions[i].OfflineReplicas = []int32{p.Leader}
		}
	}
}

func (h *Handler) findCoordinator(client wire.Client, r *kmsg.FindCoordinatorRequest) kmsg.Response {
	const groups, transactions = 0, 1
	found := kmsg.FindCoordinatorResponseCoordinator{NodeID: h.NodeID, Host: h.host(client), Port: h.Port}
	if r.CoordinatorType != groups && r.CoordinatorType != transactions {
		found = kmsg.FindCoordinatorResponseCoordinator{NodeID: -1, Port: -1, ErrorCode: kerr.InvalidRequest.Code}
	}
	return &kmsg.FindCoordinatorResponse{
		ErrorCode: found.ErrorCode, NodeID: found.NodeID, Host: found.Host, Port: found.Port,
		Coordinators: each(r.CoordinatorKeys, func(key *string) kmsg.FindCoordinatorResponseCoordinator {
			found.Key = *key
			return found
		}),
	}
}

func (h *Handler) describeCluster(client wire.Client, r *kmsg.DescribeClusterRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeClusterResponse()
	if r.EndpointType != response.EndpointType {
		response.ErrorCode = kerr.MismatchedEndpointType.Code
		return response
	}
	response.ClusterID, response.ControllerID = h.Replicas.View().Image.ClusterID, h.NodeID
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: h.NodeID, Host: h.host(client), Port: h.Port}}
	if r.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	return response
}
