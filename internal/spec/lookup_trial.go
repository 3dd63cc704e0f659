package spec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// In a rehearsal a lookup starts up to trialCalls, within trialTime of the first.
const (
	trialCalls       = 10
	trialConcurrency = 2
	trialTime        = 2 * time.Second
	trialTimeout     = 10 * time.Second
)

// errUntried drops a record whose answer a rehearsal does not have. With null in its
// place, later steps would report mistakes that no run makes.
var errUntried = errors.New("not looked up")

// lookupTrial keeps a rehearsal from changing, flooding or waiting for a service.
type lookupTrial struct {
	unsafe      string
	needsAnswer bool

	mu             sync.Mutex
	first          time.Time
	calls, untried int
}

func (t *lookupTrial) restrain(plain service, needsAnswer bool) service {
	t.unsafe, t.needsAnswer = plain.unsafe, needsAnswer
	s, most := plain, trialCalls
	if s.concurrency = min(s.concurrency, trialConcurrency); s.rate > 0 {
		// The service still keeps its rate, but the records that are not tried must not wait for it.
		most, s.rate = 1+int(min(s.rate*trialTime.Seconds(), trialCalls-1)), 0
	}
	s.start = func(ctx context.Context) (func(), error) { return once(ctx, plain.start) }
	s.question = func(r record.Record, c *recordCall) (question, error) {
		q, err := plain.question(r, c)
		return question{q.key, func(ctx context.Context) (record.Value, error) {
			switch {
			case t.admit(most):
				return once(ctx, q.ask)
			case needsAnswer:
				return record.Value{}, errUntried
			}
			return record.Value{}, nil
		}}, err
	}
	return s
}

func (t *lookupTrial) admit(most int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calls == 0 {
		t.first = time.Now()
	}
	if t.unsafe != "" || t.calls == most || time.Since(t.first) > trialTime {
		t.untried++
		return false
	}
	t.calls++
	return true
}

// once makes one attempt, of limited length, and ends the rehearsal if that is not enough.
func once[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("no answer within the %v that check waits", trialTimeout))
	defer cancel()
	v, err := call(limited)
	if ctx.Err() == nil && fault.KindOf(err, fault.Fatal) == fault.Transient {
		err = connector.Fatal(fmt.Errorf("%w; a run would try again", err))
	}
	return v, err
}

// note says what the rehearsal has left out.
func (t *lookupTrial) note() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	note := fmt.Sprintf("only %d records were looked up", t.calls)
	switch {
	case t.unsafe != "" && t.needsAnswer:
		return t.unsafe + " may change something, so none was sent, and no record got past this step"
	case t.unsafe != "":
		return t.unsafe + " may change something, so none was sent"
	case t.untried == 0:
		return ""
	case t.calls == 1:
		note = "only 1 record was looked up"
	}
	if t.needsAnswer {
		note += "; the others count as filtered"
	}
	return note
}
