// Package tracker keeps count of one lane's batches, which finish in any order.
package tracker

import "iter"

// Tracker holds the batches of one epoch of a lane, oldest first.
//
// Call Issue for each batch in the lane's order, and Ack when it is finished.
// Head gives the next batch of the finished prefix; once its results are with
// the sinks, Pass moves the prefix past it, which opens the gate. A new epoch
// takes a new Tracker.
//
// A Tracker is not safe for concurrent use, but its Gate is.
type Tracker[B any] struct {
	gate       Gate
	head, tail *Ticket[B]
}

// Ticket stands for one issued batch.
type Ticket[B any] struct {
	epoch *Tracker[B]
	batch B
	acked bool
	next  *Ticket[B]
}

// New returns a tracker whose gate closes at ceiling pending batches.
func New[B any](ceiling int) *Tracker[B] {
	t := new(Tracker[B])
	t.gate.ceiling = int64(ceiling)
	return t
}

// Gate returns the epoch's gate.
func (t *Tracker[B]) Gate() *Gate { return &t.gate }

// Issue adds a batch behind all others.
func (t *Tracker[B]) Issue(batch B) *Ticket[B] {
	ticket := &Ticket[B]{epoch: t, batch: batch}
	if t.head == nil {
		t.head = ticket
	} else {
		t.tail.next = ticket
	}
	t.tail = ticket
	t.gate.issued.Add(1)
	return ticket
}

// Ack marks a batch as finished. A repeat, or a ticket from another epoch,
// counts for nothing.
func (t *Tracker[B]) Ack(ticket *Ticket[B]) {
	if ticket.epoch == t {
		ticket.acked = true
	}
}

// Head returns the oldest pending batch, if it is finished.
func (t *Tracker[B]) Head() (batch B, finished bool) {
	if t.head == nil || !t.head.acked {
		return batch, false
	}
	return t.head.batch, true
}

// Pass moves the finished prefix past the batch that Head returned.
func (t *Tracker[B]) Pass() {
	if _, finished := t.Head(); !finished {
		panic("tracker: Pass without a finished batch")
	}
	if t.head = t.head.next; t.head == nil {
		t.tail = nil
	}
	t.gate.passed.Add(1)
}

// Pending yields the batches that the prefix has not passed, oldest first.
func (t *Tracker[B]) Pending() iter.Seq[B] {
	return func(yield func(B) bool) {
		for ticket := t.head; ticket != nil && yield(ticket.batch); {
			ticket = ticket.next
		}
	}
}
