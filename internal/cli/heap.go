package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// limitHeap makes the collector keep the process near the budget. Left alone, it
// lets the heap grow to twice what is in use. If more than the budget is in use, the
// limit follows that, or the collector would run without a pause.
//
// Below that limit, it lets slack bytes more of garbage gather. Steps that allocate for each
// record would otherwise have a small heap collected many times a second.
func limitHeap(budget, slack int64) (stop func()) {
	const headroom = 56 << 20
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, slack) // the collector counts it, but it is never touched and so takes no memory
	follow := func(live int64) { debug.SetMemoryLimit(max(budget+slack, live) + headroom) }
	follow(0)
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				metrics.Read(live)
				follow(int64(live[0].Value.Uint64()))
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
		runtime.KeepAlive(ballast)
	}
}
