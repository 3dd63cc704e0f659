package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

// check returns nil if who is the id's current producer.
func (s state) check(who producer) error {
	switch {
	case s.producer == nobody || who.id != s.id:
		return kerr.InvalidProducerIDMapping
	case who.epoch != s.epoch:
		return kerr.ProducerFenced
	}
	return nil
}

// succeeds reports whether the current producer is the next incarnation of
// who, and who has not been fenced by another.
func (s state) succeeds(who producer) bool {
	if s.formerEpoch < 0 || who.epoch != s.formerEpoch {
		return false
	}
	return who.id == s.id || who.id == s.formerID && who.epoch == lastEpoch
}

// initRequest starts a producer. One that names its present id and epoch is
// recovering from an error (KIP-360); one that names nobody fences all others.
type initRequest struct {
	who     producer
	timeout time.Duration
}

func (r *initRequest) run(m *machine, t *txn, c *call) {
	again := t.succeeds(r.who) && t.phase != ongoing
	if r.who != nobody && t.producer != nobody && r.who != t.producer && !again {
		c.fail(kerr.ProducerFenced)
		return
	}
	if t.phase == ongoing {
		m.prepare(t, prepareAbort, true, func(err error) {
			if err != nil {
				c.fail(err)
				return
			}
			t.waiting = slices.Insert(t.waiting, 0, c)
			m.limitWait(t, c)
		})
		return
	}
	next := t.state
	next.phase, next.timeout, next.started = empty, r.timeout, -1
	then := func(err error) { c.reply(t.producer, err) }
	switch {
	case again:
	case t.producer == nobody || t.epoch >= lastEpoch:
		next.formerID, next.formerEpoch = t.id, min(t.epoch, r.who.epoch)
		m.changeWithNewID(t, func(id int64) state {
			next.producer = producer{id, 0}
			return next
		}, then)
		return
	default:
		next.epoch, next.formerEpoch = t.epoch+1, r.who.epoch
	}
	m.change(t, next, then)
}

// addRequest adds partitions to the transaction, and starts one if need be.
type addRequest struct {
	who        producer
	partitions []journal.TopicPartition
	bumping    bool
}

func (r *addRequest) run(m *machine, t *txn, c *call) {
	if err := t.check(r.who); err != nil {
		c.fail(err)
		return
	}
	if t.phase == ongoing && !slices.ContainsFunc(r.partitions, func(p journal.TopicPartition) bool { return !t.has(p) }) {
		c.reply(t.producer, nil)
		return
	}
	next := t.state
	if t.phase != ongoing {
		next.phase, next.started = ongoing, m.Now.UnixMilli()
	}
	next.bumping = r.bumping
	next.partitions = slices.Concat(t.partitions, r.partitions)
	// The adds next in line share this write, and find their work done.
	for _, other := range t.waiting {
		add, ok := other.request.(*addRequest)
		if !ok || add.who != r.who {
			break
		}
		next.partitions = append(next.partitions, add.partitions...)
	}
	slices.SortFunc(next.partitions, journal.Compare)
	next.partitions = slices.Compact(next.partitions)
	m.change(t, next, func(err error) { c.reply(t.producer, err) })
}

// verifyRequest asks whether a partition is in the ongoing transaction.
type verifyRequest struct {
	who       producer
	partition journal.TopicPartition
}

func (r *verifyRequest) run(_ *machine, t *txn, c *call) {
	err := t.check(r.who)
	if err == nil && !t.has(r.partition) {
		err = kerr.InvalidTxnState
	}
	c.reply(t.producer, err)
}

// endRequest commits or aborts.
type endRequest struct {
	who     producer
	commit  bool
	bumping bool
}

func (r *endRequest) run(m *machine, t *txn, c *call) {
	prepared, complete := prepareAbort, completeAbort
	if r.commit {
		prepared, complete = prepareCommit, completeCommit
	}
	err := t.check(r.who)
	retry := err == nil
	if r.bumping {
		retry = t.succeeds(r.who)
	}
	switch {
	case retry && t.phase == complete:
		c.reply(t.producer, nil)
	case retry && (t.phase == completeCommit || t.phase == completeAbort):
		c.fail(kerr.InvalidTxnState)
	case err != nil:
		c.fail(err)
	// A bumping producer cannot know whether its first write started the
	// transaction, so it may abort one that never began.
	case t.phase == ongoing, r.bumping && !r.commit:
		m.prepare(t, prepared, r.bumping, func(err error) {
			if err != nil {
				c.fail(err)
				return
			}
			t.ender = c
			// The outcome is durable, so slow markers are no reason to fail.
			m.After(&c.patience, patience, func() {
				t.ender = nil
				c.reply(t.completed().producer, nil)
			})
		})
	default:
		c.fail(kerr.InvalidTxnState)
	}
}

// prepare decides the transaction's outcome. With bump, the markers carry a
// higher epoch, and so fence every write of this transaction that comes late.
func (m *machine) prepare(t *txn, phase kmsg.TransactionState, bump bool, then func(error)) {
	next := t.state
	next.phase, next.bumping, next.formerEpoch = phase, bump, -1
	if t.phase != ongoing {
		next.started = m.Now.UnixMilli()
	}
	if bump {
		next.epoch, next.formerEpoch = t.epoch+1, t.epoch
	}
	if next.epoch <= lastEpoch {
		m.change(t, next, then)
		return
	}
	m.changeWithNewID(t, func(id int64) state {
		next.nextID = id
		return next
	}, then)
}
