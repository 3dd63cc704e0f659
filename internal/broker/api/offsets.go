package api

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/storage"
)

// What ListOffsets may ask for in place of a timestamp.
const (
	latest        = -1
	earliest      = -2
	newest        = -3 // from version 7
	earliestLocal = -4 // from version 8
)

var nowhere = storage.Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

func (h *Handler) listOffsets(r *kmsg.ListOffsetsRequest) kmsg.Response {
	view := h.Replicas.View()
	return &kmsg.ListOffsetsResponse{Topics: each(r.Topics, func(t *kmsg.ListOffsetsRequestTopic) kmsg.ListOffsetsResponseTopic {
		return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(part *kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsResponseTopicPartition {
			found := nowhere
			p, err := view.Topic(t.Topic).Lead(part.Partition, part.CurrentLeaderEpoch)
			if err == nil {
				found, err = lookUp(p, r, part.Timestamp)
			}
			return kmsg.ListOffsetsResponseTopicPartition{
				Partition: part.Partition, ErrorCode: journal.Code(err), Offset: found.Offset, Timestamp: found.Timestamp, LeaderEpoch: found.LeaderEpoch,
			}
		})}
	})}
}

func lookUp(p replica.Partition, r *kmsg.ListOffsetsRequest, timestamp int64) (found storage.Found, err error) {
	offsets := p.Offsets()
	end, ok := offsets.End, false
	if r.IsolationLevel == readCommitted {
		end = offsets.LastStable
	}
	switch {
	case !p.Established && timestamp != earliest && timestamp != earliestLocal: // an earlier leader may have given a later one
		if r.Version < 5 {
			return nowhere, kerr.LeaderNotAvailable
		}
		return nowhere, kerr.OffsetNotAvailable
	case timestamp == latest:
		return storage.Found{Offset: end, Timestamp: -1, LeaderEpoch: p.LeaderEpoch}, nil
	case timestamp == earliest || timestamp == earliestLocal && r.Version >= 8:
		if found = (storage.Found{Offset: offsets.Start, Timestamp: -1, LeaderEpoch: p.LeaderEpoch}); offsets.Start < offsets.End {
			found.LeaderEpoch = p.EpochAt(offsets.Start)
		}
		return found, nil
	case timestamp == newest && r.Version >= 7:
		found, ok, err = p.Newest()
	case timestamp < 0:
		err = kerr.UnsupportedVersion
	default:
		found, ok, err = p.OffsetAt(timestamp)
	}
	if !ok || found.Offset >= end {
		found = nowhere
	}
	return found, err
}

func (h *Handler) offsetForLeaderEpoch(r *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	view := h.Replicas.View()
	return &kmsg.OffsetForLeaderEpochResponse{Topics: each(r.Topics, func(t *kmsg.OffsetForLeaderEpochRequestTopic) kmsg.OffsetForLeaderEpochResponseTopic {
		return kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(part *kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochResponseTopicPartition {
			p, err := view.Topic(t.Topic).Lead(part.Partition, part.CurrentLeaderEpoch)
			answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: part.Partition, ErrorCode: journal.Code(err), LeaderEpoch: -1, EndOffset: -1}
			if err == nil {
				answer.LeaderEpoch, answer.EndOffset = p.EpochEnd(part.LeaderEpoch)
			}
			return answer
		})}
	})}
}

// deleteRecords starts all deletions, and then waits for the followers.
func (h *Handler) deleteRecords(ctx context.Context, r *kmsg.DeleteRecordsRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.TimeoutMillis)*time.Millisecond)
	defer cancel()
	view := h.Replicas.View()
	var waits []func()
	response := &kmsg.DeleteRecordsResponse{Topics: each(r.Topics, func(t *kmsg.DeleteRecordsRequestTopic) kmsg.DeleteRecordsResponseTopic {
		answers := make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		for i, part := range t.Partitions {
			topic, start := view.Topic(t.Topic), int64(-1)
			p, err := topic.Lead(part.Partition, replica.AnyEpoch)
			if err == nil {
				start, err = deleteBefore(topic, p, part.Offset)
			}
			waits = append(waits, func() {
				if err == nil {
					start, err = awaitStart(ctx, p, start)
				}
				answers[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, LowWatermark: start, ErrorCode: journal.Code(err)}
			})
		}
		return kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: answers}
	})}
	for _, wait := range waits {
		wait()
	}
	return response
}

func awaitStart(ctx context.Context, p replica.Partition, offset int64) (int64, error) {
	for tick := time.Tick(20 * time.Millisecond); ; {
		if start, err := p.SharedStart(); err != nil || start >= offset {
			return start, err
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return -1, kerr.RequestTimedOut
		}
	}
}

func deleteBefore(t *replica.Topic, p replica.Partition, offset int64) (start int64, err error) {
	end := p.Offsets().End
	if offset == latest {
		offset = end
	}
	switch {
	case !p.Established:
		err = kerr.LeaderNotAvailable
	case meta.Internal(t.Name):
		err = kerr.InvalidTopicException
	case !t.Settings.Delete && t.Settings.Compact:
		err = fmt.Errorf("%w: the topic's cleanup.policy is only compact", kerr.PolicyViolation)
	case offset < 0 || offset > end:
		err = kerr.OffsetOutOfRange
	default:
		err = p.DeleteBefore(offset)
	}
	if err != nil {
		return -1, err
	}
	return p.Offsets().Start, nil
}
