package batch

import (
	"fmt"
	"math"
	"runtime"

	"github.com/twmb/franz-go/pkg/kerr"
)

// checking has a place for each core. More decompressions at once would be no
// faster, and each may take maxDecompressed for a few bytes of a request.
var checking = make(chan struct{}, runtime.GOMAXPROCS(0))

// Check returns one partition's bytes of a produce request as a batch, or an
// error that wraps the code that Kafka gives. It corrects the batch's largest
// timestamp in place.
func Check(records []byte, keysRequired bool) (Batch, error) {
	b := Batch(records)
	if err := b.checkHeader(); err != nil {
		return nil, err
	}
	if b.Compression() != None {
		checking <- struct{}{}
		defer func() { <-checking }()
	}
	next, largest := int64(0), int64(math.MinInt64)
	err := b.walk(false, func(r Record, _ []byte) error {
		if r.Offset != next {
			return fmt.Errorf("%w: record %d has the offset delta %d", kerr.InvalidRecord, next, r.Offset)
		}
		if keysRequired && r.Key == nil {
			return fmt.Errorf("%w: record %d has no key, and the topic is compacted", kerr.InvalidRecord, next)
		}
		next, largest = next+1, max(largest, r.Timestamp)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if largest != b.MaxTimestamp() {
		be.PutUint64(b[maxTimestampAt:], uint64(largest))
		b.seal()
	}
	return b, nil
}

func (b Batch) checkHeader() error {
	code := kerr.InvalidRecord
	var why string
	switch {
	case len(b) <= magicAt:
		why = "there is no whole batch"
	case b[magicAt] > magic || b.Size() > math.MaxInt32:
		code, why = kerr.CorruptMessage, "the bytes are not a record batch"
	case b[magicAt] != magic:
		why = "message formats before Kafka 0.11 are not supported; upgrade the client"
	case b.Size() < HeaderSize:
		code, why = kerr.CorruptMessage, "the batch is shorter than its header"
	case b.Size() != int64(len(b)):
		why = "a partition takes exactly one whole batch per request"
	case b.BaseOffset() != 0:
		why = "the base offset is not 0"
	case be.Uint32(b[crcAt:]) != b.sum():
		code, why = kerr.CorruptMessage, "the batch does not match its CRC"
	case b.Count() <= 0 || b.lastDelta() != b.Count()-1:
		why = "the batch is empty, or its count of records does not match its offsets"
	case b.Control():
		why = "clients may not write control batches"
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		why = "the batch has a producer id but no sequence"
	case b.ProducerID() < 0 && b.Transactional():
		why = "the batch is transactional but has no producer id"
	case b.LogAppendTime():
		code, why = kerr.InvalidTimestamp, "clients may not set the timestamp type to LogAppendTime"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", code, why)
}
