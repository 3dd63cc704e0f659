package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
)

// prefetch decides when to fetch, so that all queues together stay near a limit
// and a full one holds up no other.
type prefetch struct {
	host    connector.Host
	limit   int
	ordered bool
	pauser  interface {
		PauseFetchPartitions(map[string][]int32) map[string][]int32
		ResumeFetchPartitions(map[string][]int32)
	}
	added   chan struct{} // there is a partition whose head is yet to be probed
	drained chan struct{} // there may be room
	ended   chan struct{} // closed when no partition is unread

	mu         sync.Mutex // guards the partitions' queues too
	partitions map[address]*partition
	held       int
	filled     int                 // partitions that have records
	full       map[*partition]bool // and not paused
	unread     map[address]bool    // only when reading until the end
	stopped    bool
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *prefetch) lock() (unlock func()) {
	f.mu.Lock()
	return f.mu.Unlock
}

// share is the size from which a queue is full.
func (f *prefetch) share() int { return min(f.limit/max(len(f.partitions), 1), f.limit/16) }

// add reports false if the partition is there already, or needs fetches that have stopped.
func (f *prefetch) add(p *partition) bool {
	defer f.lock()()
	if f.stopped && p.next < p.end || f.partitions[p.address] != nil {
		return false
	}
	if f.partitions[p.address] = p; p.end != noEnd && p.next < p.end {
		f.unread[p.address] = true
	}
	if signal(f.drained); f.ordered {
		signal(f.added)
	}
	return true
}

func (f *prefetch) stop() {
	defer f.lock()()
	f.stopped = true
}

// find returns the partitions for which keep, which runs under the lock, is true.
func (f *prefetch) find(keep func(*partition) bool) []*partition {
	defer f.lock()()
	return slices.DeleteFunc(slices.Collect(maps.Values(f.partitions)), func(p *partition) bool { return !keep(p) })
}

func (f *prefetch) remove(partitions []*partition) {
	defer f.lock()()
	for _, p := range partitions {
		p.queue = nil
		f.resize(p, -p.size)
		if delete(f.partitions, p.address); p.paused {
			f.pauser.ResumeFetchPartitions(p.alone())
		}
	}
}

// resize accounts for a change to p's queue.
func (f *prefetch) resize(p *partition, by int) {
	if by == 0 {
		return
	}
	if p.size == 0 {
		f.filled++
	}
	if p.size, f.held = p.size+by, f.held+by; p.size == 0 {
		f.filled--
	}
	f.host.Hold(by)
	switch share := f.share(); {
	case p.paused && p.size <= share/2 && p.fetched < p.end:
		p.paused = false
		f.pauser.ResumeFetchPartitions(p.alone())
	case !p.paused && p.size > share:
		f.full[p] = true
	default:
		delete(f.full, p)
	}
	signal(f.drained)
}

func (f *prefetch) pause(p *partition) {
	delete(f.full, p)
	p.paused = true
	f.pauser.PauseFetchPartitions(p.alone())
}

// awaitRoom reports false if ctx is done first. Pausing a partition throws away
// what the client has fetched of it, so that is done only for the sake of another
// that has run dry, and not for a queue that empties quickly.
func (f *prefetch) awaitRoom(ctx context.Context) bool {
	const patience = 100 * time.Millisecond
	var timer <-chan time.Time
	for impatient := false; ctx.Err() == nil; {
		if f.room(impatient) {
			return true
		}
		if timer == nil {
			timer = time.After(patience)
		}
		select {
		case <-f.drained:
		case <-timer:
			impatient = true
		case <-ctx.Done():
		}
	}
	return false
}

func (f *prefetch) room(impatient bool) bool {
	defer f.lock()()
	// No queue of an ordered read empties while the merge waits for another, so that one
	// gets its fetch even past the limit. Those that are full get no more by it.
	needed := f.ordered && f.starved()
	if needed || !f.ordered && impatient && f.filled < len(f.partitions) {
		for p := range f.full {
			f.pause(p)
		}
	}
	return needed || f.held < f.limit && len(f.full) == 0
}

// starved reports whether a partition has run dry before its head.
func (f *prefetch) starved() bool {
	if f.filled < len(f.partitions) {
		for _, p := range f.partitions {
			if p.size == 0 && p.fetched < p.wanted() {
				return true
			}
		}
	}
	return false
}

// accept queues what was fetched of a partition.
func (f *prefetch) accept(fetched kgo.FetchTopicPartition) {
	unlock := f.lock()
	p, warn := f.partitions[address{fetched.Topic, fetched.Partition}], func() {}
	if p != nil && len(fetched.Records) > 0 {
		warn = p.accept(fetched.FetchPartition)
	}
	unlock()
	warn()
}

// expect sets what there is to read until the end.
func (f *prefetch) expect(starts, ends map[string]kafka.Offsets) {
	defer f.lock()()
	for topic, offsets := range ends {
		for number, end := range offsets {
			if starts[topic][number] < end {
				f.unread[address{topic, number}] = true
			}
		}
	}
	f.finish(address{})
}

// finish notes that a partition has been read to its end, here or elsewhere.
func (f *prefetch) finish(a address) {
	if delete(f.unread, a); len(f.unread) == 0 && !f.stopped {
		f.stopped = true
		close(f.ended)
	}
}
