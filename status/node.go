package status

import "time"

// Kind is what a node of a pipeline's graph is.
type Kind string

// The kinds. A keyed node has state, and an async one makes calls.
const (
	SourceNode Kind = "source"
	StepNode   Kind = "step"
	KeyedNode  Kind = "keyed"
	AsyncNode  Kind = "async"
	SinkNode   Kind = "sink"
)

// Node is a source, step or sink in a pipeline's graph.
type Node struct {
	// Name is its own. That of a source starts with "sources." if a step or sink has it too.
	Name string
	// Kind says which of those it is.
	Kind Kind
	// Description is the connector's, if it is one.
	Description string
	// From names the nodes that feed it. They come before it.
	From []string
	// Parts names the steps that are shown as parts of it. They keep their own [Errors].
	Parts []string
	// Records counts those that have left it, or that a sink has taken.
	Records int64
	// Busy is the time that a keyed step has worked, a sink has taken to write and to commit, or a connector to open.
	Busy time.Duration
	// Stalled is how long it has been at such work since any of that last ended, such as one of a sink's requests.
	Stalled time.Duration
	// HotKey is, as JSON, the key that has the most of an async step's unfinished events, or of a
	// recent batch of a keyed step's records. HotShare is how much of them, from 0 to 1.
	HotKey   string
	HotShare float64
}

// Sample is a record that has passed a node.
type Sample struct {
	// Time is when it passed.
	Time time.Time
	// Position names its place in its source, as in "orders/03.csv:1041".
	Position string
	// Record is its JSON or, if it has none, a JSON text that says so. Cut says that it was longer than 64 KiB.
	Record string
	Cut    bool
}

// BadRecord is a record that has failed.
type BadRecord struct {
	// Time is when it was dead-lettered or skipped.
	Time time.Time
	// Step, Position and Error are as in its dead letter. Error is cut at 4 KiB.
	Step, Position, Error string
	// Record is the first 4 KiB of its JSON, or of the bytes that did not decode.
	Record string
}

// Latency counts written records by how long ago their batch was polled, or their timer fired.
// With state in Kafka, it starts anew at each keyed step.
type Latency struct {
	// Counts[i] has those that took up to [LatencyBound](i), and longer than the bound before. The last has the rest.
	Counts [21]int64
	// Seconds is the sum of all.
	Seconds float64
}

// LatencyBound doubles from a quarter of a millisecond.
func LatencyBound(i int) time.Duration { return 250 * time.Microsecond << i }
