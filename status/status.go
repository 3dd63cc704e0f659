// Package status describes a pipeline's run at one moment. Counts start at zero
// with each run, and take a record in when its batch reaches the sinks.
package status

import "time"

// Phase is how far a run has come.
type Phase string

// The phases of a run, in order. Only one with its state in Kafka is joining or restoring, which
// it is again whenever its partitions change.
const (
	Starting  Phase = "starting"
	Joining   Phase = "joining"
	Restoring Phase = "restoring"
	Running   Phase = "running"
	Draining  Phase = "draining"
	Stopped   Phase = "stopped"
)

// Pipeline is the status of a run.
type Pipeline struct {
	// Name is the pipeline's.
	Name string
	// Phase is how far the run has come.
	Phase Phase
	// Elapsed is the time from its start until now, or until it stopped.
	Elapsed time.Duration
	// Resumed says that the run took up positions that an earlier one saved.
	Resumed bool

	// Read counts the sources' records, good or bad. Written counts a record once
	// for each sink that took it, and Filtered once if no sink was to get it.
	// Rejected counts bad records that were dead-lettered or skipped.
	Read, Written, Filtered, Rejected int64
	// Late counts the records that came too late for a window or join, once for each.
	Late int64

	// Nodes is the graph. It starts with the pipeline's sources, in their order.
	Nodes []Node
	// Sources, Sinks and AsyncSteps tell more of the nodes of those kinds. Sinks lacks that of dead letters.
	Sources    []Source
	Sinks      []Sink
	AsyncSteps []AsyncStep
	// Merge is nil unless sources are ordered.
	Merge *Merge
	// Share is nil unless the state is in Kafka.
	Share *Share
	// Errors has an entry for each step, source and sink, and one for "decode".
	Errors []Errors
	// BadRecords has the last 20 that were dead-lettered or skipped, the oldest first.
	BadRecords []BadRecord
	// Latency is that of the records that were written.
	Latency Latency

	// Workers is how many there are, and Working the time that they have spent on batches.
	// Committing is what checkpoints have taken to be saved.
	Workers             int
	Working, Committing time.Duration

	// BudgetUsed is the bytes that are in flight, of a budget of BudgetLimit.
	BudgetUsed, BudgetLimit int64
	// Checkpoints counts those that were committed.
	Checkpoints int64
	// CheckpointAge is the time since all that was written was last known to be
	// committed.
	CheckpointAge time.Duration
}

// Source is the status of one source.
type Source struct {
	// Name is the source's own, without the prefix that its [Node] may have.
	Name string
	// Listed says that the source has announced the lanes that it had at the start.
	Listed bool
	// Records counts what it has read, good or bad, and Bytes the size of that input.
	Records, Bytes int64
	// Lag is how far the source's lanes are from their heads, in its own unit:
	// bytes for files, offsets for Kafka.
	Lag int64
	// LaneLags holds the lag of each lane that lasts, such as a partition, by its ID.
	LaneLags map[string]int64
	// Lanes counts those that are being read or wait for their turn.
	Lanes int
	// Pending counts the batches that were polled and are not yet written, and
	// OldestPending is the age of the oldest, which is of OldestLane.
	Pending       int
	OldestPending time.Duration
	OldestLane    string
	// Gated is the time that lanes have spent at the ceiling of pending batches.
	Gated time.Duration
}

// Sink is the status of one sink.
type Sink struct {
	// Name is that of its [Node].
	Name string
	// Records counts what it has taken, and Bytes about the size of that as it was encoded.
	Records, Bytes int64
}

// Errors counts what went wrong at one step.
type Errors struct {
	// Step names a step, source or sink, or is "decode".
	Step string
	// BadRecords counts the records that have failed there, and Transient the attempts that have failed with such an error.
	BadRecords, Transient int64
	// Failing counts the calls that are being retried, and LastError is the latest transient error.
	Failing   int
	LastError string
}
