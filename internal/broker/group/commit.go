package group

import (
	"context"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
)

// errGuardBroken makes a transactional commit ask to be admitted again.
var errGuardBroken = errors.New("a marker overtook the commit")

// maxCommit bounds the names and metadata in one commit's records, each of which
// repeats the group's name.
const maxCommit = 4 << 20

// A commit is the part that OffsetCommit and TxnOffsetCommit have in common.
type commit struct {
	group string
	claim
	by        batch.Producer
	retention int64 // milliseconds, or -1
	changes   []change
	// codes point at the response's code for each partition that exists.
	codes []*int16
}

// add takes one partition of the request.
func (c *Coordinator) add(to *commit, topic string, partition int32, o offset, metadata *string, code *int16) {
	id, partitions, ok := c.config.Topic(topic)
	if !ok || partition < 0 || partition >= partitions {
		*code = kerr.UnknownTopicOrPartition.Code
		return
	}
	to.codes = append(to.codes, code)
	if metadata != nil {
		if len(*metadata) > MaxOffsetMetadata && utf8.RuneCountInString(*metadata) > MaxOffsetMetadata {
			*code = kerr.OffsetMetadataTooLarge.Code
			return
		}
		o.metadata = *metadata
	}
	o.topicID = id
	to.changes = append(to.changes, change{journal.TopicPartition{Topic: topic, Partition: partition}, &o})
}

func (c *commit) finish(err error) {
	if err != nil {
		for _, code := range c.codes {
			*code = journal.Code(err)
		}
	}
}

// OffsetCommit saves offsets, and answers once they are durable.
func (c *Coordinator) OffsetCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	cm := &commit{group: req.Group, claim: claim{req.MemberID, req.InstanceID, req.Generation}, by: batch.NoProducer, retention: -1}
	if req.Version <= 4 {
		cm.retention = req.RetentionTimeMillis
	}
	resp := &kmsg.OffsetCommitResponse{Version: req.Version}
	for _, topic := range req.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			if req.Version < 6 {
				p.LeaderEpoch = -1
			}
			answers[i].Partition = p.Partition
			c.add(cm, topic.Topic, p.Partition, offset{at: p.Offset, leaderEpoch: p.LeaderEpoch}, p.Metadata, &answers[i].ErrorCode)
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	switch {
	case len(cm.codes) == 0:
	case len(req.Group) > journal.MaxName: // the empty name is allowed here, as in Kafka
		cm.finish(kerr.InvalidGroupID)
	default:
		err := c.shards.Await(ctx, c.shards.For(req.Group), func(m *machine, reply func(error)) { m.commit(cm, reply) })
		if errors.Is(err, kerr.GroupIDNotFound) && req.Version < 9 {
			err = kerr.IllegalGeneration
		}
		cm.finish(err)
	}
	return resp
}

// TxnOffsetCommit saves offsets that count once their transaction commits.
func (c *Coordinator) TxnOffsetCommit(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	cm := &commit{
		group: req.Group, claim: claim{generation: -1}, retention: -1,
		by: batch.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch, Sequence: -1, Transactional: true},
	}
	if req.Version >= 3 {
		cm.claim = claim{req.MemberID, req.InstanceID, req.Generation}
	}
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version}
	for _, topic := range req.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			if req.Version < 2 {
				p.LeaderEpoch = -1
			}
			answers[i].Partition = p.Partition
			c.add(cm, topic.Topic, p.Partition, offset{at: p.Offset, leaderEpoch: p.LeaderEpoch}, p.Metadata, &answers[i].ErrorCode)
		}
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	if len(cm.codes) == 0 {
		return resp
	}
	err := checkName(req.Group)
	if err == nil {
		err = errGuardBroken
	}
	for errors.Is(err, errGuardBroken) {
		err = c.commitGuarded(ctx, cm, req.TransactionalID, req.Version >= 5)
	}
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		err = kerr.IllegalGeneration
	case errors.Is(err, kerr.InvalidTxnState) && req.Version >= 4:
		err = kerr.TransactionAbortable
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.ConcurrentTransactions):
		err = kerr.CoordinatorNotAvailable
	}
	cm.finish(err)
	return resp
}

func (c *Coordinator) commitGuarded(ctx context.Context, cm *commit, transactionalID string, add bool) error {
	partition, g := c.shards.For(cm.group), &guard{producerID: cm.by.ID}
	if err := c.shards.Do(partition, func(m *machine) error { m.guards[g] = true; return nil }); err != nil {
		return err
	}
	refusal := c.config.Admit(ctx, transactionalID, cm.by.ID, cm.by.Epoch, partition, add)
	return c.shards.Await(ctx, partition, func(m *machine, reply func(error)) {
		// A machine that was loaded meanwhile does not know the guard.
		stands := m.guards[g] && !g.broken
		delete(m.guards, g)
		switch {
		case refusal != nil:
			reply(refusal)
		case !stands:
			reply(errGuardBroken)
		default:
			m.commit(cm, reply)
		}
	})
}

func (m *machine) commit(c *commit, reply func(error)) {
	if c.generation >= 0 && m.groups[c.group] == nil {
		reply(kerr.GroupIDNotFound)
		return
	}
	size := 0
	for _, ch := range c.changes {
		size += len(c.group) + len(ch.Topic) + len(ch.offset.metadata)
	}
	if size > maxCommit {
		reply(kerr.InvalidCommitOffsetSize)
		return
	}
	g := m.group(c.group)
	if err := m.mayCommit(g, c); err != nil {
		reply(err)
		return
	}
	now := m.Now.UnixMilli()
	for _, ch := range c.changes {
		if ch.offset.committed = now; c.retention >= 0 {
			ch.offset.expires = now + min(c.retention, math.MaxInt64/2)
		}
	}
	m.change(g, c.by, c.changes, nil, func(err error) {
		if err != nil || len(c.changes) == 0 {
			m.forget(g)
		}
		reply(err)
	})
}

func (m *machine) mayCommit(g *group, c *commit) error {
	if c.generation < 0 {
		// Transactional producers older than KIP-447 name no member.
		if g.phase == empty || c.by.Transactional && c.member == "" && c.instance == nil {
			return nil
		}
	}
	mem, err := g.check(c.claim)
	switch {
	case err != nil || c.by.Transactional:
		return err
	case g.phase == syncing:
		return kerr.RebalanceInProgress
	}
	m.touch(g, mem)
	return nil
}
