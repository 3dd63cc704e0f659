package main

import (
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// diskRate returns how many bytes a second the disk takes in appends of 1 MiB that are each synced, with nothing else at work.
func diskRate(path string, length time.Duration) (float64, error) {
	f, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	block, written, start := make([]byte, 1<<20), 0, time.Now()
	for _, _ = rand.Read(block); err == nil && time.Since(start) < length; written += len(block) {
		if _, err = f.Write(block); err == nil {
			err = f.SyncData()
		}
	}
	return float64(written) / time.Since(start).Seconds(), errors.Join(err, f.Close(), os.Remove(path))
}
