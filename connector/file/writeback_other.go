//go:build !linux

package file

import "github.com/cockroachdb/pebble/v2/vfs"

// startWriteBack has no call here that would not wait.
func startWriteBack(vfs.File, int64, int64) {}
