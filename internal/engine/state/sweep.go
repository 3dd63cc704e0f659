package state

// A sweep passes through one range after another. It visits sweepRatio cells for each that was
// written, so at most about one in sweepRatio of those that it finds has expired.
const (
	sweepRatio = 2
	idleSweep  = 4096
)

func sweepCost(value []byte) int { return 1 + len(value)>>10 }

// expect notes that a cell was written which expires at that time.
func (r *keyRange) expect(expires int64) {
	r.changedExpiry = min(r.changedExpiry, expires)
	if expires < r.nextSoonest || expires < r.soonest {
		r.soonest, r.nextSoonest, r.unsaved = min(r.soonest, expires), min(r.nextSoonest, expires), true
	}
}

// Sweep removes some expired entries. It is called about once for each checkpoint, before
// Freeze, and does work in proportion to the writes since its last call, and a little if there were none.
func (s *Shard) Sweep(now int64) error {
	s.enter()
	defer s.leave()
	now = min(now, never-1)
	work := sweepRatio*s.written + idleSweep
	s.written = 0
	for work > 0 {
		oldest := 0
		for i := range s.ranges {
			if s.ranges[i].soonest < s.ranges[oldest].soonest {
				oldest = i
			}
		}
		if s.ranges[oldest].soonest > now {
			return nil
		}
		if int64(s.swept.Size()) > max(s.o.Memory/4, 64<<10) {
			s.written = work / sweepRatio // for the next checkpoint
			return nil
		}
		done, err := s.sweepRange(uint8(s.o.First+oldest), now, min(work, idleSweep))
		if err != nil {
			return err
		}
		work -= done
	}
	return nil
}

// sweepRange goes on with a range's pass, and returns the work that it did. The table keeps
// its copies of what is removed, which are as invisible as before.
func (s *Shard) sweepRange(keyRange uint8, now int64, work int) (done int, err error) {
	r := s.rangeAt(keyRange)
	r.unsaved = true
	if len(r.cursor) == 0 {
		r.cursor, r.nextSoonest = []byte{areaState}, min(r.changedExpiry, r.frozenExpiry)
	}
	from := append(appendPrefix(nil, s.o.Step, keyRange, r.cursor[0]), r.cursor[1:]...)
	finished := true
	err = s.o.Store.Scan(from, appendPrefix(nil, s.o.Step, keyRange, areaMember+1), func(key, value []byte) bool {
		if done >= work {
			r.cursor, finished = append(r.cursor[:0], key[areaAt:]...), false
			return false
		}
		done += sweepCost(value)
		_, _, expires := splitTrailer(value)
		if expires <= now {
			if e, _ := s.table.find(key, hashOf(key)); e == nil || !s.table.pinned(e) {
				s.swept.Delete(key)
				return true
			}
		}
		r.nextSoonest = min(r.nextSoonest, max(expires, now+1))
		return true
	})
	if err == nil && finished {
		// What has expired and is not yet committed waits for a later sweep.
		r.cursor, r.soonest = nil, max(r.nextSoonest, now+1)
	}
	const seek = 16
	return done + seek, fatal(err)
}
