package http

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/request"
)

// queued is how many requests may wait for each that is under way, so that a busy key
// holds the others back less.
const queued = 4

// parcel is the records of one request.
type parcel struct {
	path string
	data []byte
	rows []row
	size int // of the body
	held int
}

// queue is the requests that go out in order, or all of them if there is no order.
type queue struct {
	open  *parcel // a batch that has room
	ready chan *parcel
}

// sender makes requests in the background, so that batches and concurrency do not
// depend on how the records came in. Prepare waits for them all.
type sender struct {
	config  SinkConfig
	hasBody bool
	client  *request.Client
	host    connector.SinkHost
	queues  []queue
	unheld  int

	ctx              context.Context // done, with the cause, after a failure
	fail             context.CancelCauseFunc
	pending, workers sync.WaitGroup
}

func newSender(ctx context.Context, config SinkConfig, options request.Options, keyed, hasBody bool, host connector.SinkHost) *sender {
	s := &sender{config: config, hasBody: hasBody, client: request.New(options), host: host, queues: make([]queue, 1)}
	if s.ctx, s.fail = context.WithCancelCause(ctx); keyed {
		s.queues = make([]queue, options.Connections)
	}
	for i := range s.queues {
		s.queues[i].ready = make(chan *parcel, queued)
	}
	for i := range options.Connections {
		s.workers.Go(func() { s.work(s.queues[i%len(s.queues)].ready) })
	}
	return s
}

// add copies an entry of a buffer into a request, and waits if too many are queued.
func (s *sender) add(data []byte, e entry) error {
	q, path, size := &s.queues[e.key%uint64(len(s.queues))], data[e.path:e.start], e.end-e.body+1
	if p := q.open; p != nil && (p.path != string(path) || p.size+size > largestBatch) {
		if err := s.dispatch(q); err != nil {
			return err
		}
	}
	if q.open == nil {
		q.open = &parcel{path: string(path), size: 1}
	}
	p := q.open
	shift := len(p.data) - e.start
	p.rows = append(p.rows, row{e.start + shift, e.body + shift, e.end + shift, e.meta})
	held := e.end - e.start + size + int(unsafe.Sizeof(row{}))
	p.held, s.unheld = p.held+held, s.unheld+held
	if p.data, p.size = append(p.data, data[e.start:e.end]...), p.size+size; len(p.rows) < s.config.Batch {
		return nil
	}
	return s.dispatch(q)
}

// hold charges the budget for what has been added.
func (s *sender) hold() {
	s.host.Hold(s.unheld)
	s.unheld = 0
}

func (s *sender) dispatch(q *queue) error {
	p := q.open
	q.open = nil
	s.hold()
	s.pending.Add(1)
	q.ready <- p // after a failure the workers go on taking requests, and drop them
	return context.Cause(s.ctx)
}

func (s *sender) work(ready <-chan *parcel) {
	for p := range ready {
		if s.ctx.Err() == nil {
			if err := fault.Call(func() error { return s.send(p, p.rows) }); err != nil {
				s.fail(connector.Fatal(err))
			}
		}
		s.host.Hold(-p.held)
		s.pending.Done()
	}
}

// send halves a batch that the server refuses, until the guilty records are alone.
func (s *sender) send(p *parcel, rows []row) error {
	err := s.client.Do(s.ctx, s.host, p.path, s.body(p, rows))
	switch {
	case err == nil || fault.KindOf(err, fault.Fatal) != fault.BadRecord:
		return err
	case len(rows) > 1 && !errors.Is(err, request.ErrRetries):
		if err := s.send(p, rows[:len(rows)/2]); err != nil {
			return err
		}
		return s.send(p, rows[len(rows)/2:])
	}
	for _, r := range rows {
		text := p.data[r.start:r.end]
		if r.body > r.start {
			text = p.data[r.start:r.body]
		}
		if err := s.host.Reject(bytes.Clone(text), r.meta, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) body(p *parcel, rows []row) []byte {
	lines := s.config.Format == "ndjson"
	switch {
	case !s.hasBody:
		return nil
	case s.config.Batch == 0 && !lines:
		return p.data[rows[0].body:rows[0].end]
	}
	body, separator := append(make([]byte, 0, p.size), '['), byte(',')
	if lines {
		body, separator = body[:0], '\n'
	}
	for _, r := range rows {
		body = append(append(body, p.data[r.body:r.end]...), separator)
	}
	if !lines {
		body[len(body)-1] = ']'
	}
	return body
}

func (s *sender) Prepare(context.Context, bool) ([]byte, error) {
	for i := range s.queues {
		if q := &s.queues[i]; q.open != nil {
			if err := s.dispatch(q); err != nil {
				return nil, err
			}
		}
	}
	s.pending.Wait()
	return nil, context.Cause(s.ctx)
}

func (s *sender) Finish(context.Context, []byte) error { return nil }

func (s *sender) Close() error {
	s.fail(nil)
	for _, q := range s.queues {
		close(q.ready)
	}
	s.workers.Wait()
	s.client.Close()
	return nil
}
