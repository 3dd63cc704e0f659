package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/suggest"
)

// This file is what the sources that list their inputs have in common.

// Latest is the value of the start key that skips what is there at the first run.
const Latest = "latest"

// CheckStart refuses a value that the start key cannot have.
func CheckStart(start string, follow bool) error {
	switch known := []string{"earliest", Latest}; {
	case start != "" && !slices.Contains(known, start):
		return fmt.Errorf("start must be earliest or latest, not %q%s", start, suggest.Hint(start, known))
	case start == Latest && !follow:
		return errors.New("start: latest would skip everything; add follow: true")
	}
	return nil
}

// MarkerID is that of the [Marker].
const MarkerID = "(started)"

// Marker is a lane that reads nothing. That it has a position says that the source has
// been followed before. It goes last, so that a checkpoint that has it has the others' starts.
func Marker[T any]() connector.LaneSpec[T] { return Passed[T](MarkerID, []byte(`{"v":1}`)) }

// Passed is a lane that only saves its first position.
func Passed[T any](id string, position []byte) connector.LaneSpec[T] {
	return connector.LaneSpec[T]{ID: id, Start: position, Open: func(context.Context, []byte) (connector.Lane[T], error) { return ended[T]{}, nil }}
}

type ended[T any] struct{}

func (ended[T]) Poll(context.Context) (connector.Batch[T], error) {
	return connector.Batch[T]{}, io.EOF
}
func (ended[T]) Wait(context.Context) error { return nil }
func (ended[T]) Close() error               { return nil }

// UnknownNames remembers the files of a folder whose names tell no format, so that
// each gets one warning.
type UnknownNames struct {
	// Check is [CheckName] for the source's format.
	Check func(name string) error
	Log   *slog.Logger

	skipped map[string]bool // by the last listing
}

// Any reports whether the last listing had such files.
func (u *UnknownNames) Any() bool { return len(u.skipped) > 0 }

// WithKnownFormat removes those files from a listing.
func WithKnownFormat[F any](u *UnknownNames, files []F, name func(F) string) []F {
	var news []string
	skipped := map[string]bool{}
	files = slices.DeleteFunc(files, func(f F) bool {
		name := name(f)
		if !errors.Is(u.Check(name), format.ErrUnknownName) {
			return false
		}
		if skipped[name] = true; !u.skipped[name] {
			news = append(news, name)
		}
		return true
	})
	if u.skipped = skipped; len(news) > 0 {
		others := ""
		if len(news) > 1 {
			others = fmt.Sprintf(" and %d more", len(news)-1)
		}
		u.Log.Warn(fmt.Sprintf("%s: skipping this file%s, since the name tells no format; set format to read every file", news[0], others))
	}
	return files
}
