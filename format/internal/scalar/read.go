// Package scalar converts between values and what Avro and Parquet store for them.
package scalar

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

const (
	// MaxScale bounds the digits that a stored decimal has after its point.
	MaxScale        = 1000
	maxDecimalBytes = 512
	daySeconds      = 86_400
	// UUIDLength is the length of a UUID's text.
	UUIDLength = 36
)

// ErrEncoding is the error for text that is not what it should be.
var ErrEncoding = errors.New("the text is not UTF-8")

var single, _ = cast.ParseType("float")

// Single returns the double that prints as f does: 0.1, not 0.10000000149.
func Single(f float32) record.Value {
	v, _ := single.Try(record.Float(float64(f))) // every single fits
	return v
}

// Date returns the day that is so many after 1970-01-01.
func Date(days int64) record.Value { return record.Date(time.Unix(days*daySeconds, 0).UTC()) }

// Time returns the instant that is n units after 1970.
func Time(n int64, unit time.Duration) time.Time {
	switch unit {
	case time.Millisecond:
		return time.UnixMilli(n).UTC()
	case time.Microsecond:
		return time.UnixMicro(n).UTC()
	default:
		return time.Unix(0, n).UTC()
	}
}

// TimeOfDay returns the interval since midnight. unit is at least a microsecond.
func TimeOfDay(n int64, unit time.Duration) record.Value {
	return record.Interval(record.Period{Micros: n * unit.Microseconds()})
}

// Decimal reads a coefficient in two's complement, with its highest byte first.
func Decimal(b string, scale int) (record.Value, error) {
	if len(b) > maxDecimalBytes || scale < 0 || scale > MaxScale {
		return record.Value{}, fmt.Errorf("a decimal may have at most %d bytes, and a scale from 0 to %d", maxDecimalBytes, MaxScale)
	}
	for len(b) > 8 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	if len(b) > 8 {
		n := new(big.Int).SetBytes([]byte(b))
		if b[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return record.Decimal(record.Fixed{Big: n, Scale: scale}), nil
	}
	var n int64
	for i := range len(b) {
		if n = n<<8 | int64(b[i]); i == 0 {
			n = int64(int8(n))
		}
	}
	return record.Decimal(record.Fixed{Small: n, Scale: scale}), nil
}

// UUID spells 16 bytes in room, which has [UUIDLength].
func UUID(room []byte, b string) record.Value {
	text := room[:0]
	for _, n := range [...]int{4, 2, 2, 2} {
		text, b = append(hex.AppendEncode(text, []byte(b[:n])), '-'), b[n:]
	}
	return record.BorrowText(hex.AppendEncode(text, []byte(b)))
}

// Duration reads 12 bytes: months, days and milliseconds.
func Duration(b string) (record.Value, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32([]byte(b[4*i : 4*i+4])) }
	// The parts have no sign by the specifications, but DuckDB writes negative ones.
	months, days := int32(part(0)), int32(part(1))
	if math.Abs(float64(months)) > record.MaxMonths {
		return record.Value{}, fmt.Errorf("an interval may have at most %d months", record.MaxMonths)
	}
	return record.Interval(record.Period{Months: months, Days: days, Micros: int64(part(2)) * 1000}), nil
}
