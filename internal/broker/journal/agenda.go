package journal

import (
	"container/heap"
	"time"

	"github.com/weir/weir/internal/broker/batch"
)

// Agenda is a state machine's whole view of the world: the time of the current
// turn, and lists of what it wants done. Each callback is a turn of its own.
type Agenda struct {
	Now    time.Time
	timers timers
	jobs   []job
}

// A job has either a batch or a start.
type job struct {
	batch batch.Batch
	start func(done func(error))
	then  func(error)
}

// Append asks for b to be written. Appends end in the order they were asked for.
func (a *Agenda) Append(b batch.Batch, then func(error)) {
	a.jobs = append(a.jobs, job{batch: b, then: then})
}

// Call asks for start to be run after this turn. It must not wait.
func (a *Agenda) Call(start func(done func(error)), then func(error)) {
	a.jobs = append(a.jobs, job{start: start, then: then})
}

// Timer is one deadline of a state machine. The zero value is not set.
type Timer struct {
	at    time.Time
	fire  func()
	place int // in the heap, counted from 1
}

// DueBy reports whether the timer is set to fire no later than at.
func (t *Timer) DueBy(at time.Time) bool { return t.place > 0 && !t.at.After(at) }

// Set makes t fire at the given time, in place of what it was set to.
func (a *Agenda) Set(t *Timer, at time.Time, fire func()) {
	// Counting from Now puts every deadline on the monotonic clock, so the heap
	// keeps its order when the wall clock is set.
	t.at, t.fire = a.Now.Add(at.Sub(a.Now)), fire
	if t.place > 0 {
		heap.Fix(&a.timers, t.place-1)
	} else {
		heap.Push(&a.timers, t)
	}
}

// After is Set, counted from now.
func (a *Agenda) After(t *Timer, d time.Duration, fire func()) { a.Set(t, a.Now.Add(d), fire) }

// Stop unsets t.
func (a *Agenda) Stop(t *Timer) {
	if t.place > 0 {
		heap.Remove(&a.timers, t.place-1)
	}
}

func (a *Agenda) fireDue() {
	for len(a.timers) > 0 && a.timers[0].DueBy(a.Now) {
		t := a.timers[0]
		a.Stop(t)
		t.fire()
	}
}

type timers []*Timer

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timers) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.place = 0
	return t
}
