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
	// Pinned says that the stream is known to be the one that cursors were made from,
	// so that reaching one need not read all that it covers.
	Pinned bool
	// Edition tells a binary file from others that have had its name.
	Edition string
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
	name, saved := FormatName(name), savedBytes(state)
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

// Warnings returns what the user should know about a splitter's last Split.
func Warnings[T any](splitter format.Splitter[T]) []string {
	if s, ok := splitter.(interface{ Warnings() []string }); ok {
		return s.Warnings()
	}
	return nil
}

// NewEncoder returns f's encoder for the named file. Its error starts with description.
func NewEncoder[T any](f format.Format[T], description, name, state string) (format.Encoder[T], error) {
	encoder, err := f.NewEncoder(FormatName(name), savedBytes(state))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", description, err)
	}
	return encoder, nil
}

func savedBytes(state string) []byte {
	if state == "" {
		return nil
	}
	return []byte(state)
}

// CheckName returns f's objection to reading the named file, if it has one.
func CheckName[T any](f format.Format[T], name string) error {
	if ContainerOf(f, name) != nil {
		return nil
	}
	_, err := NewSplitter(f, name, "")
	return err
}

// Redecode implements [connector.Redecoder] for a record of the named file.
func Redecode[T any](f format.Format[T], name string, raw []byte, meta connector.Meta) (T, error) {
	var none T
	if ContainerOf(f, name) != nil {
		return none, errors.New("a record of a binary file cannot be decoded without the file; mend that, and read it again")
	}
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
