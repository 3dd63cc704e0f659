package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
	"github.com/weir/weir/internal/broker/storage"
	"github.com/weir/weir/internal/broker/wire"
)

const (
	mostFetched = 55 << 20 // as in Kafka
	// longestWait bounds how long a client that has gone keeps its connection's place.
	longestWait   = 5 * time.Minute
	readCommitted = 1
)

// fetch opens no sessions, which the protocol allows: each request is a full one.
func (h *Handler) fetch(ctx context.Context, r *kmsg.FetchRequest) kmsg.Response {
	if r.SessionEpoch > 0 {
		return &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}
	}
	f := h.read(r)
	if !f.enough(r) && r.MaxWaitMillis > 0 {
		changed := make(chan struct{}, 1)
		for _, log := range f.logs {
			log.Watch(changed)
			defer log.Unwatch(changed)
		}
		timeout := time.NewTimer(min(time.Duration(r.MaxWaitMillis)*time.Millisecond, longestWait))
		defer timeout.Stop()
		for waiting := true; waiting; {
			// The first read finds what came before the watch began.
			f.Release()
			if f = h.read(r); f.enough(r) {
				break
			}
			select {
			case <-changed:
			case <-timeout.C:
				waiting = false
			case <-ctx.Done():
				waiting = false
			}
		}
	}
	h.Meter.Fetched(f.bytes)
	return &f.Fetched
}

// reading is what a fetch finds at one moment.
type reading struct {
	wire.Fetched
	logs   []*storage.Log
	bytes  int
	failed bool
}

func (f *reading) enough(r *kmsg.FetchRequest) bool {
	return f.failed || f.bytes >= int(r.MinBytes) || len(f.logs) == 0
}

func (h *Handler) read(r *kmsg.FetchRequest) *reading {
	view, f := h.Replicas.View(), new(reading)
	var held []storage.Slice
	f.Release = func() {
		for i := range held {
			held[i].Close()
		}
	}
	room := min(int(r.MaxBytes), mostFetched)
	f.FetchResponse = &kmsg.FetchResponse{Topics: each(r.Topics, func(t *kmsg.FetchRequestTopic) kmsg.FetchResponseTopic {
		lead := find(view, r.Version >= 13, t.TopicID, t.Topic)
		return kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(part *kmsg.FetchRequestTopicPartition) kmsg.FetchResponseTopicPartition {
			answer := kmsg.NewFetchResponseTopicPartition()
			answer.Partition, answer.HighWatermark = part.Partition, -1
			f.Records = append(f.Records, nil)
			var slice storage.Slice
			_, p, err := lead(part.Partition, part.CurrentLeaderEpoch)
			if err == nil {
				// The first batch is returned whatever its size, so that a reader always gets on.
				slice, err = p.Read(part.FetchOffset, max(min(int(part.PartitionMaxBytes), room-f.bytes), 0), f.bytes == 0, r.IsolationLevel == readCommitted)
			}
			if err != nil {
				answer.ErrorCode, f.failed = journal.Code(err), true
				return answer
			}
			answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = slice.End, slice.LastStable, slice.Start
			if r.IsolationLevel == readCommitted {
				answer.AbortedTransactions = each(slice.Aborted, func(a *storage.Aborted) kmsg.FetchResponseTopicPartitionAbortedTransaction {
					return kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset}
				})
			}
			if f.logs = append(f.logs, p.Log); slice.Len() > 0 {
				held = append(held, slice)
				f.Records[len(f.Records)-1], f.bytes = &held[len(held)-1], f.bytes+slice.Len()
			}
			return answer
		})}
	})}
	return f
}
