package engine

import (
	"slices"
)

// This file is how the sequencer gives batches up.

// drop gives up the batches of l that have not reached the sinks.
func (s *sequencer) drop(l *lane) {
	if l.dropped {
		return
	}
	l.dropped = true
	l.stop()
	if l.merging != nil {
		s.part(l)
		signal(s.changed)
	}
	for j := range l.tracker.Pending() {
		if j != s.inHand {
			s.dropJob(j)
		}
	}
	if i := slices.Index(s.ready, l); i >= 0 {
		l.scheduled, s.ready = false, slices.Delete(s.ready, i, i+1)
	}
}

func (s *sequencer) dropJob(j *job) {
	j.dropped.Store(true)
	j.cancel()
	if j.done {
		s.release(j)
	}
}

// dropAll drops lanes before it advances any, so that none is scheduled in between.
func (s *sequencer) dropAll(lanes []*lane) {
	for _, l := range lanes {
		s.drop(l)
	}
	for _, l := range lanes {
		s.advance(l)
	}
}

// hurry drops what the next run can read again, so that a drain ends in time.
func (s *sequencer) hurry() {
	defer s.lock()()
	s.stopMerger()
	var lanes []*lane
	for l := range s.lanes {
		if l.input.info.Replayable {
			lanes = append(lanes, l)
		}
	}
	s.dropAll(lanes)
	s.askBarrier()
}

// close drops everything, the job in hand too, and ends the input.
func (s *sequencer) close() {
	defer s.lock()()
	s.closed = true
	s.stopMerger()
	for l := range s.lanes {
		s.drop(l)
	}
	if s.inHand != nil && !s.inHand.dropped.Load() {
		s.dropJob(s.inHand)
	}
}
