package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/stream"
)

// A lane fetches up to fetchAhead of the small objects after its own, since reading
// those one at a time is mostly waiting.
const (
	fetchAhead = 8
	smallSize  = 1 << 20
)

// lane reads one object to its end.
type lane[T any] struct {
	reader *reader[T]
	entry  *entry
	version
	next  *lane[T]
	ahead chan []byte // gets the whole object or nil, if it is being fetched

	object  *object
	text    *stream.Text
	chunker *stream.Chunker[T]
	blocks  *stream.Blocks[T] // in their place, for a binary object
	ended   bool

	batchSize int // if it is not 0, in place of the source's
	kept      int // of the reader's room, during a rest
}

func (l *lane[T]) fetchNext() {
	r := l.reader
	for next, n := l.next, 0; next != nil && n < fetchAhead; next, n = next.next, n+1 {
		if next.ahead == nil && next.size > 0 && next.size <= min(smallSize, r.env.Memory/256) {
			ahead, o := make(chan []byte, 1), &object{client: r.lister.client, version: next.version, ctx: r.ctx}
			next.ahead = ahead
			r.fetching.Go(func() { ahead <- o.fetchOnce() })
		}
	}
}

func (l *lane[T]) Poll(ctx context.Context) (connector.Batch[T], error) {
	if l.reader.rests != nil && !l.ended {
		return l.pollInTurn(ctx)
	}
	return l.poll(ctx)
}

func (l *lane[T]) poll(ctx context.Context) (connector.Batch[T], error) {
	for !l.ended {
		batch, err := l.read(ctx)
		switch cause := l.object.failure(); {
		case err == nil:
		case errors.Is(cause, errReplaced):
			if err := l.renew(ctx); err != nil {
				return batch, err
			}
			continue
		case cause != nil:
			return batch, connector.Fatal(cause)
		case errors.Is(err, stream.ErrChanged):
			l.restart()
			continue
		case fault.IsEnd(err):
			l.entry.at.Done, l.ended = true, true
		default:
			return batch, connector.Fatal(err)
		}
		batch.Position = l.entry.at.encode()
		return batch, nil
	}
	return connector.Batch[T]{}, io.EOF
}

func (l *lane[T]) read(ctx context.Context) (batch connector.Batch[T], err error) {
	if l.object == nil {
		if err := l.start(ctx); err != nil {
			return batch, err
		}
	}
	at := &l.entry.at
	if l.blocks != nil {
		l.blocks.Resize(cmp.Or(l.batchSize, l.reader.env.BatchSize))
		batch, err = l.blocks.Next()
		at.Block = l.blocks.State()
		return batch, err
	}
	if l.batchSize > 0 {
		l.chunker.Resize(l.batchSize)
	}
	batch, err = l.chunker.Next(false)
	at.Cursor, batch.Lag = l.chunker.Cursor(), l.size-l.object.offset
	return batch, err
}

// start reaches the position. If that was made from another version of the object, it
// holds only for a text that still starts the same way.
func (l *lane[T]) start(ctx context.Context) (err error) {
	r, at := l.reader, &l.entry.at
	l.fetchNext()
	l.object = &object{client: r.lister.client, version: l.version, ctx: ctx, host: r.env.Host, stride: int64(l.batchSize)}
	if l.ahead != nil {
		select {
		case l.object.whole = <-l.ahead:
		case <-ctx.Done():
		}
		l.ahead = nil
	}
	options := stream.Options{
		Name: r.at.url(l.key), FormatName: l.key, Compression: r.config.Compression, Encoding: r.config.Encoding,
		Pinned: at.of(l.version), BatchSize: cmp.Or(l.batchSize, r.env.BatchSize), RecordSize: r.env.RecordSize, Log: r.env.Log,
	}
	binary := stream.ContainerOf(r.format, l.key) != nil
	switch {
	case !options.Pinned && (at.Block != "" || !at.CoversAll() && l.size <= at.Size):
		return stream.ErrChanged
	case binary:
		options.Edition = l.etag
		l.blocks, err = stream.NewBlocks(l.object, l.size, r.format, at.Block, options)
	default:
		if l.text, err = stream.OpenText(l.object, options); err == nil {
			l.chunker, err = stream.NewChunker(l.text, r.format, at.Cursor, options)
		}
	}
	if err == nil {
		at.ETag, at.Size, at.Done = l.etag, l.size, false
	}
	return err
}

func (l *lane[T]) restart() {
	l.reader.env.Log.Warn(l.reader.at.url(l.key) + ": the object was replaced; reading it from its start")
	l.release()
	l.entry.at = position{ETag: l.etag, Size: l.size}
}

// renew finds out what has become of an object that is no longer as it was listed.
func (l *lane[T]) renew(ctx context.Context) error {
	r := l.reader
	l.release()
	now, err := r.lister.stat(ctx, l.key)
	switch name := r.at.url(l.key); {
	case err != nil:
		return err
	case now == nil && !r.config.Follow:
		return fmt.Errorf("%s: the object was removed before it could be read; run again", name)
	case now == nil:
		r.env.Log.Warn(name + ": the object was removed before it could be read to its end")
		l.ended = true
	case versionOf(*now) == l.version:
		return connector.Transient(fmt.Errorf("%s: the store lists a version of the object that it does not give", name))
	default:
		l.version = versionOf(*now)
	}
	return nil
}

func (l *lane[T]) release() {
	if l.blocks != nil {
		l.blocks.Close()
	}
	if l.text != nil {
		l.text.Close()
	}
	if l.object != nil {
		l.object.hangUp()
	}
	l.object, l.text, l.chunker, l.blocks = nil, nil, nil, nil
	l.free()
}

func (l *lane[T]) Wait(context.Context) error { return nil }

func (l *lane[T]) Close() error {
	l.release()
	l.next = nil
	l.entry.busy.Store(false)
	return nil
}
