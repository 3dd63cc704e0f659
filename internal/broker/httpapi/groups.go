package httpapi

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/kafka"
)

func (s *Server) join(ctx context.Context, r *request) (answer, error) {
	group, topics, from := r.PathValue("group"), r.list("topic"), r.position("from")
	timeout := r.duration("timeout", 30*time.Second, time.Second, 10*time.Minute)
	if len(topics) == 0 || len(topics) > mostTopics {
		r.mistake("name from 1 to %d topics, as in ?topic=orders&topic=refunds", mostTopics)
	}
	if len(group) > mostGroupName || !utf8.ValidString(group) {
		r.mistake("a group's name is text of at most %d bytes", mostGroupName)
	}
	if err := r.check(); err != nil {
		return answer{}, err
	}
	m, err := s.members.add(func() (*member, error) { return s.enter(ctx, group, topics, from, timeout) }, func(m *member) {
		if s.members.remove(m) {
			s.log.Info("evicted an HTTP consumer that stopped polling", "group", m.group)
		}
	})
	if err != nil {
		return answer{}, err
	}
	return jsonAnswer(struct {
		Member string `json:"member"`
	}{m.id}), nil
}

// enter returns a member once its group has taken it in.
func (s *Server) enter(ctx context.Context, group string, topics []string, from kafka.Position, timeout time.Duration) (*member, error) {
	starts, h := map[string]kafka.Offsets{}, hold{image: s.cluster.Image, admin: s.admin, group: group, topics: map[string]*progress{}, held: map[meta.Place]int32{}}
	for _, topic := range topics {
		found, err := kafka.FindTopic(ctx, s.local, topic)
		if err == nil {
			h.topics[topic] = &progress{id: found.ID}
			starts[topic], err = from.Resolve(ctx, s.admin, topic)
		}
		if err != nil {
			return nil, err
		}
	}
	m, err := s.newMember(s.newMemberID(), group, timeout, starts, h)
	if err != nil {
		return nil, err
	}
	select {
	case err = <-m.joined:
	case <-ctx.Done():
		err = kafka.Refusal("joining group", group, ctx.Err(), "")
	}
	if err != nil {
		m.close()
	}
	return m, err
}

func (s *Server) poll(ctx context.Context, r *request) (answer, error) {
	cursor, limit := r.number("cursor", 0, 0, math.MaxInt64), r.number("limit", usualLimit, 1, mostRecords)
	wait := r.duration("wait", 5*time.Second, 0, mostWait)
	m, err := s.members.find(r)
	if err != nil {
		return answer{}, err
	}
	records, cursor, err := m.poll(ctx, cursor, int(limit), wait)
	body := append(strconv.AppendInt([]byte(`{"cursor":`), cursor, 10), `,"records":[`...)
	for i, record := range records {
		if i > 0 {
			body = append(body, ',')
		}
		body = kafka.AppendJSON(body, record)
	}
	return answer{http.StatusOK, "application/json", append(body, "]}\n"...)}, s.members.removeIfStranded(m, err)
}

func (s *Server) commit(ctx context.Context, r *request) (answer, error) {
	cursor := r.number("cursor", 0, 1, math.MaxInt64)
	if cursor == 0 {
		r.mistake("cursor is missing; give that of the last poll whose records are dealt with")
	}
	m, err := s.members.find(r)
	if err == nil {
		err = s.members.removeIfStranded(m, m.commit(ctx, cursor))
	}
	return jsonAnswer(struct{}{}), err
}

func (s *Server) leave(_ context.Context, r *request) (answer, error) {
	m, err := s.members.find(r)
	if err == nil {
		s.members.remove(m)
	}
	return jsonAnswer(struct{}{}), err
}
