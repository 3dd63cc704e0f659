package kafka

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Rules are what a topic asks of a record. A broker refuses a whole batch for one
// record that breaks them, so a producer checks first.
type Rules struct {
	BatchLimit int32 // the size of the largest batch to send
	NeedsKey   bool  // the topic is compacted
}

// FindRules returns a topic's rules. Those who may not read its settings get Kafka's defaults.
func FindRules(ctx context.Context, client *kgo.Client, topic string) Rules {
	const least, usual, most = 512, 1<<20 + 12, 64 << 20
	rules := Rules{BatchLimit: usual}
	configs, _ := Configs(ctx, client, topic)
	for _, config := range configs {
		switch config.Key {
		case "max.message.bytes":
			if n, err := strconv.ParseInt(config.MaybeValue(), 10, 32); err == nil {
				rules.BatchLimit = int32(min(max(n, least), most))
			}
		case "cleanup.policy":
			rules.NeedsKey = strings.Contains(config.MaybeValue(), "compact")
		}
	}
	return rules
}

// Room returns the largest Size of a record that fits in a batch of its own.
func (r Rules) Room() int {
	const batchOverhead = 100
	return int(r.BatchLimit) - batchOverhead
}

// Size counts a record's key, value and headers.
func Size(r *kgo.Record) int {
	const headerOverhead = 10 // two lengths
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value) + headerOverhead
	}
	return size
}
