// Package crashfs is an in-memory file system for tests that can lose power or
// fail on demand.
package crashfs

import (
	"errors"
	"io"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk"
)

// FS is a [disk.FS] in memory.
type FS struct {
	vfs.FS
	mem *vfs.MemFS
}

// New returns an empty file system.
func New() *FS { return over(vfs.NewCrashableMem()) }

func over(mem *vfs.MemFS) *FS { return &FS{FS: mem, mem: mem} }

// Crash returns what a power cut would leave now: all that was synced, and
// about percent of the other blocks and names. f itself goes on working.
func (f *FS) Crash(percent int, random *rand.Rand) *FS {
	return over(f.mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: random}))
}

// Before returns a view of f that calls hook before each operation. If hook
// returns an error, so does the operation.
func (f *FS) Before(hook func(errorfs.Op) error) *FS {
	return &FS{FS: errorfs.Wrap(f.mem, errorfs.InjectorFunc(hook)), mem: f.mem}
}

// Writes reports whether op counts in a test that cuts each run short after some writes. Removals do
// not: a crash undoes them, so each run would have more to make, and in time get no further.
func Writes(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && op.Kind != errorfs.OpRemove
}

// ReadFile returns the contents of a file.
func (f *FS) ReadFile(name string) ([]byte, error) {
	file, err := f.mem.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// WriteFile replaces a file, atomically and durably.
func (f *FS) WriteFile(name string, data []byte) error {
	dir, staged := f.PathDir(name), name+".staged"
	if err := disk.MakeDir(over(f.mem), dir); err != nil {
		return err
	}
	file, err := f.mem.Create(staged, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	return errors.Join(err, file.Sync(), file.Close(), f.mem.Rename(staged, name), disk.SyncDir(over(f.mem), dir))
}

// Truncate implements [disk.FS]. The cut is durable at once, which is one of
// the things that a real file system may do.
func (f *FS) Truncate(name string, size int64) error {
	data, err := f.ReadFile(name)
	if err != nil {
		return err
	}
	return f.WriteFile(name, data[:size])
}
