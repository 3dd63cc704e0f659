package scalar

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// Fit returns v, which is not null, as a value of a type without items or fields.
// Unlike a cast, it rounds only floats, and drops no time of day.
func Fit(t *schema.Type, v record.Value) (record.Value, bool) {
	kind := v.Kind()
	switch t.Kind {
	case record.KindBool:
		if kind != record.KindBool && kind != record.KindText {
			return v, false
		}
		return cast.Boolean.Try(v)
	case record.KindInt:
		v, ok := schema.Integer(v)
		if n := v.Int(); t.Unsigned {
			return v, ok && n >= 0 && n>>t.Bits == 0 && (t.Bits == 64 || v.Kind() == record.KindInt)
		}
		return v, ok && v.Kind() == record.KindInt && v.Int()>>(t.Bits-1) == v.Int()>>63
	case record.KindFloat:
		v, ok := cast.Double.Try(v)
		f := v.Float()
		return v, ok && kind != record.KindBool && (t.Bits == 64 || math.IsInf(f, 0) || !math.IsInf(float64(float32(f)), 0))
	case record.KindDecimal:
		return fitDecimal(t, v)
	case record.KindText:
		if kind != record.KindText {
			v = record.BorrowText(v.AppendText(nil))
		}
		return v, true
	case record.KindBytes:
		return v, kind == record.KindBytes || kind == record.KindText
	case record.KindDate:
		v, ok := cast.Timestamp.Try(v)
		at := v.Time()
		return record.Date(at), ok && at.Unix()%daySeconds == 0 && at.Nanosecond() == 0 && InRange(at)
	case record.KindTimestamp:
		v, ok := cast.Timestamp.Try(v)
		return v, ok && InRange(v.Time())
	case record.KindInterval:
		v, ok := cast.Interval.Try(v)
		return v, ok && IsDuration(v.Interval())
	default:
		return record.BorrowText(v.AppendJSON(nil)), true
	}
}

func fitDecimal(t *schema.Type, v record.Value) (record.Value, bool) {
	exact, ok := v, true
	switch v.Kind() {
	case record.KindInt, record.KindUint, record.KindDecimal:
	case record.KindText:
		exact, ok = cast.ExactNumber(v.Text())
	case record.KindFloat:
		var room [32]byte
		if exact, ok = cast.ExactNumber(string(v.AppendText(room[:0]))); !ok {
			exact, ok = spelledOut(v.Float())
		}
	default:
		ok = false
	}
	d := cast.Exact(exact)
	if d.Scale > t.Scale && v.Kind() != record.KindFloat {
		_, cut, _ := cast.Truncate(d, t.Scale)
		ok = ok && cut == 0
	}
	d = cast.Rescale(d, t.Scale)
	return record.Decimal(d), ok && cast.Fits(d, t.Digits)
}

// spelledOut returns a float that is written with an exponent as a decimal.
func spelledOut(f float64) (record.Value, bool) {
	if math.IsNaN(f) {
		return record.Value{}, false
	}
	if math.Abs(f) < 1 {
		return cast.ExactNumber(big.NewFloat(f).Text('f', cast.MaxDigits-1))
	}
	return cast.ExactNumber(big.NewFloat(f).Text('f', -1))
}

// InRange reports whether t can be counted in microseconds.
func InRange(t time.Time) bool { return max(t.Unix(), -t.Unix()) < math.MaxInt64/1_000_000 }

// Days returns how many a date is after 1970-01-01.
func Days(date record.Value) int64 { return date.Time().Unix() / daySeconds }

// IsDuration reports whether [AppendDuration] can write p exactly.
func IsDuration(p record.Period) bool {
	return p.Months >= 0 && p.Days >= 0 && p.Micros >= 0 && p.Micros%1000 == 0 && p.Micros/1000 <= math.MaxUint32
}

// AppendDuration appends what [Duration] reads.
func AppendDuration(dst []byte, p record.Period) []byte {
	for _, part := range [...]uint32{uint32(p.Months), uint32(p.Days), uint32(p.Micros / 1000)} {
		dst = binary.LittleEndian.AppendUint32(dst, part)
	}
	return dst
}

// DecimalSize returns the fewest bytes that hold d's coefficient and its sign.
func DecimalSize(d record.Fixed) int {
	if d.Big == nil {
		size := 1
		for d.Small>>(8*size-1) != d.Small>>63 {
			size++
		}
		return size
	}
	if d.Big.Sign() < 0 {
		return new(big.Int).Not(d.Big).BitLen()/8 + 1
	}
	return d.Big.BitLen()/8 + 1
}

// AppendDecimal appends what [Decimal] reads, in size bytes, which must be enough.
func AppendDecimal(dst []byte, d record.Fixed, size int) []byte {
	if d.Big == nil {
		for i := size - 1; i >= 0; i-- {
			dst = append(dst, byte(d.Small>>(8*i)))
		}
		return dst
	}
	n := d.Big
	if n.Sign() < 0 {
		n = new(big.Int).Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	dst = append(dst, make([]byte, size)...)
	n.FillBytes(dst[len(dst)-size:])
	return dst
}
