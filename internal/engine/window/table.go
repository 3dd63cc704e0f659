package window

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
)

// An entry is a key and an accumulator, each after its length. Entries follow each other
// in the order of their arrival, and a key's accumulator is the merge of all that it has.

func appendEntry(dst []byte, key string, value []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func cutSized(data []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n : n+int(size)], data[n+int(size):], true
}

// table merges entries by key.
type table[A any] struct {
	values *valueCodec[A]
	merge  func(*A, A) error

	rows   []row[A] // in the order of their first entries
	index  index
	memory []byte // of keys, and of values that are not decoded
}

type row[A any] struct {
	key     string
	stored  []byte // until value is decoded from it
	value   A
	decoded bool
	err     error // of a merge
}

// A table keeps its memory for the next call unless that has grown past these.
const (
	keptRows  = 1 << 12
	keptBytes = 1 << 20
)

func (t *table[A]) reset() {
	if len(t.rows) > keptRows || cap(t.memory) > keptBytes {
		t.rows, t.index, t.memory = nil, index{}, nil
	}
	clear(t.rows)
	t.index.reset()
	t.rows, t.memory = t.rows[:0], t.memory[:0]
}

// take merges entries in, and returns the last if that is cut short. Its error is fatal; one of a merge stays with its row.
func (t *table[A]) take(entries []byte) ([]byte, error) {
	for {
		key, rest, _ := cutSized(entries)
		value, rest, ok := cutSized(rest)
		if !ok {
			return entries, nil
		}
		entries = rest
		hash := hashOf(key)
		if i := t.index.find(hash, func(i int) bool { return t.rows[i].key == string(key) }); i >= 0 {
			if err := t.add(&t.rows[i], value); err != nil {
				return nil, err
			}
			continue
		}
		start := len(t.memory)
		t.memory = append(append(t.memory, key...), value...)
		both := t.memory[start:]
		r := row[A]{key: unsafe.String(unsafe.SliceData(both), len(key)), stored: both[len(key):]}
		t.index.add(hash, len(t.rows))
		t.rows = append(t.rows, r)
	}
}

func (t *table[A]) add(r *row[A], stored []byte) error {
	if err := t.decode(r); err != nil || r.err != nil {
		return err
	}
	later, err := t.values.decode(stored)
	if err == nil {
		r.err = fault.Call(func() error { return t.merge(&r.value, later) })
	}
	return err
}

func (t *table[A]) decode(r *row[A]) (err error) {
	if !r.decoded {
		r.value, err = t.values.decode(r.stored)
		r.decoded = true
	}
	return err
}

// appendRow appends r as one entry.
func (t *table[A]) appendRow(dst []byte, r *row[A]) (_ []byte, err error) {
	value := r.stored
	if err = r.err; err == nil && r.decoded {
		value, err = t.values.encode(r.value)
	}
	return appendEntry(dst, r.key, value), err
}

// valueCodec stores accumulators, for one goroutine.
type valueCodec[A any] struct {
	codec   *codec.Codec[A]
	place   A
	own     appender // place, if it is one
	encoded []byte
}

// appender is an accumulator that is stored without the codec's allocations.
type appender interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

func newValueCodec[A any](of *codec.Codec[A]) *valueCodec[A] {
	c := &valueCodec[A]{codec: of}
	if codec.Marshals[A]() {
		c.own, _ = any(&c.place).(appender)
	}
	return c
}

func (c *valueCodec[A]) decode(data []byte) (v A, err error) {
	if c.own == nil {
		v, err = c.codec.Read(data)
	} else {
		err = c.own.UnmarshalBinary(data)
		v, c.place = c.place, v
	}
	if err != nil {
		err = fault.Mark(fmt.Errorf("what an earlier run saved does not fit: %w; undo the change, or use weir reset --step", err), fault.Fatal)
	}
	return v, err
}

// encode returns scratch memory.
func (c *valueCodec[A]) encode(v A) (_ []byte, err error) {
	if c.own == nil {
		c.encoded, err = c.codec.Append(c.encoded[:0], v)
	} else {
		c.place = v
		c.encoded, err = c.own.AppendBinary(c.encoded[:0])
		c.place = *new(A)
	}
	return c.encoded, err
}
