// Package lines reads and writes plain text, one record for each line.
//
// A line ends in LF or CRLF, or with its file. A blank line is a record too. A
// message is one record, whatever newlines it holds.
package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/line"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/record"
)

const (
	field = "line"
	tag   = "lines/1"
)

var (
	state = []byte(tag)
	shape = record.NewShape(field)

	errEncoding = errors.New("the line is not UTF-8; set the source's encoding, such as encoding: windows-1252")
	errNewline  = errors.New("the text holds a newline, so it would become two records; replace it, or write json or csv")
)

// Records gives each line as a record with the field "line". It writes that
// field, or a record's only field.
func Records() format.Codec[record.Record] {
	return &lines[record.Record]{newReader: newRecordReader, write: appendRecord}
}

// Text gives each line as a string that is safe to keep.
func Text() format.Codec[string] {
	write := func(dst []byte, s string) ([]byte, error) { return append(dst, s...), nil }
	return &lines[string]{newReader: newTextReader, write: write}
}

func newRecordReader() func([]byte) record.Record {
	values := make([]record.Value, 1)
	return func(text []byte) record.Record {
		values[0] = record.BorrowText(text)
		return record.New(shape, values)
	}
}

func newTextReader() func([]byte) string {
	// Lines share an allocation, small enough that keeping one line pins little.
	const blockSize = 4 << 10
	var block strings.Builder
	return func(text []byte) string {
		if block.Cap()-block.Len() < len(text) {
			block.Reset()
			block.Grow(max(blockSize, len(text)))
		}
		block.Write(text)
		return block.String()[block.Len()-len(text):]
	}
}

func appendRecord(dst []byte, r record.Record) ([]byte, error) {
	values := r.Values()
	if len(values) == 1 {
		return values[0].AppendText(dst), nil
	}
	if i := r.Shape().Index(field); i >= 0 {
		return values[i].AppendText(dst), nil
	}
	return dst, fmt.Errorf("the record has %d fields and none is named %q; set that field, or select only one", len(values), field)
}

// lines is its own splitter and encoder, since a stream of lines has no state.
type lines[T any] struct {
	newReader func() func(text []byte) T
	write     func(dst []byte, v T) ([]byte, error)
	decoders  sync.Pool
}

func (f *lines[T]) NewSplitter(_ string, state []byte) (format.Splitter[T], error) {
	return f, saved.Check(tag, state)
}

func (f *lines[T]) NewEncoder(_ string, state []byte) (format.Encoder[T], error) {
	return f, saved.Check(tag, state)
}

func (*lines[T]) State() []byte  { return state }
func (*lines[T]) ByLine() bool   { return true }
func (*lines[T]) Learns() bool   { return false }
func (*lines[T]) Header() []byte { return nil }

func (*lines[T]) Split(data []byte, rest format.Rest) (start, end int, err error) {
	return 0, line.Whole(data, rest), nil
}

func (f *lines[T]) Decode(chunk []byte) format.Decoder[T] {
	d, ok := f.decoders.Get().(*decoder[T])
	if !ok {
		d = &decoder[T]{pool: &f.decoders, read: f.newReader()}
	}
	d.chunk, d.next = chunk, 0
	return d
}

func (f *lines[T]) NewAppender() func([]byte, T) ([]byte, error) {
	return func(dst []byte, v T) ([]byte, error) {
		out, err := f.write(dst, v)
		if err != nil {
			return dst, err
		}
		if bytes.IndexByte(out[len(dst):], '\n') >= 0 {
			return dst, errNewline
		}
		return append(out, '\n'), nil
	}
}

type decoder[T any] struct {
	pool             *sync.Pool
	read             func(text []byte) T
	chunk            []byte
	start, end, next int
}

func (d *decoder[T]) Next() (none T, err error) {
	if d.next == len(d.chunk) {
		return none, io.EOF
	}
	d.start = d.next
	d.end, d.next = line.End(d.chunk, d.start)
	text := d.chunk[d.start:d.end]
	if !utf8.Valid(text) {
		return none, errEncoding
	}
	return d.read(text), nil
}

func (d *decoder[T]) Span() (start, end int) { return d.start, d.end }

func (d *decoder[T]) Close() {
	d.chunk = nil
	d.pool.Put(d)
}
