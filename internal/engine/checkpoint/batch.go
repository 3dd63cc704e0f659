package checkpoint

import (
	"context"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// Keyed state is stored under keyedPrefix, as if it were a kind of owner.
var keyedPrefix, keyedEnd = []byte{keyVersion, 'k'}, []byte{keyVersion, 'k' + 1}

func appendKeyed(dst, key []byte) []byte { return append(append(dst, keyedPrefix...), key...) }

func appendKeyedLimit(dst, to []byte) []byte {
	if len(to) == 0 {
		return append(dst, keyedEnd...)
	}
	return appendKeyed(dst, to)
}

// newBatch returns a batch that holds the edits.
func newBatch(db *pebble.DB, edits []*Edits) (*pebble.Batch, error) {
	size := int64(4 << 10)
	for _, e := range edits {
		if e != nil {
			size += int64(len(e.data) + e.count*(len(keyedPrefix)+1))
		}
	}
	if size > math.MaxInt32 { // Pebble panics at twice that
		return nil, errors.New("one checkpoint changes more than 2 GiB of keyed state; write less in each call, or lower the state cache")
	}
	batch := db.NewBatchWithSize(int(size))
	var key, limit []byte
	for e := range sorted(edits) {
		var err error
		switch key = appendKeyed(key[:0], e.key); e.action {
		case set:
			err = batch.Set(key, e.value, nil)
		case remove:
			err = batch.Delete(key, nil)
		case removeRange:
			limit = appendKeyedLimit(limit[:0], e.value)
			err = batch.DeleteRange(key, limit, nil)
		}
		if err != nil {
			return nil, errors.Join(err, batch.Close())
		}
	}
	return batch, nil
}

// reclaim follows a commit. If that only removed ranges, as a reset does, it frees their space
// at once. Pebble would leave that to compactions, which may have no run to happen in.
func reclaim(db *pebble.DB, edits []*Edits) error {
	for e := range inOrder(edits) {
		if e.action != removeRange {
			return nil
		}
	}
	for e := range inOrder(edits) {
		span := pebble.KeyRange{Start: appendKeyed(nil, e.key), End: appendKeyedLimit(nil, e.value)}
		size, err := db.EstimateDiskUsage(span.Start, span.End)
		if err == nil && size > 1<<20 {
			if err = db.Flush(); err == nil { // or the excise would only be queued
				err = db.Excise(context.Background(), span)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
