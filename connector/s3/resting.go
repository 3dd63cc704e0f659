package s3

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/stream"
)

// This file is the part of a lane that only an ordered read uses.

// startsAtOnce is how many objects are opened side by side.
const startsAtOnce = 32

// Resize implements [connector.Resizer].
func (l *lane[T]) Resize(bytes int) { l.batchSize = bytes }

// pollInTurn is poll, for one of thousands of lanes side by side.
func (l *lane[T]) pollInTurn(ctx context.Context) (batch connector.Batch[T], err error) {
	if l.free(); l.object == nil {
		if err := l.reader.rests.Start(ctx); err != nil {
			return batch, err
		}
		defer l.reader.rests.Started()
	} else if l.object.stride == 0 {
		l.object.stride = int64(l.batchSize)
	}
	probe := l.entry.at.Offset == 0 && l.entry.at.Block == ""
	if batch, err = l.poll(ctx); err != nil || l.ended {
		return batch, err
	}
	if l.chunker != nil {
		l.chunker.Trim()
	}
	// It may be long until the merge needs more than an object's first records.
	if probe && l.weigh() > 0 {
		l.release()
	} else if probe {
		l.pause()
	}
	return batch, nil
}

// weigh frees buffers, and returns what the lane's decoder still holds.
func (l *lane[T]) weigh() int {
	if l.chunker == nil {
		return stream.Heavy
	}
	return l.chunker.Rest()
}

// pause gives up the connection. The next poll starts with a small request again.
func (l *lane[T]) pause() {
	l.object.hangUp()
	l.object.stride = 0
}

// Rest implements [connector.Rester].
func (l *lane[T]) Rest() {
	if l.object == nil || l.kept > 0 {
		return
	}
	weight := l.weigh()
	if l.ended || !l.reader.rests.Keep(l.reader.at.url(l.key), weight) {
		l.release()
		return
	}
	l.kept = weight
	l.pause()
}

func (l *lane[T]) free() {
	if l.kept > 0 {
		l.reader.rests.Free(l.kept)
		l.kept = 0
	}
}
