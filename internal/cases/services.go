package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/record"
)

// services answers a case's lookups. Calls wait until the case gives each its turn, so
// that nothing depends on how goroutines are scheduled.
type services struct {
	routes  []*route
	queries []*query
	// knocked is signalled when a call begins to wait.
	knocked chan struct{}

	mu      sync.Mutex
	waiting []turn
	// keys holds the order key that each record had at each step, or "" if it has no order.
	keys       map[origin]map[string]string
	unanswered string
}

type turn struct {
	spec.Call
	given chan struct{}
}

func (s *services) awaitTurn(ctx context.Context, call spec.Call) {
	t, from := turn{call, make(chan struct{})}, originOf(call.From)
	s.mu.Lock()
	i, _ := slices.BinarySearchFunc(s.waiting, t, func(a, b turn) int {
		return cmp.Or(originOf(a.From).compare(originOf(b.From)), cmp.Compare(a.Step, b.Step), cmp.Compare(a.Record, b.Record))
	})
	s.waiting = slices.Insert(s.waiting, i, t)
	if s.keys[from] == nil {
		s.keys[from] = map[string]string{}
	}
	if earlier, seen := s.keys[from][call.Step]; seen && earlier != call.OrderKey { // it was exploded
		call.OrderKey = ""
	}
	s.keys[from][call.Step] = call.OrderKey
	s.mu.Unlock()
	select {
	case s.knocked <- struct{}{}:
	default:
	}
	select {
	case <-t.given:
	case <-ctx.Done():
	}
}

// giveTurn lets the call of the earliest record go on. It reports whether any was waiting.
func (s *services) giveTurn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		return false
	}
	close(s.waiting[0].given)
	s.waiting = s.waiting[1:]
	return true
}

var errUnanswered = errors.New("the case has no answer")

// RoundTrip implements [http.RoundTripper].
func (s *services) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		if r.fits(request, body) {
			r.calls++
			return r.Replies[min(r.calls, len(r.Replies))-1].response(request), nil
		}
	}
	what := request.Method + " " + request.URL.String()
	if len(body) > 0 {
		what += " with the body " + string(body)
	}
	s.unanswered = cmp.Or(s.unanswered, "there is no reply to "+what+"; add one under http")
	return nil, errUnanswered
}

func (s *services) rows(step string, values []record.Value) (rows []record.Value, _ error) {
	params, err := parseJSON(record.List(values).AppendJSON(nil))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queries {
		if q.fits(step, params) {
			for i := range q.Rows.items {
				rows = append(rows, record.Object(&q.Rows.items[i].Record))
			}
			q.calls++
			return rows, nil
		}
	}
	s.unanswered = cmp.Or(s.unanswered, fmt.Sprintf("there are no rows for the step %s with the params %v; add them under postgres, or rows: [] for none", step, params))
	return nil, connector.Fatal(errUnanswered)
}

// miscounts returns a problem for each entry that has not had its number of calls.
func (s *services) miscounts() (problems []Problem) {
	check := func(n *config.Node, wanted *int, had int) {
		if wanted != nil && *wanted != had {
			problems = append(problems, Problem{Position: lineOf(n.Get("calls")), Message: fmt.Sprintf("calls: expected %d, got %d", *wanted, had)})
		}
	}
	for _, r := range s.routes {
		check(r.Node, r.Calls, r.calls)
	}
	for _, q := range s.queries {
		check(q.Node, q.Calls, q.calls)
	}
	return problems
}

// failed reports whether a call has had no answer.
func (s *services) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unanswered != ""
}
