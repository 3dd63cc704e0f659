// Package fault sorts errors into the three kinds that a pipeline acts on.
package fault

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
)

// Kind says what a pipeline does about an error.
type Kind int

// The kinds of error.
const (
	Transient Kind = iota // try again
	BadRecord             // apply the error policy
	Fatal                 // stop without committing
)

type marked struct {
	error
	kind Kind
}

func (m *marked) Unwrap() error { return m.error }

// Mark gives err a kind. It returns nil for nil.
func Mark(err error, kind Kind) error {
	if err == nil {
		return nil
	}
	return &marked{err, kind}
}

// KindOf returns the outermost mark on err, or unmarked if it has none.
func KindOf(err error, unmarked Kind) Kind {
	if m, ok := errors.AsType[*marked](err); ok {
		return m.kind
	}
	return unmarked
}

var errPanic = errors.New("panic")

// IsPanic reports whether err came from [Recover].
func IsPanic(err error) bool { return errors.Is(err, errPanic) }

// Recover turns a panic into an error that names the line that raised it. It must
// be deferred.
func Recover(err *error) {
	if r := recover(); r != nil {
		*err = panicked(r)
	}
}

// Apply returns f's error for v, or its panic as one. Unless there is a panic, it is quicker than [Recover].
func Apply[T any](f func(T) error, v T) (err error) {
	returned := false
	defer func() {
		if !returned {
			err = panicked(recover())
		}
	}()
	err, returned = f(v), true
	return err
}

func panicked(r any) error { return fmt.Errorf("%w: %v%s", errPanic, r, panicSite()) }

func panicSite() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(4, callers[:])])
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/runtime/") {
			return fmt.Sprintf(" (at %s:%d)", frame.File, frame.Line)
		}
		if !more {
			return ""
		}
	}
}

// IsEnd reports whether err is io.EOF itself. A wrapped one is a failure, such as
// a connection that was cut, and must not pass for the end of the input.
func IsEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// Call returns f's error, or its panic as one.
func Call(f func() error) (err error) {
	defer Recover(&err)
	return f()
}
