package aggregate

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// longestList is how many items the aggregate list holds.
const longestList = 1000

// state is what an aggregate keeps of a group's records. It is zero before the first.
type state struct {
	Value record.Value
	By    record.Value
	Count int64 // exact for count and avg; for the others, only whether it is 0 counts
}

// function is how one aggregate accumulates.
type function struct {
	parts []part
	// takesNull lets add see null. Otherwise a record with a null argument is skipped.
	takesNull bool
	// add returns the state with one more record, or false if that changes nothing. It leaves Count to its caller.
	add    func(s state, in input) (_ state, changed bool, _ error)
	result func(state) record.Value
}

// input is an aggregate's arguments for one record.
type input struct{ Value, By record.Value }

var functions = map[string]*function{
	"count":   {parts: onlyCount, add: func(s state, _ input) (state, bool, error) { return s, true, nil }, result: count},
	"sum":     {parts: onlyValue, add: addToSum, result: value},
	"avg":     {parts: sumAndCount, add: addToMean, result: mean},
	"min":     {parts: onlyValue, add: extreme(-1), result: value},
	"max":     {parts: onlyValue, add: extreme(1), result: value},
	"first":   {parts: valueIfAny, add: keepFirst, result: value, takesNull: true},
	"last":    {parts: onlyValue, add: keepLast, result: value, takesNull: true},
	"arg_min": {parts: valueAndBy, add: extremeBy(-1), result: value},
	"arg_max": {parts: valueAndBy, add: extremeBy(1), result: value},
	"list":    {parts: onlyValue, add: addToList, result: value, takesNull: true},
}

// count adds one record to s, which then borrows from in. With an error, s stays as it was.
func (f *function) count(s *state, in input) (changed bool, err error) {
	next, changed, err := f.add(*s, in)
	if err != nil || !changed {
		return false, err
	}
	*s = next
	s.Count++
	return true, nil
}

func value(s state) record.Value { return s.Value }
func count(s state) record.Value { return record.Int(s.Count) }

func mean(s state) record.Value {
	if s.Count == 0 {
		return record.Value{}
	}
	return record.Float(s.Value.Float() / float64(s.Count))
}

func addToSum(s state, in input) (state, bool, error) {
	if in.Value.Kind() == record.KindBool {
		in.Value, _ = cast.BigInt.Try(in.Value)
	}
	return addNumber(s, record.Int(0), in.Value)
}

// addToMean starts from a decimal, so that a sum of integers may pass 64 bits.
func addToMean(s state, in input) (state, bool, error) {
	return addNumber(s, record.Decimal(record.Fixed{}), in.Value)
}

func addNumber(s state, zero, v record.Value) (_ state, changed bool, err error) {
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
func beats(s state, v, best record.Value, sign int) (bool, error) {
	if s.Count == 0 {
		return true, nil
	}
	order, err := expr.Compare(v, best)
	return order == sign, err
}

func extreme(sign int) func(state, input) (state, bool, error) {
	return func(s state, in input) (state, bool, error) {
		better, err := beats(s, in.Value, s.Value, sign)
		s.Value = in.Value
		return s, better, err
	}
}

func extremeBy(sign int) func(state, input) (state, bool, error) {
	return func(s state, in input) (state, bool, error) {
		better, err := beats(s, in.By, s.By, sign)
		s.Value, s.By = in.Value, in.By
		return s, better, err
	}
}

func keepFirst(s state, in input) (state, bool, error) {
	s.Value = in.Value
	return s, s.Count == 0, nil
}

func keepLast(s state, in input) (state, bool, error) {
	s.Value = in.Value
	return s, true, nil
}

func addToList(s state, in input) (state, bool, error) {
	items := s.Value.List()
	if len(items) >= longestList {
		return s, false, fmt.Errorf("the list has reached its limit of %d items; narrow it with filter (where ...), or use another aggregate", longestList)
	}
	s.Value = record.List(append(slices.Clip(items), in.Value))
	return s, true, nil
}
