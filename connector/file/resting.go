package file

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/stream"
)

// This file is the part of a lane that only an ordered read uses.

// Resize implements [connector.Resizer].
func (l *lane[T]) Resize(bytes int) { l.batchSize = bytes }

// readInTurn is read, for one of thousands of lanes side by side.
func (l *lane[T]) readInTurn(ctx context.Context) (batch connector.Batch[T], err error) {
	if l.in != nil && l.in.file == nil {
		l.wake(ctx)
	}
	if l.chunker == nil && l.blocks == nil {
		if err := l.reader.rests.Start(ctx); err != nil {
			return batch, err
		}
		defer l.reader.rests.Started()
	}
	probe := l.at.blank()
	if batch, err = l.read(ctx); err != nil {
		return batch, err
	}
	l.trim()
	// It may be long until the merge needs more than a file's first records.
	if probe && l.queued && l.weigh() > 0 {
		l.release()
	}
	return batch, nil
}

func (l *lane[T]) trim() {
	if l.chunker == nil {
		return
	}
	if before, trimmed := l.chunker.Trim(); trimmed && l.in.watched {
		l.in.tail.Add(before)
	}
}

// weigh frees buffers, and returns what the lane's decoder still holds.
func (l *lane[T]) weigh() int {
	if l.chunker == nil {
		return stream.Heavy
	}
	return l.chunker.Rest()
}

// Rest implements [connector.Rester].
func (l *lane[T]) Rest() {
	if l.in == nil || l.in.file == nil {
		return
	}
	tail, err := readTail(l.in.file, l.in.offset)
	weight := l.weigh()
	if l.done || err != nil || !l.reader.rests.Keep(l.file.name, weight) {
		l.release()
		return
	}
	l.in.close()
	l.in.file, l.kept, l.restedAt = nil, weight, stream.Checksum(tail)
}

// wake opens the file again. Unless that is as it was, the lane starts anew, and finds out why.
func (l *lane[T]) wake(ctx context.Context) {
	l.free()
	if again, _, err := openInput(ctx, l.reader.root, l.file); err == nil {
		if l.in.file = again.file; hasTail(again.file, l.in.offset, l.restedAt) {
			return
		}
	}
	l.release()
}

func (l *lane[T]) free() {
	if l.kept > 0 {
		l.reader.rests.Free(l.kept)
		l.kept = 0
	}
}
