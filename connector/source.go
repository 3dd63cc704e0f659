// Package connector holds the contracts between a pipeline and the systems that
// it reads and writes. The connectors are in its subpackages.
//
// To write your own, start with [SourceFunc] and [SinkFunc]. Implement [Source]
// for inputs with several lanes, and [Sink] for exactly-once output.
package connector

import (
	"context"
	"log/slog"
)

// Source describes an input. It can be opened again for every run.
type Source[T any] interface {
	// Info describes the source without opening it.
	Info() SourceInfo
	// Open checks that the input can be read. It consumes and changes nothing.
	Open(ctx context.Context, env SourceEnv) (Reader[T], error)
}

// SourceInfo is what a pipeline needs to know before it opens a source.
type SourceInfo struct {
	// Description names the input in plans and errors. It holds no secret.
	Description string
	// Replayable says that a lane can be read again from a saved position.
	// Without it, delivery is at least once, and a drain goes on polling the lanes
	// until they end. So when the context of [Reader.Run] is done, such a source
	// must take no more input, and end each lane after what it holds.
	Replayable bool
	// Live says that the input has no end of its own, as a topic or a followed file. The end that
	// [SourceEnv.UntilEnd] gives it closes no window, and its records may be late by default.
	Live bool
	// Shares says that the source can keep its own progress, and divide its lanes
	// among processes, as a Kafka consumer group does.
	Shares bool
	// Divides says that the source reads only the splits that [SourceEnv.Divider] gives it. Of the
	// processes that share a pipeline's state, only one opens any other source.
	Divides bool
}

// Resetter is a [Source] that can remove the progress that it keeps itself.
type Resetter interface {
	// Reset fails while any process is reading.
	Reset(ctx context.Context, pipeline string) error
}

// SourceEnv is what a run gives to a source.
type SourceEnv struct {
	// Pipeline is the pipeline's name.
	Pipeline string
	// Share asks a source that can to keep its own progress, through
	// [Batch.Committed]. Its batches then have no position.
	Share bool
	// Divider is set for a source that divides, if other processes may read it too.
	// Saved then has only this process's lanes.
	Divider Divider
	// Memory is the budget in bytes, divided by the number of sources.
	Memory int64
	// BatchSize is about how many bytes a batch should hold. That much of the
	// budget is set aside for each poll.
	BatchSize int
	// RecordSize is the size in bytes past which a record is bad.
	RecordSize int
	// UntilEnd asks a live input to end at its present end.
	UntilEnd bool
	// Ordered says that lanes merge record by record. All are then read side by side, the queued
	// ones too, and the merge waits for any that is behind. So each lane must be able to get its next
	// batch however much the others have waiting. See [Batch.Behind], [Resizer] and [Rester].
	Ordered bool
	// Outputs lists the absolute paths and URLs that the pipeline writes, which a source
	// must not read back.
	Outputs []string
	// Resumes says that positions last from run to run, and that the user has not
	// asked to start over.
	Resumes bool
	// Saved holds the position of every lane that earlier runs read, by ID.
	Saved map[string][]byte
	// Log gets the source's warnings.
	Log *slog.Logger
	// Host is the run that the source is part of.
	Host Host
}

// Reader is an open source.
type Reader[T any] interface {
	// Run announces lanes as they come and go. It returns nil once no more will
	// come, and the source ends when its lanes have. ctx is done when the
	// pipeline stops reading. An error stops the pipeline.
	Run(ctx context.Context, lanes Lanes[T]) error
	// Close is called after the last checkpoint, and after every lane's Close.
	Close() error
}

// Confirmer is a [Reader] that can lose lanes without noticing, as when it was frozen.
type Confirmer interface {
	// Confirm returns nil if it still has all lanes that it has not revoked, and
	// otherwise a [Transient] error. It may be called on any goroutine.
	Confirm(ctx context.Context) error
}

// Lanes is how a [Reader] tells the pipeline about its lanes. The methods are
// safe for concurrent use, take effect in the order of the calls, and never
// wait behind data.
type Lanes[T any] interface {
	// Add starts an epoch of a lane. The lane's last epoch, if it had one in this
	// run, must have been revoked or have returned io.EOF.
	Add(lane LaneSpec[T])
	// Listed says, once, that the lanes which existed at the start were added.
	Listed()
	// Revoke ends a lane's epoch. What has not reached the sinks is dropped, and
	// Revoke waits for a checkpoint of the rest. If ctx is done first, the lane
	// is lost: Revoke returns ctx's error, nothing more is committed for that
	// epoch, and the next one starts at the last committed position. For a lane
	// that is lost already, pass a context that is done.
	Revoke(ctx context.Context, id string) error
	// Forget removes the saved position of a lane that will never be added again.
	// If the lane is still being read, that happens after its last batch.
	Forget(id string)
}

// LaneSpec describes one ordered input with a position.
type LaneSpec[T any] struct {
	// ID names the lane within its source, from run to run.
	ID string
	// Split names the lane's [Split], if ID does not.
	Split string
	// Queued lanes are read one at a time, and come out, in the order in which
	// they were added; so each must end. Other lanes are read side by side.
	Queued bool
	// Start, if set, is saved at once as the position of a lane that has none.
	Start []byte
	// Lag is how far the lane is from its head before the first poll.
	Lag int64
	// Gauge, if set, tells the lag at any time, in place of Lag and [Batch.Lag]. It
	// must not wait. The pipeline's status lists such a lane by its ID.
	Gauge func() int64
	// Open starts reading at position, which is nil at the very beginning.
	Open func(ctx context.Context, position []byte) (Lane[T], error)
}

// Lane is one epoch of a lane. One goroutine calls its methods.
type Lane[T any] interface {
	// Poll returns the next batch, or io.EOF, not wrapped, when the lane has ended.
	// At the lane's head it returns the zero Batch; it does not wait for new data,
	// because it holds a share of the budget.
	Poll(ctx context.Context) (Batch[T], error)
	// Wait returns when another Poll is worth trying, or ctx is done.
	Wait(ctx context.Context) error
	// Close may be called while batches are still in use.
	Close() error
}

// Resizer is a [Lane] that can cut batches of another size. An ordered read holds one of every lane.
type Resizer interface {
	// Resize comes before a Poll, and takes the place of [SourceEnv.BatchSize].
	Resize(bytes int)
}

// Rester is a queued [Lane] that can do without its open files, connections and buffers for a
// while. An ordered read keeps only 128 such lanes open.
type Rester interface {
	// Rest comes between polls. The next takes up where the last has left off.
	Rest()
}

// Batch is what one poll of a lane returned.
type Batch[T any] struct {
	// Records may be nil in a batch that only moves the position.
	Records Records[T]
	// Position is where the lane resumes after this batch; nil leaves it as it
	// is. It must not be changed afterwards.
	Position []byte
	// Size is how many bytes of input the batch holds.
	Size int
	// Lag is how far the lane is from its head after this batch, in the source's
	// own unit: bytes for files.
	Lag int64
	// Behind is for a batch that is otherwise zero. It says that the lane has nothing yet, but is not known
	// to be at its head. Wait must then return too when it turns out to be.
	Behind bool
	// Committed, if set, is called once a checkpoint has passed the batch. Calls
	// come in the lane's order, and hold up the next checkpoint.
	Committed func()
}

// Records yields the records of a batch. It runs on any worker, so this is
// where decoding belongs.
type Records[T any] interface {
	// Next returns the next record, which may borrow memory until the next call,
	// or io.EOF. After a [Transient] error it is called again for the same record.
	// Any other error, unless it is [Fatal], is one bad record.
	Next() (T, error)
	// Meta describes the record, good or bad, that Next last returned.
	Meta() Meta
	// Raw returns the bytes of that record if it was bad.
	Raw() []byte
	// Close lets the source reuse the batch's memory.
	Close()
}

// Fingerprinter is the [Records] of a source whose lanes can start over with other contents, as
// a file that is replaced. It keeps the idempotency keys of the new records apart from the old.
type Fingerprinter interface {
	// Fingerprint is the same whenever the record that Next last returned is read. Checkpoints
	// save it, so it must stay the same in later versions too.
	Fingerprint() uint64
}

// Redecoder is a [Source] whose undecodable records can be replayed from dead
// letters.
type Redecoder[T any] interface {
	// Redecode decodes what [Records.Raw] returned, or a mended form of it.
	Redecode(raw []byte, meta Meta) (T, error)
}
