package http

import (
	"context"
	"fmt"
	"hash/maphash"
	"strings"
	"unsafe"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

// row is one record of a buffer or a request. Its bytes are in theirs: the record as
// JSON, for a dead letter, and then the body if that is something else.
type row struct {
	start, body, end int
	meta             connector.Meta
}

// entry is a row of a buffer, which has its URL's path before the record.
type entry struct {
	row
	path int
	key  uint64
}

var keySeed = maphash.MakeSeed()

type evaluator[T any] = func(T, connector.Origin) (record.Value, error)

type buffer[T any] struct {
	sink      *sink[T]
	sender    *sender
	marshal   func([]byte, T) ([]byte, error)
	params    []evaluator[T]
	body, key evaluator[T]
	cursor    trail.Cursor

	data    []byte
	entries []entry
	kept    int // by the entries' messages
}

func newBuffer[T any](ctx context.Context, s *sink[T], to *sender) *buffer[T] {
	messages, dynamic := any(json.Records(json.Options{})).(format.Messages[T])
	if !dynamic {
		messages = json.Of[T]()
	}
	b := &buffer[T]{sink: s, sender: to, marshal: messages.NewMarshaler(ctx, "")}
	for _, hole := range s.options.URL.Holes {
		b.params = append(b.params, s.params[strings.TrimSpace(hole.Text)]())
	}
	if s.body != nil {
		b.body = s.body()
	}
	if s.key != nil {
		b.key = s.key()
	}
	return b
}

func (b *buffer[T]) Add(v T, from connector.Origin) error {
	e := entry{row: row{meta: *b.cursor.Meta(from)}, path: len(b.data)}
	if e.meta.Tombstone() && b.body == nil && b.sink.hasBody() {
		return connector.ErrSkip
	}
	if b.key != nil {
		key, err := b.key(v, from)
		if err != nil {
			return fmt.Errorf("order_key: %w", err)
		}
		e.key = maphash.Bytes(keySeed, key.AppendText(b.data)[e.path:])
	}
	data, err := b.sink.options.URL.Append(b.data, func(hole int) (record.Value, error) { return b.params[hole](v, from) })
	if err != nil {
		return err
	}
	e.start, e.body = len(data), len(data)
	if data, err = b.marshal(data, v); err != nil {
		return err
	}
	if b.body != nil {
		body, err := b.body(v, from)
		if err != nil {
			return fmt.Errorf("body: %w", err)
		}
		e.body, data = len(data), body.AppendJSON(data)
	}
	e.end = len(data)
	b.data, b.entries, b.kept = data, append(b.entries, e), b.kept+trail.Weight(e.meta.Message)
	return nil
}

func (b *buffer[T]) Len() int { return len(b.data) + len(b.entries)*int(unsafe.Sizeof(entry{})) }

func (b *buffer[T]) Seal() (int, error) {
	return b.kept + cap(b.data) + cap(b.entries)*int(unsafe.Sizeof(entry{})), nil
}

// Write never fails with a transient error, since the requests try again by themselves.
func (b *buffer[T]) Write(context.Context, func(T, connector.Meta, error)) error {
	defer b.sender.hold()
	for _, e := range b.entries {
		if err := b.sender.add(b.data, e); err != nil {
			return err
		}
	}
	return nil
}

func (b *buffer[T]) Reset() {
	if cap(b.data) > 4<<20 {
		b.data = nil
	}
	clear(b.entries)
	b.data, b.entries, b.kept = b.data[:0], b.entries[:0], 0
}
