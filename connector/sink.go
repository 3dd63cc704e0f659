package connector

import (
	"context"
	"log/slog"
)

// Sink describes an output. It can be opened again for every run.
type Sink[T any] interface {
	// Info describes the sink without opening it.
	Info() SinkInfo
	// Open checks that the output can be written. It destroys nothing: what has
	// to be replaced or cut back waits for the first [Writer.Finish]. ctx lasts
	// until nothing more may be written.
	Open(ctx context.Context, env SinkEnv) (Writer[T], error)
}

// SinkInfo is what a pipeline needs to know before it opens a sink.
type SinkInfo struct {
	// Description names the output in plans and errors. It holds no secret.
	Description string
	// ExactlyOnce says that, after a crash, the output holds exactly what was
	// written before the last committed Prepare.
	ExactlyOnce bool
	// OnRequest says that ExactlyOnce has a price, and holds only when
	// [SinkEnv.ExactlyOnce] asks for it. Otherwise the sink saves nothing.
	OnRequest bool
	// Stages says that records wait on this machine, past checkpoints, before they
	// reach the output. Progress must then be kept here too, or those go into [SinkEnv.Pieces].
	Stages bool
	// Local says that the output is on this machine, so that no other can finish it.
	Local bool
	// Ephemeral says that the output is only shown, as on a terminal. A pipeline
	// whose sinks are all ephemeral keeps no progress unless it is told to.
	Ephemeral bool
	// Learns says that the first record decides how the others are encoded. Until
	// one Add has succeeded, Adds then come one at a time and in their lane's order.
	Learns bool
	// Path is the absolute path of the file that the sink writes, if any, or the one
	// that its files are named after. For another output that a source could read, it is a URL.
	Path string
}

// SinkEnv is what a run gives to a sink.
type SinkEnv struct {
	// Pipeline is the pipeline's name.
	Pipeline string
	// ExactlyOnce says that the pipeline promises that of this sink.
	ExactlyOnce bool
	// Tolerant says that the run goes on past a bad record.
	Tolerant bool
	// Memory is the whole budget in bytes.
	Memory int64
	// Dir is a folder in the state directory, which may not exist yet, for files
	// that saved state refers to. All sinks share it. It is "" if there is no state
	// directory.
	Dir string
	// Processes is how many may write at once, each with a saved state of its own, if the pipeline's
	// state is in Kafka; otherwise 0. Unless the sink is local, any of them may be given this one's
	// state, with another Dir, while this one still runs. See [SinkHost.Lost].
	Processes int
	// Pieces is set if Processes is, unless the sink is local.
	Pieces Pieces
	// Saved is what the last committed Prepare returned, or nil.
	Saved []byte
	// Fresh says that the pipeline starts over. Saved then only tells which
	// output is the pipeline's own to replace.
	Fresh bool
	// Overwrite permits replacing output that is not the pipeline's own.
	Overwrite bool
	// DeadLetters says that the output is for people to work through, so they may
	// have changed or removed it since a clean stop.
	DeadLetters bool
	// Log gets the sink's warnings.
	Log *slog.Logger
	// Host is the run that the sink is part of.
	Host SinkHost
}

// Writer is an open sink.
//
// A run calls Finish with [SinkEnv.Saved], unless there is none or the run is
// fresh. Then it takes one checkpoint, Prepare and Finish, before the first
// Write. From there on Writes may come between a Prepare and its Finish, but
// another Prepare does not. These calls come one at a time, and those that fail
// with a [Transient] error are repeated. Any other error stops the pipeline.
type Writer[T any] interface {
	// NewBuffer may be called on any goroutine.
	NewBuffer() Buffer[T]
	// Prepare makes everything written so far durable, or returns it as part of
	// the state that the checkpoint must save. last says that the run will write
	// nothing more.
	Prepare(ctx context.Context, last bool) (state []byte, err error)
	// Finish runs after the checkpoint that holds state is committed, and again
	// after a crash, so it must be idempotent.
	Finish(ctx context.Context, state []byte) error
	// Close releases what the writer holds, also after a failure.
	Close() error
}

// Buffer gathers one batch's records for a sink. Add and Seal run on any worker,
// so this is where encoding belongs. Buffers are written in their lane's order
// and then reused.
type Buffer[T any] interface {
	// Add takes a record, which may borrow memory until Add returns. An error must
	// leave the buffer as it was. Unless it is [Transient], [Fatal] or [ErrSkip], it
	// makes a bad record.
	Add(v T, from Origin) error
	// Len returns about how many bytes have been added.
	Len() int
	// Seal follows the last Add. It returns how much memory the buffer holds.
	Seal() (int, error)
	// Write hands the records to the output; they need not be durable before the
	// next Prepare. It passes those that the output refuses to reject, each once
	// however often Write is repeated.
	Write(ctx context.Context, reject func(v T, meta Meta, err error)) error
	// Reset empties the buffer.
	Reset()
}

// Origin tells where the record in hand came from.
type Origin interface {
	// Meta describes the record at hand.
	Meta() Meta
}
