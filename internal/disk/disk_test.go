package disk_test

import (
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
)

func TestMakeDirIsDurableAfterACallThatWasCutShort(t *testing.T) {
	for allowed, done := 0, false; !done; allowed++ {
		files, left := crashfs.New(), allowed
		done = disk.MakeDir(files.Before(func(errorfs.Op) error {
			if left--; left < 0 {
				return syscall.ENOSPC
			}
			return nil
		}), "/a/b/c") == nil
		if err := disk.MakeDir(files, "/a/b/c"); err != nil {
			t.Fatal(err)
		}
		if _, err := files.Crash(0, nil).Stat("/a/b/c"); err != nil {
			t.Errorf("cut short after %d operations: %v", allowed, err)
		}
	}
}
