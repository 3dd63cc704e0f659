package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// diskRate returns how many bytes a second the disk takes with nothing else at work, from a writer for each partition.
func diskRate(path string, length time.Duration) (float64, error) {
	var written atomic.Int64
	var writing sync.WaitGroup
	errs, start := make([]error, partitions), time.Now()
	for i := range partitions {
		writing.Go(func() { errs[i] = fill(fmt.Sprint(path, i), start.Add(length), &written) })
	}
	writing.Wait()
	rate := float64(written.Load()) / time.Since(start).Seconds()
	for i := range partitions {
		errs = append(errs, os.Remove(fmt.Sprint(path, i)))
	}
	return rate, errors.Join(errs...)
}

// fill syncs after each MiB.
func fill(path string, until time.Time, written *atomic.Int64) error {
	f, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	block := make([]byte, 1<<20)
	for _, _ = rand.Read(block); err == nil && time.Now().Before(until); written.Add(int64(len(block))) {
		if _, err = f.Write(block); err == nil {
			err = f.SyncData()
		}
	}
	return errors.Join(err, f.Close())
}
