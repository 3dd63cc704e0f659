package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// Rehearse is like Build, but the pipeline writes nothing and keeps no progress.
// What each sink could write goes to good, and bad records go to bad.
func (f *File) Rehearse(good func(sink string, records []record.Record), bad func([]connector.DeadLetter)) (*Built, error) {
	var errs []error
	b := f.build(func(name string, t *target) connector.Sink[record.Record] {
		path := t.connector(f.dir).Info().Path
		encode, err := t.File.appender()
		errs = append(errs, err, writable(path))
		return standIn[record.Record]{path, connector.SinkFunc(name, func(_ context.Context, records []record.Record) error {
			for _, r := range records {
				if _, err := encode(nil, r); err != nil {
					return connector.BadRecord(err)
				}
			}
			good(name, records)
			return nil
		})}
	})
	letters := standIn[connector.DeadLetter]{Sink: connector.SinkFunc("", func(_ context.Context, letters []connector.DeadLetter) error {
		bad(letters)
		return nil
	})}
	if f.DeadLetter != nil {
		letters.path = f.DeadLetter.connector(f.dir).Info().Path
	}
	weir.DeadLetters(b.Pipeline, letters)
	b.State, b.Delivery = weir.StateInMemory(), ""
	return b, cmp.Or(append(errs, writable(letters.path))...)
}

// standIn keeps the path of the sink that it replaces, so that the sources leave
// that file alone as they would in a run.
type standIn[T any] struct {
	path string
	connector.Sink[T]
}

func (s standIn[T]) Info() connector.SinkInfo { return connector.SinkInfo{Path: s.path} }

func (f *fileSink) appender() (func([]byte, record.Record) ([]byte, error), error) {
	encoder, err := f.byName().NewEncoder(formatName(f.Path), nil)
	if err != nil {
		return nil, err
	}
	return encoder.NewAppender(), nil
}

// writable checks a file, or else the nearest folder above it that exists.
func writable(path string) error {
	for at := path; at != ""; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && at == path && info.IsDir():
			err = unix.EISDIR
		case err == nil:
			err = unix.Access(at, unix.W_OK)
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		break
	}
	return nil
}
