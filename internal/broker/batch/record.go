package batch

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Record is one record of a batch. A nil Key or Value is null, which is not
// the same as empty.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// Header is a header of a record. Its Key is never null; its Value may be.
type Header struct{ Key, Value []byte }

// Each calls f with each record until f fails. What a record refers to is
// valid only during the call.
func (b Batch) Each(f func(Record) error) error {
	return b.walk(true, func(r Record, _ []byte) error { return f(r) })
}

// walk gives f each record and its encoding. Without headers it checks them
// all the same, and allocates nothing.
func (b Batch) walk(headers bool, f func(Record, []byte) error) error {
	data := []byte(b[HeaderSize:])
	if c := b.Compression(); c != None {
		u := unpackers.Get().(*unpacker)
		defer u.release()
		var err error
		if data, err = u.unpack(c, data); err != nil {
			return err
		}
	}
	offset, timestamp, stamped := b.BaseOffset(), b.baseTimestamp(), b.LogAppendTime()
	var r Record
	for i := range b.Count() {
		outer := fields{rest: data}
		in := fields{rest: outer.bytes()}
		if len(in.rest) == 0 {
			return fmt.Errorf("%w: record %d of %d is missing or cut short", kerr.InvalidRecord, i, b.Count())
		}
		in.rest = in.rest[1:] // Attributes, of which none is defined.
		r.Timestamp = timestamp + in.long()
		r.Offset = offset + in.int()
		r.Key, r.Value, r.Headers = in.bytes(), in.bytes(), r.Headers[:0]
		n := in.int()
		for ; n > 0 && !in.bad; n-- {
			h := Header{in.bytes(), in.bytes()}
			in.bad = in.bad || h.Key == nil
			if headers {
				r.Headers = append(r.Headers, h)
			}
		}
		if in.bad || n < 0 || len(in.rest) > 0 {
			return fmt.Errorf("%w: record %d of %d is malformed", kerr.InvalidRecord, i, b.Count())
		}
		if stamped {
			r.Timestamp = b.MaxTimestamp()
		}
		if err := f(r, data[:len(data)-len(outer.rest)]); err != nil {
			return err
		}
		data = outer.rest
	}
	if len(data) > 0 {
		return fmt.Errorf("%w: %d bytes follow the last of %d records", kerr.InvalidRecord, len(data), b.Count())
	}
	return nil
}

// fields reads the fields of a record, and remembers whether one was bad.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) long() int64 {
	v, n := binary.Varint(f.rest)
	if n <= 0 {
		f.bad = true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

// int refuses a padded encoding too, because the Java consumer does.
func (f *fields) int() int64 {
	v, n := binary.Varint(f.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || v < math.MinInt32 || v > math.MaxInt32 {
		f.bad = true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

func (f *fields) bytes() []byte {
	n := f.int()
	if n < 0 || n > int64(len(f.rest)) {
		f.bad = f.bad || n != -1
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}
