package spec

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/record"
)

// tally keeps one aggregate in keyed state, under its name and in a form that reads well.
type tally struct {
	aggregate.Aggregate
	load func(weir.Scope) aggregate.State
	save func(weir.Scope, aggregate.State)
	// isNew notes a value for count(distinct), and reports whether the key has not had it.
	isNew func(weir.Scope, record.Value) bool
}

type averaged struct {
	sum   record.Value
	count int64
}

type ranked struct{ value, by record.Value }

func newTally(a aggregate.Aggregate) tally {
	type state = aggregate.State
	t := tally{Aggregate: a}
	switch a.Form {
	case aggregate.Counted:
		storeAs(&t, func(s state) int64 { return s.Count }, func(n int64) state { return state{Count: n} })
	case aggregate.Single:
		storeAs(&t, func(s state) record.Value { return s.Value }, func(v record.Value) state { return state{Value: v, Count: 1} })
	case aggregate.Averaged:
		storeAs(&t, func(s state) averaged { return averaged{s.Value, s.Count} }, func(v averaged) state { return state{Value: v.sum, Count: v.count} })
	case aggregate.Ranked:
		storeAs(&t, func(s state) ranked { return ranked{s.Value, s.By} }, func(v ranked) state { return state{Value: v.value, By: v.by, Count: 1} })
	}
	if a.Distinct {
		seen := weir.NewMap[record.Value, bool](a.Name + " values")
		t.isNew = func(c weir.Scope, v record.Value) bool {
			_, had := seen.Get(c, v)
			if !had {
				seen.Set(c, v, true)
			}
			return !had
		}
	}
	return t
}

func storeAs[T any](t *tally, store func(aggregate.State) T, restore func(T) aggregate.State) {
	value := weir.NewValue[T](t.Name)
	t.save = func(c weir.Scope, s aggregate.State) { value.Set(c, store(s)) }
	t.load = func(c weir.Scope) aggregate.State {
		if v, ok := value.Get(c); ok {
			return restore(v)
		}
		return aggregate.State{}
	}
}

// add returns s with one more record, and saves it if that has changed it.
func (t *tally) add(c weir.Scope, s aggregate.State, in aggregate.Input) (aggregate.State, error) {
	if t.Distinct && !t.isNew(c, in.Value) {
		return s, nil
	}
	changed, err := t.Add(&s, in)
	if changed {
		t.save(c, s)
	}
	return s, err
}
