package journal

import (
	"sync"
	"time"
)

// A shard drives the state machine of one partition. It has no goroutine of
// its own: whoever brings an event takes the turn.
type shard[M Machine] struct {
	log     Log
	machine M
	agenda  *Agenda
	stopped chan struct{}

	mu       sync.Mutex
	closed   bool
	flushing bool
	flushed  sync.Cond
	alarm    *time.Timer
	alarmAt  time.Time // zero if the alarm is not set
}

// turn runs f unless the shard has stopped, then starts what f asked for.
func (s *shard[M]) turn(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.agenda.Now = time.Now()
	f()
	s.setAlarm()
	s.flush()
	return true
}

// setAlarm never makes the alarm later: a heartbeat, which puts off a
// deadline, then costs no timer operation.
func (s *shard[M]) setAlarm() {
	if len(s.agenda.timers) == 0 {
		return
	}
	next := s.agenda.timers[0].at
	if !s.alarmAt.IsZero() && !next.Before(s.alarmAt) {
		return
	}
	s.alarmAt = next
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.alarm = time.AfterFunc(time.Until(next), func() {
		s.turn(func() {
			s.alarmAt = time.Time{}
			s.agenda.fireDue()
		})
	})
}

// flush starts jobs outside the lock. One goroutine does so at a time, which
// keeps the appends in order.
func (s *shard[M]) flush() {
	if s.flushing {
		return
	}
	s.flushing = true
	for len(s.agenda.jobs) > 0 && !s.closed {
		jobs := s.agenda.jobs
		s.agenda.jobs = nil
		s.mu.Unlock()
		for _, j := range jobs {
			done := func(err error) { s.turn(func() { j.then(err) }) }
			if j.start != nil {
				j.start(done)
			} else {
				s.log.Append(j.batch, func(_ int64, err error) { done(err) })
			}
		}
		s.mu.Lock()
	}
	s.flushing = false
	s.flushed.Broadcast()
}

// stop returns once the shard will start nothing more.
func (s *shard[M]) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	close(s.stopped)
	if s.alarm != nil {
		s.alarm.Stop()
	}
	for s.flushing {
		s.flushed.Wait()
	}
}
