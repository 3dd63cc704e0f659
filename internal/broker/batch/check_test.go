package batch

import (
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
)

func TestManySmallBatchesCannotFillTheMemory(t *testing.T) {
	defer func(c chan struct{}) { checking = c }(checking)
	checking = make(chan struct{}, 1)
	const clients, size = 32, 2 * maxPooled
	b, err := Build(NoProducer, []Record{{Value: make([]byte, size)}}).Compress(Gzip)
	if err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	debug.FreeOSMemory()
	runtime.ReadMemStats(&before)
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			if _, err := Check(b, false); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	runtime.ReadMemStats(&after)
	if grown := int64(after.HeapSys-after.HeapReleased) - int64(before.HeapSys-before.HeapReleased); grown > clients*size/2 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
}
