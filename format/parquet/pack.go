package parquet

import (
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/format/internal/table"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

const (
	// A row group, which is held in memory once compressed, ends at either of these.
	groupRows = 1 << 20
	groupSize = 64 << 20 // of draft
	// Values go to their columns in batches of about this much.
	batchSize       = 64 << 10
	dictionaryLimit = 1 << 20
)

// writer is given columns of values, so its type of row is none.
type writer = parquet.GenericWriter[any]

type packer[T any] struct {
	*table.Table[T]
	codec compress.Codec
}

func (p packer[T]) Pack(file io.Writer, draft io.Reader) error {
	fields, rows := p.Fields()
	if len(fields) == 0 { // other programs refuse a file without columns
		fields = []schema.Field{{Name: "empty", Type: schema.Type{Kind: record.KindText}}}
	}
	s, out := &shredder{intervals: map[int]bool{}}, &diverted{file: file}
	root, layout := s.group(fields, 0, 0)
	w := parquet.NewGenericWriter[any](out, parquet.NewSchema("record", layout), parquet.Compression(p.codec),
		parquet.DataPageVersion(1), parquet.DictionaryMaxBytes(dictionaryLimit))
	var batched, size, count int
	err := rows(draft, func(r record.Record, n int) error {
		s.fields(root, r.Values(), 0)
		batched, size, count = batched+n+len(s.columns), size+n, count+1
		full := size >= groupSize || count >= groupRows
		if batched < batchSize && !full {
			return nil
		}
		batched = 0
		if err := s.drain(w); err != nil || !full {
			return err
		}
		size, count = 0, 0
		return w.Flush()
	})
	if err == nil {
		err = s.drain(w)
	}
	if err != nil {
		return err
	}
	return out.finish(w, s.intervals)
}

// ordered is a group whose fields are not sorted by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (g ordered) Fields() []parquet.Field { return g.fields }

type member struct {
	parquet.Node
	name string
}

func (m member) Name() string { return m.name }

// Value is for writers of Go values, which are not used.
func (member) Value(reflect.Value) reflect.Value { return reflect.Value{} }

// outlet is where the values of one type go. Each is optional.
type outlet struct {
	schema.Type
	// def is the definition level of a value that is not null, and rep the
	// repetition level of a list's or map's later items.
	def, rep int
	// The columns under it are those from first up to end.
	first, end int
	inner      []*outlet
}

// shredder takes records apart into columns.
type shredder struct {
	columns   [][]parquet.Value
	bytes     []byte       // what their values refer to
	intervals map[int]bool // by column
}

func (s *shredder) group(fields []schema.Field, def, rep int) ([]*outlet, parquet.Node) {
	outlets, g := make([]*outlet, len(fields)), ordered{Group: parquet.Group{}}
	for i, f := range fields {
		outlets[i], g.Group[f.Name] = s.outlet(f.Type, def, rep)
		g.fields = append(g.fields, member{g.Group[f.Name], f.Name})
	}
	return outlets, g
}

func (s *shredder) outlet(t schema.Type, def, rep int) (*outlet, parquet.Node) {
	o := &outlet{Type: t, def: def + 1, rep: rep + 1, first: len(s.columns)}
	var layout parquet.Node
	switch {
	case t.Kind == record.KindList:
		item, of := s.outlet(*t.Item, o.def+1, o.rep)
		o.inner, layout = []*outlet{item}, parquet.List(of)
	case t.Item != nil:
		s.columns = append(s.columns, nil) // of the keys
		item, of := s.outlet(*t.Item, o.def+1, o.rep)
		o.inner, layout = []*outlet{item}, parquet.Map(leafOf(schema.Type{Kind: record.KindText}), of)
	case t.Kind == record.KindObject:
		o.inner, layout = s.group(t.Fields, o.def, rep)
	default:
		s.columns, layout = append(s.columns, nil), leafOf(t)
		s.intervals[o.first] = t.Kind == record.KindInterval
	}
	o.end = len(s.columns)
	return o, parquet.Optional(layout)
}

// The most digits that a decimal has in each of its physical types, and the size of the largest.
const int32Digits, int64Digits, wideDecimal = 9, 18, 16

func leafOf(t schema.Type) parquet.Node {
	switch t.Kind {
	case record.KindBool:
		return parquet.Leaf(parquet.BooleanType)
	case record.KindInt:
		if t.Unsigned {
			return parquet.Uint(t.Bits)
		}
		return parquet.Int(t.Bits)
	case record.KindFloat:
		if t.Bits == 32 {
			return parquet.Leaf(parquet.FloatType)
		}
		return parquet.Leaf(parquet.DoubleType)
	case record.KindDecimal:
		switch {
		case t.Digits <= int32Digits:
			return parquet.Decimal(t.Scale, t.Digits, parquet.Int32Type)
		case t.Digits <= int64Digits:
			return parquet.Decimal(t.Scale, t.Digits, parquet.Int64Type)
		}
		return parquet.Decimal(t.Scale, t.Digits, parquet.FixedLenByteArrayType(wideDecimal))
	case record.KindText:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	case record.KindBytes:
		return parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain)
	case record.KindDate:
		return parquet.Date()
	case record.KindTimestamp:
		return parquet.Timestamp(parquet.Microsecond)
	case record.KindInterval:
		return parquet.IntervalNode()
	default:
		return parquet.Encoded(parquet.JSON(), &parquet.Plain)
	}
}

func (s *shredder) drain(w *writer) error {
	for i, column := range w.ColumnWriters() {
		if len(s.columns[i]) == 0 {
			continue
		}
		if _, err := column.WriteRowValues(s.columns[i]); err != nil {
			return err
		}
		s.columns[i] = s.columns[i][:0]
	}
	s.bytes = s.bytes[:0]
	return nil
}

func (s *shredder) add(column int, v parquet.Value, rep, def int) {
	s.columns[column] = append(s.columns[column], v.Level(rep, def, column))
}

// absent notes in each column under o that it is defined only as far as def.
func (s *shredder) absent(o *outlet, rep, def int) {
	for column := o.first; column < o.end; column++ {
		s.add(column, parquet.Value{}, rep, def)
	}
}

func (s *shredder) fields(outlets []*outlet, values []record.Value, rep int) {
	for i, o := range outlets {
		var v record.Value
		if i < len(values) {
			v = values[i]
		}
		s.value(o, v, rep)
	}
}

func (s *shredder) value(o *outlet, v record.Value, rep int) {
	switch {
	case v.IsNull():
		s.absent(o, rep, o.def-1)
	case o.Item != nil:
		items, keys := v.List(), v.Record().Shape().Names()
		if o.Kind == record.KindObject {
			items = v.Record().Values()
		}
		if len(items) == 0 {
			s.absent(o, rep, o.def)
		}
		for i, item := range items {
			if keys != nil {
				s.add(o.first, parquet.ByteArrayValue(s.keep(keys[i])), rep, o.def+1)
			}
			s.value(o.inner[0], item, rep)
			rep = o.rep
		}
	case o.inner != nil:
		s.fields(o.inner, v.Record().Values(), rep)
	default:
		s.add(o.first, s.scalar(o, v), rep, o.def)
	}
}

func (s *shredder) keep(text string) []byte {
	s.bytes = append(s.bytes, text...)
	return s.bytes[len(s.bytes)-len(text):]
}

func (s *shredder) scalar(o *outlet, v record.Value) parquet.Value {
	start := len(s.bytes)
	switch o.Kind {
	case record.KindBool:
		return parquet.BooleanValue(v.Bool())
	case record.KindInt:
		if o.Bits <= 32 {
			return parquet.Int32Value(int32(v.Int()))
		}
		return parquet.Int64Value(v.Int() | int64(v.Uint()))
	case record.KindFloat:
		if o.Bits == 32 {
			return parquet.FloatValue(float32(v.Float()))
		}
		return parquet.DoubleValue(v.Float())
	case record.KindDecimal:
		switch {
		case o.Digits <= int32Digits:
			return parquet.Int32Value(int32(v.Decimal().Small))
		case o.Digits <= int64Digits:
			return parquet.Int64Value(v.Decimal().Small)
		}
		s.bytes = scalar.AppendDecimal(s.bytes, v.Decimal(), wideDecimal)
		return parquet.FixedLenByteArrayValue(s.bytes[start:])
	case record.KindDate:
		return parquet.Int32Value(int32(scalar.Days(v)))
	case record.KindTimestamp:
		return parquet.Int64Value(v.Time().UnixMicro())
	case record.KindInterval:
		s.bytes = scalar.AppendDuration(s.bytes, v.Interval())
		return parquet.FixedLenByteArrayValue(s.bytes[start:])
	default:
		return parquet.ByteArrayValue(s.keep(v.Text()))
	}
}
