package lines

import (
	"context"
	"errors"
	"unicode/utf8"
)

var errBinary = errors.New("the message is not UTF-8; set format: raw to get its bytes")

func (f *lines[T]) NewUnmarshaler(context.Context) func([]byte) (T, error) {
	read := f.newReader()
	return func(data []byte) (none T, _ error) {
		if !utf8.Valid(data) {
			return none, errBinary
		}
		return read(data), nil
	}
}

func (f *lines[T]) NewMarshaler(context.Context, string) func([]byte, T) ([]byte, error) {
	return f.write
}
