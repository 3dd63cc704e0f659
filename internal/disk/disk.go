// Package disk is the file system that state and output go through, so that
// tests can put one in its place that loses power or fills up.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is Pebble's file system and the one call that it lacks.
type FS interface {
	vfs.FS
	// Truncate cuts a file that is not open to size bytes.
	Truncate(name string, size int64) error
}

type system struct{ vfs.FS }

func (system) Truncate(name string, size int64) error { return os.Truncate(name, size) }

type contextKey struct{}

// With returns a context in which [From] gives files.
func With(ctx context.Context, files FS) context.Context {
	return context.WithValue(ctx, contextKey{}, files)
}

// From returns the operating system's file system, unless a test set another.
func From(ctx context.Context) FS {
	if files, ok := ctx.Value(contextKey{}).(FS); ok {
		return files
	}
	return system{vfs.Default}
}

// MakeDir creates a folder and its parents so that they survive a power cut.
func MakeDir(files FS, dir string) error {
	_, err := files.Stat(dir)
	switch parent := files.PathDir(dir); {
	case parent == dir:
		return err
	case err == nil:
		// The call that made it may have been cut short. A parent that cannot be
		// read is none that such a call would have used.
		if err = SyncDir(files, parent); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) {
			return nil
		}
		return err
	case !errors.Is(err, fs.ErrNotExist):
		return err
	default:
		if err := MakeDir(files, parent); err != nil {
			return err
		}
		if err := files.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		return SyncDir(files, parent)
	}
}

// IsLocked reports whether an error of Lock means that somebody else has the lock,
// in another process or in this one.
func IsLocked(err error) bool {
	return errors.Is(err, syscall.EAGAIN) || err != nil && strings.Contains(err.Error(), "lock held")
}

// SyncDir makes the names in a folder durable.
func SyncDir(files FS, dir string) error {
	d, err := files.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// WriteBackSize is how much is written between two calls of [StartWriteBack].
const WriteBackSize = 4 << 20

// TryLock locks an open file or folder until [CloseLocked]. It succeeds also where
// the file system has no locks.
func TryLock(file vfs.File) bool {
	return file.Fd() == vfs.InvalidFd ||
		!errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// CloseLocked closes a file that [TryLock] may have locked. Closing alone would leave
// the lock with a child process that has just been forked, until that starts its program.
func CloseLocked(file vfs.File) error {
	if file.Fd() != vfs.InvalidFd {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // it fails only where there are no locks
	}
	return file.Close()
}

// RenameNew renames a file, unless the new name is taken: that is [fs.ErrExist].
// Where the system can, it does both in one step.
func RenameNew(files FS, from, to string) error {
	if _, ok := files.(system); ok {
		if err := renameNew(from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if _, err := files.Stat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return files.Rename(from, to)
}

// Explain puts name, instead of the full path, in front of a system error.
func Explain(name, action string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	advice := ""
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		advice = "; make room and run again"
	}
	return fmt.Errorf("%s: cannot %s: %w%s", name, action, err, advice)
}
