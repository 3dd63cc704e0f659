// Package window reads a file by position in few, large calls, since each may be a
// request to an object store.
package window

import (
	"errors"
	"fmt"
	"io"
)

// errShort is the error for bytes past the end of a window's range.
var errShort = errors.New("it is cut short")

// Window holds the bytes that were last read. A copy goes on by itself.
type Window struct {
	File io.ReaderAt
	// End is where the range ends, and Ahead the least that one call reads before that.
	End, Ahead int64

	start int64
	held  []byte
}

// Bytes returns at least n bytes from at, and all that are held after them. They
// never change.
func (w *Window) Bytes(at, n int64) ([]byte, error) {
	if at < 0 || n < 0 || n > w.End-at {
		return nil, errShort
	}
	var have []byte
	if skip := at - w.start; skip >= 0 && skip <= int64(len(w.held)) {
		have = w.held[skip:min(int64(len(w.held)), w.End-w.start)]
	}
	if int64(len(have)) >= n {
		return have, nil
	}
	fresh := make([]byte, min(max(n, w.Ahead), w.End-at))
	kept := copy(fresh, have)
	if got, err := w.File.ReadAt(fresh[kept:], at+int64(kept)); kept+got < len(fresh) {
		if err == nil || err == io.EOF {
			return nil, errShort
		}
		return nil, &Failure{err}
	}
	w.start, w.held = at, fresh
	return fresh, nil
}

// Failure is an error of the file itself, which says nothing of what it holds.
type Failure struct{ err error }

func (f *Failure) Error() string { return fmt.Sprintf("cannot read: %v", f.err) }
func (f *Failure) Unwrap() error { return f.err }
