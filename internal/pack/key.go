package pack

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/weir/weir/record"
)

// AppendKey appends v so that equal values get equal bytes, which a [Reader] can read.
//
// Numbers of all kinds go by their value: one that kept its digits by those, and a computed
// double by the fewest digits that read back as it. A date is its midnight, a month is 30
// days, and an object is its fields that are not null, in any order. Text equals only text.
func AppendKey(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindInt:
		return appendKeyInt(dst, v.Int())
	case record.KindUint:
		return appendKeyUint(dst, v.Uint())
	case record.KindFloat, record.KindDecimal:
		return appendKeyNumber(dst, v)
	case record.KindDate:
		return Append(dst, record.Timestamp(v.Time()))
	case record.KindInterval:
		const day = 24 * 60 * 60 * 1e6
		p := v.Interval()
		days, micros := 30*int64(p.Months)+int64(p.Days)+p.Micros/day, p.Micros%day
		if micros < 0 {
			days, micros = days-1, micros+day
		}
		return appendInts(dst, interval, 0, days, micros)
	case record.KindList:
		dst = StartList(dst, len(v.List()))
		for _, item := range v.List() {
			dst = AppendKey(dst, item)
		}
		return dst
	case record.KindObject:
		return appendRecordKey(dst, v.Record())
	default:
		return Append(dst, v)
	}
}

// appendRecordKey is [AppendKey] for an object.
func appendRecordKey(dst []byte, r record.Record) []byte {
	names := make([]string, 0, 16)
	for i, name := range r.Shape().Names() {
		if !r.Values()[i].IsNull() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	dst = StartObject(dst, names)
	for _, name := range names {
		dst = AppendKey(dst, r.Get(name))
	}
	return dst
}

// IsNull reports whether data is a null.
func IsNull(data []byte) bool { return len(data) == 1 && data[0] == null }

// Integers in keys sort as numbers do, so a store gets ascending ones in its own order.
func appendKeyInt(dst []byte, n int64) []byte {
	if n >= 0 {
		return appendKeyUint(dst, uint64(n))
	}
	size := max(1, (bits.Len64(uint64(^n))+7)/8)
	return appendLowBytes(append(dst, keyZero-byte(size)), uint64(n), size)
}

func appendKeyUint(dst []byte, n uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	return appendLowBytes(append(dst, keyZero+byte(size)), n, size)
}

func appendLowBytes(dst []byte, n uint64, size int) []byte {
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func (r *Reader) keyInteger(size int) record.Value {
	n := uint64(int64(size) >> 63)
	for _, b := range r.take(uint64(max(size, -size))) {
		n = n<<8 | uint64(b)
	}
	if size < 0 {
		return record.Int(int64(n))
	}
	return record.Uint(n)
}

func appendKeyNumber(dst []byte, v record.Value) []byte {
	var buf [64]byte
	if digits, ok := v.Digits(); ok {
		return appendKeyDigits(dst, append(buf[:0], digits...), 0)
	}
	if v.Kind() == record.KindDecimal {
		d := v.Decimal()
		if d.Big != nil {
			return appendKeyDigits(dst, d.Big.Append(nil, 10), -d.Scale)
		}
		return appendKeyDigits(dst, strconv.AppendInt(buf[:0], d.Small, 10), -d.Scale)
	}
	switch f := v.Float(); {
	case math.IsNaN(f):
		return Append(dst, record.Float(math.NaN()))
	case math.IsInf(f, 0):
		return Append(dst, v)
	case f != math.Trunc(f) || f < -1<<63 || f >= 1<<64:
		return appendKeyDigits(dst, strconv.AppendFloat(buf[:0], f, 'e', -1, 64), 0)
	case f < 0:
		return appendKeyInt(dst, int64(f))
	default:
		return appendKeyUint(dst, uint64(f))
	}
}

// appendKeyDigits appends a JSON number times 10 to the power of exponent. It changes number.
func appendKeyDigits(dst, number []byte, exponent int) []byte {
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		n, err := strconv.ParseInt(string(number[e+1:]), 10, 32)
		if err != nil { // far outside any type's range: it equals only its own spelling
			return appendString(append(dst, spelledFloat), string(number))
		}
		number, exponent = number[:e], exponent+int(n)
	}
	if point := bytes.IndexByte(number, '.'); point >= 0 {
		exponent -= len(number) - point - 1
		number = slices.Delete(number, point, point+1)
	}
	negative := number[0] == '-'
	number = bytes.TrimLeft(number, "-0")
	digits := bytes.TrimRight(number, "0")
	if len(digits) == 0 {
		return appendKeyUint(dst, 0)
	}
	exponent += len(number) - len(digits)

	const plain = 40 // how far from the point a number may lie and be shown without an exponent
	n, fits := coefficient(digits, max(exponent, 0))
	if fits && exponent >= 0 && !negative {
		return appendKeyUint(dst, n)
	}
	if signed := int64(n); fits && exponent >= -plain && (signed > 0 || negative && n == 1<<63) {
		if negative {
			signed = -signed
		}
		if exponent >= 0 {
			return appendKeyInt(dst, signed)
		}
		return appendInts(dst, decimal, int64(-exponent), signed)
	}
	spelled := make([]byte, 0, 96)
	if negative {
		spelled = append(spelled, '-')
	}
	switch spelled = append(spelled, digits...); {
	case exponent < 0 && -exponent < len(digits):
		spelled = slices.Insert(spelled, len(spelled)+exponent, '.')
	case exponent < 0 || exponent > plain:
		spelled = strconv.AppendInt(append(spelled, 'e'), int64(exponent), 10)
	default:
		for range exponent {
			spelled = append(spelled, '0')
		}
	}
	return appendString(append(dst, spelledFloat), string(spelled))
}

// coefficient returns the number that digits and then zeros spell.
func coefficient(digits []byte, zeros int) (n uint64, fits bool) {
	for i := range len(digits) + zeros {
		var digit uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		if n > (math.MaxUint64-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, true
}
