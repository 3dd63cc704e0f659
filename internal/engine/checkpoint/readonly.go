package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/disk"
)

// Errors of [Look].
var (
	ErrNoState = errors.New("no state has been saved there")
	ErrInUse   = errors.New("it is in use by another run")
)

// Snapshot is a state directory that is only read. No run can start until it is closed.
type Snapshot interface {
	Store
	Restore() (map[Key][]byte, error)
	// Size estimates the bytes on disk of the keyed state from from up to to.
	Size(from, to []byte) (int64, error)
	Close() error
}

// Look opens a state directory without changing or creating anything.
// Its lock only keeps out other processes, so no run of this one may have the directory.
func Look(ctx context.Context, path string) (Snapshot, error) {
	options := tuned(0)
	options.ReadOnly = true
	d, err := openDir(lookingFS{disk.From(ctx)}, path, options)
	if errors.Is(err, pebble.ErrDBDoesNotExist) || err != nil && isMissing(path) {
		return nil, ErrNoState
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(filepath.Join(path, database))
	return errors.Is(err, fs.ErrNotExist)
}

// lookingFS takes a shared lock, where Pebble would write the lock's file anew.
type lookingFS struct{ disk.FS }

func (lookingFS) Lock(name string) (io.Closer, error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) { // as in a copy, which no run has opened
		return io.NopCloser(nil), nil
	} else if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (d *dir) Size(from, to []byte) (int64, error) {
	tables, err := d.db.EstimateDiskUsage(appendKeyed(nil, from), appendKeyedLimit(nil, to))
	const enough = 8 << 20
	if err != nil || tables >= enough {
		return int64(tables), d.named(err)
	}
	// The estimate leaves out the log, which may hold all of a small state.
	var size int64
	err = d.Scan(from, to, func(key, value []byte) bool {
		size += int64(len(key) + len(value))
		return size < enough
	})
	return size, err
}
