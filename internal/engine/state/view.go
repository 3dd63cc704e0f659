package state

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/fault"
)

// Limits of size.
const (
	MaxKey   = 64 << 10 // also of a map's key, and of a name
	maxValue = 64 << 20
)

// Slot names one of a key's states.
type Slot struct {
	Name string
	// Expiry is how long a value, item or entry lasts after it was written; 0 is for ever.
	Expiry time.Duration
}

// View is one call's private view of one key's state. It buffers writes, and reads them back.
// The zero View is ready for Begin. Bytes that it returns are valid until its next call,
// and it copies those that it is given. After a failure it does nothing, and Err says why.
type View struct {
	shard    *Shard
	buffer   *buffer
	key      []byte
	now      int64
	written  int64 // the time from which writes last
	err      error
	keyRange uint8
	used     bool // the buffer is this call's
}

// Begin forgets the buffered writes and the error. key is borrowed until the next Begin.
func (v *View) Begin(s *Shard, key []byte, hash uint64, now int64) {
	v.shard, v.key, v.keyRange, v.now, v.err, v.used = s, key, uint8(hash>>56), min(now, never-1), nil, false
	v.written = now
}

// WriteAt makes what is written until the next Begin last from that time, and not from the view's.
func (v *View) WriteAt(t int64) { v.written = t }

// Err is marked as fatal, or as a bad record if a limit of size was passed.
func (v *View) Err() error { return v.err }

// Buffered reports whether there are writes to apply.
func (v *View) Buffered() bool { return v.used && v.buffer.written && v.err == nil }

// Apply moves the buffered writes to the shard, all at once. It reads nothing from the store.
func (v *View) Apply() {
	if v.used {
		v.apply()
	}
}

func (v *View) apply() {
	s, b := v.shard, v.buffer
	if v.Buffered() {
		s.enter()
		for _, c := range b.cells {
			if c.written {
				s.write(c)
			}
		}
		if b.dropped != nil {
			s.dropped = append(s.dropped, b.dropped...)
		}
		s.leave()
	}
	if v.used = false; b.large {
		v.buffer = nil
	} else if s.o.Shared { // there are many views, and few at work
		v.buffer = nil
		buffers.Put(b)
	}
}

// within fails the view if size is over the limit.
func (v *View) within(what string, size, limit int) bool {
	if size > limit && v.err == nil {
		v.refuse(what, size, limit)
	}
	return v.err == nil
}

func (v *View) refuse(what string, size, limit int) {
	v.err = fault.Mark(fmt.Errorf("%s has %d bytes, and keyed state takes at most %s", what, size, humanize.IBytes(uint64(limit))), fault.BadRecord)
}

// named returns the cell of a slot or a timer, or nil after a failure.
func (v *View) named(tag byte, name string) *cell {
	if v.err != nil {
		return nil
	}
	if !v.used {
		if v.buffer == nil {
			v.buffer = buffers.Get().(*buffer)
		}
		v.buffer.reset()
		v.used = true
	}
	b := v.buffer
	if tag == tagSlot && b.last != nil && b.lastName == name {
		return b.last
	}
	if !v.within("the key", len(v.key), MaxKey) || !v.within("the name", len(name), MaxKey) {
		return nil
	}
	b.key = appendStateKey(b.key[:0], v.shard.o.Step, v.keyRange, v.key, tag, name)
	c := b.find(b.key)
	if c == nil {
		c = b.add(b.key)
		if v.err = v.shard.read(c); v.err != nil {
			return nil
		}
		c.fresh = !c.exists
		b.weigh(c.value)
	}
	if tag == tagSlot {
		b.last, b.lastName = c, name
	}
	return c
}

// slot returns a slot's cell, or nil after a failure, and what is in it unless that has expired.
func (v *View) slot(s Slot, want kind) (c *cell, body []byte, live bool) {
	if c = v.named(tagSlot, s.Name); c == nil || !c.exists {
		return c, nil, false
	}
	switch body, k, expires := splitTrailer(c.value); {
	case expires <= v.now:
		return c, nil, false
	case k == want:
		return c, body, true
	case k == 0:
		v.err = errDamaged
	default:
		v.err = fatal(fmt.Errorf("the state %q is a %s, and is used as a %s; give each state a name of its own", s.Name, k, want))
	}
	return nil, nil, false
}

func (v *View) expiry(s Slot) int64 {
	if at := v.written + int64(s.Expiry); s.Expiry > 0 && at > v.written {
		return at
	}
	return never
}

// Value returns a slot's value.
func (v *View) Value(s Slot) (value []byte, ok bool) {
	_, value, ok = v.slot(s, kindValue)
	return value, ok
}

// SetValue replaces a slot's value.
func (v *View) SetValue(s Slot, value []byte) {
	if c, _, _ := v.slot(s, kindValue); c != nil && v.within("the value", len(value), maxValue) {
		v.buffer.set(c, appendTrailer(append(c.value[:0], value...), kindValue, v.expiry(s)))
	}
}

// ClearValue removes a slot's value.
func (v *View) ClearValue(s Slot) {
	if c, _, _ := v.slot(s, kindValue); c != nil && c.exists {
		v.buffer.remove(c)
	}
}
