package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync/atomic"
)

// Timer is a timer that may be due. It borrows nothing.
type Timer struct {
	Key  []byte
	Name string
	At   int64
}

// Compare gives the order of the index, in which Due returns timers.
func (t Timer) Compare(other Timer) int {
	if t.At != other.At {
		return cmp.Compare(t.At, other.At)
	}
	if len(t.Key) != len(other.Key) {
		var a, b [binary.MaxVarintLen64]byte
		return bytes.Compare(binary.AppendUvarint(a[:0], uint64(len(t.Key))), binary.AppendUvarint(b[:0], uint64(len(other.Key))))
	}
	return cmp.Or(bytes.Compare(t.Key, other.Key), cmp.Compare(t.Name, other.Name))
}

// before orders index keys of any ranges. "" is after everything.
func before(a, b string) bool { return a != "" && (b == "" || a[prefixSize:] < b[prefixSize:]) }

// timers is the front of the timer index. Each entry of the index is in soon, or in out, or
// at or after its range's horizon.
type timers struct {
	soon     sortedKeys          // by time
	out      map[string]struct{} // returned by Due, and not yet taken
	horizons []string            // by range; "" is after everything
	nearest  int                 // which horizon is first
	next     atomic.Int64

	page page // scratch
	cell cell
}

func timeOf(indexKey string) int64 {
	if indexKey == "" {
		return never
	}
	return readTime([]byte(indexKey[prefixSize : prefixSize+8]))
}

func (s *Shard) openTimers() error {
	t := &s.timers
	t.soon = newSortedKeys(prefixSize)
	t.out, t.horizons = map[string]struct{}{}, make([]string, len(s.ranges))
	for i := range t.horizons {
		err := scanPrefix(s.o.Store, appendPrefix(nil, s.o.Step, uint8(s.o.First+i), areaTimer), func(key, _ []byte) (bool, error) {
			_, err := parseIndexKey(key)
			t.horizons[i] = string(key)
			return false, err
		})
		if err != nil {
			return err
		}
	}
	t.findNearest()
	t.publish()
	return nil
}

func (t *timers) findNearest() {
	for i, horizon := range t.horizons {
		if before(horizon, t.horizons[t.nearest]) {
			t.nearest = i
		}
	}
}

func (t *timers) publish() {
	t.next.Store(min(timeOf(t.soon.first()), timeOf(t.horizons[t.nearest])))
}

func (s *Shard) timerMemory() int64 { return s.o.Memory / 16 }

// trimTimers forgets the latest entries until the rest fit, and pulls their horizons in.
func (s *Shard) trimTimers() {
	for t := &s.timers; t.soon.size > s.timerMemory() && t.soon.len() > 1; {
		key := t.soon.last()
		t.soon.remove(key)
		i := int(rangeOf(key)) - s.o.First
		if t.horizons[i] = key; before(key, t.horizons[t.nearest]) {
			t.nearest = i
		}
	}
}

func (s *Shard) indexChanged(key string, exists bool) {
	t := &s.timers
	delete(t.out, key)
	if !exists {
		t.soon.remove(key)
	} else if horizon := t.horizons[int(rangeOf(key))-s.o.First]; horizon == "" || key < horizon {
		t.soon.add(key)
		s.trimTimers()
	}
	t.publish()
}

// indexIsExact reports whether the index has no other entry for a timer than the one that its alarm names. A new
// entry then cannot be in the store, and if it goes before the next freeze the store never hears of it.
func (s *Shard) indexIsExact() bool { return !s.o.Shared }

// passHorizon reads on from the nearest horizon.
func (s *Shard) passHorizon() error {
	t, p := &s.timers, &s.timers.page
	from := []byte(t.horizons[t.nearest])
	p.start(from, from[:prefixSize])
	if err := s.turn(p, int(min(max(s.timerMemory()/int64(len(s.ranges))/256, 4), 256))); err != nil {
		return err
	}
	if t.horizons[t.nearest] = ""; !p.done {
		t.horizons[t.nearest] = string(p.from)
	}
	for i := range p.len() {
		key, _ := p.cell(i)
		if _, err := parseIndexKey(key); err != nil {
			return err
		}
		if _, out := t.out[string(key)]; !out {
			t.soon.add(string(key))
		}
	}
	t.findNearest()
	s.trimTimers()
	return nil
}

// NextTimer returns a time before which Due has nothing, or math.MaxInt64. It is cheap.
func (s *Shard) NextTimer() int64 { return s.timers.next.Load() }

// Due returns up to limit timers, each once in a run, in order. They stay
// saved until a view takes them. A crowded shard may return fewer than it has, or none:
// only NextTimer says that there are no more.
func (s *Shard) Due(now int64, limit int) (due []Timer, err error) {
	s.enter()
	defer s.leave()
	t := &s.timers
	defer t.publish()
	now = min(now, never-1)
	for steps := 0; err == nil && len(due) < limit && (steps < 256 || !s.crowded()); steps++ {
		first := t.soon.first()
		at, horizon := timeOf(first), timeOf(t.horizons[t.nearest])
		switch {
		case min(at, horizon) > now:
			return due, nil
		case before(t.horizons[t.nearest], first):
			err = s.passHorizon()
		default:
			due, err = s.resolve(due, first)
		}
	}
	return due, err
}

// resolve appends the timer of an index entry that has come due, or moves the entry to
// where the timer has gone.
func (s *Shard) resolve(due []Timer, indexKey string) ([]Timer, error) {
	raw := []byte(indexKey)
	timer, err := parseIndexKey(raw)
	if err != nil {
		return due, err
	}
	s.key = appendStateKey(s.key[:0], s.o.Step, rangeOf(raw), timer.Key, tagTimer, timer.Name)
	c := &s.timers.cell
	if c.name(s.key); !s.cached(c) {
		if c.value, c.exists, err = s.o.Store.Get(c.value, c.key); err != nil {
			return due, fatal(err)
		}
		s.remember(c)
	}
	var a alarm
	if c.exists {
		if a, err = parseAlarm(c.value); err != nil {
			return due, err
		}
	}
	if c.exists && a.at == timer.At {
		s.timers.soon.remove(indexKey)
		s.timers.out[indexKey] = struct{}{}
		return append(due, timer), nil
	}
	s.write(&cell{key: raw, hash: hashOf(raw)})
	if c.exists && a.at > timer.At {
		c.value, timer.At = alarm{a.at, a.at, a.cause}.append(c.value[:0]), a.at
		s.write(c)
		s.key = appendIndexKey(s.key[:0], s.o.Step, rangeOf(raw), timer)
		s.write(&cell{key: s.key, hash: hashOf(s.key), exists: true, fresh: s.indexIsExact()})
	}
	return due, nil
}

// SetTimer sets or moves the key's timer of that name. cause is kept for Take.
func (v *View) SetTimer(name string, at int64, cause uint64) {
	c, a := v.alarm(name)
	if c == nil {
		return
	}
	if !c.exists || at < a.at { // a later time leaves the index to Due
		if c.exists {
			v.index(name, a.indexed, false)
		}
		a.indexed = at
		v.index(name, at, true)
	}
	a.at, a.cause = at, cause
	v.buffer.set(c, a.append(c.value[:0]))
}

// ClearTimer removes the key's timer of that name, if it has one.
func (v *View) ClearTimer(name string) {
	if c, a := v.alarm(name); c != nil && c.exists {
		v.index(name, a.indexed, false)
		v.buffer.remove(c)
	}
}

// Take deals with a timer from Due, as a buffered write. If that is still set and due by
// its own time or the view's, Take clears it and returns what it was set with.
func (v *View) Take(t Timer) (at int64, cause uint64, fires bool) {
	c, a := v.alarm(t.Name)
	if c == nil {
		return 0, 0, false
	}
	if v.index(t.Name, t.At, false); !c.exists {
		return 0, 0, false
	}
	if v.ClearTimer(t.Name); a.at > max(v.now, t.At) {
		v.SetTimer(t.Name, a.at, a.cause)
		return 0, 0, false
	}
	return a.at, a.cause, true
}

func (v *View) alarm(name string) (*cell, alarm) {
	c := v.named(tagTimer, name)
	if c == nil || !c.exists {
		return c, alarm{}
	}
	a, err := parseAlarm(c.value)
	if v.err = err; err != nil {
		return nil, a
	}
	return c, a
}

func (v *View) index(name string, at int64, exists bool) {
	b := v.buffer
	b.key = appendIndexKey(b.key[:0], v.shard.o.Step, v.keyRange, Timer{v.key, name, at})
	if c := b.cell(b.key); exists {
		c.fresh = c.fresh || !c.written && v.shard.indexIsExact()
		b.set(c, c.value[:0])
	} else {
		b.remove(c)
	}
}
