package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// statement is what the server has said of a lookup's query. It has no name there, so
// that a pool of transactions may sit in between and tables may change.
type statement struct {
	parameters []parameter
	// oids and formats are those of the parameters. Where both are 0, the server reads
	// text as the type that it sees fit.
	oids    []uint32
	formats []int16
	// items has the type of the items for each type of array.
	items map[uint32]uint32
}

type parameter struct {
	typeName string
	convert  conversion
}

// typesQuery gives the types in $1, and all arrays but those of rows, which are many.
const typesQuery = `
SELECT t.oid, format_type(t.oid, -1), coalesce(nullif(item.typbasetype, 0), item.oid, 0)
FROM pg_catalog.pg_type t
LEFT JOIN pg_catalog.pg_type item ON item.typarray = t.oid AND item.typdelim = ','
WHERE t.oid = ANY ($1::oid[]) OR item.typtype <> 'c'`

// settings comes before each query, in its transaction and its round trip. Besides
// forbidding writes, it fixes how values are spelled.
const settings = `SELECT set_config('transaction_read_only', 'on', true), set_config('DateStyle', 'ISO', true),
set_config('IntervalStyle', 'postgres', true), set_config('bytea_output', 'hex', true), set_config('extra_float_digits', '3', true)`

func describe(ctx context.Context, conn *pgx.Conn, query string, parameters int) (s statement, err error) {
	described, err := conn.PgConn().Prepare(ctx, "", query, nil)
	switch {
	case err != nil:
		return s, err
	case len(described.ParamOIDs) != parameters:
		return s, connector.Fatal(fmt.Errorf("the query takes %d of the parameters $1, $2 and so on, but params has %d", len(described.ParamOIDs), parameters))
	case len(described.Fields) == 0:
		return s, connector.Fatal(errors.New("the query gives no columns; a lookup only reads, so write a SELECT"))
	}
	if _, err := newShape(described.Fields); err != nil {
		return s, err
	}
	var oid, item uint32
	var name string
	names := map[uint32]string{}
	s.items = map[uint32]uint32{}
	rows, _ := conn.Query(ctx, typesQuery, described.ParamOIDs) // the rows have its error
	if _, err := pgx.ForEachRow(rows, []any{&oid, &name, &item}, func() error {
		names[oid], s.items[oid] = name, item
		return nil
	}); err != nil {
		return s, err
	}
	for _, oid := range described.ParamOIDs {
		s.add(oid, names[oid])
	}
	// Rights are checked only with a plan. Other errors may be those of the nulls.
	batch, _ := s.bind("EXPLAIN "+query, make([]record.Value, parameters))
	if _, err := conn.PgConn().ExecBatch(ctx, batch).ReadAll(); hasCode(err, "42501") {
		return s, err
	}
	return s, nil
}

func (s *statement) add(oid uint32, typeName string) {
	// Below this, OIDs are the same on every server, and no type is a domain.
	const firstCustom = 10_000
	item, format := s.items[oid], int16(pgx.BinaryFormatCode)
	convert := scalars[oid].convert
	switch {
	case convert != nil:
	case scalars[item].convert != nil && oid < firstCustom:
		convert = array(item, scalars[item].convert)
	case item != 0:
		convert, oid, format = appendArrayText, 0, pgx.TextFormatCode
	default:
		convert, oid, format = appendText, 0, pgx.TextFormatCode
	}
	s.parameters, s.oids, s.formats = append(s.parameters, parameter{typeName, convert}), append(s.oids, oid), append(s.formats, format)
}

// bind returns the messages that run query with values.
func (s *statement) bind(query string, values []record.Value) (*pgconn.Batch, error) {
	if len(values) != len(s.parameters) {
		return nil, fmt.Errorf("got %d values for %d parameters", len(values), len(s.parameters))
	}
	cells := make([][]byte, len(values))
	for i, v := range values {
		if v.IsNull() {
			continue
		}
		var ok bool
		if cells[i], ok = s.parameters[i].convert([]byte{}, v); !ok {
			return nil, fmt.Errorf("$%d: %s does not fit %s", i+1, cast.Show(v), s.parameters[i].typeName)
		}
	}
	batch := new(pgconn.Batch)
	batch.ExecParams(settings, nil, nil, nil, nil)
	batch.ExecParams(query, cells, s.oids, s.formats, nil)
	return batch, nil
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendArrayText writes a list as in {"a",NULL}.
func appendArrayText(dst []byte, v record.Value) ([]byte, bool) {
	dst, ok := append(dst, '{'), v.Kind() == record.KindList
	for i, item := range v.List() {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch item.Kind() {
		case record.KindNull:
			dst = append(dst, "NULL"...)
		case record.KindList:
			dst, ok = appendArrayText(dst, item)
		default:
			var text []byte
			text, ok = appendText(nil, item)
			dst = append(append(append(dst, '"'), arrayEscapes.Replace(string(text))...), '"')
		}
		if !ok {
			break
		}
	}
	return append(dst, '}'), ok
}
