package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
)

type buffer struct{ bytes []byte }

var buffers sync.Pool

// newBuffer returns a buffer with room for size bytes. One that is much larger
// is left to the collector, since the budget counts only what is used.
func newBuffer(size int) *buffer {
	if b, ok := buffers.Get().(*buffer); ok && cap(b.bytes) >= size && cap(b.bytes)/2 < size {
		return b
	}
	return &buffer{make([]byte, size)}
}

func (b *buffer) free() {
	if b != nil {
		buffers.Put(b)
	}
}

// records decodes one chunk.
type records[T any] struct {
	decoder format.Decoder[T]
	chunk   []byte
	buffer  *buffer
	limit   limit

	// meta describes chunk[seen]. It only moves forwards, so that asking for every
	// record's costs one pass over the chunk.
	meta connector.Meta
	seen int
	// plain is how many bytes from seen on are known to hold no newline.
	plain int
}

func (r *records[T]) Next() (T, error) {
	v, err := r.decoder.Next()
	if len(r.chunk) > r.limit.size && !errors.Is(err, io.EOF) {
		if start, end := r.decoder.Span(); end-start > r.limit.size {
			var none T
			return none, r.limit.exceeded()
		}
	}
	return v, err
}

func (r *records[T]) Meta() connector.Meta {
	r.Place()
	return r.meta
}

// Place returns all of Meta that differs between the records of a chunk.
func (r *records[T]) Place() (offset, line, column int64, _ *connector.Message) {
	if start, end := r.decoder.Span(); start > r.seen {
		r.meta.Offset += int64(start - r.seen)
		r.meta.Column += int64(start - r.seen)
		if passed := r.chunk[r.seen+r.plain : start]; string(passed) == "\n" {
			r.meta.Line, r.meta.Column = r.meta.Line+1, 1
		} else if lines := bytes.Count(passed, []byte{'\n'}); lines > 0 {
			r.meta.Line += int64(lines)
			r.meta.Column = int64(len(passed) - bytes.LastIndexByte(passed, '\n'))
		}
		if r.seen = start; r.limit.byLine {
			r.plain = end - start
		}
	}
	return r.meta.Offset, r.meta.Line, r.meta.Column, nil
}

func (r *records[T]) Raw() []byte {
	start, end := r.decoder.Span()
	if end-start > r.limit.size {
		return startOf(r.chunk[start:end], r.limit.size)
	}
	return r.chunk[start:end]
}

// Fingerprint is a stored format.
func (r *records[T]) Fingerprint() uint64 { return xxh3.Hash(r.Raw()) }

func (r *records[T]) Close() {
	if r.decoder != nil {
		r.decoder.Close()
		r.buffer.free()
		*r = records[T]{}
	}
}

// refused is a batch of one line that was too long to be read.
type refused[T any] struct {
	meta  connector.Meta
	start []byte
	err   error
}

func (r *refused[T]) Next() (none T, err error) {
	err, r.err = r.err, io.EOF
	return none, err
}

func (r *refused[T]) Meta() connector.Meta { return r.meta }
func (r *refused[T]) Raw() []byte          { return r.start }
func (r *refused[T]) Close()               {}

// startOf returns what is kept of a record that is too long.
func startOf(record []byte, limit int) []byte { return record[:min(limit, edgeSize)] }

// limit is the size past which a record is bad.
type limit struct {
	size   int
	byLine bool
	advice string // the format's own, if it has any
}

// exceeded is fatal unless a newline shows where the next record starts.
func (l limit) exceeded() error {
	size, advice := humanize.IBytes(uint64(l.size)), ""
	if l.advice != "" {
		advice = "; " + l.advice
	}
	if l.byLine {
		return fmt.Errorf("the line is longer than limits.record_size (%s), so %w%s", size, connector.ErrTruncated, advice)
	}
	return connector.Fatal(fmt.Errorf(
		"the record is longer than limits.record_size (%s); look for a quote or bracket that is not closed, or raise the limit%s", size, advice))
}
