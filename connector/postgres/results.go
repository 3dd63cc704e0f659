package postgres

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

func newShape(fields []pgconn.FieldDescription) (*record.Shape, error) {
	var names []string
	for _, f := range fields {
		if slices.Contains(names, f.Name) {
			return nil, connector.Fatal(fmt.Errorf("the query gives two columns named %q; name one with AS", f.Name))
		}
		names = append(names, f.Name)
	}
	return record.NewShape(names...), nil
}

// shapeOf returns the same shape as long as the columns stay the same.
func (l *Lookup) shapeOf(fields []pgconn.FieldDescription) (shape *record.Shape, err error) {
	shape = l.shape.Load()
	if !slices.EqualFunc(shape.Names(), fields, func(name string, f pgconn.FieldDescription) bool { return name == f.Name }) {
		shape, err = newShape(fields)
		l.shape.Store(shape)
	}
	return shape, err
}

// row returns the row that result is at, as an object that borrows nothing.
func (s *statement) row(types *pgtype.Map, shape *record.Shape, result *pgconn.ResultReader) (_ record.Value, err error) {
	values := make([]record.Value, len(shape.Names()))
	for i, f := range result.FieldDescriptions() {
		switch cell, item := result.Values()[i], s.items[f.DataTypeOID]; {
		case cell == nil:
		case item != 0:
			values[i], err = readArray(types, item, cell)
		default:
			values[i], err = readScalar(f.DataTypeOID, string(cell))
		}
		if err != nil {
			return record.Value{}, connector.BadRecord(fmt.Errorf("column %q: %w", f.Name, err))
		}
	}
	row := record.New(shape, values)
	return record.Object(&row), nil
}

func readArray(types *pgtype.Map, item uint32, text []byte) (_ record.Value, err error) {
	var flat pgtype.Array[pgtype.Text]
	if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &flat); err != nil {
		return record.Value{}, err
	}
	values := make([]record.Value, len(flat.Elements))
	for i, e := range flat.Elements {
		if e.Valid && err == nil {
			values[i], err = readScalar(item, e.String)
		}
	}
	for i := len(flat.Dims) - 1; i > 0; i-- {
		var lists []record.Value
		for items := range slices.Chunk(values, int(flat.Dims[i].Length)) {
			lists = append(lists, record.List(items))
		}
		values = lists
	}
	return record.List(values), err
}

// readScalar leaves as text what has no other kind of value, such as a uuid or the
// timestamp infinity.
func readScalar(oid uint32, text string) (record.Value, error) {
	switch oid {
	case pgtype.BoolOID:
		return record.Bool(text == "t"), nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		n, err := strconv.ParseInt(text, 10, 64)
		return record.Int(n), err
	case pgtype.NumericOID:
		if v, ok := cast.ExactNumber(text); ok {
			return v, nil
		}
		if _, special := specialSigns[text]; !special {
			return readJSON(text) // too long for a decimal, but it keeps its digits
		}
		fallthrough
	case pgtype.Float4OID, pgtype.Float8OID:
		f, err := strconv.ParseFloat(text, 64)
		return record.Float(f), err
	case pgtype.JSONOID, pgtype.JSONBOID:
		return readJSON(text)
	case pgtype.ByteaOID:
		data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return record.Bytes(data), err
	case pgtype.DateOID:
		return readTime(cast.Date, text), nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return readTime(cast.Timestamp, text), nil
	case pgtype.IntervalOID:
		var p pgtype.Interval
		if p.Scan(text) == nil && max(p.Months, -p.Months) <= record.MaxMonths {
			return record.Interval(record.Period{Months: p.Months, Days: p.Days, Micros: p.Microseconds}), nil
		}
	}
	return record.Text(text), nil
}

func readTime(as cast.Type, text string) record.Value {
	if v, ok := as.Try(record.Text(text)); ok && !strings.HasSuffix(text, " BC") {
		return v
	}
	return record.Text(text)
}

var parsers = sync.Pool{New: func() any { return new(record.Parser) }}

func readJSON(text string) (record.Value, error) {
	parser := parsers.Get().(*record.Parser)
	defer parsers.Put(parser)
	v, _, err := parser.Parse([]byte(text))
	return v.Clone(), err
}
