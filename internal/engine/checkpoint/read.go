package checkpoint

import (
	"bytes"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// reader is an iterator that serves one read at a time.
type reader struct {
	*pebble.Iterator
	renewals   uint64
	key, limit []byte
}

// readers keeps iterators between reads, which is faster than making one for each.
type readers struct {
	mu       sync.Mutex
	renewals uint64
	idle     []*reader
	closed   bool
	busy     sync.WaitGroup
}

func (rs *readers) take(db *pebble.DB) (*reader, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return nil, errors.New("the run has ended")
	}
	if n := len(rs.idle) - 1; n >= 0 {
		r := rs.idle[n]
		rs.idle[n], rs.idle = nil, rs.idle[:n]
		rs.busy.Add(1)
		return r, nil
	}
	it, err := db.NewIter(nil)
	if err != nil {
		return nil, err
	}
	rs.busy.Add(1)
	return &reader{Iterator: it, renewals: rs.renewals}, nil
}

func (rs *readers) give(r *reader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.renewals == rs.renewals && r.Error() == nil {
		rs.idle = append(rs.idle, r)
	} else {
		rs.discard(r)
	}
	rs.busy.Done()
}

// discard does not wait, because closing takes a lock which a halted database may hold for ever.
func (rs *readers) discard(r *reader) {
	rs.busy.Go(func() { _ = r.Close() }) // it repeats the error of a read
}

// renew makes later reads see the database as it is now, and lets go of its old memtables and files.
func (rs *readers) renew() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.idle {
		rs.discard(r)
	}
	rs.renewals++
	rs.idle = nil
}

func (rs *readers) close() {
	rs.mu.Lock()
	rs.closed = true
	rs.mu.Unlock()
	rs.renew()
	rs.busy.Wait()
}

func (d *dir) reader() (*reader, error) {
	select {
	case <-d.broken:
		return nil, d.cause
	default:
		return d.readers.take(d.db)
	}
}

func (d *dir) Get(dst, key []byte) ([]byte, bool, error) {
	r, err := d.reader()
	if err != nil {
		return dst, false, d.named(err)
	}
	defer d.readers.give(r)
	if r.key = appendKeyed(r.key[:0], key); !r.SeekPrefixGE(r.key) { // a key is its own prefix
		return dst, false, d.named(r.Error())
	}
	value, err := r.ValueAndErr()
	return append(dst, value...), err == nil, d.named(err)
}

func (d *dir) Scan(from, to []byte, each func(key, value []byte) bool) error {
	r, err := d.reader()
	if err != nil {
		return d.named(err)
	}
	defer d.readers.give(r)
	r.key, r.limit = appendKeyed(r.key[:0], from), appendKeyedLimit(r.limit[:0], to)
	if bytes.Compare(r.key, r.limit) >= 0 {
		return nil
	}
	r.SetBounds(r.key, r.limit)
	defer r.SetBounds(nil, nil)
	for ok := r.First(); ok; ok = r.Next() {
		if value, err := r.ValueAndErr(); err != nil || !each(r.Key()[len(keyedPrefix):], value) {
			return d.named(err)
		}
	}
	return d.named(r.Error())
}
