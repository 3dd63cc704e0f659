package kafka

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/record"
)

// A row, which checkpoints may save, is a message's key, its value, the number of
// its headers, and their names and values. Each number is a uint32, and each string
// has its length before it.
const nullLength = 1<<32 - 1

// encoder makes rows, for one goroutine.
type encoder[T any] struct {
	topic  string
	rules  kafka.Rules
	cursor trail.Cursor
	value  func([]byte, T) ([]byte, error)
	// These may be nil.
	key       func(T, connector.Origin) (record.Value, error)
	keyFormat func([]byte, record.Value) ([]byte, error)
	headers   func(T, connector.Origin) ([]connector.Header, error)
	deletes   func(T, connector.Origin) (bool, error)
}

func instance[T, V any](d connector.Derive[T, V]) func(T, connector.Origin) (V, error) {
	if d == nil {
		return nil
	}
	return d()
}

func (s *sink[T]) newEncoder(ctx context.Context, rules kafka.Rules) *encoder[T] {
	c := s.config
	e := &encoder[T]{
		topic: c.Topic, rules: rules, value: s.format.NewMarshaler(ctx, c.Topic+"-value"),
		key: instance(c.Key), headers: instance(c.Headers), deletes: instance(c.DeleteWhen),
	}
	if c.KeyFormat != nil {
		e.keyFormat = c.KeyFormat.NewMarshaler(ctx, c.Topic+"-key")
	}
	return e
}

var noMessage connector.Message

// append returns dst as it was with an error.
func (e *encoder[T]) append(dst []byte, v T, from connector.Origin) ([]byte, error) {
	came := e.cursor.Meta(from).Message
	if came == nil {
		came = &noMessage
	}
	row, err := e.appendKey(dst, v, from, came)
	if err != nil {
		return dst, fmt.Errorf("key: %w", err)
	}
	tombstone, headers := came.Tombstone, came.Headers
	if e.deletes != nil {
		if tombstone, err = e.deletes(v, from); err != nil {
			return dst, fmt.Errorf("delete_when: %w", err)
		}
	}
	if tombstone {
		row = appendString(row, nil)
	} else if row, err = appendWith(row, v, e.value); err != nil {
		return dst, err
	}
	if e.headers != nil {
		if headers, err = e.headers(v, from); err != nil {
			return dst, fmt.Errorf("headers: %w", err)
		}
	}
	row = binary.LittleEndian.AppendUint32(row, uint32(len(headers)))
	for _, h := range headers {
		row = append(binary.LittleEndian.AppendUint32(row, uint32(len(h.Name))), h.Name...)
		row = appendString(row, h.Value)
	}
	// A row's lengths take about the room that a batch's do.
	if size := len(row) - len(dst) + 2*len(headers); size > e.rules.Room() {
		return dst, fmt.Errorf("the message has %d bytes, and topic %q takes at most %d; raise its max.message.bytes", size, e.topic, e.rules.Room())
	}
	return row, nil
}

func (e *encoder[T]) appendKey(dst []byte, v T, from connector.Origin, came *connector.Message) (_ []byte, err error) {
	var key record.Value
	switch {
	case e.key != nil:
		if key, err = e.key(v, from); err != nil {
			return dst, err
		}
	case e.keyFormat != nil && !came.DecodedKey.IsNull():
		key = came.DecodedKey
	case came.Key != nil:
		return appendString(dst, came.Key), nil
	}
	switch {
	case key.IsNull() && e.rules.NeedsKey:
		return dst, fmt.Errorf("there is none, but topic %q is compacted and needs one", e.topic)
	case key.IsNull():
		return appendString(dst, nil), nil
	case e.keyFormat != nil:
		return appendWith(dst, key, e.keyFormat)
	}
	return appendWith(dst, key, spell)
}

func spell(dst []byte, v record.Value) ([]byte, error) {
	if v.Kind() == record.KindBytes {
		return append(dst, v.Text()...), nil
	}
	return v.AppendText(dst), nil
}

func appendString(dst, s []byte) []byte {
	if s == nil {
		return binary.LittleEndian.AppendUint32(dst, nullLength)
	}
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(s))), s...)
}

func appendWith[V any](dst []byte, v V, marshal func([]byte, V) ([]byte, error)) ([]byte, error) {
	at := len(dst)
	dst, err := marshal(append(dst, 0, 0, 0, 0), v)
	if err == nil {
		binary.LittleEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	}
	return dst, err
}

// rowReader makes records, which borrow from the rows.
type rowReader struct {
	topic   string
	rows    []byte
	records []kgo.Record
	headers []kgo.RecordHeader
}

func (r *rowReader) number() uint32 {
	n := binary.LittleEndian.Uint32(r.rows)
	r.rows = r.rows[4:]
	return n
}

func (r *rowReader) string() (s []byte) {
	if n := r.number(); n != nullLength {
		s, r.rows = r.rows[:n], r.rows[n:]
	}
	return s
}

func (r *rowReader) next() *kgo.Record {
	m := &carve(&r.records, 1)[0]
	m.Topic, m.Key, m.Value = r.topic, r.string(), r.string()
	m.Headers = carve(&r.headers, int(r.number()))
	for i := range m.Headers {
		m.Headers[i] = kgo.RecordHeader{Key: record.BorrowText(r.string()).Text(), Value: r.string()}
	}
	return m
}

// rowStarts returns where each row is.
func rowStarts(rows []byte) (starts []int) {
	for r := (rowReader{rows: rows}); len(r.rows) > 0; {
		starts = append(starts, len(rows)-len(r.rows))
		_, _ = r.string(), r.string()
		for range 2 * r.number() {
			r.string()
		}
	}
	return starts
}
