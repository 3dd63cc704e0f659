// Package raw passes messages along without looking into them.
package raw

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/weir/weir/format"
	"github.com/weir/weir/record"
)

const field = "value"

var shape = record.NewShape(field)

// Records gives each message as a record whose field "value" is a blob. It writes
// that field, or a record's only field: a blob or text as it is, and any other
// value as its text.
func Records() format.Messages[record.Record] { return records{} }

// Bytes gives each message as a slice that is safe to keep.
func Bytes() format.Messages[[]byte] { return slices{} }

// Text gives each message, such as a key, as text. It writes a value as [Records]
// writes its field.
func Text() format.Messages[record.Value] { return texts{} }

type records struct{}

func (records) NewUnmarshaler(context.Context) func([]byte) (record.Record, error) {
	values := make([]record.Value, 1)
	return func(data []byte) (record.Record, error) {
		values[0] = record.Bytes(data)
		return record.New(shape, values), nil
	}
}

func (records) NewMarshaler(context.Context, string) func([]byte, record.Record) ([]byte, error) {
	return func(dst []byte, r record.Record) ([]byte, error) {
		values, slot := r.Values(), 0
		if len(values) != 1 {
			if slot = r.Shape().Index(field); slot < 0 {
				return dst, fmt.Errorf("the record has %d fields and none is named %q; set that field, or select only one", len(values), field)
			}
		}
		return appendValue(dst, values[slot])
	}
}

var errNull = errors.New("the value is null, which has no bytes; filter such records out, or use coalesce")

func appendValue(dst []byte, v record.Value) ([]byte, error) {
	switch v.Kind() {
	case record.KindNull:
		return dst, errNull
	case record.KindBytes:
		return append(dst, v.Text()...), nil
	default:
		return v.AppendText(dst), nil
	}
}

type slices struct{}

func (slices) NewUnmarshaler(context.Context) func([]byte) ([]byte, error) {
	return func(data []byte) ([]byte, error) { return bytes.Clone(data), nil }
}

func (slices) NewMarshaler(context.Context, string) func(dst, v []byte) ([]byte, error) {
	return func(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }
}

type texts struct{}

var errEncoding = errors.New("it is not UTF-8; read it as bytes, or in the format that it has")

func (texts) NewUnmarshaler(context.Context) func([]byte) (record.Value, error) {
	return func(data []byte) (record.Value, error) {
		if !utf8.Valid(data) {
			return record.Value{}, errEncoding
		}
		return record.BorrowText(data), nil
	}
}

func (texts) NewMarshaler(context.Context, string) func([]byte, record.Value) ([]byte, error) {
	return appendValue
}
