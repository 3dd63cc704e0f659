package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// direct sends each request once, to one broker, and waits for a limited time.
type direct struct{ *kgo.Broker }

func (d direct) Request(ctx context.Context, r kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return d.Broker.Request(ctx, r)
}

func offered(ctx context.Context, broker kmsg.Requestor) (map[kmsg.Key]bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "weir", "1"
	answer, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	keys := map[kmsg.Key]bool{}
	for _, k := range answer.ApiKeys {
		keys[kmsg.Key(k.ApiKey)] = true
	}
	return keys, kerr.ErrorForCode(answer.ErrorCode)
}

func (a *Admin) ask(ctx context.Context, address string) (Cluster, error) {
	client, err := a.client(address)
	if err != nil {
		return Cluster{}, err
	}
	s := survey{Cluster{asked: address, Controller: None}, client, direct{client.SeedBrokers()[0]}, map[int32]*Node{}}
	offers, err := offered(ctx, s.broker)
	if err != nil {
		return Cluster{}, err
	}
	var silence error // of the quorum
	if offers[kmsg.DescribeQuorum] {
		if silence = s.quorum(ctx); Lasting(silence) {
			return Cluster{}, silence
		}
	}
	if silence != nil { // Kafka holds the request for want of a controller, and the connection with it
		client.Close()
		delete(a.clients, address)
		if client, err = a.client(address); err != nil {
			return Cluster{}, err
		}
		s.broker = direct{client.SeedBrokers()[0]}
	}
	// A node of Weir that is out of touch answers nothing else.
	if err := s.placement(ctx, offers); err != nil && (Lasting(err) || silence != nil || !offers[kmsg.DescribeQuorum]) {
		return Cluster{}, err
	}
	for _, id := range slices.Sorted(maps.Keys(s.found)) {
		s.Nodes = append(s.Nodes, *s.found[id])
	}
	return s.Cluster, nil
}

// survey gathers one broker's answers.
type survey struct {
	Cluster
	client *kgo.Client
	broker direct
	found  map[int32]*Node
}

func (s *survey) node(id int32) *Node {
	if s.found[id] == nil {
		s.found[id] = &Node{ID: id}
	}
	return s.found[id]
}

func (s *survey) quorum(ctx context.Context) error {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	answer, err := request.RequestWith(ctx, s.broker)
	switch {
	case err != nil:
		return err
	case answer.ErrorCode != 0:
		return kerr.ErrorForCode(answer.ErrorCode)
	case len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1:
		return errors.New("it describes no quorum")
	}
	q := answer.Topics[0].Partitions[0]
	if q.ErrorCode != 0 {
		return kerr.ErrorForCode(q.ErrorCode)
	}
	// Weir gives no offset for a member that it does not hear. Kafka gives the time when it last did.
	const silent = 10 * time.Second
	var now int64
	for _, member := range q.CurrentVoters {
		now = max(now, member.LastFetchTimestamp)
	}
	for i, member := range slices.Concat(q.Observers, q.CurrentVoters) {
		n := s.node(member.ReplicaID)
		if n.Role = voter; i < len(q.Observers) {
			n.Role = learner
		}
		n.Up = member.LogEndOffset >= 0 && now-member.LastFetchTimestamp < silent.Milliseconds()
	}
	s.Controller = q.LeaderID
	return nil
}

func (s *survey) placement(ctx context.Context, offers map[kmsg.Key]bool) error {
	// Moves come first: one that ends in between must not leave its old and new replicas looking settled.
	var moves map[Place]kmsg.ListPartitionReassignmentsResponseTopicPartition
	var err error
	if s.Controller != None {
		moves, err = listMoves(ctx, s.broker)
	} else if !offers[kmsg.DescribeQuorum] && offers[kmsg.ListPartitionReassignments] {
		moves, err = listMoves(ctx, s.client) // without a quorum of its own, only the controller knows them
	}
	if err != nil {
		return err
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.broker)
	if err != nil {
		return err
	}
	brokers, err := s.brokers(ctx, metadata, offers)
	if err != nil {
		return err
	}
	if !offers[kmsg.DescribeQuorum] {
		s.Controller = metadata.ControllerID
	}
	for _, b := range brokers {
		n := s.node(b.NodeID)
		// It takes a controller to fence a node.
		n.Up = !b.IsFenced && (n.Up || n.Role == "" || s.Controller != None)
		n.Address, n.Rack, n.broker = net.JoinHostPort(b.Host, fmt.Sprint(b.Port)), text(b.Rack), true
	}
	s.ID, s.Partitions = text(metadata.ClusterID), []Partition{}
	for _, t := range metadata.Topics {
		for _, found := range t.Partitions {
			p := Partition{Place: Place{text(t.Topic), found.Partition}, Leader: found.Leader, Replicas: found.Replicas, InSync: append([]int32{}, found.ISR...)}
			if m, moving := moves[p.Place]; moving {
				p.Target, p.adding = without(m.Replicas, m.RemovingReplicas...), len(m.AddingReplicas)
			}
			s.add(p)
		}
	}
	slices.SortFunc(s.Partitions, func(a, b Partition) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index)) })
	return nil
}

func (s *survey) add(p Partition) {
	s.Partitions = append(s.Partitions, p)
	for _, id := range p.Replicas {
		n := s.node(id)
		n.Up, n.broker = n.Up && n.broker, true // some Kafkas do not list the brokers that are down
		if n.Keeps++; id == p.Leader {
			n.Leads++
		}
	}
}

func listMoves(ctx context.Context, broker kmsg.Requestor) (map[Place]kmsg.ListPartitionReassignmentsResponseTopicPartition, error) {
	answer, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	moves := map[Place]kmsg.ListPartitionReassignmentsResponseTopicPartition{}
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			moves[Place{t.Topic, p.Partition}] = p
		}
	}
	return moves, kerr.ErrorForCode(answer.ErrorCode)
}

// brokers includes those that are fenced, if the broker can list them.
func (s *survey) brokers(ctx context.Context, metadata *kmsg.MetadataResponse, offers map[kmsg.Key]bool) (all []kmsg.DescribeClusterResponseBroker, _ error) {
	if !offers[kmsg.DescribeCluster] {
		for _, b := range metadata.Brokers {
			all = append(all, kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
		}
		return all, nil
	}
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	answer, err := request.RequestWith(ctx, s.broker)
	if err != nil {
		return nil, err
	}
	return answer.Brokers, kerr.ErrorForCode(answer.ErrorCode)
}

func text(s *string) string { return *cmp.Or(s, new("")) }
