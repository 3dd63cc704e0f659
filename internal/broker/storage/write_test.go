package storage

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk/crashfs"
)

func TestMarkersAreSyncedWhateverTheTopicSays(t *testing.T) {
	files, config := crashfs.New(), Config{FlushMessages: 2}
	add(t, open(t, files, config), transactional(0, 0, "a=aborted", "b=aborted"))
	add(t, open(t, files, config), marker(0, false))
	l := open(t, files.Crash(0, rand.New(rand.NewPCG(1, 1))), config)
	add(t, l, transactional(0, 2, "c=committed"), marker(0, true))
	equal(t, consume(t, l, 0, 1<<20), []row{{3, "c", "committed", false}})
}

func TestWritersWaitForTheDiskInBoundedNumbers(t *testing.T) {
	var inside atomic.Int64
	var exceeded atomic.Bool
	files := crashfs.New().Before(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			if inside.Add(1) > maxWriters {
				exceeded.Store(true)
			}
			for range 200 { // A slow disk.
				runtime.Gosched()
			}
			inside.Add(-1)
		}
		return nil
	})
	logs := make([]*Log, 4*maxWriters)
	for i := range logs {
		var err error
		logs[i], err = Open(files, fmt.Sprint("/data/", i), Config{}, nil)
		must(t, err)
	}
	var appends sync.WaitGroup
	appends.Add(len(logs))
	for _, l := range logs {
		l.Append(plain(1), AppendOptions{}, func(Appended, error) { appends.Done() })
	}
	appends.Wait()
	equal(t, exceeded.Load(), false)
	for _, l := range logs {
		equal(t, l.Offsets().End, 1)
		must(t, l.Close())
	}
}
