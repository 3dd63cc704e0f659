package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/record"
)

// converter makes a value, which may borrow both, of its plain encoding.
type converter func(a *assembler, b []byte) (record.Value, error)

var widths = map[meta.Type]int{meta.Boolean: 1, meta.Int32: 4, meta.Int64: 8, meta.Int96: 12, meta.Float: 4, meta.Double: 8, meta.ByteArray: 0}

func newLeaf(e element, path string, def, rep uint8) (leaf, error) {
	l := leaf{path: path, physical: e.Type.V, def: def, rep: rep}
	width, known := widths[l.physical]
	if l.physical == meta.FixedLenByteArray {
		width, known = int(e.TypeLength.V), e.TypeLength.V > 0
	}
	if !known || !e.Type.Valid {
		return l, fmt.Errorf("column %q has no type", path)
	}
	l.width, l.convert = width, converterOf(logicalType(e), l.physical, width)
	return l, nil
}

// logicalType falls back on the annotations that older writers have.
func logicalType(e element) meta.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := meta.TimeUnit{Value: new(meta.MilliSeconds)}, meta.TimeUnit{Value: new(meta.MicroSeconds)}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return new(meta.StringType)
	case deprecated.Json:
		return new(meta.JsonType)
	case deprecated.Decimal:
		return &meta.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return new(meta.DateType)
	case deprecated.TimeMillis:
		return &meta.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &meta.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &meta.TimestampType{Unit: millis}
	case deprecated.TimestampMicros:
		return &meta.TimestampType{Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return new(meta.IntType)
	case deprecated.Interval:
		return new(intervalType)
	default:
		return nil
	}
}

// intervalType stands in for the one annotation that has no logical type.
type intervalType struct{ meta.NullType }

func integer(b []byte) int64 {
	if len(b) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(b)))
	}
	return int64(binary.LittleEndian.Uint64(b))
}

// converterOf passes over a logical type that is unknown or does not suit its column.
func converterOf(logical meta.LogicalTypeValue, physical meta.Type, width int) converter {
	whole := physical == meta.Int32 || physical == meta.Int64
	fixed := physical == meta.FixedLenByteArray
	bytes := fixed || physical == meta.ByteArray
	switch t := logical.(type) {
	case *meta.StringType, *meta.EnumType:
		if bytes {
			return readText
		}
	case *meta.JsonType:
		if bytes {
			return readJSON
		}
	case *meta.UUIDType:
		if fixed && width == 16 {
			return func(a *assembler, b []byte) (record.Value, error) {
				return scalar.UUID(a.slab.Bytes(scalar.UUIDLength), record.Bytes(b).Text()), nil
			}
		}
	case *meta.Float16Type:
		if fixed && width == 2 {
			return readHalf
		}
	case *intervalType:
		if fixed && width == 12 {
			return func(_ *assembler, b []byte) (record.Value, error) { return scalar.Duration(record.Bytes(b).Text()) }
		}
	case *meta.DecimalType:
		if scale := int(t.Scale); bytes {
			return func(_ *assembler, b []byte) (record.Value, error) {
				return scalar.Decimal(record.Bytes(b).Text(), scale)
			}
		}
	}
	if convert := integerConverter(logical, width); whole && convert != nil {
		return convert
	}
	return plainConverters[physical]
}

func integerConverter(logical meta.LogicalTypeValue, width int) converter {
	switch t := logical.(type) {
	case *meta.IntType:
		if mask := uint64(math.MaxUint64) >> (64 - 8*min(width, 8)); !t.IsSigned {
			return func(_ *assembler, b []byte) (record.Value, error) { return record.Uint(uint64(integer(b)) & mask), nil }
		}
	case *meta.DecimalType:
		return func(_ *assembler, b []byte) (record.Value, error) {
			if t.Scale < 0 || t.Scale > scalar.MaxScale {
				return scalar.Decimal("", int(t.Scale))
			}
			return record.Decimal(record.Fixed{Small: integer(b), Scale: int(t.Scale)}), nil
		}
	case *meta.DateType:
		return func(_ *assembler, b []byte) (record.Value, error) { return scalar.Date(int64(int32(integer(b)))), nil }
	case *meta.TimeType:
		if t.Unit.Value == nil {
			break
		}
		unit := t.Unit.Value.Duration()
		return func(a *assembler, b []byte) (record.Value, error) {
			if unit == time.Nanosecond { // finer than an interval
				const layout = "15:04:05.999999999"
				return record.BorrowText(scalar.Time(integer(b), unit).AppendFormat(a.slab.Bytes(len(layout))[:0], layout)), nil
			}
			return scalar.TimeOfDay(integer(b), unit), nil
		}
	case *meta.TimestampType:
		if t.Unit.Value == nil {
			break
		}
		unit := t.Unit.Value.Duration()
		return func(_ *assembler, b []byte) (record.Value, error) {
			return record.Timestamp(scalar.Time(integer(b), unit)), nil
		}
	}
	return nil
}

var plainConverters = map[meta.Type]converter{
	meta.Boolean: func(_ *assembler, b []byte) (record.Value, error) { return record.Bool(b[0] != 0), nil },
	meta.Int32:   readInteger,
	meta.Int64:   readInteger,
	meta.Int96: func(_ *assembler, b []byte) (record.Value, error) {
		const julian1970 = 2_440_588
		return record.Timestamp(time.Unix((integer(b[8:])-julian1970)*86_400, integer(b[:8]))), nil
	},
	meta.Float: func(_ *assembler, b []byte) (record.Value, error) {
		return scalar.Single(math.Float32frombits(binary.LittleEndian.Uint32(b))), nil
	},
	meta.Double: func(_ *assembler, b []byte) (record.Value, error) {
		return record.Float(math.Float64frombits(binary.LittleEndian.Uint64(b))), nil
	},
	meta.ByteArray:         readBytes,
	meta.FixedLenByteArray: readBytes,
}

func readInteger(_ *assembler, b []byte) (record.Value, error) { return record.Int(integer(b)), nil }
func readBytes(_ *assembler, b []byte) (record.Value, error)   { return record.Bytes(b), nil }

func readText(_ *assembler, b []byte) (record.Value, error) {
	if !utf8.Valid(b) {
		return record.Value{}, scalar.ErrEncoding
	}
	return record.BorrowText(b), nil
}

// readJSON gives what is not JSON as text.
func readJSON(a *assembler, b []byte) (record.Value, error) {
	if v, n, err := a.parser.Parse(b); err == nil && n == len(b) {
		return v.Clone(), nil // the parser's memory serves one value at a time
	}
	return readText(a, b)
}

func readHalf(_ *assembler, b []byte) (record.Value, error) {
	bits := binary.LittleEndian.Uint16(b)
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	return record.Float(math.Copysign(f, float64(int16(bits)))), nil
}
