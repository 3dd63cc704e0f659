// Package stream turns bytes into batches of records, for connectors that read
// and write files or objects. It knows no file system.
//
// [OpenText] undoes compression and encoding, a [Chunker] cuts the text into
// batches, and a [Cursor] lets a later run go on where one stopped.
package stream

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"regexp"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
)

var (
	// ErrLater is what a reader returns, instead of [io.EOF], at the present end
	// of a stream that may grow. It can be read again afterwards.
	ErrLater = errors.New("no more bytes for now")
	// ErrChanged says that a stream no longer starts with what was read from it.
	ErrChanged = errors.New("the content changed")
	// ErrCutShort says that compressed data stops before its end.
	ErrCutShort = errors.New("the data is cut short")
)

// Options says how to read one stream.
type Options struct {
	// Name is the stream's name in errors and in [connector.Meta].
	Name string
	// FormatName is the name that the format goes by.
	FormatName string
	// Compression and Encoding are the keys of those names; "" means to detect.
	Compression, Encoding string
	// BatchSize and RecordSize are those of [connector.SourceEnv].
	BatchSize, RecordSize int
	Log                   *slog.Logger
}

// FormatName returns the name that formats know a file by: without its folder
// and its compression suffix.
func FormatName(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(TrimCompression(name))
}

var rotationSuffix = regexp.MustCompile(`[-._]\d[-._:T\d]*$`)

// TrimRotation removes the number or date that log rotation adds to a name.
func TrimRotation(name string) string { return rotationSuffix.ReplaceAllString(name, "") }

// NewSplitter returns f's splitter for the named file. If f does not know the
// name, "app.ndjson.1" counts as "app.ndjson".
func NewSplitter[T any](f format.Format[T], name, state string) (format.Splitter[T], error) {
	var saved []byte
	if state != "" {
		saved = []byte(state)
	}
	name = FormatName(name)
	splitter, err := f.NewSplitter(name, saved)
	if errors.Is(err, format.ErrUnknownName) {
		if plain := TrimRotation(name); plain != name && plain != "" {
			if splitter, err := f.NewSplitter(plain, saved); err == nil {
				return splitter, nil
			}
		}
	}
	return splitter, err
}

// Redecode implements [connector.Redecoder] for a record of the named file.
func Redecode[T any](f format.Format[T], name string, raw []byte, meta connector.Meta) (T, error) {
	var none T
	splitter, err := NewSplitter(f, name, meta.Decoding)
	if err != nil {
		return none, err
	}
	// The record borrows from its decoder, which therefore is never closed.
	v, err := splitter.Decode(raw).Next()
	if errors.Is(err, io.EOF) {
		return none, fmt.Errorf("%q holds no record", raw[:min(len(raw), 40)])
	}
	return v, err
}
