package checkpoint

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/disk"
)

// haltingFS never lets Pebble see a failed write, such as one to a full disk.
// Pebble would end the process, in ways that cannot be recovered from, or try
// again without end.
type haltingFS struct {
	disk.FS
	halt func(error)
}

func (f haltingFS) check(err error) error {
	if err != nil {
		f.halt(err)
	}
	return nil
}

func (f haltingFS) wrap(file vfs.File, err error) (vfs.File, error) {
	return haltingFile{file, f}, f.check(err)
}

func (f haltingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	if err == nil && strings.HasPrefix(f.PathBase(name), "MANIFEST") {
		// Pebble syncs this name together with the marker that points to it, so a
		// power cut could keep the marker alone.
		err = disk.SyncDir(f.FS, f.PathDir(name))
	}
	return f.wrap(file, err)
}

func (f haltingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.wrap(f.FS.ReuseForWrite(old, name, category))
}

func (f haltingFS) OpenDir(name string) (vfs.File, error) { return f.wrap(f.FS.OpenDir(name)) }
func (f haltingFS) Rename(old, name string) error         { return f.check(f.FS.Rename(old, name)) }

type haltingFile struct {
	vfs.File
	fs haltingFS
}

func (f haltingFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.fs.check(err)
}

func (f haltingFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.fs.check(err)
}

func (f haltingFile) Sync() error     { return f.fs.check(f.File.Sync()) }
func (f haltingFile) SyncData() error { return f.fs.check(f.File.SyncData()) }
func (f haltingFile) Close() error    { return f.fs.check(f.File.Close()) }
