// Package journaltest has a journal.Log in memory, for injecting faults.
package journaltest

import (
	"slices"
	"sync"

	"github.com/weir/weir/internal/broker/batch"
)

// Log is a journal.Log whose appends can be held back and made to fail. The
// zero value is an empty log that works.
type Log struct {
	mu       sync.Mutex
	durable  []batch.Batch
	waiting  []write
	held     bool
	draining bool
	err      error
}

type write struct {
	batch batch.Batch
	done  func(int64, error)
}

// Append implements journal.Log.
func (l *Log) Append(b batch.Batch, done func(int64, error)) {
	l.update(func() { l.waiting = append(l.waiting, write{b, done}) })
}

// Scan implements journal.Log. A batch's bytes are wiped after its call.
func (l *Log) Scan(f func(batch.Batch) error) error {
	l.mu.Lock()
	durable := l.durable
	l.mu.Unlock()
	for _, b := range durable {
		b = slices.Clone(b)
		if err := f(b); err != nil {
			return err
		}
		clear(b)
	}
	return nil
}

// Hold makes appends wait for Step, or lets them go on.
func (l *Log) Hold(held bool) { l.update(func() { l.held = held }) }

// Fail makes appends end with err, or succeed again if it is nil.
func (l *Log) Fail(err error) { l.update(func() { l.err = err }) }

// Len returns how many batches are durable, and how many wait.
func (l *Log) Len() (durable, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.durable), len(l.waiting)
}

// Step ends the oldest held append, if there is one, with err.
func (l *Log) Step(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) > 0 {
		l.finish(err)
	}
}

// Crash forgets the held appends without answering them. The first few reach
// the disk all the same.
func (l *Log) Crash(survivors int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.waiting[:min(survivors, len(l.waiting))] {
		l.durable = append(l.durable, w.batch)
	}
	l.waiting = nil
}

func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.draining || l.held {
		return
	}
	l.draining = true
	go func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for len(l.waiting) > 0 && !l.held {
			l.finish(l.err)
		}
		l.draining = false
	}()
}

func (l *Log) finish(err error) {
	w, offset := l.waiting[0], int64(len(l.durable))
	l.waiting = l.waiting[1:]
	if err == nil {
		l.durable = append(l.durable, w.batch)
	}
	l.mu.Unlock()
	defer l.mu.Lock()
	w.done(offset, err)
}
