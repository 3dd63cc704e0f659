package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/cache"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

// lookup is what the steps that ask a service have in common.
type lookup struct {
	config.Located
	Into      *field        `yaml:"into" doc:"The field that gets the answer. Without it http drops the answer, and postgres is refused."`
	OrderKey  key           `yaml:"order_key" doc:"Records with the same key are looked up one at a time, and keep their order; by default there is no order."`
	NotFound  string        `yaml:"not_found" enum:"fail,allow" doc:"Whether a 404, or no row, is a bad record, as it is by default, or gives null."`
	Cache     time.Duration `yaml:"cache" min:"1ms" doc:"How long an answer serves equal calls; by default each record has its own call."`
	CacheSize int64         `yaml:"cache_size" unit:"bytes" min:"1KiB" doc:"The memory for cached answers; by default 32MiB."`
	MaxQueued int64         `yaml:"max_queued" unit:"bytes" min:"1KiB" doc:"The memory for records that wait for their call; by default the steps share a quarter of limits.memory."`

	trial *lookupTrial   // only in a rehearsal
	stand *lookupStandIn // only in a test
}

// lookupStep is a step that embeds a lookup.
type lookupStep interface {
	// description holds no secret.
	description() string
	// within returns a copy for a rehearsal.
	within(*lookupTrial) stepBody
	standIn(*lookupStandIn)
}

// service is the part of a lookup that is one kind's own, for one pipeline.
type service struct {
	concurrency int
	retries     *int
	rate        float64
	// unsafe, if set, says what a call may change.
	unsafe string
	start  func(context.Context) (stop func(), err error)
	// question is safe for concurrent use.
	question func(record.Record, *recordCall) (question, error)
}

// question is the call for one record. It borrows no scratch memory.
type question struct {
	// key is the same for equal calls. It is needed only with a cache.
	key string
	ask func(context.Context) (record.Value, error)
}

func (l *lookup) check() error {
	if l.CacheSize != 0 && l.Cache == 0 {
		return l.Node.Get("cache_size").Errorf("cache_size needs cache, which says how long an answer is kept, as in cache: 5m")
	}
	return l.OrderKey.check(l.Node.Get("order_key"))
}

// notFound returns the outcome of a call that found nothing.
func (l *lookup) notFound(err error) (record.Value, error) {
	if l.NotFound == "allow" {
		return record.Value{}, nil
	}
	return record.Value{}, fmt.Errorf("%w; to go on with null, set not_found: allow", err)
}

// outline adds the common settings to what a step asks. It holds no secret.
func (l *lookup) outline(asks string, concurrency int) string {
	if l.Into != nil {
		asks += " into " + l.Node.Get("into").String()
	}
	order := "in any order"
	if len(l.OrderKey) > 0 {
		order = "in order by " + l.Node.Get("order_key").String()
	}
	if l.Cache > 0 {
		order += ", cached for " + l.Node.Get("cache").String()
	}
	return fmt.Sprintf("%s, %d at once, %s", asks, concurrency, order)
}

func (l *lookup) addFor(s service, in stream, redact redactor, opts []weir.Option) stream {
	if l.trial != nil {
		s = l.trial.restrain(s, l.Into != nil)
	}
	if l.stand != nil { // the service keeps its rate, after a call has had its turn
		s.rate = 0
	}
	if l.Cache > 0 {
		s.question = cached(s.question, cache.New(l.Cache, cmp.Or(l.CacheSize, 32<<20)))
	} else {
		// Where each attempt is a call, the engine can keep the rate too. Unlike the service's, its wait ends at a drain.
		opts = append(opts, weir.Rate(s.rate))
	}
	// The service has the timeout, so that the wait for its rate is no part of that.
	opts = append(opts, weir.Concurrency(s.concurrency), weir.Timeout(0), weir.OnStart(func(ctx context.Context) (func(), error) {
		stop, err := s.start(ctx)
		return stop, redact.error(err)
	}))
	if s.retries != nil {
		opts = append(opts, weir.Retries(*s.retries))
	}
	if l.MaxQueued > 0 {
		opts = append(opts, weir.QueueBytes(l.MaxQueued))
	}
	into := newPlace(l.Into)
	return weir.ProcessAsync(l.OrderKey.group(in, "order_key", redact), func(c *recordCall, r record.Record) error {
		q, err := s.question(r, c)
		if err = cmp.Or(err, into.check(r)); err != nil {
			return redact.error(err)
		}
		if l.stand != nil {
			l.stand.awaitTurn(c, r, len(l.OrderKey) > 0)
		}
		answer, err := q.ask(c.Context())
		if err == nil {
			c.Emit(into.set(r, answer))
		} else if errors.Is(err, errUntried) {
			return nil
		}
		return redact.error(err)
	}, opts...)
}

func cached(plain func(record.Record, *recordCall) (question, error), answers *cache.Cache) func(record.Record, *recordCall) (question, error) {
	return func(r record.Record, c *recordCall) (question, error) {
		q, err := plain(r, c)
		return question{ask: func(ctx context.Context) (record.Value, error) {
			return answers.Get(ctx, q.key, func() (record.Value, error) { return q.ask(ctx) })
		}}, err
	}
}

// evaluators returns a pool of evaluators, one for each expression, as *[]*expr.Evaluator.
func evaluators(expressions []expression) *sync.Pool {
	return &sync.Pool{New: func() any {
		all := make([]*expr.Evaluator, len(expressions))
		for i, e := range expressions {
			all[i] = e.NewEvaluator()
		}
		return &all
	}}
}

// place is the field for an answer, or nil for none. All calls share one, so that
// their results share shapes, which later steps are quick with.
type place struct {
	path []string

	mu    sync.Mutex
	field *reshape.Field
	draft reshape.Draft
}

func newPlace(f *field) *place {
	if f == nil {
		return nil
	}
	return &place{path: f.path, field: reshape.NewField(f.path)}
}

// check finds out before the call whether r has room for its answer.
func (p *place) check(r record.Record) error {
	for i := 0; p != nil && i < len(p.path)-1; i++ {
		parent := r.Get(p.path[i])
		if r = parent.Record(); !parent.IsNull() && parent.Kind() != record.KindObject {
			return fmt.Errorf("into: %s is of type %v, not an object", strings.Join(p.path[:i+1], "."), parent.Kind())
		}
	}
	return nil
}

// set returns a record like r, which has passed check, with v in the field.
func (p *place) set(r record.Record, v record.Value) record.Record {
	if p == nil {
		return r
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draft.Load(r)
	_ = p.field.Set(&p.draft, v) // check has ruled its error out
	return detach(p.draft.Record(), p.path)
}

// detach copies the objects along a path, which are scratch memory.
func detach(r record.Record, path []string) record.Record {
	values := slices.Clone(r.Values())
	if len(path) > 1 {
		slot := r.Shape().Index(path[0])
		inner := detach(values[slot].Record(), path[1:])
		values[slot] = record.Object(&inner)
	}
	return record.New(r.Shape(), values)
}
