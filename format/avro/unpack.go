package avro

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/format/internal/squeeze"
	"github.com/weir/weir/format/internal/window"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

const (
	magic      = "Obj\x01"
	markerSize = 16
	maxHeader  = 16 << 20
	readAhead  = 4 << 20
	tag        = "avro/1"
)

func (*codec[T]) Contains(string) bool { return true }

func (*codec[T]) NewSplitter(string, []byte) (format.Splitter[T], error) {
	return nil, errors.New("an Avro file is read by position, so it cannot come from a pipe or be compressed as a whole; save it as a plain file")
}

// position is where a block of a file starts.
type position struct {
	Offset int64 `json:"offset"`
	Record int64 `json:"record"`
}

type unpacker[T any] struct {
	file    window.Window
	at      position
	marker  []byte
	expand  func([]byte) ([]byte, error)
	plan    *plan
	cursors sync.Pool
}

func (c *codec[T]) NewUnpacker(_ string, file io.ReaderAt, size int64, state []byte) (format.Unpacker[T], error) {
	u := &unpacker[T]{file: window.Window{File: file, End: size}}
	if err := cmp.Or(c.err, saved.Decode(tag, state, &u.at)); err != nil {
		return nil, err
	}
	meta, end, err := u.header()
	if err != nil {
		return nil, err
	}
	u.at.Offset = max(u.at.Offset, end)
	if u.expand, err = expander(meta.Get("avro.codec").Text()); err != nil {
		return nil, err
	}
	writer, err := parseWriter(meta.Get("avro.schema").Text())
	if err == nil {
		u.plan, err = newPlan(writer, c.given)
	}
	if err == nil {
		_, err = newReader[T](u.plan)
	}
	if err != nil {
		return nil, err
	}
	return u, nil
}

// header reads the file's metadata and marker, and returns where they end.
func (u *unpacker[T]) header() (record.Record, int64, error) {
	metadata := &plan{kind: mapKind, as: new(node), item: &plan{kind: bytesKind}}
	for _, size := range []int64{16 << 10, 1 << 20, maxHeader} {
		data, err := u.file.Bytes(0, min(size, u.file.End))
		if err != nil {
			return record.Record{}, 0, err
		}
		if !bytes.HasPrefix(data, []byte(magic)) {
			return record.Record{}, 0, fmt.Errorf("this is not an Avro container file: it starts with %.4q, not with %q", data, magic)
		}
		var d decoder
		d.reset(data)
		meta, end := d.value(metadata, len(magic))
		if d.broken == nil && end+markerSize <= len(data) {
			u.marker = bytes.Clone(data[end : end+markerSize])
			return meta.Record(), int64(end + markerSize), nil
		}
	}
	return record.Record{}, 0, errors.New("the Avro file's header is damaged, cut short, or larger than 16 MiB")
}

func expander(name string) (func([]byte) ([]byte, error), error) {
	switch name {
	case "", "null":
		return func(b []byte) ([]byte, error) { return b, nil }, nil
	case "deflate":
		r := flate.NewReader(nil)
		return func(b []byte) ([]byte, error) {
			if err := r.(flate.Resetter).Reset(bytes.NewReader(b), nil); err != nil {
				return nil, err
			}
			return squeeze.Read(r, 4*len(b), squeeze.MaxSize)
		}, nil
	case "bzip2":
		return func(b []byte) ([]byte, error) {
			return squeeze.Read(bzip2.NewReader(bytes.NewReader(b)), 4*len(b), squeeze.MaxSize)
		}, nil
	case "zstandard":
		return func(b []byte) ([]byte, error) { return squeeze.Zstd(b, 4*len(b)) }, nil
	case "snappy":
		return func(b []byte) ([]byte, error) {
			out, err := squeeze.Snappy(b[:max(len(b)-4, 0)], squeeze.MaxSize)
			if err == nil && crc32.ChecksumIEEE(out) != binary.BigEndian.Uint32(b[len(b)-4:]) {
				err = errors.New("its checksum is wrong")
			}
			return out, err
		}, nil
	}
	return nil, fmt.Errorf("the Avro file's codec is %.20q; Weir reads null, deflate, snappy, zstandard and bzip2", name)
}

// block is one of the file's own, expanded.
type block struct {
	offset, count int64
	data          []byte
}

func (u *unpacker[T]) Next(size int) (format.Block[T], error) {
	out := format.Block[T]{First: u.at.Record}
	// An ordered read may want no more of a file than its first records.
	if first := u.file.Ahead == 0; first {
		u.file.Ahead = min(2*int64(size), readAhead)
	} else {
		u.file.Ahead = min(64*int64(size), readAhead)
	}
	var blocks []block
	for u.at.Offset != u.file.End && (len(blocks) == 0 || out.Size < size) {
		b, next, err := u.block()
		if _, failed := errors.AsType[*window.Failure](err); err != nil && len(blocks) > 0 && !failed {
			break // what is whole comes first
		} else if failed {
			return out, err
		} else if err != nil {
			return out, damaged(u.at.Offset, err)
		}
		blocks, out.Size = append(blocks, b), out.Size+len(b.data)+markerSize
		u.at = position{next, u.at.Record + b.count}
	}
	if len(blocks) == 0 {
		return out, io.EOF
	}
	c, ok := u.cursors.Get().(*cursor[T])
	if !ok {
		c = &cursor[T]{pool: &u.cursors}
		c.reader, _ = newReader[T](u.plan) // NewUnpacker has tried it
	}
	c.blocks, c.at = blocks, 0
	out.Decoder, out.Left, out.State = c, u.file.End-u.at.Offset, saved.Encode(tag, u.at)
	return out, nil
}

func damaged(offset int64, err error) error {
	return fmt.Errorf("the Avro file is damaged in the block at byte %d: %w", offset, err)
}

// block reads the next one, and returns where it ends.
func (u *unpacker[T]) block() (b block, end int64, err error) {
	b.offset = u.at.Offset
	head, err := u.file.Bytes(b.offset, min(2*binary.MaxVarintLen64, u.file.End-b.offset))
	if err != nil {
		return b, 0, err
	}
	d, at := decoder{data: head}, new(plan)
	count, i := d.long(at, 0)
	size, i := d.long(at, i)
	switch {
	case d.broken != nil:
		return b, 0, d.broken
	case size > squeeze.MaxSize:
		return b, 0, errors.New("it claims more than the limit, 256 MiB")
	case count < 0 || size < 0:
		return b, 0, errors.New("its size is negative")
	}
	data, err := u.file.Bytes(b.offset+int64(i), size+markerSize)
	if err != nil {
		return b, 0, err
	}
	if !bytes.HasPrefix(data[size:], u.marker) {
		return b, 0, errors.New("the file's marker does not follow it")
	}
	b.count = count
	if b.data, err = u.expand(data[:size]); err == nil && count > int64(len(b.data)) && (u.plan.least > 0 || count > spareValues) {
		err = errors.New("it claims more records than it holds")
	}
	return b, b.offset + int64(i) + size + markerSize, err
}

func (*unpacker[T]) Close() {}

// cursor yields the records of some blocks.
type cursor[T any] struct {
	reader[T]
	pool   *sync.Pool
	d      decoder
	blocks []block
	at     int // in the first
}

func (c *cursor[T]) Next() (none T, _ error) {
	for len(c.blocks) > 0 {
		b := &c.blocks[0]
		if b.count == 0 {
			if c.at < len(b.data) {
				return none, c.stop(errors.New("bytes follow its last record"))
			}
			c.blocks, c.at = c.blocks[1:], 0
			continue
		}
		var v T
		c.d.reset(b.data)
		if v, c.at = c.read(&c.d, c.at); c.d.broken != nil {
			return none, c.stop(c.d.broken)
		}
		if b.count--; c.d.bad != nil {
			return none, c.d.bad
		}
		return v, nil
	}
	return none, io.EOF
}

// stop is for damage after which no record can be found, so that going on would
// lose some without a trace.
func (c *cursor[T]) stop(err error) error {
	err, c.blocks = damaged(c.blocks[0].offset, err), nil
	return fault.Mark(err, fault.Fatal)
}

func (*cursor[T]) Span() (start, end int) { return 0, 0 }

func (c *cursor[T]) Close() {
	c.blocks, c.d.data = nil, nil
	c.pool.Put(c)
}
