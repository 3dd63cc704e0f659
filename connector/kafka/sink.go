package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/internal/registry"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/scale"
	"github.com/weir/weir/record"
)

// SinkConfig says where a [Sink] writes, and what goes with each value.
type SinkConfig[T any] struct {
	Cluster
	// Topic is made if it is missing and the broker does that on demand.
	Topic string `yaml:"topic" required:"true" doc:"The topic to write."`
	// Compression is "none", "gzip", "snappy", the default, "lz4" or "zstd".
	Compression string `yaml:"compression" enum:"none,gzip,snappy,lz4,zstd" doc:"How batches are compressed; by default snappy."`
	// Linger is how long a record may wait for others to share its batch: by default 10 ms, and at most a minute.
	Linger *time.Duration `yaml:"linger" min:"0s" doc:"How long a record may wait for others to share its batch; by default 10ms, and at most 1m. 0s gives the least latency, for more CPU on both sides."`
	// Key replaces the key that a record came with. Null gives none.
	Key connector.Derive[T, record.Value] `yaml:"-"`
	// KeyFormat writes what Key gives, or else a [connector.Message.DecodedKey].
	// Without it, text and bytes stay as they are, and other values are spelled out.
	KeyFormat format.Messages[record.Value] `yaml:"-"`
	// Headers replaces the headers that a record came with.
	Headers connector.Derive[T, []connector.Header] `yaml:"-"`
	// DeleteWhen tells which records are written as tombstones. By default those
	// are the ones that came as such.
	DeleteWhen connector.Derive[T, bool] `yaml:"-"`
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(), "": kgo.SnappyCompression(),
}

// Check reports what is wrong with c, without reaching a broker.
func (c SinkConfig[T]) Check() error {
	if _, known := codecs[c.Compression]; !known {
		return fmt.Errorf("unknown compression %q; use none, gzip, snappy, lz4 or zstd", c.Compression)
	}
	if c.Linger != nil && (*c.Linger < 0 || *c.Linger > time.Minute) {
		return errors.New("linger must be from 0s to 1m")
	}
	return cmp.Or(kafka.CheckTopicName(c.Topic), c.check())
}

// Sink writes a topic, idempotently and in order. A key goes to the partition that
// the Java client would choose. With [connector.SinkEnv.ExactlyOnce] it writes each
// checkpoint's records in a transaction, so readers should be read_committed. If the
// pipeline's [State] is in the same cluster, that is the checkpoint's own transaction.
func Sink[T any](config SinkConfig[T], f format.Messages[T]) connector.Sink[T] {
	return &sink[T]{config, f}
}

type sink[T any] struct {
	config SinkConfig[T]
	format format.Messages[T]
}

func (s *sink[T]) Info() connector.SinkInfo {
	return connector.SinkInfo{
		Description: "Kafka topic " + s.config.Topic, Path: s.config.outputs() + s.config.Topic,
		ExactlyOnce: true, OnRequest: true, Learns: learns(s.format) || learns(s.config.KeyFormat),
	}
}

// learns reports whether a format takes its schema from the first record.
func learns[T any](f format.Messages[T]) bool {
	learner, ok := f.(interface{ Learns() bool })
	return ok && learner.Learns()
}

func (s *sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	if err := s.config.Check(); err != nil {
		return nil, err
	}
	admin, err := s.config.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	if _, err := kafka.EnsureTopic(ctx, admin, s.config.Topic); isMissing(err) {
		return nil, missing(ctx, admin, s.config.Topic)
	} else if err != nil {
		return nil, classify(err)
	}
	w := &writer[T]{ctx: ctx, sink: s, env: env, rules: kafka.FindRules(ctx, admin, s.config.Topic)}
	if env.ExactlyOnce {
		joining := scale.Sink{Connection: s.config.connection(), Admin: admin, Topic: s.config.Topic, BatchLimit: w.rules.BatchLimit}
		if s.config.Compression != "" {
			joining.Codec = new(codecs[s.config.Compression])
		}
		if w.joined, err = scale.Join(ctx, joining); err != nil {
			return nil, err
		}
	}
	if err := w.open(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

// Rehearse implements [rehearsal.Sink].
func (s *sink[T]) Rehearse(ctx context.Context, _ connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) (notes []string, err error) {
	admin, err := s.config.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	if _, err := kafka.FindTopic(ctx, admin, s.config.Topic); isMissing(err) {
		notes = append(notes, fmt.Sprintf("topic %q does not exist; a run fails unless the broker makes topics on demand", s.config.Topic))
	} else if err != nil {
		return nil, err
	}
	encoder := s.newEncoder(registry.ReadOnly(ctx), kafka.FindRules(ctx, admin, s.config.Topic))
	for i, sample := range samples {
		if _, err := encoder.append(nil, sample.Value, sample); err != nil {
			if fault.KindOf(err, fault.BadRecord) != fault.BadRecord {
				return notes, err
			}
			reject(i, err)
		}
	}
	return notes, nil
}
