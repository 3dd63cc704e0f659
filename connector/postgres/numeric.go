package postgres

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/weir/weir/record"
)

// A numeric is four int16: how many digits follow, the power of the first, the sign
// and the scale. Its digits are in base 10,000.
const (
	negative    = 0x4000
	largestSize = 131072 // decimal digits before the point
	finestScale = 16383
)

var specialSigns = map[string]uint64{"NaN": 0xc000, "Infinity": 0xd000, "-Infinity": 0xf000}

// appendNumeric goes by a number's digits, so it never passes through a float.
func appendNumeric(dst []byte, v record.Value) ([]byte, bool) {
	var room [48]byte
	text := v.Text()
	switch v.Kind() {
	case record.KindInt, record.KindUint, record.KindFloat, record.KindDecimal:
		text = record.BorrowText(v.AppendText(room[:0])).Text()
	case record.KindText:
	default:
		return dst, false
	}
	if sign, special := specialSigns[text]; special {
		return binary.BigEndian.AppendUint64(dst, sign<<16), true
	}
	var sign uint64
	if strings.HasPrefix(text, "-") {
		sign = negative
	}
	if sign != 0 || strings.HasPrefix(text, "+") {
		text = text[1:]
	}
	exponent := 0
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		n, err := strconv.ParseInt(text[e+1:], 10, 32)
		if text, exponent = text[:e], int(n); err != nil {
			return dst, false
		}
	}
	whole, fraction, _ := strings.Cut(text, ".")
	size, scale := len(whole)+exponent, max(len(fraction)-exponent, 0)
	if len(whole)+len(fraction) == 0 || size > largestSize || scale > finestScale {
		return dst, false
	}
	// The server drops zeros at either end.
	start, weight, group := len(dst), (size-1)>>2, uint16(0)
	dst = append(dst, make([]byte, 8)...)
	power := size - 1 // of the next decimal digit
	for _, part := range [...]string{whole, fraction} {
		for _, c := range []byte(part) {
			if c < '0' || c > '9' {
				return dst, false
			}
			if group += uint16(c-'0') * [...]uint16{1, 10, 100, 1000}[power&3]; power&3 == 0 {
				dst, group = binary.BigEndian.AppendUint16(dst, group), 0
			}
			power--
		}
	}
	if power&3 != 3 {
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	binary.BigEndian.PutUint64(dst[start:], uint64(len(dst)-start-8)/2<<48|uint64(uint16(weight))<<32|sign<<16|uint64(scale))
	return dst, true
}
