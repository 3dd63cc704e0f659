package json

import (
	"context"
	"errors"

	"github.com/weir/weir/record"
)

func (c *codec[T]) NewUnmarshaler(context.Context) func([]byte) (T, error) {
	var parser record.Parser
	return func(data []byte) (none T, _ error) {
		v, n, err := parser.Parse(data)
		if err != nil || n < len(data) || v.Kind() != record.KindObject {
			return none, messageMistake(&parser, data)
		}
		return c.convert(v.Record(), data)
	}
}

func (c *codec[T]) NewMarshaler(context.Context, string) func([]byte, T) ([]byte, error) {
	appendLine := c.newAppender()
	return func(dst []byte, v T) ([]byte, error) {
		line, err := appendLine(dst, v)
		if err != nil {
			return dst, err
		}
		return line[:len(line)-1], nil
	}
}

var errFramed = errors.New("the message starts with a zero, as those with a schema's id do; set registry, and format: avro if it is not JSON")

func messageMistake(parser *record.Parser, data []byte) error {
	if len(data) >= 5 && data[0] == 0 {
		return errFramed
	}
	return mistake(parser, data)
}
