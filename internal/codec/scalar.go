package codec

import (
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// scalar plans a type that is laid out as T and stored as one value.
func scalar[T any](p *plan, show func(T) record.Value, fit func(record.Value) (T, bool)) {
	p.write = func(dst []byte, at unsafe.Pointer, _ int) ([]byte, error) {
		return appendValue(dst, show(*(*T)(at)), p.key), nil
	}
	p.read = func(r *reader, at unsafe.Pointer, _ int) error {
		v := r.Value()
		fitted, ok := fit(v)
		if !ok {
			return p.misfit(v)
		}
		*(*T)(at) = fitted
		return nil
	}
}

var basics = map[reflect.Kind]func(*plan){
	reflect.Int: signed[int], reflect.Int8: signed[int8], reflect.Int16: signed[int16], reflect.Int32: signed[int32], reflect.Int64: signed[int64],
	reflect.Uint: unsigned[uint], reflect.Uint8: unsigned[uint8], reflect.Uint16: unsigned[uint16], reflect.Uint32: unsigned[uint32],
	reflect.Uint64: unsigned[uint64], reflect.Uintptr: unsigned[uintptr],
	reflect.Float32: float[float32], reflect.Float64: float[float64],
	reflect.Bool: func(p *plan) {
		scalar(p, record.Bool, func(v record.Value) (bool, bool) { return v.Bool(), v.Kind() == record.KindBool })
	},
	reflect.String: func(p *plan) {
		scalar(p, record.Text, func(v record.Value) (string, bool) { return strings.Clone(v.Text()), v.Kind() == record.KindText })
	},
}

// basic plans booleans, numbers, strings and bytes, and reports whether the type is one of them.
func (p *plan) basic() bool {
	kind := p.typ.Kind()
	switch {
	case basics[kind] != nil:
		basics[kind](p)
	case kind == reflect.Slice && p.typ.Elem().Kind() == reflect.Uint8:
		p.bytes()
	case kind == reflect.Array && p.typ.Elem().Kind() == reflect.Uint8:
		p.byteArray()
	default:
		return false
	}
	return true
}

func signed[N int | int8 | int16 | int32 | int64](p *plan) {
	scalar(p, func(n N) record.Value { return record.Int(int64(n)) }, func(v record.Value) (N, bool) {
		return N(v.Int()), v.Kind() == record.KindInt && int64(N(v.Int())) == v.Int()
	})
}

func unsigned[N uint | uint8 | uint16 | uint32 | uint64 | uintptr](p *plan) {
	scalar(p, func(n N) record.Value { return record.Uint(uint64(n)) }, func(v record.Value) (N, bool) {
		n, ok := v.Uint(), v.Kind() == record.KindUint
		if v.Kind() == record.KindInt {
			n, ok = uint64(v.Int()), v.Int() >= 0
		}
		return N(n), ok && uint64(N(n)) == n
	})
}

func float[F float32 | float64](p *plan) {
	scalar(p, func(f F) record.Value { return record.Float(float64(f)) }, func(v record.Value) (F, bool) {
		f, ok := v.Float(), false
		switch v.Kind() {
		case record.KindFloat, record.KindDecimal:
			ok = true
		case record.KindInt:
			ok = f < 1<<63 && int64(f) == v.Int()
		case record.KindUint:
			ok = f < 1<<64 && uint64(f) == v.Uint()
		}
		return F(f), ok && (float64(F(f)) == f || math.IsNaN(f))
	})
}

func (p *plan) bytes() {
	scalar(p, func(b []byte) record.Value {
		if b == nil && !p.key {
			return record.Value{}
		}
		return record.Bytes(b)
	}, func(v record.Value) ([]byte, bool) {
		if v.IsNull() {
			return nil, true
		}
		return []byte(v.Text()), v.Kind() == record.KindBytes
	})
}

func (p *plan) byteArray() {
	n := p.typ.Len()
	p.write = func(dst []byte, at unsafe.Pointer, _ int) ([]byte, error) {
		return pack.Append(dst, record.Bytes(unsafe.Slice((*byte)(at), n))), nil
	}
	p.read = func(r *reader, at unsafe.Pointer, _ int) error {
		v := r.Value()
		if v.Kind() != record.KindBytes || len(v.Text()) != n {
			return p.misfit(v)
		}
		copy(unsafe.Slice((*byte)(at), n), v.Text())
		return nil
	}
}

func (p *plan) time() {
	p.write = func(dst []byte, at unsafe.Pointer, _ int) ([]byte, error) {
		if p.key {
			return pack.AppendKey(dst, record.Timestamp(*(*time.Time)(at))), nil
		}
		return pack.AppendTime(dst, *(*time.Time)(at)), nil
	}
	p.read = func(r *reader, at unsafe.Pointer, _ int) error {
		t, ok := r.Time()
		if !ok {
			return p.misfit(r.Value())
		}
		*(*time.Time)(at) = t
		return nil
	}
}

func (p *plan) record() {
	p.write = func(dst []byte, at unsafe.Pointer, _ int) ([]byte, error) {
		return appendValue(dst, record.Object((*record.Record)(at)), p.key), nil
	}
	p.read = func(r *reader, at unsafe.Pointer, _ int) error {
		v := r.Value()
		if v.Kind() != record.KindObject {
			return p.misfit(v)
		}
		if fields := v.Record(); len(fields.Values()) > 0 {
			*(*record.Record)(at), _ = r.records.Record(fields)
		}
		return nil
	}
}
