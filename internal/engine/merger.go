package engine

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/exchange"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/status"
)

// merger is the half of the sequencer that interleaves the records of ordered lanes. Its lock guards it.
type merger struct {
	*merge.Merge
	run *Run
	// Released counts records. The watermark is announced at multiples of stride, so that where
	// timers fire does not depend on timing.
	released  int64
	announced int64
	flowed    time.Time
	future    int64
	warned    bool // of the present hold

	touched []*lane
	active  int // lanes of which something has been taken
	lanes   int
	merged  *merged
	outbox  []message // comes before any barrier
	table   int       // the Table of the last record's source
	last    *lane     // that gave a record
	stopped bool      // by a drain

	// These are for the marks of an epoch.
	others       *exchange.Others
	idle, peeked bool
}

const stride = 16384

// largest is how much memory the records of one job may have. The more a window step gets at once, the more it combines before the shuffle.
func (m *merger) largest() int { return 6 * m.run.partSize }

// merging is an ordered lane's place in the merge.
type merging struct {
	*merge.Lane
	touched, active bool
	polled          status.Hold // what the last poll has shown

	// job is the batch in hand. Its records are in list, and next is on offer.
	job   *job
	held  held
	list  *heldList
	next  int
	share int // of the budget, for each record
	first int // of the records that the place's progress does not know of
}

func (s *sequencer) touch(l *lane) {
	if m := l.merging; !m.touched {
		m.touched, s.merger.touched = true, append(s.merger.touched, l)
		signal(s.changed)
	}
}

// join follows the end of the lane's earlier epochs.
func (s *sequencer) join(l *lane) {
	l.merging.Lane = s.merger.Add(l.input.order, l.id, l.place.progress.latest())
	l.merging.Owner = l
	s.merger.lanes++
	s.touch(l)
}

// part takes a lane out of the merge.
func (s *sequencer) part(l *lane) {
	m := l.merging
	if m.Lane == nil {
		return
	}
	if s.note(l); m.active {
		s.merger.active--
	}
	// A partition that has just had records may have more, however early the run ends.
	if c := s.merger.run.config; m.active && l.exhausted && !l.dropped && !l.rests && c.UntilEnd && l.input.info.Live {
		s.merger.Wait(m.Lane, status.AtHead, time.Now().UnixNano())
	} else {
		s.merger.Remove(m.Lane)
	}
	s.merger.lanes--
	*m = merging{touched: m.touched}
}

// merge does what it can, until there is something in the outbox.
func (s *sequencer) merge(wall time.Time) {
	m, now := s.merger, wall.UnixNano()
	s.lookAtTouched(now)
	for m.listen(); len(m.outbox) == 0; {
		next := m.Next(now)
		if m.stopped { // only lanes that cannot be read again are left
			next = m.Any()
		} else {
			m.Advance(now)
		}
		if next == nil {
			if m.tell(nil, now); m.Open() || m.stopped {
				s.announce()
			}
			return
		}
		l := next.Owner.(*lane)
		if m.released%stride == 0 {
			s.announce()
		} else if m.table != l.input.ordering.Table { // its rows may have a keyed step to pass before the join
			s.flush()
		}
		m.table = l.input.ordering.Table
		m.flowed, m.warned = wall, false
		s.take(l, now)
		if m.merged.memory > m.largest() {
			s.flush()
		}
	}
}

func (s *sequencer) lookAtTouched(now int64) {
	for m := s.merger; len(m.touched) > 0; { // looking may retire a lane, and so touch its next epoch
		l := m.touched[len(m.touched)-1]
		m.touched, l.merging.touched = m.touched[:len(m.touched)-1], false
		s.look(l, now)
	}
}

func (s *sequencer) take(l *lane, now int64) {
	m, lm := s.merger, l.merging
	o := &lm.list.origins[lm.next]
	var future bool
	if e := m.run.epoch; e != nil {
		o.band, o.order = e.stamper.Place(o.Partition, l.stamp())
	}
	if o.late, future = m.Take(lm.Lane, now); future {
		if m.future++; m.future == 1 {
			m.run.config.Log.Warn(fmt.Sprintf("%s: the time %s is further ahead than max_future, so it and any like it do not move event time on",
				o.Meta().Position(), o.Meta().Time.Format(time.RFC3339)))
		}
	}
	if o.watermark = m.Watermark; m.run.epoch != nil && l.input.ordering.Timed {
		o.late = max(o.late, m.run.epoch.promised[o.Partition])
	}
	n := 1
	if m.last == l && m.run.epoch == nil && !m.stopped {
		n += m.streak(lm, now)
	}
	m.merged.add(lm.held, lm.list, lm.next, lm.next+n)
	m.merged.memory += n * lm.share
	lm.job.parts[0].memory -= n * lm.share
	m.released, m.last = m.released+int64(n), l
	if l.place.mark == nil || l.place.mark.batches == 0 {
		s.move(l.place, l.place.written).batches++
	}
	s.activate(l)
	if lm.next += n; lm.next < len(lm.list.origins) {
		m.Offer(lm.Lane, lm.list.origins[lm.next].time, now)
	} else {
		s.look(l, now)
	}
}

// streak takes the records after the lane's next, until the loop in merge has more to do than that. It returns how many.
func (m *merger) streak(lm *merging, now int64) int {
	origins, streak := lm.list.origins[lm.next+1:], m.Streak(lm.Lane, now)
	origins = origins[:min(len(origins), int(stride-1-m.released%stride), max(m.largest()-m.merged.memory, 0)/max(lm.share, 1))]
	for i := range origins {
		o := &origins[i]
		late, ok := streak.Take(o.time)
		if !ok {
			return i
		}
		o.late, o.watermark = late, m.Watermark
	}
	return len(origins)
}

func (s *sequencer) activate(l *lane) {
	if m := l.merging; !m.active {
		m.active = true
		s.merger.active++
		signal(l.passed) // it may read ahead now
	}
}

// look tells the merge what l has next, and passes the batches that have no more.
func (s *sequencer) look(l *lane, now int64) {
	m, lm := s.merger, l.merging
	if m.stopped && l.input.info.Replayable {
		s.drop(l)
	}
	for lm.Lane != nil && !l.scheduled {
		j, finished := l.tracker.Head()
		if !finished {
			why := lm.polled
			if l.tracker.Gate().Pending() > 0 && why != status.Probing || l.ended {
				why = status.Behind
			}
			m.Wait(lm.Lane, why, now)
			break
		}
		if lm.job != j {
			lm.begin(j, &l.place.progress)
		}
		if lm.next < len(lm.list.origins) {
			m.Offer(lm.Lane, lm.list.origins[lm.next].time, now)
			return
		}
		if m.Wait(lm.Lane, status.Behind, now); j.err != nil {
			l.scheduled, s.ready = true, append(s.ready, l) // to stop the run, as any lane's error does
			return
		}
		s.activate(l)
		p := j.parts[0]
		p.held, p.bytes, j.parts = nil, j.size, nil
		m.outbox = append(m.outbox, message{part: p})
		s.note(l)
		if l.place.progress.passed(j, lm.list.origins); lm.held != nil {
			lm.held.release()
		}
		lm.job, lm.held, lm.list = nil, nil, nil
		s.pass(j)
		s.release(j)
		l.tracker.Pass()
		signal(l.passed)
	}
	s.retireIfOver(l)
}

var noRecords heldList

func (m *merging) begin(j *job, p *progress) {
	m.job, m.held, m.list = j, nil, &noRecords
	if len(j.parts) > 0 && j.parts[0].held != nil {
		m.held = j.parts[0].held
		m.list = m.held.list()
	}
	m.share = m.list.memory / max(len(m.list.origins), 1)
	m.first = p.skip(j, m.list.origins)
	m.next = m.first
}

// note brings the progress of l's place up to date.
func (s *sequencer) note(l *lane) {
	m, p := l.merging, &l.place.progress
	if m.Lane == nil || l.lost {
		return
	}
	if p.setLatest(m.Latest); m.job != nil && m.next > m.first {
		p.reached(m.job, m.list.origins[m.first:m.next])
		m.first = m.next
	}
}

// flush hands over the records that have been released.
func (s *sequencer) flush() {
	if m := s.merger; len(m.merged.runs) > 0 {
		m.outbox, m.merged = append(m.outbox, message{job: m.merged.job(m.run)}), new(merged)
	}
}

func (s *sequencer) announce() {
	s.flush()
	if m := s.merger; m.Watermark > m.announced {
		m.announced, m.outbox = m.Watermark, append(m.outbox, message{watermark: new(m.Watermark)})
	}
}

// stopMerging begins a drain. Lanes stop at any point, so there is no telling any more whose record is next.
func (s *sequencer) stopMerging() {
	defer s.lock()()
	s.stopMerger()
}

func (s *sequencer) stopMerger() {
	if s.merger == nil {
		return
	}
	s.merger.stopped = true
	for l := range s.lanes {
		if l.merging != nil {
			s.touch(l)
		}
	}
}

// patience is how long a hold lasts before it is logged.
const holdPatience = 10 * time.Second

// wake returns how long the merge can be left alone, and warns of a long hold.
func (s *sequencer) wake(wall time.Time) time.Duration {
	defer s.lock()()
	m, now := s.merger, wall.UnixNano()
	if m.Open() {
		m.flowed = wall // there is nothing to wait for
	} else if held := wall.Sub(m.flowed); held >= holdPatience && !m.warned && !m.stopped {
		d := m.Describe(now)
		what := fmt.Sprintf("%s: lane %s, which %s", d.Source, d.Lane,
			map[status.Hold]string{status.Probing: "has not answered its first poll", status.Behind: "has records that have not arrived"}[d.Hold])
		if d.Hold == status.Listing {
			what = "the first listing of " + d.Source
		}
		m.warned = true
		m.run.config.Log.Warn(fmt.Sprintf("the ordered merge has waited %v for %s", held.Round(time.Second), what))
	}
	return time.Duration(min(m.Wake(now), now+int64(time.Hour)) - now)
}

func (m *merger) describe(now time.Time) *status.Merge {
	s := m.Describe(now.UnixNano())
	if s.Future = m.future; !m.Open() {
		s.Held = max(now.Sub(m.flowed), 0)
	}
	return &s
}
