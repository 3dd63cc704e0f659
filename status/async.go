package status

import "time"

// EventState is how far an event of an async step has come. An event is a record or a timer.
type EventState string

// The states of an event, in order. Failed can follow any before Done, and leads to that.
const (
	Scheduling EventState = "scheduling"  // behind an earlier event of its key
	ToProcess  EventState = "to_process"  // waiting for a slot
	Processing EventState = "processing"  // in its call, or waiting for the rate or a retry
	ToFinalize EventState = "to_finalize" // waiting for the step's task
	Finalizing EventState = "finalizing"  // its outputs and writes are being applied
	Failed     EventState = "failed"
	Done       EventState = "done"
)

// Transition is one change of one event's state.
type Transition struct {
	// Event numbers a step's events in the order of their arrival.
	Event uint64
	// From is the state that it has left, and To the one that it is in.
	From, To EventState
	// Since is when the event came to From, and At when it left.
	Since, At time.Time
}

// AsyncStep is the status of one async step.
type AsyncStep struct {
	// Name is that of its [Node].
	Name string
	// Concurrency and Rate are its limits. A Rate of 0 is none.
	Concurrency int
	Rate        float64
	// Events counts the unfinished events in each state.
	Events map[EventState]int
	// Transitions has an entry for each that is legal.
	Transitions []TransitionTotal
	// LongestQueue is the most unfinished events that one key has.
	LongestQueue int
	// Oldest is the age of the oldest unfinished event, which counts from this run's start at most.
	Oldest time.Duration
	// QueuedBytes is the memory that the unfinished events take.
	QueuedBytes int64
}

// TransitionTotal sums up the events that went from one state to another.
type TransitionTotal struct {
	// From and To are the two states.
	From, To EventState
	// Count is how many have gone that way.
	Count int64
	// Time is what they spent in From.
	Time time.Duration
}
