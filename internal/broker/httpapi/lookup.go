package httpapi

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/internal/kafka"
)

func (s *Server) listTopics(ctx context.Context, r *request) (answer, error) {
	if err := r.check(); err != nil {
		return answer{}, err
	}
	topics, err := kafka.ListTopics(ctx, s.admin)
	return jsonAnswer(slices.DeleteFunc(topics, func(t kafka.Topic) bool { return t.Internal })), err
}

func (s *Server) listBrokers(ctx context.Context, r *request) (answer, error) {
	if err := r.check(); err != nil {
		return answer{}, err
	}
	type broker struct {
		ID   int32  `json:"id"`
		Host string `json:"host"`
		Port int32  `json:"port"`
	}
	cluster, err := kadm.NewClient(s.admin).BrokerMetadata(ctx)
	brokers := []broker{}
	for _, b := range cluster.Brokers {
		brokers = append(brokers, broker{b.NodeID, b.Host, b.Port})
	}
	return jsonAnswer(brokers), err
}
