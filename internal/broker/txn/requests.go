package txn

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

// code returns the code of err for a client that may predate PRODUCER_FENCED.
func code(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return journal.Code(err)
}

// InitProducerID gives a producer its id and epoch. It aborts the open
// transaction of an earlier producer with the same transactional id.
func (c *Coordinator) InitProducerID(ctx context.Context, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	who, err := c.initProducer(ctx, req)
	return &kmsg.InitProducerIDResponse{Version: req.Version, ErrorCode: code(err, req.Version >= 4), ProducerID: who.id, ProducerEpoch: who.epoch}
}

func (c *Coordinator) initProducer(ctx context.Context, req *kmsg.InitProducerIDRequest) (producer, error) {
	r := &initRequest{nobody, time.Duration(req.TransactionTimeoutMillis) * time.Millisecond}
	if req.Version >= 3 {
		r.who = producer{req.ProducerID, req.ProducerEpoch}
	}
	switch {
	case (r.who.id == -1) != (r.who.epoch == -1):
		return nobody, kerr.InvalidRequest
	case req.TransactionalID == nil:
		id, err := c.config.NextProducerID(ctx)
		if err != nil {
			c.config.Log.Warn("cannot get a producer id", "error", err)
			return nobody, kerr.CoordinatorLoadInProgress
		}
		return producer{id, 0}, nil
	case *req.TransactionalID != "" && (r.timeout <= 0 || r.timeout > MaxTimeout):
		return nobody, kerr.InvalidTransactionTimeout
	}
	return c.ask(ctx, *req.TransactionalID, r)
}

// AddPartitionsToTxn adds all of the partitions, or none.
func (c *Coordinator) AddPartitionsToTxn(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	r := &addRequest{who: producer{req.ProducerID, req.ProducerEpoch}}
	resp := &kmsg.AddPartitionsToTxnResponse{Version: req.Version}
	var err error
	for _, topic := range req.Topics {
		name := topic.Topic
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: name}
		for _, number := range topic.Partitions {
			answer := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: number}
			p := journal.TopicPartition{Topic: name, Partition: number}
			if !c.config.Exists(p) {
				answer.ErrorCode, err = kerr.UnknownTopicOrPartition.Code, kerr.OperationNotAttempted
			}
			r.partitions = append(r.partitions, p)
			result.Partitions = append(result.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, result)
	}
	if err == nil {
		_, err = c.ask(ctx, req.TransactionalID, r)
	}
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.ErrorCode == 0 {
				p.ErrorCode = code(err, req.Version >= 2)
			}
		}
	}
	return resp
}

// AddOffsetsToTxn adds the partition that holds a group's offsets.
func (c *Coordinator) AddOffsetsToTxn(ctx context.Context, req *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	_, err := c.ask(ctx, req.TransactionalID, &addRequest{
		who:        producer{req.ProducerID, req.ProducerEpoch},
		partitions: []journal.TopicPartition{c.config.OffsetsPartition(req.Group)},
	})
	return &kmsg.AddOffsetsToTxnResponse{Version: req.Version, ErrorCode: code(err, req.Version >= 2)}
}

// EndTxn commits or aborts. It answers once the markers are durable, so that
// the next read sees the result; if they are slow, once the outcome is.
func (c *Coordinator) EndTxn(ctx context.Context, req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	who, err := c.ask(ctx, req.TransactionalID, &endRequest{producer{req.ProducerID, req.ProducerEpoch}, req.Commit, req.Version >= 5})
	return &kmsg.EndTxnResponse{Version: req.Version, ErrorCode: code(err, req.Version >= 2), ProducerID: who.id, ProducerEpoch: who.epoch}
}
