// Package pack stores dynamic values so that they come back with their kinds and
// digits. The form is part of the version of whatever holds it.
package pack

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/weir/weir/record"
)

// The byte before each value.
const (
	null byte = iota
	no
	yes
	integer
	unsigned
	float
	spelledFloat
	decimal
	bigDecimal
	text
	blob
	date
	timestamp
	interval
	list
	object // the size of its names, the names, then the values
	zoned  // a timestamp and its offset from UTC

	// An integer in a key has this byte plus its length, or minus that if it is negative.
	keyZero byte = 0x28
)

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendInts(dst []byte, tag byte, numbers ...int64) []byte {
	dst = append(dst, tag)
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

// Append appends v.
func Append(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindBool:
		if v.Bool() {
			return append(dst, yes)
		}
		return append(dst, no)
	case record.KindInt:
		return binary.AppendVarint(append(dst, integer), v.Int())
	case record.KindUint:
		return appendInts(dst, unsigned, int64(v.Uint()))
	case record.KindFloat:
		if digits, ok := v.Digits(); ok {
			return appendString(append(dst, spelledFloat), digits)
		}
		return appendInts(dst, float, int64(math.Float64bits(v.Float())))
	case record.KindDecimal:
		d := v.Decimal()
		if d.Big != nil {
			return appendString(appendInts(dst, bigDecimal, int64(d.Scale)), d.Big.String())
		}
		return appendInts(dst, decimal, int64(d.Scale), d.Small)
	case record.KindText:
		return appendString(append(dst, text), v.Text())
	case record.KindBytes:
		return appendString(append(dst, blob), v.Text())
	case record.KindDate:
		return appendInts(dst, date, v.Time().Unix())
	case record.KindTimestamp:
		return appendInts(dst, timestamp, v.Time().Unix(), int64(v.Time().Nanosecond()))
	case record.KindInterval:
		p := v.Interval()
		return appendInts(dst, interval, int64(p.Months), int64(p.Days), p.Micros)
	case record.KindList:
		return appendAll(StartList(dst, len(v.List())), v.List())
	case record.KindObject:
		return AppendRecord(dst, v.Record())
	default:
		return append(dst, null)
	}
}

// AppendRecord appends r as an object.
func AppendRecord(dst []byte, r record.Record) []byte {
	return appendAll(StartObject(dst, r.Shape().Names()), r.Values())
}

// AppendTime appends t as a timestamp that keeps its offset for [Reader.Time].
func AppendTime(dst []byte, t time.Time) []byte {
	if t.Location() == time.UTC {
		return Append(dst, record.Timestamp(t))
	}
	_, offset := t.Zone()
	return appendInts(dst, zoned, t.Unix(), int64(t.Nanosecond()), int64(offset))
}

// StartList appends what comes before a list's n items.
func StartList(dst []byte, n int) []byte { return appendInts(dst, list, int64(n)) }

// StartObject appends what comes before an object's values.
func StartObject(dst []byte, names []string) []byte {
	dst = append(dst, object, 0, 0, 0, 0)
	start := len(dst)
	for _, name := range names {
		dst = appendString(dst, name)
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendAll(dst []byte, values []record.Value) []byte {
	for _, v := range values {
		dst = Append(dst, v)
	}
	return dst
}
