package spec

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// timing is a source's keys for the ordered merge.
type timing struct {
	Time          *expression    `yaml:"time" doc:"A record's event time: a timestamp, ISO 8601 text or a Unix time. For Kafka it is by default the record's timestamp."`
	MaxOutOfOrder *time.Duration `yaml:"max_out_of_order" min:"0s" doc:"How far a lane's watermark stays behind its latest time; by default 10s on live input, while files that end have no late records."`
	Idle          *time.Duration `yaml:"idle" min:"1ms" doc:"How long a lane may be silent at its head before it no longer holds the watermark; by default 1m."`
	MaxFuture     *time.Duration `yaml:"max_future" min:"0s" doc:"How far ahead of the clock a time may be and still move the watermark; by default 1h."`
	Priority      *int           `yaml:"priority" doc:"Sources with a higher one are read first; by default 0."`
	HoldFor       *time.Duration `yaml:"hold_for" min:"0s" doc:"Keep each record back until the clock is this far past its time."`
}

func (s *source) hasTime() bool { return s.Time != nil || s.Kafka != nil }

// Check reports what is wrong between s's keys.
func (s *source) Check() error {
	for _, key := range []string{"max_out_of_order", "idle", "max_future", "hold_for"} {
		if n := s.Node.Get(key); n != nil && !s.hasTime() {
			return n.Errorf("%s needs the records' event time; add time: FIELD to the source", key)
		}
	}
	return nil
}

// timeNeeder is the body of a step that may need event time.
type timeNeeder interface{ needsTime() bool }

// firstNeedingTime returns nil if no step does.
func firstNeedingTime(steps []step) *step {
	for i := range steps {
		if _, body := steps[i].body(); needsTime(body) {
			return &steps[i]
		}
	}
	return nil
}

func needsTime(body stepBody) bool {
	needer, ok := body.(timeNeeder)
	return ok && needer.needsTime()
}

// sharedSteps returns the steps that the sources feed together: the pipeline's, and the sinks'.
func (f *File) sharedSteps() []step {
	steps := f.Steps
	for _, s := range named("sink", f.Sink, f.Sinks) {
		steps = slices.Concat(steps, s.value.Steps)
	}
	return steps
}

func (f *File) allSteps() []step {
	steps := f.sharedSteps()
	for _, s := range named("source", f.Source, f.Sources) {
		steps = slices.Concat(steps, s.value.Steps)
	}
	return steps
}

// ordered reports whether the sources' lanes merge.
func (f *File) ordered() bool {
	steps := f.allSteps()
	return firstNeedingTime(steps) != nil || slices.ContainsFunc(steps, func(s step) bool { return s.Join != nil }) ||
		slices.ContainsFunc(named("source", f.Source, f.Sources), func(s entry[source]) bool { return s.value.timing != timing{} })
}

// checkTimes refuses a step that needs event time of a source which has none.
func (f *File) checkTimes() error {
	for _, s := range named("source", f.Source, f.Sources) {
		needing := slices.Clone(s.value.Steps)
		joins := f.joinsWith(s.name)
		if needing = append(needing, joins...); len(joins) == 0 {
			needing = append(needing, f.sharedSteps()...)
		}
		if st := firstNeedingTime(needing); st != nil && !s.value.hasTime() {
			kind, _ := st.body()
			return st.Node.Get(kind).Errorf("%s needs event time, which the source %q lacks; add time: FIELD to it", kind, s.name)
		}
		if st := firstNeedingTime(s.value.Steps); st != nil && st.Join == nil && slices.ContainsFunc(joins, func(j step) bool { return j.Join.Within == nil }) {
			kind, _ := st.body()
			return st.Node.Get(kind).Errorf("the source %q is a join's table, which takes no part in event time; give that join a within", s.name)
		}
	}
	return nil
}

// merge has a source's records wait for the ordered merge.
func (b *Built) merge(in stream, s entry[source]) stream {
	t, opts := s.value.timing, []weir.Option{weir.Name(s.scope + "time")}
	if t.Priority != nil {
		opts = append(opts, weir.Priority(*t.Priority))
	}
	joins := b.file.joinsWith(s.name)
	if table := len(joins) > 0 && firstNeedingTime(joins) == nil; !s.value.hasTime() || table && t.Time == nil {
		return weir.Ordered(in, opts...)
	}
	for d, option := range map[*time.Duration]func(time.Duration) weir.Option{
		t.MaxOutOfOrder: weir.MaxOutOfOrder, t.Idle: weir.Idle, t.MaxFuture: weir.MaxFuture, t.HoldFor: weir.HoldFor,
	} {
		if d != nil {
			opts = append(opts, option(*d))
		}
	}
	if t.Time == nil {
		return weir.TimedFrom(in, func() timeFunc { return messageTime }, opts...)
	}
	fmt.Fprintln(b.revision, t.Time.node.Expanded())
	b.expressions = append(b.expressions, *t.Time)
	return weir.TimedFrom(in, t.Time.instant, opts...)
}

type timeFunc = func(record.Record, connector.Origin) (time.Time, error)

func messageTime(_ record.Record, from connector.Origin) (time.Time, error) {
	if m := from.Meta().Message; m != nil {
		return m.Timestamp, nil
	}
	return time.Time{}, errors.New("the record has no timestamp")
}

func (e expression) instant() timeFunc {
	evaluator, redact := e.NewEvaluator(), newRedactor(e.node)
	return func(r record.Record, from connector.Origin) (time.Time, error) {
		v, err := evaluator.Eval(r, from)
		switch t, ok := cast.Instant(v); {
		case err != nil:
			return t, redact.error(err)
		case ok && !v.IsNull():
			return t, nil
		case v.IsNull() && from.Meta().Tombstone(): // it has no fields
			return messageTime(r, from)
		case v.IsNull():
			return time.Time{}, fmt.Errorf("%s is null", e.node.String())
		}
		return time.Time{}, redact.error(fmt.Errorf("%s is no timestamp, ISO 8601 text or Unix time; read other text with strptime", cast.Show(v)))
	}
}
