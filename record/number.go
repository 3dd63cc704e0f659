package record

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
)

// This file reads and writes the digits of numbers, eight at a time.

// Number reads text as a JSON number, and reports whether it is one. The value
// is an integer if the text is one that fits 64 bits, and otherwise a float. It
// borrows text and is written with the same digits.
func Number(text string) (Value, bool) {
	v, end := scanNumber(text, 0)
	return v, end == len(text)
}

// FloatNumber is like [Number], but the value is always a float.
func FloatNumber(text string) (Value, bool) {
	_, ok := Number(text)
	return stringValue(KindFloat, text, verbatim), ok
}

var powersOfTen = [9]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// countDigits returns how many digits the eight bytes in w start with.
func countDigits(w uint64) int {
	w ^= ones * '0'
	// A sum carries only out of a byte that is marked itself, so the lowest mark is exact.
	return bits.TrailingZeros64((w+ones*0x76|w)&highs) >> 3
}

// readDigits returns the number that so many of w's first bytes spell. It joins neighbours three times over.
func readDigits(w uint64, digits int) uint64 {
	w = w & (ones * 0x0f) << (64 - 8*uint(digits))
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

func scanNumber(s string, start int) (Value, int) {
	i := start
	if at(s, i) == '-' {
		i++
	}
	first := i
	var n uint64
	for i+8 <= len(s) {
		w := load8(s, i)
		digits := countDigits(w)
		if n, i = n*powersOfTen[digits]+readDigits(w, digits), i+digits; digits < 8 {
			break
		}
	}
	for d := at(s, i) - '0'; d <= 9; d = at(s, i) - '0' {
		n = n*10 + uint64(d)
		i++
	}
	if i == first || i > first+1 && s[first] == '0' {
		return Value{}, failed
	}
	if c := at(s, i); c == '.' || c|0x20 == 'e' {
		return scanFraction(s, start, i)
	}
	v := stringValue(KindInt, s[start:i], verbatim)
	if i-first > 18 {
		return longInteger(v.str()), i
	}
	if first > start {
		n = -n
	}
	v.num = n
	return v, i
}

func longInteger(digits string) Value {
	magnitude, negative := strings.CutPrefix(digits, "-")
	n, err := strconv.ParseUint(magnitude, 10, 64)
	kind := KindInt
	switch {
	case err != nil || negative && n > 1<<63:
		return stringValue(KindFloat, digits, verbatim)
	case negative:
		n = -n
	case n >= 1<<63:
		kind = KindUint
	}
	v := stringValue(kind, digits, verbatim)
	v.num = n
	return v
}

func scanFraction(s string, start, i int) (Value, int) {
	if s[i] == '.' {
		i = skipDigits(s, i+1)
	}
	if at(s, i)|0x20 == 'e' {
		if i++; at(s, i) == '+' || at(s, i) == '-' {
			i++
		}
		i = skipDigits(s, i)
	}
	if i == failed {
		return Value{}, failed
	}
	return stringValue(KindFloat, s[start:i], verbatim), i
}

func skipDigits(s string, first int) int {
	i := first
	for at(s, i)-'0' <= 9 {
		i++
	}
	if i == first {
		return failed
	}
	return i
}

// appendInt is a quicker [strconv.AppendInt].
func appendInt(dst []byte, n int64) []byte {
	if uint64(n) >= 1e16 { // or negative
		return strconv.AppendInt(dst, n, 10)
	}
	var digits [16]byte
	low := spreadDigits(uint64(n) % 1e8)
	zeros := 8 + bits.TrailingZeros64(low|1<<56)/8
	if n >= 1e8 {
		high := spreadDigits(uint64(n) / 1e8)
		zeros = bits.TrailingZeros64(high) / 8
		binary.LittleEndian.PutUint64(digits[:], high|ones*'0')
	}
	binary.LittleEndian.PutUint64(digits[8:], low|ones*'0')
	return append(dst, digits[zeros:]...)
}

// spreadDigits undoes readDigits for eight digits. It halves each part three times over, and divides by multiplying.
func spreadDigits(n uint64) uint64 {
	w := n/1e4 | n%1e4<<32
	high := w * 10486 >> 20 & 0x0000007f0000007f
	w = high | (w-high*100)<<16
	high = w * 103 >> 10 & 0x000f000f000f000f
	return high | (w-high*10)<<8
}
