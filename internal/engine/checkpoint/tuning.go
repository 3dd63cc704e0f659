package checkpoint

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// tuned returns options under which Pebble uses about cache bytes of memory.
func tuned(cache int64) *pebble.Options {
	o := &pebble.Options{MemTableSize: 1 << 20} // Pebble reserves as much on disk for each log
	if cache > 0 {
		o.CacheSize = max(cache, 4<<20) // memtables count against it
		o.MemTableSize = uint64(min(max(cache/16, 1<<20), 64<<20))
		// Keys are hashed, so each flush overlaps all of the next level: merge several at once.
		o.L0CompactionThreshold, o.L0StopWritesThreshold, o.LBaseMaxBytes = 8, 24, 128<<20
	}
	// The last level has no filters. It holds most keys, so they would outgrow the cache, and
	// then each read would load a whole one. Shards have their own, which spare it new keys.
	o.Levels[0].FilterPolicy, o.Levels[len(o.Levels)-1].FilterPolicy = bloom.FilterPolicy(10), pebble.NoFilterPolicy
	o.Experimental.ReadSamplingMultiplier = -1 // reads start no compactions
	return o
}
