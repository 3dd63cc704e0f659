package checkpoint

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// tuned returns options under which Pebble uses about cache bytes of memory.
func tuned(cache int64) *pebble.Options {
	o := &pebble.Options{MemTableSize: 1 << 20} // Pebble reserves as much on disk for each log
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	if cache > 0 {
		o.CacheSize = max(cache, 4<<20) // memtables count against it
		o.MemTableSize = uint64(min(max(cache/8, 1<<20), 64<<20))
	}
	return o
}
