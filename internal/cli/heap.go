package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// limitHeap makes the collector keep the process near the budget. Left alone, it
// lets the heap grow to twice what is in use. If more than the budget is in use, the
// limit follows that, or the collector would run without a pause.
func limitHeap(budget int64) (stop func()) {
	const headroom = 56 << 20
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	debug.SetMemoryLimit(budget + headroom)
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				metrics.Read(live)
				debug.SetMemoryLimit(max(budget, int64(live[0].Value.Uint64())) + headroom)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}
