package async

import "container/heap"

// ready yields the events that are to be processed, the oldest first. Most come in that
// order and only queue; those that have waited for their key go through a heap.
type ready[P any] struct {
	queue []ticket[P]
	head  int
	late  tickets[P]
}

// ticket is void if its event has failed since, and may be in use again.
type ticket[P any] struct {
	sequence uint64
	event    *Event[P]
}

func (r *ready[P]) push(e *Event[P]) {
	t := ticket[P]{e.sequence, e}
	if n := len(r.queue); n > r.head && r.queue[n-1].sequence > t.sequence {
		r.late = append(r.late, t)
		heap.Fix(&r.late, len(r.late)-1)
		return
	}
	if r.head > len(r.queue)/2 {
		n := copy(r.queue, r.queue[r.head:])
		clear(r.queue[n:])
		r.queue, r.head = r.queue[:n], 0
	}
	r.queue = append(r.queue, t)
}

// pop needs an event that is to be processed.
func (r *ready[P]) pop() *Event[P] {
	for {
		var t ticket[P]
		if r.head == len(r.queue) || len(r.late) > 0 && r.late[0].sequence < r.queue[r.head].sequence {
			t = r.late[0]
			heap.Pop(&r.late)
		} else {
			t, r.queue[r.head] = r.queue[r.head], ticket[P]{}
			r.head++
		}
		if t.event.sequence == t.sequence && t.event.state == ToProcess {
			return t.event
		}
	}
}

// tickets is a heap whose Push and Pop pass no value, since that would allocate.
type tickets[P any] []ticket[P]

func (h tickets[P]) Len() int           { return len(h) }
func (h tickets[P]) Less(i, j int) bool { return h[i].sequence < h[j].sequence }
func (h tickets[P]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *tickets[P]) Push(any)          {}

func (h *tickets[P]) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = ticket[P]{}, (*h)[:last]
	return nil
}
