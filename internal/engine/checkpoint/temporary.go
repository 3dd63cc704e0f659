package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/disk"
)

// Temporary returns an authority for a run that keeps no progress. Keyed state may outgrow
// memory, so the first edits open a database in a temporary folder, which Close removes.
func Temporary() Opener {
	return func(_ context.Context, cache int64) (Authority, error) {
		return &temporary{saved: saved{}, cache: cache}, nil
	}
}

type temporary struct {
	saved
	cache  int64
	folder string
	keyed  atomic.Pointer[dir]
}

func (t *temporary) Commit(changes Changes, edits ...*Edits) (err error) {
	t.apply(changes)
	if !slices.ContainsFunc(edits, func(e *Edits) bool { return !e.Empty() }) {
		return nil
	}
	if t.keyed.Load() == nil {
		if t.folder, err = os.MkdirTemp("", "weir-state-"); err != nil {
			return fmt.Errorf("no folder for keyed state: %w; set TMPDIR to one that can be written", err)
		}
		options := tuned(t.cache)
		options.DisableWAL = true
		d, err := openDir(disk.From(context.Background()), t.folder, options)
		if err != nil {
			return err
		}
		t.keyed.Store(d)
	}
	return t.keyed.Load().Commit(nil, edits...)
}

func (t *temporary) Get(dst, key []byte) ([]byte, bool, error) {
	if d := t.keyed.Load(); d != nil {
		return d.Get(dst, key)
	}
	return dst, false, nil
}

func (t *temporary) Scan(from, to []byte, each func(key, value []byte) bool) error {
	if d := t.keyed.Load(); d != nil {
		return d.Scan(from, to, each)
	}
	return nil
}

func (t *temporary) Close() (err error) {
	if d := t.keyed.Load(); d != nil {
		err = d.Close()
	}
	return errors.Join(err, os.RemoveAll(t.folder)) // which does nothing for ""
}
