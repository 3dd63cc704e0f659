package replica

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/storage"
)

// View is an image of the metadata with this node's logs. It never changes.
type View struct {
	Image  *meta.Image
	byName map[string]*Topic
	byID   map[meta.ID]*Topic
}

// Topic is a topic with its logs.
type Topic struct {
	*meta.Topic
	Settings meta.Settings
	logs     []opened
}

// opened is a log, or why it could not be opened.
type opened struct {
	log *storage.Log
	err error
}

// Topic returns the topic of a name, or nil.
func (v *View) Topic(name string) *Topic { return v.byName[name] }

// TopicByID returns the topic of an id, or nil.
func (v *View) TopicByID(id meta.ID) *Topic { return v.byID[id] }

// Partition is a partition that this node leads.
type Partition struct {
	*storage.Log
	LeaderEpoch int32
}

// AnyEpoch is the leader epoch of a client that knows none.
const AnyEpoch = -1

// Lead returns a partition for a client that believes in a leader epoch. t may be nil.
func (t *Topic) Lead(index, epoch int32) (Partition, error) {
	if t == nil || index < 0 || int(index) >= len(t.logs) {
		return Partition{}, kerr.UnknownTopicOrPartition
	}
	switch p := (Partition{t.logs[index].log, t.Partitions[index].LeaderEpoch}); {
	case p.Log == nil:
		return Partition{}, fmt.Errorf("%w: %w", kerr.KafkaStorageError, t.logs[index].err)
	case epoch == AnyEpoch || epoch == p.LeaderEpoch:
		return p, nil
	case epoch < p.LeaderEpoch:
		return Partition{}, kerr.FencedLeaderEpoch
	default:
		return Partition{}, kerr.UnknownLeaderEpoch
	}
}

// EpochEnd returns the latest leader epoch up to the given one, and where it ends;
// or -1 and -1.
func (p Partition) EpochEnd(epoch int32) (found int32, end int64) {
	switch {
	case epoch < 0 || epoch > p.LeaderEpoch:
		return -1, -1
	case epoch == p.LeaderEpoch:
		return epoch, p.Offsets().End
	}
	return p.Log.EpochEnd(epoch)
}

// Each yields the node's partitions that could be opened.
func (v *View) Each(yield func(*Topic, int32, *storage.Log)) {
	for _, t := range v.byName {
		for i, o := range t.logs {
			if o.log != nil {
				yield(t, int32(i), o.log)
			}
		}
	}
}

// Offline counts the partitions that could not be opened.
func (v *View) Offline() (n int) {
	for _, t := range v.byName {
		for _, o := range t.logs {
			if o.log == nil {
				n++
			}
		}
	}
	return n
}
