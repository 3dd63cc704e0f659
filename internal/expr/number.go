package expr

import (
	"math"
	"math/big"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

var numberFunctions = []*function{
	{names: "abs", args: "x number", doc: "The absolute value", run: abs},
	{names: "sign", args: "x number", doc: "-1, 0 or 1", run: sign},
	{names: "round", args: "x number, [places integer]", doc: "Rounded half away from zero; negative places give tens, hundreds and so on",
		run: rounder(math.Round, cast.Rescale)},
	{names: "trunc", args: "x number, [places integer]", doc: "Rounded towards zero", run: rounder(math.Trunc, towards(0))},
	{names: "floor", args: "x number", doc: "Rounded down", run: rounder(math.Floor, towards(-1))},
	{names: "ceil ceiling", args: "x number", doc: "Rounded up", run: rounder(math.Ceil, towards(1))},
	{names: "mod", args: "a number, b number", doc: "`a % b`", run: func(c *call) record.Value { return c.arithmetic("%", c.args[0], c.args[1]) }},
	{names: "xor", args: "a whole, b whole", doc: "Bitwise exclusive or", run: bitwise},
	{names: "pow power", args: "a number, b number", doc: "`a` to the power of `b`, as a double", run: ofTwo(math.Pow)},
	{names: "sqrt", args: "x number", doc: "The square root", run: ofOne(math.Sqrt)},
	{names: "cbrt", args: "x number", doc: "The cube root", run: ofOne(math.Cbrt)},
	{names: "exp", args: "x number", doc: "e to the power of `x`", run: ofOne(math.Exp)},
	{names: "ln", args: "x number", doc: "The natural logarithm", run: ofOne(ln)},
	{names: "log2", args: "x number", doc: "The logarithm to base 2", run: ofOne(log2)},
	{names: "log log10", args: "a number, [b number]", doc: "The logarithm of `a` to base 10, or of `b` to base `a`", run: logarithm},
	{names: "sin", args: "x number", doc: "The sine of an angle in radians", run: ofOne(math.Sin)},
	{names: "cos", args: "x number", doc: "The cosine", run: ofOne(math.Cos)},
	{names: "tan", args: "x number", doc: "The tangent", run: ofOne(math.Tan)},
	{names: "asin", args: "x number", doc: "The inverse sine", run: ofOne(asin)},
	{names: "acos", args: "x number", doc: "The inverse cosine", run: ofOne(acos)},
	{names: "atan", args: "x number", doc: "The inverse tangent", run: ofOne(math.Atan)},
	{names: "atan2", args: "y number, x number", doc: "The angle of the point (`x`, `y`)", run: ofTwo(math.Atan2)},
	{names: "radians", args: "x number", doc: "Degrees as radians", run: ofOne(func(x float64) float64 { return x * (math.Pi / 180) })},
	{names: "degrees", args: "x number", doc: "Radians as degrees", run: ofOne(func(x float64) float64 { return x * (180 / math.Pi) })},
	{names: "pi", doc: "π", run: func(*call) record.Value { return record.Float(math.Pi) }},
	{names: "isnan", args: "x number", doc: "Whether `x` is NaN", run: func(c *call) record.Value { return record.Bool(math.IsNaN(c.float(0))) }},
	{names: "isinf", args: "x number", doc: "Whether `x` is infinite", run: func(c *call) record.Value { return record.Bool(math.IsInf(c.float(0), 0)) }},
	{names: "isfinite", args: "x number", doc: "Whether `x` is neither", run: func(c *call) record.Value { return record.Bool(math.Abs(c.float(0)) <= math.MaxFloat64) }},
}

// exactLike returns d as the kind of number that the first argument is.
func (c *call) exactLike(d record.Fixed) record.Value {
	if c.args[0].Kind() == record.KindDecimal {
		return c.result(decimalValue(d))
	}
	return c.result(integerValue(d))
}

func negate(c *call) record.Value {
	switch v := c.args[0]; v.Kind() {
	case record.KindFloat:
		return record.Float(-v.Float())
	case record.KindInterval:
		return c.result(intervalValue(cast.AddPeriods(record.Period{}, v.Interval(), -1)))
	default:
		return c.exactLike(cast.Negate(cast.Exact(v)))
	}
}

func abs(c *call) record.Value {
	if math.Signbit(c.float(0)) {
		return negate(c)
	}
	return c.args[0]
}

func sign(c *call) record.Value {
	return record.Int(int64(orderBools(c.float(0) > 0, c.float(0) < 0)))
}

// towards rounds down for -1, up for 1, and to zero for 0.
func towards(direction int) func(record.Fixed, int) record.Fixed {
	return func(d record.Fixed, scale int) record.Fixed {
		switch q, cut, _ := cast.Truncate(d, scale); {
		case cut != direction || cut == 0:
			return q
		case q.Big == nil && q.Small != math.MaxInt64 && q.Small != math.MinInt64:
			return record.Fixed{Small: q.Small + int64(cut), Scale: scale}
		default:
			return cast.FromBig(new(big.Int).Add(cast.Big(q), big.NewInt(int64(cut))), scale)
		}
	}
}

func rounder(float func(float64) float64, exact func(record.Fixed, int) record.Fixed) func(*call) record.Value {
	const farthest = 400 // past the digits of any number
	return func(c *call) record.Value {
		places := 0
		if c.has(1) {
			places = int(max(-farthest, min(c.int(1), farthest)))
		}
		if c.args[0].Kind() == record.KindFloat {
			return record.Float(roundFloat(c.float(0), places, float))
		}
		d := cast.Exact(c.args[0])
		if places >= d.Scale {
			return c.args[0]
		}
		return c.exactLike(cast.Rescale(exact(d, places), max(places, 0)))
	}
}

func roundFloat(x float64, places int, round func(float64) float64) float64 {
	unit := math.Pow10(max(places, -places))
	rounded, otherwise := round(x*unit)/unit, x
	if places < 0 {
		rounded, otherwise = round(x/unit)*unit, 0
	}
	if math.IsInf(rounded, 0) || math.IsNaN(rounded) {
		return otherwise
	}
	return rounded
}

func (c *call) undefined() record.Value { return c.failf("undefined for that value") }

func ofOne(f func(float64) float64) func(*call) record.Value {
	return func(c *call) record.Value {
		x := c.float(0)
		y := f(x)
		if math.IsNaN(y) && !math.IsNaN(x) || x == 0 && math.IsInf(y, 0) {
			return c.undefined()
		}
		return c.result(floatValue(y, x, x))
	}
}

func ofTwo(f func(a, b float64) float64) func(*call) record.Value {
	return func(c *call) record.Value {
		a, b := c.float(0), c.float(1)
		return c.result(floatValue(f(a, b), a, b))
	}
}

// math.Asin and math.Acos lose digits near 1, where distances between close places are computed.

func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }

// ln scales a subnormal number first, because math.Log is far off for those on amd64.
func ln(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p60) - 60*math.Ln2
	}
	return math.Log(x)
}

// log2 avoids math.Log2, which loses digits just above 1.
func log2(x float64) float64 {
	if fraction, exponent := math.Frexp(x); fraction == 0.5 {
		return float64(exponent - 1)
	}
	return ln(x) / math.Ln2
}

// log10 is exact for powers of ten, which math.Log10 is not: floor(log(1000)) must be 3.
func log10(x float64) float64 {
	y := ln(x) / math.Ln10
	if whole := math.Round(y); math.Abs(whole) < 400 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func logarithm(c *call) record.Value {
	switch a := c.float(0); {
	case a <= 0 || c.has(1) && (a == 1 || c.float(1) <= 0):
		return c.undefined()
	case c.has(1):
		return record.Float(log10(c.float(1)) / log10(a))
	default:
		return record.Float(log10(a))
	}
}

// bitwise treats integers as two's complement with a 65th bit for the sign.
func bitwise(c *call) record.Value {
	operate := func(a, b uint64) uint64 {
		switch c.node.fn.name {
		case "&":
			return a & b
		case "|":
			return a | b
		default:
			return a ^ b
		}
	}
	a, b := c.args[0], c.args[1]
	bits := operate(uint64(a.Int())|a.Uint(), uint64(b.Int())|b.Uint())
	switch negative := operate(uint64(a.Int()>>63), uint64(b.Int()>>63)) != 0; {
	case !negative:
		return record.Uint(bits)
	case int64(bits) < 0:
		return record.Int(int64(bits))
	default:
		return c.fail(errIntegerOverflow)
	}
}

func shiftLeft(c *call) record.Value {
	n, by := uint64(c.int(0))|c.args[0].Uint(), c.int(1)
	switch {
	case c.int(0) < 0 || by < 0:
		return c.failf("cannot shift with a negative number")
	case n<<by>>by != n:
		return c.fail(errIntegerOverflow)
	default:
		return record.Uint(n << by)
	}
}

func shiftRight(c *call) record.Value {
	switch by := c.int(1); {
	case by < 0 || by > 63:
		return record.Int(0)
	case c.args[0].Kind() == record.KindUint:
		return record.Uint(c.args[0].Uint() >> by)
	default:
		return record.Int(c.int(0) >> by)
	}
}
