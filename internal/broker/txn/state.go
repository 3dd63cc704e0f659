package txn

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/journal"
)

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort

	// lastEpoch is the highest that a client gets. The one above is for the
	// markers that fence it.
	lastEpoch = math.MaxInt16 - 1

	valueVersion = 1
)

type producer struct {
	id    int64
	epoch int16
}

var nobody = producer{-1, -1}

// state is what the log holds for one transactional id. It is a value: a
// change makes a new one, which counts once it is durable.
type state struct {
	producer
	// formerID and nextID stand either side of a change of producer id, which
	// comes when the epochs run out. They are -1 otherwise.
	formerID, nextID int64
	// formerEpoch is the epoch of a producer that may still ask for the current
	// one, because it missed the answer or timed out; or -1.
	formerEpoch int16
	// bumping is set if each end of a transaction raises the epoch (KIP-890).
	bumping          bool
	phase            kmsg.TransactionState
	partitions       []journal.TopicPartition // sorted
	timeout          time.Duration
	started, updated int64 // Unix milliseconds
}

var unused = state{producer: nobody, formerID: -1, nextID: -1, formerEpoch: -1, started: -1}

func (s state) prepared() bool { return s.phase == prepareCommit || s.phase == prepareAbort }

func (s state) has(p journal.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(s.partitions, p, journal.Compare)
	return found
}

// completed returns what a prepared state becomes once its markers are written.
func (s state) completed() state {
	if s.phase == prepareCommit {
		s.phase = completeCommit
	} else {
		s.phase = completeAbort
	}
	if s.nextID >= 0 {
		s.producer, s.formerID, s.nextID = producer{s.nextID, 0}, s.id, -1
	}
	s.partitions = nil
	return s
}

func (s state) topics() (topics []kmsg.TxnMetadataValueTopic) {
	for _, p := range s.partitions {
		if len(topics) == 0 || topics[len(topics)-1].Topic != p.Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Partition)
	}
	return topics
}

// encode returns the batch that saves s, or a tombstone if s is unused.
func encode(id string, s state, now time.Time) batch.Batch {
	key := kmsg.TxnMetadataKey{TransactionalID: id}
	record := batch.Record{Timestamp: now.UnixMilli(), Key: key.AppendTo(nil)}
	if s.producer != nobody {
		v := kmsg.NewTxnMetadataValue()
		v.Version = valueVersion
		v.ProducerID, v.ProducerEpoch = s.id, s.epoch
		v.PreviousProducerID, v.NextProducerID = s.formerID, s.nextID
		v.TimeoutMillis = int32(s.timeout.Milliseconds())
		v.State, v.Topics = s.phase, s.topics()
		v.StartTimestamp, v.LastUpdateTimestamp = s.started, s.updated
		if s.bumping {
			v.ClientTransactionVersion = 2
		}
		if s.formerEpoch >= 0 {
			journal.SetExtra(&v.UnknownTags, int64(s.formerEpoch))
		}
		record.Value = v.AppendTo(nil)
	}
	return batch.Build(batch.NoProducer, []batch.Record{record})
}

func decode(r batch.Record) (id string, s state, err error) {
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(r.Key); err != nil {
		return "", unused, fmt.Errorf("read a key: %w", err)
	}
	id = key.TransactionalID
	v := kmsg.NewTxnMetadataValue()
	if r.Value != nil {
		err = v.ReadFrom(r.Value)
	}
	switch {
	case key.Version != 0 || v.Version > valueVersion:
		return id, unused, fmt.Errorf("key version %d with value version %d is unknown; use the release that wrote it", key.Version, v.Version)
	case err != nil:
		return id, unused, fmt.Errorf("read transaction %q: %w", id, err)
	case r.Value == nil:
		return id, unused, nil
	}
	s = state{
		producer:    producer{v.ProducerID, v.ProducerEpoch},
		formerID:    v.PreviousProducerID,
		nextID:      v.NextProducerID,
		formerEpoch: int16(journal.Extra(&v.UnknownTags, -1)),
		bumping:     v.ClientTransactionVersion >= 2,
		phase:       v.State,
		timeout:     time.Duration(v.TimeoutMillis) * time.Millisecond,
		started:     v.StartTimestamp,
		updated:     v.LastUpdateTimestamp,
	}
	for _, topic := range v.Topics {
		for _, p := range topic.Partitions {
			s.partitions = append(s.partitions, journal.TopicPartition{Topic: topic.Topic, Partition: p})
		}
	}
	slices.SortFunc(s.partitions, journal.Compare)
	return id, s, nil
}
