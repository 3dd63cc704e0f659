//go:build !linux

package disk

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// StartWriteBack does nothing on this system.
func StartWriteBack(vfs.File, int64, int64) {}

func renameNew(string, string) error { return errors.ErrUnsupported }
