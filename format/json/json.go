// Package json reads and writes JSON objects.
//
// It reads one object on each line, objects that are pretty-printed or follow
// one another directly, a top-level array, or an array inside a document. It
// tells these apart by the start of the stream, and never holds more than a
// record of it. It writes one object on each line.
package json

import (
	"bytes"
	stdjson "encoding/json"
	"sync"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/record"
)

const tag = "json/1"

// Options says where the records are. The zero Options finds them at the top level.
type Options struct {
	// RecordsAt is the dotted path of the array that holds the records.
	RecordsAt string `yaml:"records_at" only:"source" doc:"The dotted path of the array that holds the records, such as features or data.items."`
}

// Records reads and writes dynamic records. Numbers keep their digits, and
// fields their order.
func Records(options Options) format.Codec[record.Record] {
	return &codec[record.Record]{
		convert:     func(r record.Record, _ []byte) (record.Record, error) { return r, nil },
		options:     options,
		wrap:        func(d *decoder) format.Decoder[record.Record] { return d },
		newAppender: func() func([]byte, record.Record) ([]byte, error) { return appendRecord },
	}
}

// Of reads and writes objects as values of T, by the rules of [encoding/json].
// The values are safe to keep. If there are several options, the last count.
func Of[T any](options ...Options) format.Codec[T] {
	c := &codec[T]{
		convert:     unmarshal[T],
		wrap:        func(d *decoder) format.Decoder[T] { return typedDecoder[T]{d} },
		newAppender: newTypedAppender[T],
	}
	for _, o := range options {
		c.options = o
	}
	return c
}

type codec[T any] struct {
	options     Options
	convert     func(parsed record.Record, text []byte) (T, error)
	wrap        func(*decoder) format.Decoder[T]
	newAppender func() func([]byte, T) ([]byte, error)
	decoders    sync.Pool
}

func (c *codec[T]) NewSplitter(_ string, state []byte) (format.Splitter[T], error) {
	s := &typedSplitter[T]{codec: c}
	return s, s.restore(c.options.RecordsAt, state)
}

func (c *codec[T]) NewEncoder(_ string, state []byte) (format.Encoder[T], error) {
	return encoder[T](c.newAppender), saved.Check(tag, state)
}

type typedSplitter[T any] struct {
	splitter
	codec *codec[T]
}

func (s *typedSplitter[T]) Decode(chunk []byte) format.Decoder[T] {
	d, ok := s.codec.decoders.Get().(*decoder)
	if !ok {
		d = &decoder{pool: &s.codec.decoders}
	}
	d.reset(chunk, s.at.Layout)
	return s.codec.wrap(d)
}

// typedDecoder leaves the syntax to a decoder, so that both kinds of format have
// the same limits and messages.
type typedDecoder[T any] struct{ *decoder }

func (d typedDecoder[T]) Next() (none T, err error) {
	r, err := d.decoder.Next()
	if err != nil {
		return none, err
	}
	return unmarshal[T](r, d.chunk[d.start:d.end])
}

func unmarshal[T any](_ record.Record, text []byte) (none T, _ error) {
	var v T
	if err := stdjson.Unmarshal(text, &v); err != nil {
		return none, err
	}
	return v, nil
}

var encoderState = []byte(tag)

type encoder[T any] func() func([]byte, T) ([]byte, error)

func (e encoder[T]) NewAppender() func([]byte, T) ([]byte, error) { return e() }
func (encoder[T]) Learns() bool                                   { return false }
func (encoder[T]) Header() []byte                                 { return nil }
func (encoder[T]) State() []byte                                  { return encoderState }

func appendRecord(dst []byte, r record.Record) ([]byte, error) {
	return append(r.AppendJSON(dst), '\n'), nil
}

func newTypedAppender[T any]() func([]byte, T) ([]byte, error) {
	var text bytes.Buffer
	e := stdjson.NewEncoder(&text)
	e.SetEscapeHTML(false)
	return func(dst []byte, v T) ([]byte, error) {
		text.Reset()
		// Through a pointer, a MarshalJSON with either kind of receiver is found.
		if err := e.Encode(&v); err != nil {
			return dst, err
		}
		return append(dst, text.Bytes()...), nil
	}
}
