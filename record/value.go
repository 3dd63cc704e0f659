package record

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// Kind is the type of a [Value].
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindUint // only integers above math.MaxInt64
	KindFloat
	KindDecimal
	KindText
	KindBytes
	KindDate
	KindTimestamp
	KindInterval
	KindList
	KindObject
)

var kindNames = [...]string{
	"null", "boolean", "integer", "integer", "double", "decimal", "text",
	"blob", "date", "timestamp", "interval", "list", "object",
}

// String returns the name that messages use for k.
func (k Kind) String() string { return kindNames[k] }

// Value is one dynamically typed value. The zero Value is null. An accessor
// that is called on another kind returns its zero result.
type Value struct {
	_ [0]func() // == would compare addresses
	// Three words, so that the compiler keeps a Value in registers.
	ptr unsafe.Pointer
	num uint64
	tag tag
}

// tag holds, from the lowest bit: the kind, two flags, a signed 24-bit number
// (a decimal's scale, an interval's months) and a 32-bit size.
type tag uint64

const (
	kindMask tag = 0x3f
	// verbatim says that the value still has its JSON spelling: the digits of a
	// number, text that needs no escape, or the span of a list or object.
	verbatim tag = 0x40
	// wide says that a decimal's coefficient is a *big.Int.
	wide tag = 0x80
)

func makeTag(k Kind, size int) tag { return tag(k) | tag(size)<<32 }
func extraTag(n int) tag           { return tag(uint32(n) << 8) }
func (t tag) size() int            { return int(t >> 32) }
func (t tag) extra() int           { return int(int32(t) >> 8) }

func stringValue(k Kind, s string, flags tag) Value {
	return Value{ptr: unsafe.Pointer(unsafe.StringData(s)), tag: makeTag(k, len(s)) | flags}
}

func (v Value) str() string { return unsafe.String((*byte)(v.ptr), v.tag.size()) }

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{num: 1, tag: tag(KindBool)}
	}
	return Value{tag: tag(KindBool)}
}

// Int returns an integer value.
func Int(n int64) Value { return Value{num: uint64(n), tag: tag(KindInt)} }

// Uint returns an integer value, of [KindInt] if n fits.
func Uint(n uint64) Value {
	if n <= math.MaxInt64 {
		return Int(int64(n))
	}
	return Value{num: n, tag: tag(KindUint)}
}

// Float returns a floating-point value.
func Float(f float64) Value { return Value{num: math.Float64bits(f), tag: tag(KindFloat)} }

// Text returns a text value. s should be UTF-8.
func Text(s string) Value { return stringValue(KindText, s, 0) }

// BorrowText returns a text value that is valid until b changes.
func BorrowText(b []byte) Value { return Text(borrow(b)) }

// Bytes returns a binary value that is valid until b changes.
func Bytes(b []byte) Value { return stringValue(KindBytes, borrow(b), 0) }

// Timestamp returns the instant t.
func Timestamp(t time.Time) Value {
	return Value{num: uint64(t.Unix()), tag: makeTag(KindTimestamp, t.Nanosecond())}
}

// Date returns the calendar day that t has in its own location.
func Date(t time.Time) Value {
	y, m, d := t.Date()
	return Value{num: uint64(time.Date(y, m, d, 0, 0, 0, 0, time.UTC).Unix()), tag: tag(KindDate)}
}

// List returns a list that is valid until items changes.
func List(items []Value) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(items)), tag: makeTag(KindList, len(items))}
}

// Object returns a nested record that is valid until *r changes.
func Object(r *Record) Value { return Value{ptr: unsafe.Pointer(r), tag: tag(KindObject)} }

// Kind returns the type of v.
func (v Value) Kind() Kind { return Kind(v.tag & kindMask) }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.Kind() == KindNull }

// Bool returns the value of a boolean.
func (v Value) Bool() bool { return v.Kind() == KindBool && v.num != 0 }

// Int returns the value of a [KindInt].
func (v Value) Int() int64 {
	if v.Kind() != KindInt {
		return 0
	}
	return int64(v.num)
}

// Uint returns the value of a [KindUint].
func (v Value) Uint() uint64 {
	if v.Kind() != KindUint {
		return 0
	}
	return v.num
}

// Float returns the float64 that is nearest to a number of any kind.
func (v Value) Float() float64 {
	switch v.Kind() {
	case KindInt:
		return float64(int64(v.num))
	case KindUint:
		return float64(v.num)
	case KindDecimal:
		return v.Decimal().float()
	case KindFloat:
		if v.tag&verbatim == 0 {
			return math.Float64frombits(v.num)
		}
		f, _ := strconv.ParseFloat(v.str(), 64) // the syntax is checked; out of range gives ±Inf
		return f
	default:
		return 0
	}
}

// Digits returns a number as its input spelled it. It reports false for a number that
// was computed, and may for the clone of a [KindInt], which has only one spelling.
func (v Value) Digits() (string, bool) {
	if k := v.Kind(); v.tag&verbatim == 0 || k < KindInt || k > KindFloat {
		return "", false
	}
	return v.str(), true
}

// Text returns the contents of a text or binary value.
func (v Value) Text() string {
	if k := v.Kind(); k != KindText && k != KindBytes {
		return ""
	}
	return v.str()
}

// Time returns a timestamp, or the midnight that starts a date, in UTC.
func (v Value) Time() time.Time {
	if k := v.Kind(); k != KindTimestamp && k != KindDate {
		return time.Time{}
	}
	return time.Unix(int64(v.num), int64(v.tag.size())).UTC()
}

// List returns the items of a list. The caller must not change them.
func (v Value) List() []Value {
	if v.Kind() != KindList {
		return nil
	}
	if v.tag&verbatim != 0 {
		v = (*span)(v.ptr).parsed()
	}
	return unsafe.Slice((*Value)(v.ptr), v.tag.size())
}

// Record returns the fields of an object.
func (v Value) Record() Record {
	if v.Kind() != KindObject {
		return Record{}
	}
	if v.tag&verbatim != 0 {
		v = (*span)(v.ptr).parsed()
	}
	return *(*Record)(v.ptr)
}

// Clone returns a copy of v that borrows nothing.
func (v Value) Clone() Value {
	switch {
	case v.Kind() >= KindList:
		v, _ = new(Arena).Value(v)
	case v.hasText():
		v.ptr = unsafe.Pointer(unsafe.StringData(strings.Clone(v.str())))
	default:
		v = v.bare()
	}
	return v
}
