package kafka

import (
	"context"
	"io"
	"math"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
)

const noEnd = math.MaxInt64

// partition is one epoch of a lane: the queue between the client and the pipeline.
type partition struct {
	address
	consumer  *consumer
	identity  kafka.Topic // unset in a group
	end       int64       // where reading stops
	arrived   chan struct{}
	batchSize int // the lane's own

	// The rest is guarded by the consumer's lock.
	queue   [][]*kgo.Record
	size    int
	paused  bool
	next    int64 // the offset after what was polled
	epoch   int32 // of the record before next
	fetched int64 // the offset after what was queued
	head    int64
	probed  bool // head is from this epoch, and the broker still answers
	// In a group: what checkpoints have passed, and what of that is committed.
	passed, committed kgo.EpochOffset
}

func footprint(r *kgo.Record) int { return kafka.Size(r) + int(unsafe.Sizeof(*r)) }

func (p *partition) position() position {
	return position{TopicID: topicID(p.identity), Offset: p.next, Epoch: p.epoch}
}

func (p *partition) lag() int64 {
	defer p.consumer.lock()()
	return max(p.head-p.next, 0)
}

// behind reports whether a partition with an empty queue may have more to come at once.
func (p *partition) behind() bool { return !p.probed || p.fetched < p.wanted() }

// wanted returns the offset up to which there is known to be something to fetch.
func (p *partition) wanted() int64 {
	if p.end != noEnd {
		return p.end
	}
	return p.head
}

// seek comes before the first fetch. It reports whether there is anything to fetch.
func (p *partition) seek(to position) bool {
	defer p.consumer.lock()()
	p.next, p.fetched, p.epoch = to.Offset, to.Offset, to.Epoch
	return p.next < p.end
}

// accept queues records, and returns what must be done without the lock.
func (p *partition) accept(f kgo.FetchPartition) (after func()) {
	c, records, was := p.consumer, f.Records, p.fetched
	if after = func() {}; was >= p.end { // another member has read past this one's end
		c.pause(p)
		return after
	}
	if first := records[0]; was > 0 && was < f.LogStartOffset {
		after = func() { p.warnDeleted(was, f.LogStartOffset) }
	} else if offset := first.Offset; offset < was && !first.Attrs.IsControl() {
		after = func() {
			c.warn("%s: the broker no longer has offset %d, so reading goes on from %d", p.id(), was, offset)
		}
	}
	p.fetched = min(records[len(records)-1].Offset+1, p.end)
	p.head = max(p.head, f.LastStableOffset, p.fetched) // a fetch may have waited for longer than the last probe
	size := 0
	for i, r := range records {
		if r.Offset >= p.end {
			records = records[:i]
			break
		}
		size += footprint(r)
	}
	if len(records) > 0 {
		p.queue = append(p.queue, records)
	}
	if c.resize(p, size); p.fetched == p.end {
		c.pause(p)
	}
	signal(p.arrived)
	return after
}

func (p *partition) warnDeleted(from, to int64) {
	p.consumer.warn("%s: offsets %d to %d were deleted before they were read; keep the topic's records for longer", p.id(), from, to-1)
}

// skip passes over offsets that hold no record, unless some have come since from.
func (p *partition) skip(from, to int64) bool {
	defer p.consumer.lock()()
	if p.fetched != from || to <= from {
		return false
	}
	p.fetched = min(to, p.end)
	signal(p.arrived)
	return true
}

// take returns the next records, and whether the position has moved.
func (p *partition) take() (records []*kgo.Record, size int, moved bool) {
	was := p.next
	if len(p.queue) > 0 {
		n, first := 0, p.queue[0]
		for ; n < len(first) && size < p.batchSize; n++ {
			size += footprint(first[n])
		}
		if records, p.queue[0] = first[:n], first[n:]; n == len(first) {
			p.queue[0], p.queue = nil, p.queue[1:]
		}
		p.next, p.epoch = first[n-1].Offset+1, first[n-1].LeaderEpoch
		p.consumer.resize(p, -size)
	}
	if len(p.queue) == 0 && p.next != p.fetched {
		p.next, p.epoch = p.fetched, -1
	}
	return records, size, len(records) > 0 || p.next != was
}

// lane gives a partition a record type.
type lane[T any] struct {
	*partition
	decoders *decoders[T]
}

func (l lane[T]) Poll(context.Context) (batch connector.Batch[T], _ error) {
	c := l.consumer
	defer c.lock()()
	if c.partitions[l.address] != l.partition {
		batch.Behind = true // it is being revoked
		return batch, nil
	}
	messages, size, moved := l.take()
	if !moved {
		if l.next < l.end {
			batch.Behind = l.behind()
			return batch, nil
		}
		c.finish(l.address)
		return batch, io.EOF
	}
	if batch.Size = size; len(messages) > 0 {
		batch.Records = &records[T]{pool: l.decoders, messages: messages, at: -1}
	}
	if passed := (kgo.EpochOffset{Epoch: l.epoch, Offset: l.next}); c.member != nil {
		batch.Committed = func() { c.member.pass(l.partition, passed) }
	} else {
		batch.Position = l.position().bytes()
	}
	return batch, nil
}

// Resize implements [connector.Resizer].
func (l lane[T]) Resize(bytes int) { l.batchSize = bytes }

func (l lane[T]) Wait(ctx context.Context) error {
	select {
	case <-l.arrived:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (lane[T]) Close() error { return nil }
