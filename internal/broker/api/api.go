// Package api answers Kafka's requests for one node, a file for each kind.
package api

import (
	"context"
	"errors"
	"maps"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/controller"
	"github.com/weir/weir/internal/broker/group"
	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/txn"
	"github.com/weir/weir/internal/broker/wire"
)

// Handler is a [wire.Handler].
type Handler struct {
	NodeID int32
	// Host and Port are what clients are told to connect to. Without a Host, each
	// is told the one that it used.
	Host string
	Port int32
	Dir  string
	// AutoCreate makes topics on first use. Partitions is how many a topic has by default.
	AutoCreate bool
	Partitions int32

	Controller   *controller.Controller
	Replicas     *replica.Set
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	// Admit is that of the transaction's coordinator, on whichever node.
	Admit func(ctx context.Context, id string, producer int64, epoch int16, add bool, partitions ...journal.TopicPartition) error
	Meter Meter
}

// Meter counts traffic.
type Meter interface {
	Request(kmsg.Key)
	Produced(records, bytes int)
	Fetched(bytes int)
}

// Versions implements [wire.Handler].
func (h *Handler) Versions() map[kmsg.Key][2]int16 {
	versions := map[kmsg.Key][2]int16{
		// Produce works from version 3. Without 0, librdkafka before 2.11 does not compress.
		kmsg.Produce: {0, 13}, kmsg.Fetch: {4, 17}, kmsg.ListOffsets: {1, 8}, kmsg.OffsetForLeaderEpoch: {2, 4},
		kmsg.Metadata: {0, 13}, kmsg.FindCoordinator: {0, 5}, kmsg.DescribeCluster: {0, 2},
		kmsg.CreateTopics: {2, 7}, kmsg.DeleteTopics: {1, 6}, kmsg.CreatePartitions: {0, 3},
		kmsg.DescribeConfigs: {1, 4}, kmsg.AlterConfigs: {0, 2}, kmsg.IncrementalAlterConfigs: {0, 1},
		kmsg.DeleteRecords: {0, 2}, kmsg.DescribeProducers: {0, 0}, kmsg.DescribeLogDirs: {1, 4},
		kmsg.AlterPartitionAssignments: {0, 0}, kmsg.ListPartitionReassignments: {0, 0}, kmsg.DescribeQuorum: {0, 1}, kmsg.UnregisterBroker: {0, 0},
	}
	maps.Copy(versions, group.Versions)
	maps.Copy(versions, txn.Versions)
	return versions
}

// Features tells clients to use the transactions of KIP-890.
func (h *Handler) Features(r *kmsg.ApiVersionsResponse) {
	const name, level = "transaction.version", 2
	r.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: name, MinVersion: level, MaxVersion: level}}
	r.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: name, MinVersionLevel: level, MaxVersionLevel: level}}
	r.FinalizedFeaturesEpoch = 0
}

// Handle implements [wire.Handler].
func (h *Handler) Handle(ctx context.Context, client wire.Client, request kmsg.Request) kmsg.Response {
	h.Meter.Request(kmsg.Key(request.Key()))
	if _, asksQuorum := request.(*kmsg.DescribeQuorumRequest); !h.Replicas.View().Live && !asksQuorum {
		return nil // all that it knows may be out of date, so the client had better try another node
	}
	switch r := request.(type) {
	case *kmsg.FetchRequest:
		return h.fetch(ctx, r)
	case *kmsg.ListOffsetsRequest:
		return h.listOffsets(r)
	case *kmsg.OffsetForLeaderEpochRequest:
		return h.offsetForLeaderEpoch(r)
	case *kmsg.DeleteRecordsRequest:
		return h.deleteRecords(ctx, r)
	case *kmsg.DescribeProducersRequest:
		return h.describeProducers(r)
	case *kmsg.DescribeLogDirsRequest:
		return h.describeLogDirs(r)

	case *kmsg.MetadataRequest:
		return h.metadata(ctx, client, r)
	case *kmsg.FindCoordinatorRequest:
		return h.findCoordinator(client, r)
	case *kmsg.DescribeClusterRequest:
		return h.describeCluster(client, r)

	case *kmsg.DescribeQuorumRequest:
		return h.describeQuorum(r)
	case *kmsg.AlterPartitionAssignmentsRequest:
		return h.reassign(ctx, r)
	case *kmsg.ListPartitionReassignmentsRequest:
		return h.listReassignments(r)
	case *kmsg.UnregisterBrokerRequest:
		return h.unregister(ctx, r)

	case *kmsg.CreateTopicsRequest:
		return h.createTopics(ctx, r)
	case *kmsg.DeleteTopicsRequest:
		return h.deleteTopics(ctx, r)
	case *kmsg.CreatePartitionsRequest:
		return h.createPartitions(ctx, r)
	case *kmsg.DescribeConfigsRequest:
		return h.describeConfigs(r)
	case *kmsg.AlterConfigsRequest:
		return h.alterConfigs(ctx, r)
	case *kmsg.IncrementalAlterConfigsRequest:
		return h.incrementalAlterConfigs(ctx, r)

	case *kmsg.JoinGroupRequest:
		return h.Groups.JoinGroup(ctx, r, group.Client{ID: client.ID, Host: "/" + hostOf(client.Remote)})
	case *kmsg.SyncGroupRequest:
		return h.Groups.SyncGroup(ctx, r)
	case *kmsg.HeartbeatRequest:
		return h.Groups.Heartbeat(ctx, r)
	case *kmsg.LeaveGroupRequest:
		return h.Groups.LeaveGroup(ctx, r)
	case *kmsg.OffsetCommitRequest:
		return h.Groups.OffsetCommit(ctx, r)
	case *kmsg.OffsetFetchRequest:
		return h.Groups.OffsetFetch(ctx, r)
	case *kmsg.TxnOffsetCommitRequest:
		return h.Groups.TxnOffsetCommit(ctx, r)
	case *kmsg.OffsetDeleteRequest:
		return h.Groups.OffsetDelete(ctx, r)
	case *kmsg.DescribeGroupsRequest:
		return h.Groups.DescribeGroups(ctx, r)
	case *kmsg.ListGroupsRequest:
		return h.Groups.ListGroups(ctx, r)
	case *kmsg.DeleteGroupsRequest:
		return h.Groups.DeleteGroups(ctx, r)

	case *kmsg.InitProducerIDRequest:
		return h.Transactions.InitProducerID(ctx, r)
	case *kmsg.AddPartitionsToTxnRequest:
		return h.Transactions.AddPartitionsToTxn(ctx, r)
	case *kmsg.AddOffsetsToTxnRequest:
		return h.Transactions.AddOffsetsToTxn(ctx, r)
	case *kmsg.EndTxnRequest:
		return h.Transactions.EndTxn(ctx, r)
	case *kmsg.DescribeTransactionsRequest:
		return h.Transactions.DescribeTransactions(ctx, r)
	case *kmsg.ListTransactionsRequest:
		return h.Transactions.ListTransactions(ctx, r)
	}
	panic("api: " + kmsg.NameForKey(request.Key()) + " is advertised, but has no handler")
}

func hostOf(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		return tcp.IP.String()
	}
	return "127.0.0.1" // from inside the process
}

// explain returns an error's code, and what it has to say besides.
func explain(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	known, ok := errors.AsType[*kerr.Error](err)
	if !ok {
		return kerr.UnknownServerError.Code, new(err.Error())
	}
	if text := strings.Replace(err.Error(), known.Error()+": ", "", 1); text != known.Error() {
		message = &text
	}
	return known.Code, message
}

// each answers every item of a request.
func each[In, Out any](items []In, answer func(*In) Out) []Out {
	answers := make([]Out, len(items))
	for i := range items {
		answers[i] = answer(&items[i])
	}
	return answers
}

// find returns a topic by its id, for requests of versions that use those, or else
// by its name. A partition of a topic that is not found gives the right error.
func find(view *replica.View, byID bool, id [16]byte, name string) func(index, epoch int32) (*replica.Topic, replica.Partition, error) {
	t := view.Topic(name)
	if byID {
		t = view.TopicByID(id)
	}
	return func(index, epoch int32) (*replica.Topic, replica.Partition, error) {
		if t == nil && byID {
			return nil, replica.Partition{}, kerr.UnknownTopicID
		}
		p, err := t.Lead(index, epoch)
		return t, p, err
	}
}
