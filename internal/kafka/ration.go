package kafka

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrRationed is a poll's error for a partition whose turn comes in a later fetch.
var ErrRationed = errors.New("enough of this fetch is decompressed")

// Rationing returns the settings of a consumer that decompresses no further batch
// of a fetch once it has that many bytes. A fetch's own limit counts compressed
// bytes, which may stand for thousands of times as many.
func Rationing(bytes int64) []kgo.Opt {
	r := &ration{most: bytes}
	return []kgo.Opt{kgo.WithDecompressor(r), kgo.WithHooks(r)}
}

// ration is a decompressor that gives out. The client keeps the batches before the
// one that was refused, and fetches again from there.
type ration struct {
	most int64
	used atomic.Int64
}

var decompressor = kgo.DefaultDecompressor()

func (r *ration) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.used.Load() >= r.most {
		return nil, ErrRationed
	}
	out, err := decompressor.Decompress(src, codec)
	r.used.Add(int64(len(out)))
	return out, err
}

// OnBrokerRead is a hook of the client, and its only sign that a new fetch has come.
func (r *ration) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		r.used.Store(0)
	}
}
