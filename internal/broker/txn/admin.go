package txn

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

// maxPattern is the longest pattern of ListTransactions, in bytes.
const maxPattern = 4096

// DescribeTransactions reports the state of transactional ids.
func (c *Coordinator) DescribeTransactions(_ context.Context, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp, first := &kmsg.DescribeTransactionsResponse{Version: req.Version}, journal.Once[string]()
	for _, id := range req.TransactionalIDs {
		if !first(id) {
			continue
		}
		var s state
		err := c.shards.Do(c.shards.For(id), func(m *machine) error {
			t := m.txns[id]
			if t == nil || t.producer == nobody {
				return kerr.TransactionalIDNotFound
			}
			s = t.state
			return nil
		})
		if id == "" {
			err = kerr.InvalidRequest
		}
		d := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: journal.Code(err)}
		if err == nil {
			d.State, d.ProducerID, d.ProducerEpoch = s.phase.String(), s.id, s.epoch
			d.TimeoutMillis, d.StartTimestamp = int32(s.timeout.Milliseconds()), s.started
			for _, topic := range s.topics() {
				d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, d)
	}
	return resp
}

// ListTransactions lists the transactional ids that pass all of the filters.
func (c *Coordinator) ListTransactions(_ context.Context, req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	resp := &kmsg.ListTransactionsResponse{Version: req.Version}
	var pattern *regexp.Regexp
	if text := req.TransactionalIDPattern; text != nil && *text != "" {
		if len(*text) <= maxPattern {
			pattern, _ = regexp.Compile(*text)
		}
		if pattern == nil {
			resp.ErrorCode = kerr.InvalidRegularExpression.Code
			return resp
		}
		pattern.Longest()
	}
	phases := map[string]bool{}
	for _, name := range req.StateFilters {
		if phase, err := kmsg.ParseTransactionState(name); err != nil || phase.String() != name {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
		phases[name] = true
	}
	ids := map[int64]bool{}
	for _, id := range req.ProducerIDFilters {
		ids[id] = true
	}
	c.shards.Each(func(m *machine) {
		for _, t := range m.txns {
			switch {
			case t.producer == nobody:
			case len(phases) > 0 && !phases[t.phase.String()]:
			case len(ids) > 0 && !ids[t.id]:
			case req.Version >= 1 && req.DurationFilterMillis >= 0 && m.Now.UnixMilli()-t.started <= req.DurationFilterMillis:
			case pattern != nil && pattern.FindString(t.name) != t.name:
			default:
				resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
					TransactionalID: t.name, ProducerID: t.id, TransactionState: t.phase.String(),
				})
			}
		}
	})
	slices.SortFunc(resp.TransactionStates, func(a, b kmsg.ListTransactionsResponseTransactionState) int {
		return cmp.Compare(a.TransactionalID, b.TransactionalID)
	})
	return resp
}
