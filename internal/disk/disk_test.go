package disk_test

import (
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
)

func TestALockEndsAlthoughAChildHasACopyOfItsFile(t *testing.T) {
	dir := t.TempDir()
	open := func() vfs.File {
		file, err := vfs.Default.OpenDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	first, second := open(), open()
	defer func() { _ = second.Close() }()
	inChild, err := syscall.Dup(int(first.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(inChild) }()
	if !disk.TryLock(first) || disk.TryLock(second) {
		t.Fatal("the first did not get the lock for itself")
	}
	if err := disk.CloseLocked(first); err != nil || !disk.TryLock(second) {
		t.Fatal("the lock is still held", err)
	}
}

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
