package schema

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// through returns the setter that casts a value and stores what get makes of it.
func through[V any](to cast.Type, t reflect.Type, get func(record.Value) V) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		converted, ok := to.Try(v)
		if !ok {
			return misfit(v, t)
		}
		*(*V)(p) = get(converted)
		return nil
	}
}

func setInt[N int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](t reflect.Type) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		whole, ok := Integer(v)
		n := N(whole.Int()) | N(whole.Uint())
		if whole.Kind() == record.KindUint {
			ok = ok && n > 0 && uint64(n) == whole.Uint()
		} else {
			ok = ok && int64(n) == whole.Int() && n < 0 == (whole.Int() < 0)
		}
		if *(*N)(p) = n; !ok {
			return misfit(v, t)
		}
		return nil
	}
}

// Integer returns v as a value of [record.KindInt] or [record.KindUint], if it is
// a whole number or the text of one. Unlike a cast, it does not round.
func Integer(v record.Value) (record.Value, bool) {
	if v.Kind() == record.KindInt || v.Kind() == record.KindUint {
		return v, true
	}
	text, spelled := v.Digits()
	switch f := v.Float(); {
	case v.Kind() == record.KindText:
		text = v.Text()
	case v.Kind() == record.KindDecimal:
		text = v.String()
	case spelled:
	case v.Kind() != record.KindFloat || f != math.Trunc(f) || f < -1<<63 || f >= 1<<64:
		return record.Value{}, false
	case f < 0:
		return record.Int(int64(f)), true
	default:
		return record.Uint(uint64(f)), true
	}
	n, err := cast.BigInt.FromText(text)
	if err != nil {
		n, err = cast.UBigInt.FromText(text)
	}
	return n, err == nil
}

// Whole returns v, or as a decimal an integer of more than 64 bits that JSON gave
// as a double.
func Whole(v record.Value) record.Value {
	if digits, _ := v.Digits(); v.Kind() == record.KindFloat && len(digits) > 18 && !strings.Contains(digits, ".") {
		if whole, ok := cast.ExactNumber(digits); ok {
			return whole
		}
	}
	return v
}

// DoubleRounds reports whether v is an integer or a decimal that would print as
// another number once it is a double.
func DoubleRounds(v record.Value) bool {
	if kind := v.Kind(); kind != record.KindInt && kind != record.KindUint && kind != record.KindDecimal {
		return false
	}
	const safe = 1e15 // a double keeps 15 digits
	d := cast.Exact(v)
	if d.Big == nil && -safe < d.Small && d.Small < safe && d.Scale <= cast.MaxDigits {
		return false
	}
	digits := record.Decimal(d).String()
	if d.Scale > 0 {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	return digits != strconv.FormatFloat(v.Float(), 'f', -1, 64)
}

func setFloat32(t reflect.Type) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		double, ok := cast.Double.Try(v)
		f := double.Float()
		if *(*float32)(p) = float32(f); !ok || math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
			return misfit(v, t)
		}
		return nil
	}
}

// setDuration counts a month as 30 days.
func setDuration(t reflect.Type) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		interval, ok := cast.Interval.Try(v)
		i := interval.Interval()
		days := 30*int64(i.Months) + int64(i.Days)
		if !ok || math.Abs(float64(i.Micros)+float64(days)*cast.DayMicros) > math.MaxInt64/1000 {
			return misfit(v, t)
		}
		*(*time.Duration)(p) = time.Duration(i.Micros+days*cast.DayMicros) * time.Microsecond
		return nil
	}
}

func setDecimal(t reflect.Type) setter {
	return func(p unsafe.Pointer, v record.Value) error {
		exact, ok := v, true
		if v.Kind() != record.KindDecimal {
			exact, ok = cast.ExactNumber(text(v))
		}
		if !ok && v.Kind() == record.KindFloat { // it has an exponent
			exact, ok = cast.ExactNumber(strconv.FormatFloat(v.Float(), 'f', -1, 64))
		}
		if *(*record.Fixed)(p) = cast.Exact(exact); !ok {
			return misfit(v, t)
		}
		return nil
	}
}
