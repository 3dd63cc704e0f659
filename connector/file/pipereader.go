package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/stream"
)

// linger is how long bytes from a pipe wait for others to fill their batch.
const linger = 50 * time.Millisecond

// pipeReader reads standard input, a FIFO or a device as one lane.
type pipeReader[T any] struct {
	*source[T]
	options stream.Options
}

func openPipeReader[T any](s *source[T], env connector.SourceEnv) (connector.Reader[T], error) {
	name := "stdin"
	if s.config.Path != standard {
		name = s.root.name(s.config.Path)
	}
	if err := s.checkFormat(s.pipeFormatName()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &pipeReader[T]{source: s, options: s.options(name, s.pipeFormatName(), env)}, nil
}

// pipeFormatName is "", unless the pipe has a name like "orders.csv".
func (s *source[T]) pipeFormatName() string {
	if name := s.config.Path; filepath.Ext(name) != "" && s.checkFormat(name) == nil {
		return name
	}
	return ""
}

func (r *pipeReader[T]) Run(_ context.Context, lanes connector.Lanes[T]) error {
	lanes.Add(connector.LaneSpec[T]{ID: r.options.Name, Open: r.openLane})
	lanes.Listed()
	return nil
}

func (r *pipeReader[T]) Close() error { return nil }

func (r *pipeReader[T]) openLane(context.Context, []byte) (connector.Lane[T], error) {
	p, stdin := newPump(), os.Stdin
	chunker, err := stream.NewChunker(stream.NewText(p), r.format, stream.Cursor{}, r.options)
	if err != nil {
		return nil, err
	}
	go p.run(r.options, func() (io.ReadCloser, error) {
		if r.config.Path == standard {
			return io.NopCloser(stdin), nil
		}
		return os.Open(r.root.path(r.config.Path))
	})
	return &pipeLane[T]{pump: p, chunker: chunker}, nil
}

type pipeLane[T any] struct {
	pump    *pump
	chunker *stream.Chunker[T]
	due     time.Time // when the bytes that wait go out; zero if none wait
}

func (l *pipeLane[T]) Poll(context.Context) (connector.Batch[T], error) {
	before := l.pump.taken
	overdue := !l.due.IsZero() && !time.Now().Before(l.due)
	batch, err := l.chunker.Next(!overdue)
	switch {
	case err == nil && !overdue:
		l.due = time.Now().Add(linger)
	case !errors.Is(err, stream.ErrLater):
	case overdue:
		l.due = time.Time{}
	case l.due.IsZero() && l.pump.taken > before:
		l.due = time.Now().Add(linger)
	}
	if errors.Is(err, stream.ErrLater) {
		err = nil
	}
	if err != nil && l.pump.block.early {
		err = l.pump.block.err
	}
	return batch, err
}

func (l *pipeLane[T]) Wait(ctx context.Context) error {
	var due <-chan time.Time
	if !l.due.IsZero() {
		due = time.After(time.Until(l.due))
	}
	if l.pump.ready() {
		return nil
	}
	select {
	case l.pump.block = <-l.pump.full:
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (l *pipeLane[T]) Close() error {
	l.pump.stop()
	return nil
}

// pump turns a pipe, whose reads block, into text that has [stream.ErrLater].
type pump struct {
	full  chan block
	empty chan []byte
	ctx   context.Context
	stop  context.CancelFunc

	block block // being handed on
	taken int64
}

type block struct {
	space, text []byte
	err         error
	early       bool // err came before any text, and names the pipe
}

func newPump() *pump {
	const blocks, blockSize = 8, 64 << 10
	p := &pump{full: make(chan block, blocks+1), empty: make(chan []byte, blocks)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for range blocks {
		p.empty <- make([]byte, blockSize)
	}
	return p
}

// run ends at the pipe's end or after stop. Nothing can interrupt a read of
// standard input, or the wait for a FIFO's writer, so nobody waits for that.
func (p *pump) run(options stream.Options, open func() (io.ReadCloser, error)) {
	pipe, err := open()
	if err != nil {
		p.full <- block{err: named(options.Name, "read", err), early: true}
		return
	}
	context.AfterFunc(p.ctx, func() { _ = pipe.Close() })
	text, err := stream.OpenText(pipe, options)
	if err != nil {
		p.full <- block{err: err, early: true}
		return
	}
	defer text.Close()
	for err == nil && p.ctx.Err() == nil {
		select {
		case space := <-p.empty:
			var n int
			n, err = text.Read(space)
			p.full <- block{space: space, text: space[:n], err: err}
		case <-p.ctx.Done():
		}
	}
}

// ready reports whether Read has something to return.
func (p *pump) ready() bool {
	for len(p.block.text) == 0 && p.block.err == nil {
		if p.block.space != nil {
			p.empty <- p.block.space
		}
		select {
		case p.block = <-p.full:
		default:
			p.block = block{}
			return false
		}
	}
	return true
}

func (p *pump) Read(dst []byte) (int, error) {
	switch {
	case !p.ready():
		return 0, stream.ErrLater
	case len(p.block.text) == 0:
		return 0, p.block.err
	}
	n := copy(dst, p.block.text)
	p.block.text = p.block.text[n:]
	p.taken += int64(n)
	return n, nil
}
