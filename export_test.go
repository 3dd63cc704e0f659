package weir

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/engine/state"
)

// CellsOfKeys counts what a stopped pipeline has saved for keys and their timers.
func CellsOfKeys(ctx context.Context, p *Pipeline) (cells int, _ error) {
	store, err := p.State.place().Open(ctx, defaultStateCache)
	if err != nil {
		return 0, err
	}
	summary, _ := state.Bounds(0) // its key is shorter than any other
	err = store.Scan(nil, nil, func(key, _ []byte) bool {
		if len(key) > len(summary) {
			cells++
		}
		return true
	})
	return cells, errors.Join(err, store.Close())
}
