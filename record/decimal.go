package record

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"unsafe"
)

// Fixed is an exact decimal number: a coefficient divided by 10 to the power
// of Scale.
type Fixed struct {
	Small int64    // the coefficient, if Big is nil
	Big   *big.Int // a coefficient that does not fit Small; never changed once set
	Scale int      // digits after the point, from 0
}

// Decimal returns a decimal value.
func Decimal(d Fixed) Value {
	t := tag(KindDecimal) | extraTag(d.Scale)
	switch {
	case d.Big == nil:
		return Value{num: uint64(d.Small), tag: t}
	case d.Big.IsInt64():
		return Value{num: uint64(d.Big.Int64()), tag: t}
	default:
		return Value{ptr: unsafe.Pointer(d.Big), tag: t | wide}
	}
}

// Decimal returns the value of a decimal.
func (v Value) Decimal() Fixed {
	switch {
	case v.Kind() != KindDecimal:
		return Fixed{}
	case v.tag&wide != 0:
		return Fixed{Big: (*big.Int)(v.ptr), Scale: v.tag.extra()}
	default:
		return Fixed{Small: int64(v.num), Scale: v.tag.extra()}
	}
}

func (d Fixed) float() float64 {
	// Both operands are exact, so their quotient is correctly rounded.
	if d.Big == nil && -1<<53 <= d.Small && d.Small <= 1<<53 && d.Scale <= 22 {
		return float64(d.Small) / math.Pow10(d.Scale)
	}
	f, _ := strconv.ParseFloat(string(d.appendText(nil)), 64) // always valid syntax
	return f
}

func (d Fixed) appendText(dst []byte) []byte {
	first := len(dst)
	if d.Big != nil {
		dst = d.Big.Append(dst, 10)
	} else {
		dst = appendInt(dst, d.Small)
	}
	if d.Scale == 0 {
		return dst
	}
	if dst[first] == '-' {
		first++
	}
	for len(dst)-first <= d.Scale {
		dst = slices.Insert(dst, first, '0')
	}
	point := len(dst) - d.Scale
	dst = append(dst, 0)
	for i := len(dst) - 1; i > point; i-- { // too few to pay for a call of copy
		dst[i] = dst[i-1]
	}
	dst[point] = '.'
	return dst
}
