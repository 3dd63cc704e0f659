package merge

// Streak takes the records of one lane for as long as no other lane's may come between. The outcome is that of
// Offer, Next, Advance and Take for each, without their work on the heaps.
type Streak struct {
	m      *Merge
	l      *Lane
	now    int64
	before int64 // the least time that ends it
	others int64 // the watermark that the other lanes hold
	late   int64
}

// Streak follows the Take of a lane that Next has named, and the Advance between them. Tell what the lane has next after it.
func (m *Merge) Streak(l *Lane, now int64) Streak {
	s := l.source
	k := Streak{m: m, l: l, now: now, before: Plus(Plus(now, s.Future), 1), others: Never, late: Dawn}
	if s.Hold != 0 {
		k.before = min(k.before, Plus(now, 1-s.Hold))
	}
	if rival, ok := s.level.firstBut(l); ok {
		if tie := Plus(rival.key, -s.Hold); tie < k.before {
			if k.before = tie; (keyed{rival.key, l}).before(rival) {
				k.before++
			}
		}
	}
	if rival, ok := m.clocks.firstBut(l); ok {
		k.others = rival.key
	}
	if s.Timed {
		k.late = max(s.bound(l.Latest), m.Watermark)
	}
	return k
}

// Take is [Merge.Take] for the lane's next record, which has the time t. It reports false if that has to be offered.
func (k *Streak) Take(t int64) (late int64, ok bool) {
	if late = k.late; t > k.l.Latest && t < k.before {
		late = k.advance(t)
	}
	return late, t < k.before
}

func (k *Streak) advance(t int64) int64 {
	m, l, s := k.m, k.l, k.l.source
	if l.time, l.future = t, false; s.Timed {
		m.Watermark = max(m.Watermark, min(k.others, s.bound(t)))
		k.late = max(s.bound(t), m.Watermark)
	}
	late, _ := m.Take(l, k.now)
	return late
}
