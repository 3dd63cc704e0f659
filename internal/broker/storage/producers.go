package storage

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/batch"
)

// producerExpiry is how long a log remembers a producer that has no open
// transaction and appends nothing.
const producerExpiry = 24 * time.Hour

type producer struct {
	ID               int64
	Epoch            int16
	CoordinatorEpoch int32
	Transaction      int64 // The first offset of the open transaction, or -1.
	LastOffset       int64
	LastTimestamp    int64
	Seen             int64 // By this machine's clock, since records may be years old.
	Marked           int64 // The timestamp of its last marker.
	Count            uint8
	Sent             [5]sent // The first Count are this epoch's last batches, newest first.
}

type sent struct {
	First, Last       int32
	Offset, Timestamp int64
}

func newProducer(id int64) producer {
	return producer{ID: id, Epoch: -1, CoordinatorEpoch: -1, Transaction: -1}
}

// Sequences wrap from the largest int32 to 0.
func addSequence(sequence int32, n int64) int32 { return int32((int64(sequence) + n) & math.MaxInt32) }

func lastSequence(b batch.Batch) int32 {
	return addSequence(b.BaseSequence(), b.LastOffset()-b.BaseOffset())
}

func (p *producer) apply(b batch.Batch, now int64) {
	if b.ProducerEpoch() != p.Epoch {
		p.Epoch, p.Count = b.ProducerEpoch(), 0
	}
	p.LastOffset, p.LastTimestamp, p.Seen = b.LastOffset(), b.MaxTimestamp(), now
	if b.Control() {
		p.Transaction, p.CoordinatorEpoch, p.Marked = -1, b.CoordinatorEpoch(), b.BaseTimestamp()
		return
	}
	if b.Transactional() && p.Transaction < 0 {
		p.Transaction = b.BaseOffset()
	}
	if b.BaseSequence() >= 0 {
		copy(p.Sent[1:], p.Sent[:])
		p.Sent[0] = sent{b.BaseSequence(), lastSequence(b), b.BaseOffset(), appendTime(b)}
		p.Count = min(p.Count+1, uint8(len(p.Sent)))
	}
}

func (p *producer) duplicate(b batch.Batch) (Appended, bool) {
	if b.ProducerEpoch() == p.Epoch {
		for _, s := range p.Sent[:p.Count] {
			if s.First == b.BaseSequence() && s.Last == lastSequence(b) {
				return Appended{s.Offset, s.Timestamp}, true
			}
		}
	}
	return Appended{}, false
}

// producer returns a producer as the queued appends will leave it.
func (l *Log) producer(id int64) producer {
	if p, ok := l.ahead[id]; ok {
		return p
	}
	if p, ok := l.producers[id]; ok {
		return p
	}
	return newProducer(id)
}

// admit returns why p may not append b, which is no duplicate.
func (l *Log) admit(p *producer, b batch.Batch, o AppendOptions) error {
	switch {
	case b.ProducerEpoch() < p.Epoch:
		return fmt.Errorf("%w: producer %d is at epoch %d, not %d", kerr.InvalidProducerEpoch, p.ID, p.Epoch, b.ProducerEpoch())
	case b.Control() && b.CoordinatorEpoch() < p.CoordinatorEpoch:
		return fmt.Errorf("%w: producer %d has a marker from coordinator epoch %d", kerr.TransactionCoordinatorFenced, p.ID, p.CoordinatorEpoch)
	case b.Transactional() && !b.Control() && (o.FromClient || o.Guard.taken) && l.marked[p.ID] > o.Guard.markers:
		return fmt.Errorf("%w: the transaction of producer %d has ended", kerr.InvalidTxnState, p.ID)
	}
	if want, free := l.expected(p, b.ProducerEpoch()); o.FromClient && !free && b.BaseSequence() != want {
		return fmt.Errorf("%w: producer %d sent sequence %d, and the next is %d", kerr.OutOfOrderSequenceNumber, p.ID, b.BaseSequence(), want)
	}
	if !b.Transactional() && p.Transaction >= 0 {
		return fmt.Errorf("%w: producer %d has an open transaction, and the batch is not part of it", kerr.InvalidTxnState, p.ID)
	}
	return nil
}

// expected returns p's next sequence. A producer that the log does not know
// may have expired, so it starts where it likes.
func (l *Log) expected(p *producer, epoch int16) (sequence int32, free bool) {
	if p.Epoch < 0 {
		r, ok := l.refused[p.ID]
		return r.sequence, !ok || r.epoch != epoch
	}
	if epoch != p.Epoch || p.Count == 0 {
		return 0, false
	}
	return addSequence(p.Sent[0].Last, 1), false
}

type refusal struct {
	epoch    int16
	sequence int32
	at       int64
}

// Refused tells the log of a client's batch that was answered with an error
// that the client will retry. If it was the producer's first, the batches in
// flight behind it are then refused too, and cannot overtake it.
func (l *Log) Refused(b batch.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refuse(b)
}

func (l *Log) refuse(b batch.Batch) {
	id := b.ProducerID()
	if id < 0 || b.BaseSequence() < 0 || l.producer(id).Epoch >= 0 {
		return
	}
	if r, ok := l.refused[id]; !ok || r.epoch < b.ProducerEpoch() || r.epoch == b.ProducerEpoch() && r.sequence > b.BaseSequence() {
		put(&l.refused, id, refusal{b.ProducerEpoch(), b.BaseSequence(), time.Now().UnixMilli()})
	}
}

// Guard ties a transactional batch to the moment before the coordinator was
// asked about it. The zero Guard is as old as the open log.
type Guard struct {
	// Ongoing says that the producer has an open transaction here at that
	// epoch, so the coordinator need not be asked.
	Ongoing bool

	taken   bool
	markers uint64
}

// Guard returns a guard that the producer's next marker makes void.
func (l *Log) Guard(producerID int64, epoch int16) Guard {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producer(producerID)
	// A queued first batch may yet fail, but the coordinator has allowed it.
	return Guard{Ongoing: p.Transaction >= 0 && p.Epoch == epoch, taken: true, markers: l.markers}
}

// Producer is a row of DescribeProducers. LastSequence, CoordinatorEpoch and
// TransactionStart are -1 if there is none.
type Producer struct {
	ID                              int64
	Epoch                           int16
	LastSequence, CoordinatorEpoch  int32
	LastTimestamp, TransactionStart int64
}

// Producers returns the producers that the log remembers, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]Producer, 0, len(l.producers))
	for _, p := range l.producers {
		sequence := int32(-1)
		if p.Count > 0 {
			sequence = p.Sent[0].Last
		}
		all = append(all, Producer{p.ID, p.Epoch, sequence, p.CoordinatorEpoch, p.LastTimestamp, p.Transaction})
	}
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (l *Log) expireProducers(now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := now - producerExpiry.Milliseconds()
	for id, p := range l.producers {
		if _, queued := l.ahead[id]; p.Seen <= limit && p.Transaction < 0 && !queued {
			delete(l.producers, id)
			delete(l.marked, id)
			l.stale = true
		}
	}
	maps.DeleteFunc(l.refused, func(_ int64, r refusal) bool { return r.at <= limit })
}
