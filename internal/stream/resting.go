package stream

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/connector"
)

// This file is how the lanes of an ordered read, which are all at hand at once, stay small.

// Heavy is the weight of a decoder that is never kept through a rest.
const Heavy = math.MaxInt32

// Resize takes the place of the options' BatchSize. From then on a batch is no
// larger because the format had to look far ahead.
func (c *Chunker[T]) Resize(size int) {
	c.o.BatchSize, c.strict = max(size, len(byteOrderMark)), true
	c.window = c.o.BatchSize
}

// Trim gives back to a plain text what was read of it beyond the next batch. If it
// has done so, it returns the bytes before the place where the text now stands.
func (c *Chunker[T]) Trim() (before Tail, trimmed bool) {
	t := c.text
	if len(c.data) <= c.o.BatchSize || t.seeker == nil {
		return nil, false
	}
	if _, err := t.seeker.Seek(c.at.Offset, io.SeekStart); err != nil {
		return nil, false
	}
	t.Reader, c.data, c.ended = t.seeker, nil, nil
	c.shrink()
	return c.tail, true
}

// Rest frees what it can, and returns about how many bytes the text's decoder holds, with what
// that has given. The stream may then be closed, and opened again at the place where it stands.
func (c *Chunker[T]) Rest() (weight int) {
	if c.ended != nil && len(c.data) == 0 { // it is not read again
		c.text.Close()
		*c.text = Text{Plain: c.text.Plain, close: func() {}}
	}
	c.data = bytes.Clone(c.data)
	c.buffer.free()
	if c.buffer = nil; c.text.weight == 0 {
		return 0
	}
	return min(c.text.weight, Heavy-len(c.data)) + len(c.data)
}

// Rests is what the lanes of one source share in an ordered read.
type Rests struct {
	starting chan struct{}
	room     atomic.Int64
	host     connector.Host
	log      *slog.Logger
	warned   sync.Once
}

// NewRests lets atOnce lanes start side by side. It returns nil unless the read is ordered.
func NewRests(env connector.SourceEnv, atOnce int) *Rests {
	if !env.Ordered {
		return nil
	}
	r := &Rests{starting: make(chan struct{}, atOnce), host: env.Host, log: env.Log}
	r.room.Store(env.Memory / 4)
	return r
}

// Start waits for a lane's turn to reach its position and learn its format, which takes
// a MiB or more. Started must follow, unless it fails.
func (r *Rests) Start(ctx context.Context) error {
	select {
	case r.starting <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Started ends a turn.
func (r *Rests) Started() { <-r.starting }

// Keep reports whether a resting lane may keep a decoder of that weight, until it calls Free.
// If not, it will have to decode the named stream again up to where it is.
func (r *Rests) Keep(name string, weight int) bool {
	switch {
	case weight == 0:
		return true
	case weight == Heavy:
	case r.room.Add(-int64(weight)) >= 0:
		r.host.Hold(weight)
		return true
	default:
		r.room.Add(int64(weight))
	}
	r.warned.Do(func() {
		r.log.Warn(name + ": too many compressed or binary files overlap in time to keep them all open, so parts of them are " +
			"decoded again and again; if that is too slow, merge fewer at once, or unpack them first")
	})
	return false
}

// Free undoes Keep.
func (r *Rests) Free(weight int) {
	r.room.Add(int64(weight))
	r.host.Hold(-weight)
}
