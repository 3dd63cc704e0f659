package engine

import (
	"context"
	"errors"
	"maps"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// Reset removes saved state. With keepFiles, that is only the positions and the sinks
// that hold records, so the others go on knowing their files.
func Reset(ctx context.Context, open checkpoint.Opener, keepFiles bool) error {
	authority, err := open(ctx, 0)
	if err != nil {
		return err
	}
	saved, err := authority.Restore()
	if err == nil {
		kept := maps.Clone(saved)
		maps.DeleteFunc(kept, func(key checkpoint.Key, _ []byte) bool {
			return !keepFiles || key.Kind == checkpoint.Lane || key.Kind == checkpoint.Sink && saved[holdsKey(key.Node)] != nil
		})
		err = authority.Commit(checkpoint.Difference(saved, kept))
	}
	return errors.Join(err, authority.Close())
}
