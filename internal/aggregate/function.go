package aggregate

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// LongestList is how many items the aggregate list holds.
const LongestList = 1000

// State is what an aggregate keeps of a group's records. It is zero before the first.
type State struct {
	Value record.Value
	By    record.Value
	Count int64
}

// Form says which parts of a [State] must be stored.
type Form int

// The forms.
const (
	Counted  Form = iota // Count
	Single               // Value, which may be null; Count only tells that there is one
	Averaged             // Value, which is a sum, and Count
	Ranked               // Value and By; Count only tells that there are some
)

// Function is how one aggregate accumulates.
type Function struct {
	Form Form
	// takesNull lets add see null. Otherwise a record with a null argument is skipped.
	takesNull bool
	// add returns the state with one more record, or false if that changes nothing. It leaves Count to its caller.
	add    func(s State, in Input) (_ State, changed bool, _ error)
	result func(State) record.Value
}

// Input is an aggregate's arguments for one record.
type Input struct{ Value, By record.Value }

var functions = map[string]*Function{
	"count":   {Form: Counted, add: func(s State, _ Input) (State, bool, error) { return s, true, nil }, result: count},
	"sum":     {Form: Single, add: addToSum, result: value},
	"avg":     {Form: Averaged, add: addToMean, result: mean},
	"min":     {Form: Single, add: extreme(-1), result: value},
	"max":     {Form: Single, add: extreme(1), result: value},
	"first":   {Form: Single, add: keepFirst, result: value, takesNull: true},
	"last":    {Form: Single, add: keepLast, result: value, takesNull: true},
	"arg_min": {Form: Ranked, add: extremeBy(-1), result: value},
	"arg_max": {Form: Ranked, add: extremeBy(1), result: value},
	"list":    {Form: Single, add: addToList, result: value, takesNull: true},
}

// Add counts one more record in s, which then borrows from in. With an error, s stays as it was.
func (f *Function) Add(s *State, in Input) (changed bool, err error) {
	next, changed, err := f.add(*s, in)
	if err != nil || !changed {
		return false, err
	}
	*s = next
	s.Count++
	return true, nil
}

// Result returns the aggregate's value, which borrows from s.
func (f *Function) Result(s State) record.Value { return f.result(s) }

func value(s State) record.Value { return s.Value }
func count(s State) record.Value { return record.Int(s.Count) }

func mean(s State) record.Value {
	if s.Count == 0 {
		return record.Value{}
	}
	return record.Float(s.Value.Float() / float64(s.Count))
}

func addToSum(s State, in Input) (State, bool, error) {
	if in.Value.Kind() == record.KindBool {
		in.Value, _ = cast.BigInt.Try(in.Value)
	}
	return addNumber(s, record.Int(0), in.Value)
}

// addToMean starts from a decimal, so that a sum of integers may pass 64 bits.
func addToMean(s State, in Input) (State, bool, error) {
	return addNumber(s, record.Decimal(record.Fixed{}), in.Value)
}

func addNumber(s State, zero, v record.Value) (_ State, changed bool, err error) {
	switch kind := v.Kind(); {
	case kind == record.KindText:
		return s, false, fmt.Errorf("needs a number, not %s (text); cast it, as in x::double", cast.Show(v))
	case kind < record.KindInt || kind > record.KindDecimal:
		return s, false, fmt.Errorf("needs a number, not %s (%v)", cast.Show(v), kind)
	case s.Count == 0:
		s.Value = zero
	}
	s.Value, err = expr.Add(s.Value, v)
	return s, true, err
}

// beats reports whether v lies further in the direction of sign than the best so far.
func beats(s State, v, best record.Value, sign int) (bool, error) {
	if s.Count == 0 {
		return true, nil
	}
	order, err := expr.Compare(v, best)
	return order == sign, err
}

func extreme(sign int) func(State, Input) (State, bool, error) {
	return func(s State, in Input) (State, bool, error) {
		better, err := beats(s, in.Value, s.Value, sign)
		s.Value = in.Value
		return s, better, err
	}
}

func extremeBy(sign int) func(State, Input) (State, bool, error) {
	return func(s State, in Input) (State, bool, error) {
		better, err := beats(s, in.By, s.By, sign)
		s.Value, s.By = in.Value, in.By
		return s, better, err
	}
}

func keepFirst(s State, in Input) (State, bool, error) {
	s.Value = in.Value
	return s, s.Count == 0, nil
}

func keepLast(s State, in Input) (State, bool, error) {
	s.Value = in.Value
	return s, true, nil
}

func addToList(s State, in Input) (State, bool, error) {
	items := s.Value.List()
	if len(items) >= LongestList {
		return s, false, fmt.Errorf("the list has reached its limit of %d items; narrow it with filter (where ...), or use another aggregate", LongestList)
	}
	s.Value = record.List(append(slices.Clip(items), in.Value))
	return s, true, nil
}
