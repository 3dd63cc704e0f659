package table

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/format/internal/slab"
	"github.com/weir/weir/record"
)

// reader takes a payload apart. Its checksum was right, so only columns from
// another state can make it fail.
type reader struct {
	rest   []byte
	slab   slab.Slab
	failed bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.failed = nil, true
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) count() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.rest, r.failed = r.rest[max(size, 0):], r.failed || size <= 0
	return n
}

func (r *reader) integer() int64 {
	n := r.count()
	return int64(n>>1) ^ -int64(n&1)
}

// typed reads a value as c's type has it: an object has all its fields in order,
// and JSON is text.
func (r *reader) typed(c *column) record.Value {
	if c.final.Item != nil || c.final.Fields != nil {
		return r.value(c, true)
	}
	if c.final.Mixed && len(r.rest) > 0 && r.rest[0] == tagJSON {
		return r.value(c, false)
	}
	v := r.value(c, false)
	if v.IsNull() {
		return v
	}
	v, ok := scalar.Fit(&c.final, v)
	r.failed = r.failed || !ok
	return v
}

func (r *reader) inner(c *column, typed bool) record.Value {
	switch {
	case c == nil:
		r.rest, r.failed = nil, true
		return record.Value{}
	case typed:
		return r.typed(c)
	case len(r.rest) > 0 && r.rest[0] == tagJSON: // it is part of a larger text
		var v record.Value
		r.failed = v.UnmarshalJSON([]byte(r.value(c, false).Text())) != nil || r.failed
		return v
	default:
		return r.value(c, false)
	}
}

func (r *reader) value(c *column, typed bool) record.Value {
	tag := r.take(1)[0]
	switch kind := record.Kind(tag); kind {
	case record.KindList:
		items := r.slab.Values(int(min(r.count(), uint64(len(r.rest)))))
		for i := range items {
			items[i] = r.inner(c.Item, typed)
		}
		return record.List(items)
	case tagMap:
		pairs := r.slab.Values(2 * int(min(r.count(), uint64(len(r.rest)))))
		for i := 0; i < len(pairs); i += 2 {
			pairs[i] = record.BorrowText(r.take(r.count()))
			pairs[i+1] = r.inner(c.Item, typed)
		}
		return r.slab.Map(pairs)
	case record.KindObject:
		return r.object(c, typed)
	default:
		return r.scalar(kind)
	}
}

func (r *reader) object(c *column, typed bool) record.Value {
	var values []record.Value
	if typed {
		values = r.slab.Values(len(c.Fields))
		clear(values)
	}
	for place := r.count(); place > 0; place = r.count() {
		if place > uint64(len(c.Fields)) {
			r.rest, r.failed = nil, true
			break
		}
		f := c.Fields[place-1]
		if v := r.inner(f, typed); typed {
			values[place-1] = v
		} else {
			values = append(values, record.Text(f.Name), v)
		}
	}
	if typed {
		return r.slab.Object(c.shape, values)
	}
	return r.slab.Map(values)
}

func (r *reader) scalar(kind record.Kind) record.Value {
	switch kind {
	case record.KindBool:
		return record.Bool(r.take(1)[0] != 0)
	case record.KindInt:
		return record.Int(r.integer())
	case record.KindUint:
		return record.Uint(r.count())
	case record.KindFloat:
		return record.Float(math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))))
	case record.KindDecimal:
		scale := int(r.count())
		v, err := scalar.Decimal(record.Bytes(r.take(r.count())).Text(), scale)
		r.failed = r.failed || err != nil
		return v
	case record.KindText, tagJSON:
		return record.BorrowText(r.take(r.count()))
	case record.KindBytes:
		return record.Bytes(r.take(r.count()))
	case record.KindDate:
		return scalar.Date(r.integer())
	case record.KindTimestamp:
		return record.Timestamp(time.Unix(r.integer(), r.integer()))
	case record.KindInterval:
		return record.Interval(record.Period{Months: int32(r.integer()), Days: int32(r.integer()), Micros: r.integer()})
	default:
		r.failed = r.failed || kind != record.KindNull
		return record.Value{}
	}
}
