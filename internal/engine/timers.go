package engine

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
)

// Watermarks reach a step only now and then. So that a backlog gives what live input would, a user's step
// on event time also keeps each key's timers in a list, and fires those that are due before the key's next record.

var timerList = state.Slot{Name: "\x00timers"}

func (s *Scope) listsTimers() bool {
	return s.stage.EventTime && !s.stage.Derived && s.stage.Async == nil
}

// SetTimer is for a step that has a function for timers.
func (s *Scope) SetTimer(name string, at int64) {
	if s.closing && s.timer && !s.stage.Derived { // one that sets itself again would never end
		return
	}
	if s.stage.EventTime {
		at = min(max(at, merge.Dawn+1), closing)
	} else {
		at = max(at, 0)
	}
	var cause uint64
	if s.stage.run.asyncSteps > 0 { // so that two firings at one time have idempotency keys of their own
		cause = s.origin.identity()
	}
	s.View().SetTimer(name, at, cause)
	s.list(name, at)
}

// ClearTimer does nothing if there is none.
func (s *Scope) ClearTimer(name string) {
	s.View().ClearTimer(name)
	s.list(name, merge.Never)
}

// take reports whether t fires, and if so completes the call's origin.
func (s *Scope) take(t state.Timer) bool {
	at, cause, fires := s.view.Take(t)
	if fires {
		s.origin.offset, s.origin.branch = at, fork(s.hash^cause, s.stage.saved.Salt^xxhash.Sum64String(t.Name))
		s.list(t.Name, merge.Never)
	}
	return fires
}

// listed yields the list's timers, which are each a time and a sized name.
func listed(data []byte) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for len(data) > 8 {
			size, n := binary.Uvarint(data[8:])
			end := min(8+n+int(size), len(data))
			if !yield(int64(binary.BigEndian.Uint64(data)), data[8+n:end]) {
				return
			}
			data = data[end:]
		}
	}
}

// list takes a timer out of the list and, unless at is Never, puts it back in.
func (s *Scope) list(name string, at int64) {
	if !s.listsTimers() {
		return
	}
	add := func(dst []byte, at int64, name string) []byte {
		return append(binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, uint64(at)), uint64(len(name))), name...)
	}
	old, _ := s.view.Value(timerList)
	data := s.Scratch[:0]
	for otherAt, other := range listed(old) {
		if string(other) != name {
			data = add(data, otherAt, string(other))
		}
	}
	if at != merge.Never {
		data = add(data, at, name)
	}
	if s.Scratch = data; len(data) == 0 {
		s.view.ClearValue(timerList)
	} else {
		s.view.SetValue(timerList, data)
	}
}

// firstListed returns the key's first timer, if that is due by the watermark.
func (s *Scope) firstListed(watermark int64) *state.Timer {
	s.seen = merge.Dawn
	s.begin(nil, 0)
	data, _ := s.view.Value(timerList) // the record's own call meets any error
	var first *state.Timer
	for at, name := range listed(data) {
		if at <= watermark && (first == nil || at < first.At || at == first.At && string(name) < first.Name) {
			first = &state.Timer{Key: slices.Clone(s.key), Name: string(name), At: at}
		}
	}
	return first
}
