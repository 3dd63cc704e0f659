package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/rehearsal"
)

func (s *sink[T]) Rehearse(_ context.Context, _ connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) ([]string, error) {
	encoder, err := s.newEncoder("")
	if err != nil {
		return nil, err
	}
	encode := encoder.NewAppender()
	for i, sample := range samples {
		if _, err := encode(nil, sample.Value); err != nil {
			reject(i, err)
		}
	}
	return nil, writable(s.Info().Path)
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
