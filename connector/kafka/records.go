package kafka

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// decoders keeps unmarshalers, with all that they have learned, between batches.
type decoders[T any] struct {
	ctx    context.Context
	source *source[T]
	limit  int
	free   sync.Pool
}

type decoder[T any] struct {
	value func([]byte) (T, error)
	key   func([]byte) (record.Value, error) // nil if keys stay bytes
}

func (p *decoders[T]) take() *decoder[T] {
	d, ok := p.free.Get().(*decoder[T])
	if !ok {
		d = &decoder[T]{value: p.source.format.NewUnmarshaler(p.ctx)}
		if keys := p.source.config.KeyFormat; keys != nil {
			d.key = keys.NewUnmarshaler(p.ctx)
		}
	}
	return d
}

// records is a batch. The client never reuses the memory of its messages' contents.
type records[T any] struct {
	pool     *decoders[T]
	decoder  *decoder[T]
	messages []*kgo.Record
	at       int
	again    bool // the last error was transient

	key       record.Value
	described *connector.Message // of the message in hand, once it is asked for
	spare     []connector.Message
	headers   []connector.Header
	bytes     []byte
}

func (r *records[T]) Next() (v T, err error) {
	if !r.again {
		for r.at++; r.at < len(r.messages) && r.messages[r.at].Attrs.IsControl(); {
			r.at++
		}
	}
	if r.at >= len(r.messages) {
		return v, io.EOF
	}
	if r.decoder == nil {
		r.decoder = r.pool.take()
	}
	r.key, r.described = record.Value{}, nil
	v, err = r.decode(r.messages[r.at])
	r.again = err != nil && fault.KindOf(err, fault.BadRecord) == fault.Transient
	return v, err
}

func (r *records[T]) decode(m *kgo.Record) (none T, _ error) {
	if len(m.Value) > r.pool.limit {
		return none, fmt.Errorf("the value has %d bytes, which is more than limits.record_size", len(m.Value))
	}
	if r.decoder.key != nil && m.Key != nil {
		key, err := r.decoder.key(m.Key)
		if err != nil {
			return none, fmt.Errorf("key: %w", err)
		}
		r.key = key
	}
	if m.Value == nil {
		return none, nil
	}
	return r.decoder.value(m.Value)
}

func (r *records[T]) Meta() (meta connector.Meta) {
	meta.Offset, _, _, meta.Message = r.Place()
	return meta
}

// Place is the part of Meta that differs between records.
func (r *records[T]) Place() (offset, line, column int64, _ *connector.Message) {
	m := r.messages[min(max(r.at, 0), len(r.messages)-1)]
	if r.described == nil {
		d := &carve(&r.spare, 1)[0]
		r.described, d.Topic, d.Partition, d.Timestamp, d.Key, d.Tombstone = d, m.Topic, m.Partition, m.Timestamp.UTC(), r.keep(m.Key), m.Value == nil
		if !r.key.IsNull() {
			d.DecodedKey = r.key.Clone()
		}
		if len(m.Headers) > 0 {
			r.described.Headers = carve(&r.headers, len(m.Headers))
			for i, h := range m.Headers {
				r.described.Headers[i] = connector.Header{Name: record.BorrowText(r.keep([]byte(h.Key))).Text(), Value: r.keep(h.Value)}
			}
		}
	}
	return m.Offset, 0, 0, r.described
}

// keep returns a copy, since a slice of a message would keep its whole fetch in memory.
func (r *records[T]) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	if r.bytes == nil || len(r.bytes) < len(b) {
		r.bytes = make([]byte, max(len(b), 2<<10))
	}
	return append(carve(&r.bytes, len(b))[:0], b...)
}

// carve returns n items that are never handed out again.
func carve[E any](spare *[]E, n int) (items []E) {
	if len(*spare) < n {
		*spare = make([]E, max(n, 64))
	}
	items, *spare = (*spare)[:n:n], (*spare)[n:]
	return items
}

func (r *records[T]) Raw() []byte { return r.messages[r.at].Value }

// Fingerprint differs in a topic that was made anew.
func (r *records[T]) Fingerprint() uint64 { return uint64(r.messages[r.at].Timestamp.UnixNano()) }

func (r *records[T]) Close() {
	if r.decoder != nil {
		r.pool.free.Put(r.decoder)
	}
	for _, m := range r.messages {
		m.Recycle()
	}
	// The job outlives this call, and would keep the whole fetch from being collected.
	*r = records[T]{}
}
