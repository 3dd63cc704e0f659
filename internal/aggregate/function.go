package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

// longestList is how many items the aggregate list holds in a running step.
const longestList = 1000

// state is what an aggregate keeps of a group's records. It is zero before the first.
type state struct {
	input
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

	// The rest is for windows; see fold.go.

	// tallies says that the count is all.
	tallies bool
	// merge, if set, returns the state of the records of both, neither of which is empty. It leaves Count to its caller.
	merge func(s, other state) (state, error)
	// pick is set in place of merge if the state is that of one record. It says which of two
	// has the better arguments: s if it is negative, other if positive, and otherwise the earlier.
	pick func(s, other *input) int
	// latest makes that the later.
	latest bool
	// bag is set in place of both if the state grows.
	bag *bag
}

// input is an aggregate's arguments for one record.
type input struct{ Value, By record.Value }

var functions = map[string]*function{
	"count":   {parts: onlyCount, add: addNothing, result: count, tallies: true},
	"sum":     {parts: onlyValue, add: addToSum, result: value, merge: mergeSums},
	"avg":     {parts: sumAndCount, add: addToMean, result: mean, merge: mergeSums},
	"min":     {parts: onlyValue, add: extreme(-1), result: value, pick: func(a, b *input) int { return Order(a.Value, b.Value) }},
	"max":     {parts: onlyValue, add: extreme(1), result: value, pick: func(a, b *input) int { return Order(b.Value, a.Value) }},
	"first":   {parts: valueIfAny, add: keepFirst, result: value, takesNull: true, pick: tie},
	"last":    {parts: onlyValue, add: keepLast, result: value, takesNull: true, pick: tie, latest: true},
	"arg_min": {parts: valueAndBy, add: extremeBy(-1), result: value, pick: func(a, b *input) int { return Order(a.By, b.By) }},
	"arg_max": {parts: valueAndBy, add: extremeBy(1), result: value, pick: func(a, b *input) int { return Order(b.By, a.By) }},
	"list":    {parts: onlyValue, add: addToList, result: value, takesNull: true, bag: listBag},

	"approx_count_distinct": sketched(distinctSketch),
}

// functionOf returns how a call accumulates.
func functionOf(call *expr.Aggregate) *function {
	switch {
	case call.Name == "approx_quantile":
		fractions, _ := call.Args[1].NewEvaluator().Eval(record.Record{}, nil) // it is a constant
		return sketched(quantileSketch(fractions.Clone()))
	case call.Distinct:
		return &function{parts: onlyCount, add: addNothing, result: count, bag: setBag}
	}
	return functions[call.Name]
}

// sketched returns a function whose state is a bag of bounded size, as Value, and its result, as By.
func sketched(b *bag) *function {
	return &function{parts: sketchAndResult, bag: b, add: func(s state, in input) (state, bool, error) {
		if err := b.accepts(in.Value); err != nil {
			return s, false, err
		}
		c := contents{data: []byte(s.Value.Text())}
		if b.add(&c, in.Value, 0); string(c.data) == s.Value.Text() {
			return s, false, nil
		}
		result, err := b.result(&c)
		s.Value, s.By = record.Bytes(c.data), result
		return s, true, err
	}, result: func(s state) record.Value {
		if s.Count == 0 {
			s.By, _ = b.result(new(contents))
		}
		return s.By
	}}
}

func addNothing(s state, _ input) (state, bool, error) { return s, true, nil }
func tie(_, _ *input) int                              { return 0 }

// mergeSums goes on in decimals where integers overflow, since whether they do on the way depends on the order.
func mergeSums(s, other state) (state, error) {
	sum, err := expr.Add(s.Value, other.Value)
	if kind := s.Value.Kind(); err != nil && (kind == record.KindInt || kind == record.KindUint) {
		sum, err = expr.Add(record.Decimal(cast.Exact(s.Value)), other.Value)
	}
	s.Value = sum
	return s, err
}

// Order is [expr.Compare], but puts values that cannot be compared in the order of their kinds.
// Records that are folded apart meet too late for one of them to be refused.
func Order(a, b record.Value) int {
	if a.Kind() == record.KindInt && b.Kind() == record.KindInt {
		return cmp.Compare(a.Int(), b.Int())
	}
	if order, decided := orderIntegers(a.List(), b.List()); decided {
		return order
	}
	if order, err := expr.Compare(a, b); err == nil {
		return order
	}
	return cmp.Or(cmp.Compare(a.Kind(), b.Kind()), cmp.Compare(a.String(), b.String()))
}

// orderIntegers is the short way for lists that differ first in an integer.
func orderIntegers(a, b []record.Value) (order int, decided bool) {
	for i := 0; order == 0 && i < min(len(a), len(b)) && a[i].Kind() == record.KindInt && b[i].Kind() == record.KindInt; i++ {
		order = cmp.Compare(a[i].Int(), b[i].Int())
	}
	return order, order != 0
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

func needsNumber(v record.Value) error {
	switch kind := v.Kind(); {
	case kind == record.KindText:
		return fmt.Errorf("needs a number, not %s (text); cast it, as in x::double", cast.Show(v))
	case kind < record.KindInt || kind > record.KindDecimal:
		return fmt.Errorf("needs a number, not %s (%v)", cast.Show(v), kind)
	}
	return nil
}

func addNumber(s state, zero, v record.Value) (_ state, changed bool, err error) {
	if err := needsNumber(v); err != nil {
		return s, false, err
	}
	if s.Count == 0 {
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
