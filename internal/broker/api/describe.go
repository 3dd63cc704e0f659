package api

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/storage"
)

func (h *Handler) describeProducers(r *kmsg.DescribeProducersRequest) kmsg.Response {
	view, first := h.Replicas.View(), journal.Once[*storage.Log]()
	return &kmsg.DescribeProducersResponse{Topics: each(r.Topics, func(t *kmsg.DescribeProducersRequestTopic) kmsg.DescribeProducersResponseTopic {
		return kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index *int32) kmsg.DescribeProducersResponseTopicPartition {
			p, err := view.Topic(t.Topic).Lead(*index, replica.AnyEpoch)
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: *index}
			if answer.ErrorCode, answer.ErrorMessage = explain(err); err == nil && first(p.Log) {
				answer.ActiveProducers = each(p.Producers(), activeProducer)
			}
			return answer
		})}
	})}
}

func activeProducer(p *storage.Producer) kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	return kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
		ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
		CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
	}
}

func (h *Handler) describeLogDirs(r *kmsg.DescribeLogDirsRequest) kmsg.Response {
	wanted := map[string]map[int32]bool{}
	for _, t := range r.Topics {
		wanted[t.Topic] = map[int32]bool{}
		for _, index := range t.Partitions {
			wanted[t.Topic][index] = true
		}
	}
	sizes := map[string][]kmsg.DescribeLogDirsResponseDirTopicPartition{}
	h.Replicas.View().Each(func(t *replica.Topic, index int32, log *storage.Log) {
		if r.Topics == nil || wanted[t.Name][index] {
			sizes[t.Name] = append(sizes[t.Name], kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: log.Size()})
		}
	})
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir, dir.Topics = h.Dir, each(slices.Sorted(maps.Keys(sizes)), func(name *string) kmsg.DescribeLogDirsResponseDirTopic {
		return kmsg.DescribeLogDirsResponseDirTopic{Topic: *name, Partitions: sizes[*name]}
	})
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}
}
