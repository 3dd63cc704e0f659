package aggregate

import (
	"errors"

	"github.com/weir/weir/record"
)

// A group's states are stored as one flat record, which costs a store one lookup however
// many aggregates there are, and which reads well when it is printed.

// part is a field of that record.
type part struct {
	suffix string // of the aggregate's name
	of     func(*state) record.Value
	set    func(*state, record.Value)
}

// valuePart takes null for no record so far. A function that can tell those apart also has a countPart.
func valuePart(suffix string) part {
	return part{suffix, func(s *state) record.Value { return s.Value }, func(s *state, v record.Value) {
		if s.Value = v; !v.IsNull() {
			s.Count = 1
		}
	}}
}

func byPart(suffix string) part {
	return part{suffix, func(s *state) record.Value { return s.By }, func(s *state, v record.Value) { s.By = v }}
}

func countPart(suffix string) part {
	return part{suffix, func(s *state) record.Value { return record.Int(s.Count) }, func(s *state, v record.Value) { s.Count = v.Int() }}
}

var (
	onlyValue       = []part{valuePart("")}
	onlyCount       = []part{countPart("")}
	sumAndCount     = []part{valuePart(" sum"), countPart(" count")}
	valueIfAny      = []part{valuePart(""), countPart(" found")}
	valueAndBy      = []part{valuePart(""), byPart(" by")}
	sketchAndResult = []part{valuePart(" sketch"), byPart("")}
)

func storedShape(aggregates []Aggregate) *record.Shape {
	var names []string
	for _, a := range aggregates {
		for _, p := range a.parts {
			names = append(names, a.Name+p.suffix)
		}
	}
	return record.NewShape(names...)
}

// Load replaces the worker's states with those from [Worker.Stored], from which they borrow.
// The zero record stands for a new group.
func (w *Worker) Load(stored record.Record) error {
	clear(w.states)
	values := stored.Values()
	if len(values) == 0 {
		return nil
	}
	if len(values) != len(w.stored) {
		return errors.New("the saved state is that of other aggregates")
	}
	for i := range w.states {
		for _, p := range w.plan.Aggregates[i].parts {
			p.set(&w.states[i], values[0])
			values = values[1:]
		}
	}
	return nil
}

// Stored returns the worker's states. That is valid until the next call, and while they are.
func (w *Worker) Stored() record.Record {
	values := w.stored[:0]
	for i := range w.states {
		for _, p := range w.plan.Aggregates[i].parts {
			values = append(values, p.of(&w.states[i]))
		}
	}
	return record.New(w.plan.shape, values)
}
