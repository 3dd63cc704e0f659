package engine

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/engine/tracker"
	"github.com/weir/weir/status"
)

// sequencer knows every lane and pending batch. It decides what the sinks get
// next: a batch whose turn has come, or a barrier. It has no goroutine or clock,
// and none of its methods waits.
type sequencer struct {
	ceiling int
	marks   bool          // the run is one of an epoch
	release func(*job)    // frees a job's memory
	changed chan struct{} // next may have something new

	mu      sync.Mutex
	readers int // sources that may still add lanes
	lanes   map[*lane]struct{}
	ready   []*lane // whose head may be written
	inHand  *job
	closed  bool
	feeding int  // the readers and lanes that are no table's
	fed     bool // next has said that those are over
	drained bool // next has said so
	settled bool // and the keyed steps have given their last results

	merger *merger // nil if no source is ordered

	barriers
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// lock returns the function that unlocks s.
func (s *sequencer) lock() func() {
	s.mu.Lock()
	return s.mu.Unlock
}

// add registers l, and calls start if no goroutine is about to read it.
func (s *sequencer) add(l *lane, start func()) {
	defer s.lock()()
	if s.closed {
		l.stop()
		return
	}
	l.tracker, l.turn, l.passed = tracker.New[*job](s.ceiling), make(chan struct{}), make(chan struct{}, 1)
	if l.place = l.input.place(l.id); l.place.partition == unplaced {
		l.place.partition = l.standing.Partition
	}
	l.standing.Partition = l.place.partition
	s.lanes[l] = struct{}{}
	s.feeding += l.input.weight()
	if l.place.epochs = append(l.place.epochs, l); len(l.place.epochs) == 1 {
		s.begin(l)
	}
	if l.queued {
		l.input.queue, l.input.unread = append(l.input.queue, l), append(l.input.unread, l)
	}
	if !l.queued || len(l.input.unread) == 1 {
		start()
	}
}

func (s *sequencer) begin(l *lane) {
	if l.place.written == nil && l.start != nil && !l.dropped {
		s.move(l.place, l.start)
		s.askBarrier()
	}
	if l.merging != nil && !l.dropped {
		s.join(l)
	}
	close(l.turn)
}

// listed reports false if in has said so before.
func (s *sequencer) listed(in *input) bool {
	defer s.lock()()
	first := !in.listed
	in.listed = true
	s.open(in)
	return first
}

func (s *sequencer) open(in *input) {
	if in.ordering != nil {
		s.merger.Listed(in.order)
	}
	signal(s.changed)
}

// readerEnded notes that in adds no more lanes. Unless it was cut short, that is a listing too.
func (s *sequencer) readerEnded(in *input, whole bool) {
	defer s.lock()()
	s.feeding -= in.weight()
	if s.readers--; whole {
		s.open(in)
	}
	signal(s.changed)
}

// ended notes that l is read no further, and returns the lane that was queued behind it.
func (s *sequencer) ended(l *lane, exhausted bool) *lane {
	defer s.lock()()
	if l.ended, l.exhausted = true, exhausted; exhausted {
		l.lag = 0
	}
	l.stop()
	s.advance(l)
	if in := l.input; l.queued {
		if in.unread = in.unread[1:]; len(in.unread) > 0 {
			return in.unread[0]
		}
	}
	return nil
}

func (s *sequencer) issue(j *job, lag int64) {
	defer s.lock()()
	j.ticket, j.lane.lag = j.lane.tracker.Issue(j), lag
	if j.lane.dropped {
		s.dropJob(j)
	} else if m := j.lane.merging; m != nil {
		m.polled = status.Behind
		s.touch(j.lane)
	}
}

// askTurn lets the sinks take j up before its worker is done with it.
func (s *sequencer) askTurn(j *job) {
	defer s.lock()()
	s.ack(j)
}

func (s *sequencer) processed(j *job) {
	defer s.lock()()
	if j.done = true; j.dropped.Load() {
		s.release(j)
	} else {
		s.ack(j)
	}
}

func (s *sequencer) ack(j *job) {
	j.lane.tracker.Ack(j.ticket)
	s.advance(j.lane)
}

// advance schedules l if its head may be written, or retires it if it is over.
func (s *sequencer) advance(l *lane) {
	if l.merging != nil {
		s.touch(l)
		s.retireIfOver(l)
		return
	}
	for l != nil {
		_, live := s.lanes[l]
		if !live || l.scheduled || l.queued && l.input.queue[0] != l || l.place.epochs[0] != l {
			return
		}
		if _, finished := l.tracker.Head(); finished && !l.dropped {
			l.scheduled, s.ready = true, append(s.ready, l)
			signal(s.changed)
			return
		}
		if !l.ended || !l.dropped && l.tracker.Gate().Pending() > 0 {
			return
		}
		l = s.retire(l)
	}
}

// retireIfOver is for an ordered lane. One that was cut short stays in the merge until a drain
// drops it, so that no other lane's records overtake those that it has not read.
func (s *sequencer) retireIfOver(l *lane) {
	_, live := s.lanes[l]
	over := l.dropped || l.tracker.Gate().Pending() == 0 && (l.exhausted || s.merger.stopped)
	if live && l.ended && over && !l.scheduled && l.place.epochs[0] == l {
		s.part(l)
		s.retire(l)
	}
}

// retire returns the lane that was queued behind l.
func (s *sequencer) retire(l *lane) *lane {
	delete(s.lanes, l)
	s.feeding -= l.input.weight()
	signal(s.changed)
	p, in := l.place, l.input
	if l.forget && l.exhausted && !l.dropped {
		s.forgetPlace(p)
	}
	if l.queued {
		in.queue = in.queue[1:]
	}
	if p.epochs = p.epochs[1:]; len(p.epochs) > 0 {
		s.begin(p.epochs[0])
		s.advance(p.epochs[0])
	}
	if l.queued && len(in.queue) > 0 {
		return in.queue[0]
	}
	return nil
}

// next returns a job, which must be followed by written; or a barrier, by finish; or the end
// of the input, by settle; or a watermark, a merged part or job, or nothing. Without room, it returns no job.
func (s *sequencer) next(room bool) message {
	defer s.lock()()
	if m := s.merger; m != nil {
		if len(m.outbox) == 0 && (room || m.stopped) && !s.drained && (!s.due || s.travelling) {
			s.merge(time.Now())
		} else if s.marks && s.due && !s.travelling && !m.peeked {
			s.peek(time.Now().UnixNano())
		}
		if s.feeding == 0 && !s.fed && !m.stopped { // event time may go on in a later run, and then this is the last watermark
			m.Advance(time.Now().UnixNano())
			s.announce()
		} else if s.due && !s.travelling || s.closed || s.feeding == 0 {
			s.flush()
		}
		if len(m.outbox) > 0 {
			first := m.outbox[0]
			m.outbox = m.outbox[1:]
			return first
		}
	}
	switch {
	case !s.fed && s.feeding == 0 && !s.closed:
		if s.fed = true; s.merger != nil {
			s.merger.announced = closing
		}
		return message{watermark: new(int64(closing))}
	case !s.drained && (s.closed || s.readers == 0 && len(s.lanes) == 0):
		s.drained = true
		return message{ended: true}
	case (s.settled || s.due) && !s.travelling:
		return message{barrier: s.cut(s.settled)}
	case len(s.ready) == 0 || !room:
		return message{}
	}
	s.inHand, _ = s.ready[0].tracker.Head()
	s.ready = s.ready[1:]
	return message{job: s.inHand}
}

// settle says that nothing more comes for the sinks, so the next barrier is the last.
func (s *sequencer) settle() {
	defer s.lock()()
	s.settled = true
	signal(s.changed)
}

// written moves the finished prefix past the job in hand.
func (s *sequencer) written() {
	defer s.lock()()
	j, l := s.inHand, s.inHand.lane
	if !l.lost {
		s.pass(j)
	}
	s.release(j)
	l.tracker.Pass()
	signal(l.passed)
	s.inHand, l.scheduled = nil, false
	s.advance(l)
}
