package connector

import (
	"errors"

	"github.com/weir/weir/internal/fault"
)

// Transient marks err as one that may pass, like a time-out or a lost
// connection. The call that returned it is repeated with capped, jittered
// backoff until it succeeds or the pipeline stops.
func Transient(err error) error { return fault.Mark(err, fault.Transient) }

// BadRecord marks err as the fault of one record, which then meets the
// pipeline's error policy. An unmarked error from a step or from decoding or
// encoding a record means the same.
func BadRecord(err error) error { return fault.Mark(err, fault.BadRecord) }

// Fatal marks err as one that stops the pipeline without another commit, like
// wrong credentials. An unmarked error from reading or writing means the same.
func Fatal(err error) error { return fault.Mark(err, fault.Fatal) }

// ErrTruncated is wrapped in the error of a bad record of which [Records.Raw]
// holds only the first bytes, so that it cannot be replayed.
var ErrTruncated = errors.New("only its start is kept")

// ErrSkip is what [Buffer.Add] returns, not wrapped, for a record that means
// nothing to the sink, as a tombstone to a table. It is counted as filtered.
var ErrSkip = errors.New("the sink has no use for this record")
