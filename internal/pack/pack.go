// Package pack stores dynamic values so that they come back with their kinds and
// digits. The form is part of the version of whatever holds it.
package pack

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"time"

	"github.com/weir/weir/internal/pile"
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
		return appendInts(dst, integer, v.Int())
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
		return appendAll(appendInts(dst, list, int64(len(v.List()))), v.List())
	case record.KindObject:
		return AppendRecord(dst, v.Record())
	default:
		return append(dst, null)
	}
}

// AppendRecord appends r as an object.
func AppendRecord(dst []byte, r record.Record) []byte {
	dst = append(dst, object, 0, 0, 0, 0)
	start := len(dst)
	for _, name := range r.Shape().Names() {
		dst = appendString(dst, name)
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return appendAll(dst, r.Values())
}

func appendAll(dst []byte, values []record.Value) []byte {
	for _, v := range values {
		dst = Append(dst, v)
	}
	return dst
}

// Reader reads values without allocating, once it has seen their like. Objects
// with the same names share a shape. The zero Reader is ready to use.
type Reader struct {
	data    []byte
	damaged bool
	values  []record.Value
	records []record.Record
	shapes  map[string]*record.Shape
}

const mostShapes = 4096

var errDamaged = errors.New("a stored value is damaged")

// Read returns the value at the start of data, and what follows it. The value
// borrows data, and other memory until the next call.
func (r *Reader) Read(data []byte) (_ record.Value, rest []byte, _ error) {
	r.data, r.damaged, r.values, r.records = data, false, r.values[:0], r.records[:0]
	v := r.value()
	if r.damaged {
		return record.Value{}, nil, errDamaged
	}
	return v, r.data, nil
}

func (r *Reader) fail() { r.data, r.damaged = nil, true }

func (r *Reader) take(n uint64) (b []byte) {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	b, r.data = r.data[:n], r.data[n:]
	return b
}

func (r *Reader) int() int64 {
	n, size := binary.Varint(r.data)
	r.take(uint64(size - 1))
	r.take(1)
	return n
}

func (r *Reader) string() []byte {
	n, size := binary.Uvarint(r.data)
	r.take(uint64(size - 1))
	r.take(1)
	return r.take(n)
}

func (r *Reader) value() record.Value {
	tag := r.take(1)
	if r.damaged {
		return record.Value{}
	}
	switch tag[0] {
	case null:
		return record.Value{}
	case no, yes:
		return record.Bool(tag[0] == yes)
	case integer:
		return record.Int(r.int())
	case unsigned:
		return record.Uint(uint64(r.int()))
	case float:
		return record.Float(math.Float64frombits(uint64(r.int())))
	case spelledFloat:
		if v, ok := record.FloatNumber(record.BorrowText(r.string()).Text()); ok {
			return v
		}
	case decimal:
		return record.Decimal(record.Fixed{Scale: int(r.int()), Small: r.int()})
	case bigDecimal:
		scale := int(r.int())
		if n, ok := new(big.Int).SetString(string(r.string()), 10); ok {
			return record.Decimal(record.Fixed{Scale: scale, Big: n})
		}
	case text:
		return record.BorrowText(r.string())
	case blob:
		return record.Bytes(r.string())
	case date:
		return record.Date(time.Unix(r.int(), 0).UTC())
	case timestamp:
		return record.Timestamp(time.Unix(r.int(), r.int()))
	case interval:
		return record.Interval(record.Period{Months: int32(r.int()), Days: int32(r.int()), Micros: r.int()})
	case list:
		if n := r.int(); uint64(n) <= uint64(len(r.data)) {
			return record.List(r.all(int(n)))
		}
	case object:
		if shape := r.shape(); !r.damaged {
			fields := &pile.Take(&r.records, 1)[0]
			*fields = record.New(shape, r.all(len(shape.Names())))
			return record.Object(fields)
		}
	}
	r.fail()
	return record.Value{}
}

func (r *Reader) all(n int) []record.Value {
	values := pile.Take(&r.values, n)
	for i := range values {
		values[i] = r.value()
	}
	return values
}

func (r *Reader) shape() *record.Shape {
	size := r.take(4)
	if r.damaged {
		return nil
	}
	packed := r.take(uint64(binary.LittleEndian.Uint32(size)))
	if shape, ok := r.shapes[string(packed)]; ok {
		return shape
	}
	var names []string
	seen, inner := map[string]bool{}, Reader{data: packed}
	for len(inner.data) > 0 {
		name := string(inner.string())
		if inner.damaged || seen[name] {
			r.fail()
			return nil
		}
		names, seen[name] = append(names, name), true
	}
	if r.shapes == nil || len(r.shapes) == mostShapes {
		r.shapes = map[string]*record.Shape{}
	}
	r.shapes[string(packed)] = record.NewShape(names...)
	return r.shapes[string(packed)]
}
