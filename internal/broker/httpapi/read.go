package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

func (s *Server) read(ctx context.Context, r *request) (answer, error) {
	partition := r.number("partition", -1, 0, math.MaxInt32)
	limit, wait := r.number("limit", usualLimit, 1, mostRecords), r.duration("wait", 0, 0, mostWait)
	from := r.position("offset")
	if err := r.check(); err != nil {
		return answer{}, err
	}
	client, err := s.borrowReader()
	if err != nil {
		return answer{}, err
	}
	defer s.readers.giveBack(client)
	topic, err := kafka.FindTopic(ctx, s.local, r.PathValue("topic"))
	if err != nil {
		return answer{}, err
	}
	if partition < 0 && topic.Partitions > 1 {
		return answer{}, badRequest("topic %q has %d partitions; name one with partition=0, or join a group to read all", topic.Name, topic.Partitions)
	}
	partition = max(partition, 0)
	if err := topic.Has(partition); err != nil {
		return answer{}, err
	}
	// A number is taken as it is, so that a reader learns of records that expired unread.
	offset, err := strconv.ParseInt(r.query.Get("offset"), 10, 64)
	if err != nil {
		offsets, err := from.Resolve(ctx, client, topic.Name)
		if offsets.Of(int32(partition)) == nil || err != nil && !kerr.IsRetriable(err) {
			return answer{}, cmp.Or[error](err, kerr.LeaderNotAvailable)
		}
		offset = offsets[int32(partition)]
	}

	var body []byte
	for n := int64(0); n < limit && len(body) < mostAnswerBytes; wait = 0 {
		records, next, err := kafka.Read(ctx, client, topic, int32(partition), offset, int(limit-n), wait)
		if err != nil && n == 0 {
			return answer{}, explainRead(ctx, client, topic.Name, int32(partition), offset, err)
		}
		for _, record := range records {
			if n == limit || len(body) >= mostAnswerBytes {
				next = record.Offset
				break
			}
			body, n = append(kafka.AppendJSON(body, record), '\n'), n+1
		}
		if offset = next; len(records) == 0 {
			break
		}
	}
	r.w.Header().Set("Weir-Next-Offset", strconv.FormatInt(offset, 10))
	return answer{http.StatusOK, "application/x-ndjson", body}, nil
}

func explainRead(ctx context.Context, client *kgo.Client, topic string, partition int32, offset int64, err error) error {
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		return err
	}
	p := asProblem(err)
	if starts, ends, err := kafka.Bounds(ctx, client, topic); err == nil {
		p.Message = fmt.Sprintf("offset %d is outside partition %d, which starts at %d and ends at %d", offset, partition, starts[partition], ends[partition])
	}
	return p
}
