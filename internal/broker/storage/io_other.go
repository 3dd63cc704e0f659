//go:build !linux

package storage

import (
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func writeAll(f vfs.File, buffers [][]byte, position int64) error {
	return writeJoined(f, buffers, position)
}

func sendFile(io.Writer, vfs.File, int64, int64) (int64, error) { return 0, nil }
