package file

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// startWriteBack lets the disk work while the pipeline does, so that the next
// sync has little to wait for. That sync reports any error.
func startWriteBack(file vfs.File, offset, length int64) {
	if fd := file.Fd(); fd != vfs.InvalidFd {
		_ = unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE)
	}
}
