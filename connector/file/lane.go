package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/stream"
)

const (
	// pollInterval is how often a lane at its head looks for more.
	pollInterval = 100 * time.Millisecond
	// grace is how long a writer may take to notice that its file was rotated.
	grace = 5 * time.Second
)

const replacedWarning = ": the file was replaced or truncated; reading it from its start"

// lane reads one file until it ends or the reader has to look at it anew.
type lane[T any] struct {
	reader *reader[T]
	entry  *entry
	file   found
	at     position
	queued bool // others wait for it or its descriptor, so it must not wait for its file

	in      *input
	text    *stream.Text
	chunker *stream.Chunker[T]
	blocks  *stream.Blocks[T] // in their place, for a binary file

	batchSize int    // if it is not 0, in place of the source's
	kept      int    // of the reader's room, during a rest
	restedAt  uint32 // the checksum of the file's tail then

	announced  bool      // a position has been returned
	done       bool      // nothing is left to read in this epoch
	quietSince time.Time // of the last batch, or the move if that came later
}

func (l *lane[T]) Poll(ctx context.Context) (connector.Batch[T], error) {
	if l.done && l.announced {
		return connector.Batch[T]{}, io.EOF
	}
	var batch connector.Batch[T]
	if !l.done {
		read := l.read
		if l.reader.rests != nil {
			read = l.readInTurn
		}
		var err error
		batch, err = read(ctx)
		if err = l.settle(ctx, err); err != nil {
			return connector.Batch[T]{}, err
		}
	}
	if l.announced && !l.done && batch.Size == 0 {
		return connector.Batch[T]{}, nil
	}
	at := l.at
	l.announced = true
	l.entry.position.Store(&at)
	batch.Position = encode(at)
	return batch, nil
}

// read returns the next batch, or why there is none.
func (l *lane[T]) read(ctx context.Context) (batch connector.Batch[T], err error) {
	if l.in == nil {
		if err := l.open(ctx); err != nil {
			return batch, disk.Explain(l.file.name, "read", err)
		}
	}
	if l.in.ctx = ctx; l.blocks != nil || l.chunker == nil && l.reader.isBinary(l.at.firstName()) {
		return l.readBinary()
	}
	if l.reader.live {
		now, err := l.in.stat(l.file.name)
		if err != nil {
			return batch, disk.Explain(l.file.name, "read", err)
		}
		l.at.stamp, l.in.limit = now.stamp, now.Size
	}
	if l.chunker == nil {
		err := l.start()
		if errors.Is(err, stream.ErrChanged) && !l.reader.live {
			l.reader.env.Log.Warn(l.file.name + replacedWarning)
			l.at = newPosition(l.file)
			err = l.start()
		}
		if l.at.Born = born(l.in.file); err != nil {
			return batch, err
		}
	}
	if l.batchSize > 0 {
		l.chunker.Resize(l.batchSize)
	}
	batch, err = l.chunker.Next(false)
	if l.at.Cursor = l.chunker.Cursor(); l.text.Plain {
		batch.Lag = max(0, l.in.limit-l.at.Offset)
	} else {
		batch.Lag = max(0, l.in.limit-l.in.offset)
	}
	return batch, err
}

// settle notes what read's outcome says about the file. It returns the errors
// that stop the pipeline.
func (l *lane[T]) settle(ctx context.Context, err error) error {
	live := l.reader.live
	switch {
	case err == nil:
		l.at.Progress, l.quietSince = partly, time.Now()
	case errors.Is(err, io.EOF):
		l.at.Progress, l.done = toEnd, true
		l.at.Moved = l.at.Moved && l.file.outside
	case errors.Is(err, stream.ErrLater):
		l.at.Progress = toHead
		l.atHead(ctx)
	case live && errors.Is(err, stream.ErrCutShort):
		l.reader.env.Log.Warn(l.file.name + ": the compressed file is cut short; waiting for the rest")
		l.at.Progress, l.at.Moved, l.done = toHead, false, true
	case l.reader.config.Follow && errors.As(err, new(unreadable)):
		if !l.entry.warned {
			l.reader.env.Log.Warn(fmt.Sprintf("%v; taking the file for one that is still being written, and waiting for it to change", err))
		}
		l.at.Progress, l.at.Moved, l.done, l.entry.warned = toHead, false, true, true
	case live && (errors.Is(err, stream.ErrChanged) || errors.Is(err, errMoved)):
		// The reader finds out where the content went.
		l.at.Progress, l.done = partly, true
	case errors.Is(err, stream.ErrChanged):
		return fmt.Errorf("%w while it was being read; run again", err)
	default:
		return err
	}
	return nil
}

// atHead looks for a rotation, and decides whether the lane ends.
func (l *lane[T]) atHead(ctx context.Context) {
	if !l.queued && !l.at.Moved {
		info, err := os.Stat(l.reader.root.path(l.file.name))
		replaced := err == nil && newFound("", info).id != l.file.id
		if replaced && l.reader.continues(ctx, newFound(l.file.name, info), &l.at) {
			l.done = true // the reader hands the position to the new file
			return
		}
		if replaced || isGone(err) {
			l.at.Moved, l.quietSince = true, time.Now()
		}
	}
	quiet := time.Since(l.quietSince) >= grace
	l.done = l.queued || !l.at.Moved && l.reader.crowded.Load()
	switch {
	case l.done, quiet && !l.at.Moved:
		l.warnUnended()
	case quiet:
		l.in.atLimit = io.EOF
	}
}

// warnUnended tells why a last line is not read, which for a file that is
// complete means never.
func (l *lane[T]) warnUnended() {
	if l.entry.warned {
		return
	}
	// There is no chunker before the first line shows the encoding.
	line, unended := int64(1), l.in.limit > 0
	if l.chunker != nil {
		line, unended = l.chunker.Unended()
	}
	if l.entry.warned = unended; unended {
		l.reader.env.Log.Warn(fmt.Sprintf("%s:%d: the last line waits for its newline; if the file is complete, add one, or read it without follow", l.file.name, line))
	}
}

func (l *lane[T]) open(ctx context.Context) error {
	follow := l.reader.config.Follow
	in, now, err := openInput(ctx, l.reader.root, l.file)
	if !follow && now.id != l.file.id && now.name != "" {
		// What has taken the name since the listing is read instead.
		l.file, l.at.stamp = now, now.stamp
		in, now, err = openInput(ctx, l.reader.root, l.file)
	}
	if err != nil {
		return err
	}
	if now.Size < l.file.Size {
		l.file.stamp, l.at.stamp, in.limit = now.stamp, now.stamp, now.Size
	}
	abandoned := l.at.Moved && !l.reader.live && time.Since(time.Unix(0, now.Modified)) >= grace
	if follow && !abandoned {
		in.atLimit = stream.ErrLater
	}
	l.in, in.watched, l.quietSince = in, follow, time.Now()
	return nil
}

// start brings a new chunker to the lane's position.
func (l *lane[T]) start() error {
	if l.at.Skip > 0 {
		if err := l.skip(); err != nil {
			return err
		}
	}
	return l.seek()
}

func (l *lane[T]) options() stream.Options {
	options := l.reader.options(l.file.name, l.at.firstName(), l.reader.env)
	options.BatchSize = cmp.Or(l.batchSize, options.BatchSize)
	return options
}

func (l *lane[T]) seek() (err error) {
	l.closeText()
	l.in.rewind(0)
	options := l.options()
	if l.text, err = stream.OpenText(l.in, options); err == nil {
		l.chunker, err = stream.NewChunker(l.text, l.reader.format, l.at.Cursor, options)
	}
	if errors.Is(err, stream.ErrLater) && l.at.Offset > l.in.limit {
		return stream.ErrChanged
	}
	return err
}

// skip turns the position's Skip into a cursor. It reads those bytes, because
// line numbers and a format's header come from them.
func (l *lane[T]) skip() error {
	if !hasTail(l.in.file, l.at.Skip, l.at.SkipTail) {
		return stream.ErrChanged
	}
	limit, atLimit := l.in.limit, l.in.atLimit
	l.in.limit, l.in.atLimit = l.at.Skip, stream.ErrLater
	defer func() {
		l.in.limit, l.in.atLimit = limit, atLimit
		l.closeText()
	}()
	err := l.seek()
	for err == nil {
		var batch connector.Batch[T]
		if batch, err = l.chunker.Next(false); batch.Records != nil {
			batch.Records.Close()
		}
	}
	if !errors.Is(err, stream.ErrLater) && !errors.Is(err, io.EOF) && !errors.Is(err, stream.ErrCutShort) {
		return err
	}
	if l.at.Skip, l.at.SkipTail = 0, 0; l.chunker != nil {
		l.at.Cursor = l.chunker.Cursor()
	}
	return nil
}

func (l *lane[T]) closeText() {
	if l.text != nil {
		l.text.Close()
	}
	l.text, l.chunker = nil, nil
}

func (l *lane[T]) Wait(ctx context.Context) error { return pause(ctx, pollInterval) }

// release leaves the lane with only its position.
func (l *lane[T]) release() {
	if l.blocks != nil {
		l.blocks.Close()
	}
	if l.closeText(); l.in != nil && l.in.file != nil {
		l.in.close()
	}
	l.in, l.blocks = nil, nil
	l.free()
}

func (l *lane[T]) Close() error {
	l.release()
	l.entry.busy.Store(false)
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
