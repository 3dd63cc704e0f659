package httpapi

import (
	"context"
	"net/http"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

// readers lends a client to each read, since one that waits takes up its connection.
type readers struct {
	mu   sync.Mutex
	lent int
	idle []*kgo.Client
}

const mostIdleReaders = 32

func (s *Server) borrowReader() (client *kgo.Client, err error) {
	rs := &s.readers
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.lent == mostReads {
		return nil, busy("%d reads are open already; try again", mostReads)
	}
	if last := len(rs.idle) - 1; last >= 0 {
		client, rs.idle = rs.idle[last], rs.idle[:last]
	} else if client, err = s.newClient(); err != nil {
		return nil, err
	}
	rs.lent++
	return client, nil
}

func (rs *readers) giveBack(client *kgo.Client) {
	rs.mu.Lock()
	rs.lent--
	keep := len(rs.idle) < mostIdleReaders
	if keep {
		rs.idle = append(rs.idle, client)
	}
	rs.mu.Unlock()
	if !keep {
		client.Close()
	}
}

// close is called once no request is left.
func (rs *readers) close() {
	for _, client := range rs.idle {
		client.Close()
	}
}

// Lend calls use with a topic, and a client that it may read with. With an error it returns the status that suits that.
func (s *Server) Lend(ctx context.Context, name string, use func(context.Context, *kgo.Client, kafka.Topic) error) (status int, err error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	ctx, cancel := s.limit(ctx)
	defer cancel()
	if err := s.ctx.Err(); err != nil {
		return asProblem(err).Status, err
	}
	client, err := s.borrowReader()
	if err != nil {
		return asProblem(err).Status, err
	}
	defer s.readers.giveBack(client)
	topic, err := kafka.FindTopic(ctx, s.local, name)
	if err == nil {
		err = use(ctx, client, topic)
	}
	if err != nil {
		return asProblem(err).Status, err
	}
	return http.StatusOK, nil
}
