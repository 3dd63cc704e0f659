package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

var (
	errByZero          = errors.New("division by zero; to get null instead, divide by nullif(x, 0)")
	errIntegerOverflow = errors.New("the result does not fit 64 bits; cast to double or decimal(38,0) first")
	errDecimalOverflow = fmt.Errorf("the result has more than %d digits", cast.MaxDigits)
	errDoubleOverflow  = errors.New("the result is out of range for double")
)

// The small operations report false where the general path must decide.

func addSmall(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum < a) == (b < 0)
}

func subtractSmall(a, b int64) (int64, bool) {
	difference := a - b
	return difference, (difference > a) == (b < 0)
}

func multiplySmall(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-a>>63&b-b>>63&a == int64(low)>>63
}

func divideSmall(a, b int64) (int64, bool) {
	if b == 0 || b == -1 {
		return 0, false
	}
	return a / b, true
}

func remainderSmall(a, b int64) (int64, bool) {
	quotient, ok := divideSmall(a, b)
	return a - quotient*b, ok
}

func smallOperation(op string) func(a, b int64) (int64, bool) {
	switch op {
	case "+":
		return addSmall
	case "-":
		return subtractSmall
	case "*":
		return multiplySmall
	case "//":
		return divideSmall
	case "%":
		return remainderSmall
	default:
		return func(int64, int64) (int64, bool) { return 0, false }
	}
}

// floorDivide takes a positive b.
func floorDivide(a, b int64) (quotient, rest int64) {
	if quotient, rest = a/b, a%b; rest < 0 {
		return quotient - 1, rest + b
	}
	return quotient, rest
}

func compileArithmetic(n *node) code {
	op, small := n.name, smallOperation(n.name)
	if n.args[0].op == opField && n.args[1].op == opField {
		left, right := newSite(n.args[0]), newSite(n.args[1])
		return func(e *Evaluator) record.Value {
			shape := e.record.Shape()
			a, b := slotOf(e.record.Values(), left.slot(shape)), slotOf(e.record.Values(), right.slot(shape))
			if a.Kind() == record.KindInt && b.Kind() == record.KindInt {
				if result, ok := small(a.Int(), b.Int()); ok {
					return record.Int(result)
				}
			}
			return e.arithmetic(op, a, b)
		}
	}
	if n.args[0].op == opField && n.args[1].is(record.KindInt) {
		left, b := newSite(n.args[0]), n.args[1].value
		return func(e *Evaluator) record.Value {
			a := slotOf(e.record.Values(), left.slot(e.record.Shape()))
			if a.Kind() == record.KindInt {
				if result, ok := small(a.Int(), b.Int()); ok {
					return record.Int(result)
				}
			}
			return e.arithmetic(op, a, b)
		}
	}
	left, right := compile(n.args[0]), compile(n.args[1])
	return func(e *Evaluator) record.Value {
		a, b := left(e), right(e)
		if a.Kind() == record.KindInt && b.Kind() == record.KindInt {
			if result, ok := small(a.Int(), b.Int()); ok {
				return record.Int(result)
			}
		}
		return e.arithmetic(op, a, b)
	}
}

func (e *Evaluator) arithmetic(op string, a, b record.Value) record.Value {
	var v record.Value
	var err error
	switch {
	case a.IsNull() || b.IsNull():
		return null
	case op == "*" && smallProduct(a, b, &v):
	case !numbers.both(a, b):
		v, err = operateOnTimes(op, a, b)
	case integers.both(a, b) && op != "/":
		v, err = operateExact(op, a, b, integerValue)
	case exacts.both(a, b) && op[0] != '/':
		v, err = operateExact(op, a, b, decimalValue)
	default:
		v, err = operateFloat(op, a.Float(), b.Float())
	}
	if err != nil {
		return e.failf("%s %s %s: %w", cast.Show(a), op, cast.Show(b), err)
	}
	return v
}

// smallProduct is the short way for a price times a quantity.
func smallProduct(a, b record.Value, product *record.Value) bool {
	if a.Kind() == record.KindInt {
		a, b = b, a
	}
	d := a.Decimal()
	n, ok := multiplySmall(d.Small, b.Int())
	*product = record.Decimal(record.Fixed{Small: n, Scale: d.Scale})
	return ok && d.Big == nil && d.Scale <= cast.MaxDigits && a.Kind() == record.KindDecimal && b.Kind() == record.KindInt
}

func integerValue(d record.Fixed) (record.Value, error) {
	switch {
	case d.Big == nil:
		return record.Int(d.Small), nil
	case d.Big.IsUint64():
		return record.Uint(d.Big.Uint64()), nil
	default:
		return null, errIntegerOverflow
	}
}

func decimalValue(d record.Fixed) (record.Value, error) {
	if d.Scale > cast.MaxDigits || !cast.Fits(d, cast.MaxDigits) {
		return null, errDecimalOverflow
	}
	return record.Decimal(d), nil
}

func align(a, b record.Fixed) (_, _ record.Fixed) {
	scale := max(a.Scale, b.Scale)
	return cast.Rescale(a, scale), cast.Rescale(b, scale)
}

var bigOperations = map[string]func(z, x, y *big.Int) *big.Int{
	"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "//": (*big.Int).Quo, "%": (*big.Int).Rem,
}

func operateExact(op string, a, b record.Value, result func(record.Fixed) (record.Value, error)) (record.Value, error) {
	x, y := cast.Exact(a), cast.Exact(b)
	scale := x.Scale + y.Scale
	if op != "*" {
		x, y = align(x, y)
		scale = x.Scale
	}
	if y.Big == nil && y.Small == 0 && (op == "//" || op == "%") {
		return null, errByZero
	}
	if n, ok := smallOperation(op)(x.Small, y.Small); ok && x.Big == nil && y.Big == nil {
		return result(record.Fixed{Small: n, Scale: scale})
	}
	return result(cast.FromBig(bigOperations[op](new(big.Int), cast.Big(x), cast.Big(y)), scale))
}

func operateFloat(op string, a, b float64) (record.Value, error) {
	switch {
	case op == "+":
		return floatValue(a+b, a, b)
	case op == "-":
		return floatValue(a-b, a, b)
	case op == "*":
		return floatValue(a*b, a, b)
	case b == 0:
		return null, errByZero
	case op == "%":
		return floatValue(math.Mod(a, b), a, b)
	default:
		return floatValue(a/b, a, b)
	}
}

// floatValue refuses an infinite result of finite operands.
func floatValue(result, a, b float64) (record.Value, error) {
	if math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
		return null, errDoubleOverflow
	}
	return record.Float(result), nil
}
