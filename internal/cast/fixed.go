package cast

import (
	"math"
	"math/big"

	"github.com/weir/weir/record"
)

// MaxDigits is how many digits a decimal holds.
const MaxDigits = 38

// smallDigits is how many digits always fit an int64.
const smallDigits = 18

var smallPowers = func() (p [smallDigits + 1]int64) {
	for i := range p {
		p[i] = int64(math.Pow10(i))
	}
	return p
}()

func bigPower(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// Exact returns an integer or a decimal as a decimal.
func Exact(v record.Value) record.Fixed {
	switch v.Kind() {
	case record.KindInt:
		return record.Fixed{Small: v.Int()}
	case record.KindUint:
		return record.Fixed{Big: new(big.Int).SetUint64(v.Uint())}
	default:
		return v.Decimal()
	}
}

// Big returns d's coefficient. The caller must not change it.
func Big(d record.Fixed) *big.Int {
	if d.Big != nil {
		return d.Big
	}
	return big.NewInt(d.Small)
}

// FromBig returns the decimal with the coefficient n, in its small form if it has one.
func FromBig(n *big.Int, scale int) record.Fixed {
	if n.IsInt64() {
		return record.Fixed{Small: n.Int64(), Scale: scale}
	}
	return record.Fixed{Big: n, Scale: scale}
}

// Negate returns -d.
func Negate(d record.Fixed) record.Fixed {
	if d.Big == nil && d.Small != math.MinInt64 {
		return record.Fixed{Small: -d.Small, Scale: d.Scale}
	}
	return FromBig(new(big.Int).Neg(Big(d)), d.Scale)
}

// Fits reports whether d's coefficient has at most that many digits.
func Fits(d record.Fixed, digits int) bool {
	if d.Big != nil {
		return d.Big.CmpAbs(bigPower(digits)) < 0
	}
	return digits > smallDigits || -smallPowers[digits] < d.Small && d.Small < smallPowers[digits]
}

// Rescale returns d with that many digits after the point, rounded half away
// from zero. A negative scale gives a count of tens, hundreds and so on.
func Rescale(d record.Fixed, scale int) record.Fixed {
	more := scale - d.Scale
	switch {
	case more == 0:
		return d
	case more < 0:
		q, sign, half := Truncate(d, scale)
		if !half {
			return q
		}
		if q.Big == nil && q.Small != math.MaxInt64 && q.Small != math.MinInt64 {
			return record.Fixed{Small: q.Small + int64(sign), Scale: scale}
		}
		return FromBig(new(big.Int).Add(Big(q), big.NewInt(int64(sign))), scale)
	case d.Big == nil && more <= smallDigits && Fits(d, smallDigits-more):
		return record.Fixed{Small: d.Small * smallPowers[more], Scale: scale}
	default:
		return FromBig(new(big.Int).Mul(Big(d), bigPower(more)), scale)
	}
}

// Truncate cuts d to a smaller scale. It also returns the sign of what it cut
// off, and whether that was half a unit or more.
func Truncate(d record.Fixed, scale int) (q record.Fixed, sign int, half bool) {
	fewer := d.Scale - scale
	if d.Big == nil && fewer <= smallDigits {
		unit := smallPowers[fewer]
		rest := d.Small % unit
		return record.Fixed{Small: d.Small / unit, Scale: scale}, int(max(-1, min(rest, 1))), 2*max(rest, -rest) >= unit
	}
	unit := bigPower(fewer)
	n, rest := new(big.Int).QuoRem(Big(d), unit, new(big.Int))
	return FromBig(n, scale), rest.Sign(), rest.Lsh(rest, 1).CmpAbs(unit) >= 0
}
