package json

import (
	"context"

	"github.com/weir/weir/format"
	"github.com/weir/weir/record"
)

// Values reads and writes messages, such as keys, that hold any JSON value.
func Values() format.Messages[record.Value] { return values{} }

type values struct{}

func (values) NewUnmarshaler(context.Context) func([]byte) (record.Value, error) {
	var parser record.Parser
	return func(data []byte) (record.Value, error) {
		v, n, err := parser.Parse(data)
		if err != nil || n < len(data) {
			return record.Value{}, messageMistake(&parser, data)
		}
		return v, nil
	}
}

func (values) NewMarshaler(context.Context, string) func([]byte, record.Value) ([]byte, error) {
	return func(dst []byte, v record.Value) ([]byte, error) { return v.AppendJSON(dst), nil }
}
