package kafka

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/internal/outbox"
	"github.com/weir/weir/internal/trail"
)

// stream sends records as they come. The client retries without end what may pass.
type stream struct {
	client *kgo.Client
	host   connector.Host
	reject func(*kgo.Record, connector.Meta, error) error

	// After a failure in a partition, all later records of it are sent again, also
	// those that arrived. So a key's last value is still the last.
	mu      sync.Mutex
	failed  map[int32]bool
	again   []*kgo.Record
	origins []connector.Meta
	held    int // for again
}

func (s *stream) send(ctx context.Context, records []*kgo.Record, from *trail.Trail, size int) {
	s.host.Hold(size)
	left, kept := len(records), false
	var rows map[*kgo.Record]int
	settled := func(r *kgo.Record, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil || len(s.failed) > 0 && s.failed[r.Partition] {
			if rows == nil {
				rows = make(map[*kgo.Record]int, len(records))
				for i, r := range records {
					rows[r] = i
				}
			}
			s.failed[r.Partition], s.again, s.origins, kept = true, append(s.again, r), append(s.origins, from.At(rows[r])), true
		}
		if left--; left == 0 && kept {
			s.held += size
		} else if left == 0 {
			s.host.Hold(-size)
		}
	}
	for _, r := range records {
		s.client.Produce(ctx, r, settled)
	}
}

// flush returns once every record is acknowledged or rejected.
func (s *stream) flush(ctx context.Context) error {
	if err := s.client.Flush(ctx); err != nil {
		return errUnanswered
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	send := func(from, to int) error {
		var copies []*kgo.Record
		for _, r := range s.again[from:to] {
			copies = append(copies, &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
		return produce(ctx, s.client, copies[0].Topic, slices.Values(copies))
	}
	done, err := outbox.Sift(len(s.again), send, isGuilty, func(i int, cause error) error {
		return s.reject(s.again[i], s.origins[i], cause)
	})
	if s.again, s.origins = slices.Clone(s.again[done:]), slices.Clone(s.origins[done:]); err != nil {
		return err
	}
	s.host.Hold(-s.held)
	s.held = 0
	clear(s.failed)
	return nil
}

var errUnanswered = errors.New("the brokers have not acknowledged all records")

// produce sends records that the client has not had before, and waits for them.
func produce(ctx context.Context, client *kgo.Client, topic string, records iter.Seq[*kgo.Record]) error {
	var first kgo.FirstErrPromise
	for r := range records {
		client.Produce(ctx, r, first.Promise())
	}
	if client.Flush(ctx) != nil {
		return errUnanswered
	}
	switch err := kafka.Refusal("topic", topic, first.Err(), ""); {
	case isMissing(err):
		return err
	case isGuilty(err):
		return errors.Unwrap(err)
	default:
		return classify(err)
	}
}

// isGuilty reports whether a broker has refused a batch for what it holds.
func isGuilty(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}

func isMissing(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID)
}
