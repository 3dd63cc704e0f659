package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"time"

	"github.com/weir/weir/internal/pile"
	"github.com/weir/weir/record"
)

// Reader reads values without allocating, once it has seen their like. Objects
// with the same names share a shape. The zero Reader is ready to use.
//
// [Reader.Read] reads a whole value. To read one in parts, call [Reader.Start], then
// the methods for its parts, then [Reader.Rest], which says whether they can be trusted.
type Reader struct {
	data    []byte
	damaged bool
	// items is how many more items lists and objects may claim. Each takes a byte at
	// least, so damaged counts cannot make a reader allocate out of proportion.
	items   int
	depth   int
	values  []record.Value
	records []record.Record
	shapes  map[string]*record.Shape
	learned int // the size of the shapes' names
}

const (
	mostShapes  = 4096
	mostLearned = 4 << 20
	// Past these, data is taken to be damaged. No format comes near them.
	deepest      = 10_000
	largestScale = 1 << 14
)

var errDamaged = errors.New("a stored value is damaged")

// Read returns the value at the start of data, and what follows it. The value
// borrows data, and other memory until the next call.
func (r *Reader) Read(data []byte) (_ record.Value, rest []byte, _ error) {
	r.Start(data)
	v := r.Value()
	if r.damaged {
		return record.Value{}, nil, errDamaged
	}
	return v, r.data, nil
}

// Start begins to read data.
func (r *Reader) Start(data []byte) {
	r.data, r.damaged, r.items, r.values, r.records = data, false, len(data), r.values[:0], r.records[:0]
}

// Rest returns what has not been read, or an error if what has was damaged.
func (r *Reader) Rest() ([]byte, error) {
	if r.damaged {
		return nil, errDamaged
	}
	return r.data, nil
}

// Null reads a null, if that is next.
func (r *Reader) Null() bool { return r.next(null) }

// Skip reads prefix, if that is next.
func (r *Reader) Skip(prefix []byte) (ok bool) {
	r.data, ok = bytes.CutPrefix(r.data, prefix)
	return ok
}

// List reads the start of a list, if that is next, and returns its length.
func (r *Reader) List() (n int, ok bool) {
	if !r.next(list) {
		return 0, false
	}
	return r.claim(r.int()), !r.damaged
}

// Object reads the start of an object, if that is next.
func (r *Reader) Object() (_ *record.Shape, ok bool) {
	if !r.next(object) {
		return nil, false
	}
	shape := r.shape()
	r.claim(int64(len(shape.Names())))
	return shape, !r.damaged
}

// Names is like [Reader.Object], for an object whose names are unlikely to come again.
func (r *Reader) Names() (_ []string, ok bool) {
	if !r.next(object) {
		return nil, false
	}
	names := r.names(r.packedNames())
	r.claim(int64(len(names)))
	return names, !r.damaged
}

// Time reads a timestamp, if that is next. It is local if the local zone has its offset.
func (r *Reader) Time() (_ time.Time, ok bool) {
	if r.next(timestamp) {
		return time.Unix(r.int(), r.int()).UTC(), true
	}
	if !r.next(zoned) {
		return time.Time{}, false
	}
	t, offset := time.Unix(r.int(), r.int()), int(r.int())
	if _, local := t.Zone(); local != offset {
		t = t.In(time.FixedZone("", offset))
	}
	return t, true
}

func (r *Reader) next(tag byte) bool {
	if len(r.data) == 0 || r.data[0] != tag {
		return false
	}
	r.data = r.data[1:]
	return true
}

func (r *Reader) claim(n int64) int {
	if uint64(n) > uint64(min(r.items, len(r.data))) {
		r.fail()
		return 0
	}
	r.items -= int(n)
	return int(n)
}

func (r *Reader) scale() int {
	n := r.int()
	if uint64(n) > largestScale {
		r.fail()
		return 0
	}
	return int(n)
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
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *Reader) uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *Reader) string() []byte { return r.take(r.uint()) }

// Value reads the next value, which borrows as that of [Reader.Read] does.
func (r *Reader) Value() record.Value {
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
		return record.Decimal(record.Fixed{Scale: r.scale(), Small: r.int()})
	case bigDecimal:
		scale := r.scale()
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
		return record.List(r.all(r.claim(r.int())))
	case object:
		shape := r.shape()
		if n := r.claim(int64(len(shape.Names()))); !r.damaged {
			fields := &pile.Take(&r.records, 1)[0]
			*fields = record.New(shape, r.all(n))
			return record.Object(fields)
		}
	case zoned:
		t, _ := time.Unix(r.int(), r.int()), r.int()
		return record.Timestamp(t)
	default:
		if size := int(tag[0]) - int(keyZero); -8 <= size && size <= 8 {
			return r.keyInteger(size)
		}
	}
	r.fail()
	return record.Value{}
}

func (r *Reader) all(n int) []record.Value {
	values := pile.Take(&r.values, n)
	if r.depth++; r.depth > deepest {
		r.fail()
	}
	for i := range values {
		values[i] = r.Value()
	}
	r.depth--
	return values
}

func (r *Reader) packedNames() []byte {
	size := r.take(4)
	if r.damaged {
		return nil
	}
	return r.take(uint64(binary.LittleEndian.Uint32(size)))
}

func (r *Reader) names(packed []byte) (names []string) {
	seen, inner := map[string]bool{}, Reader{data: packed}
	for len(inner.data) > 0 {
		name := string(inner.string())
		if inner.damaged || seen[name] {
			r.fail()
			return nil
		}
		names, seen[name] = append(names, name), true
	}
	return names
}

func (r *Reader) shape() *record.Shape {
	packed := r.packedNames()
	if shape, ok := r.shapes[string(packed)]; ok {
		return shape
	}
	names := r.names(packed)
	if r.damaged {
		return nil
	}
	if r.shapes == nil || len(r.shapes) == mostShapes || r.learned > mostLearned {
		r.shapes, r.learned = map[string]*record.Shape{}, 0
	}
	shape := record.NewShape(names...)
	r.shapes[string(packed)], r.learned = shape, r.learned+len(packed)
	return shape
}
