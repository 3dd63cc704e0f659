package join

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
)

// Each side's records are in a map, by time and identity, and expire when nothing can match them any more.
// In an outer join, a left record that has had no match has a timer that is named as its entry is.

func (j *Join[K, L, R, Out]) slots() (left, right state.Slot) {
	return state.Slot{Name: "left", Expiry: j.Within + 1}, state.Slot{Name: "right", Expiry: j.Within + 1}
}

func appendTime(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^1<<63)
}
func timeOf(entry []byte) int64 { return int64(binary.BigEndian.Uint64(entry) ^ 1<<63) }

// meet pairs a record with those of the other side that have come, and keeps it for those to come.
func (j *Join[K, L, R, Out]) meet(c *engine.Call[K, Out], e Either[L, R]) (err error) {
	s := c.Scope()
	t := s.Time()
	if !s.HasKey() {
		if j.Outer && !e.IsRight {
			c.Emit(j.Pair(e.Left, e.Right, false))
		} else {
			s.Filter()
		}
		return nil
	}
	own, other := j.slots()
	if e.IsRight {
		own, other = other, own
	}
	matched := false
	s.Scratch = appendTime(s.Scratch[:0], merge.Plus(t, -j.Within))
	for entry, data := range s.View().EntriesFrom(other, s.Scratch) {
		if timeOf(entry) > merge.Plus(t, j.Within) {
			break
		}
		if matched = true; !e.IsRight {
			c.Emit(j.Pair(e.Left, read(s, j.rights, data), true))
			continue
		}
		c.EmitAt(timeOf(entry), j.Pair(read(s, j.lefts, data), e.Right, true))
		if j.Outer {
			s.ClearTimer(string(entry))
		}
	}
	s.Scratch = s.AppendIdentity(appendTime(s.Scratch[:0], t))
	n := len(s.Scratch)
	if e.IsRight {
		s.Scratch, err = j.rights.Append(s.Scratch, e.Right)
	} else {
		s.Scratch, err = j.lefts.Append(s.Scratch, e.Left)
	}
	if err != nil {
		return err
	}
	s.View().SetEntry(own, s.Scratch[:n], s.Scratch[n:])
	if j.Outer && !e.IsRight && !matched {
		s.SetTimer(string(s.Scratch[:n]), merge.Plus(t, j.Within+1))
	}
	return nil
}

// giveUp passes on a left record that has had no match.
func (j *Join[K, L, R, Out]) giveUp(c *engine.Call[K, Out], entry string) {
	s := c.Scope()
	left, _ := j.slots()
	data, _ := s.View().Entry(left, []byte(entry))
	s.Check()
	var none R
	c.EmitAt(timeOf([]byte(entry)), j.Pair(read(s, j.lefts, data), none, false))
}
