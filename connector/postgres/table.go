package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/suggest"
)

// table is what the catalog says of the target.
type table struct {
	name      pgx.Identifier // with its schema
	columns   []column
	generated []string
	key       []int
	// copyable says that COPY can write it: it is no view, and has no row security.
	copyable bool
	// bytewise says that two keys are equal only if their bytes are.
	bytewise bool
	// watched says that a delete can change other rows, through a foreign key or a trigger.
	watched bool
}

type column struct {
	Name, Declared string
	Generated      bool
	Defaulted      bool // leaving it out differs from null
	Fixed          bool // an identity that cannot be updated
	Required       bool
	Bytewise       bool // by its collation and precision
	// Type is without domains and modifiers. Item is the OID of that type or, for an
	// array, of its items.
	Type        string
	Item        uint32
	Array, Enum bool

	converts `db:"-"`
}

const tableQuery = `
SELECT c.oid, n.nspname, c.relkind IN ('r', 'p', 'f') AND NOT c.relrowsecurity, c.relkind <> 'f',
	EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid = c.oid) OR EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'f', 'v')`

const columnQuery = `
WITH RECURSIVE base AS (
	SELECT attnum, atttypid AS type, atttypmod AS modifier FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT attnum, typbasetype, typtypmod FROM base JOIN pg_catalog.pg_type ON oid = type WHERE typtype = 'd'
)
SELECT a.attname, format_type(a.atttypid, a.atttypmod), a.attgenerated <> '',
	a.atthasdef OR a.attidentity <> '' OR a.atttypid <> t.oid, a.attidentity = 'a', a.attnotnull,
	coalesce(c.collisdeterministic, true) AND (base.modifier < 0 OR t.typcategory = 'S'),
	format_type(t.oid, -1), item.oid, item.oid <> t.oid, item.typtype = 'e'
FROM base
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1 AND a.attnum = base.attnum
JOIN pg_catalog.pg_type t ON t.oid = base.type AND t.typtype <> 'd'
JOIN pg_catalog.pg_type item ON item.oid = CASE WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
LEFT JOIN pg_catalog.pg_collation c ON c.oid = a.attcollation
ORDER BY a.attnum`

// uniqueQuery finds the indexes that ON CONFLICT can use.
const uniqueQuery = `
SELECT array(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]))
FROM pg_catalog.pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL`

// inspect reads the table anew. It leaves none if that is missing and may be made.
func (l *loader) inspect(ctx context.Context, tx pgx.Tx) error {
	t, oid := &table{name: pgx.Identifier{"", l.name[len(l.name)-1]}, bytewise: true}, uint32(0)
	var lockable bool
	err := tx.QueryRow(ctx, tableQuery, l.name.Sanitize()).Scan(&oid, &t.name[0], &t.copyable, &lockable, &t.watched)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && l.create:
		l.table.Store(nil)
		return nil
	case errors.Is(err, pgx.ErrNoRows):
		return l.missing(ctx, tx)
	case err != nil:
		return err
	}
	// Until the commit, nobody can change what is read next.
	if lockable {
		if _, err := tx.Exec(ctx, "LOCK TABLE ONLY "+t.name.Sanitize()+" IN ROW EXCLUSIVE MODE"); err != nil {
			return err
		}
	}
	rows, _ := tx.Query(ctx, columnQuery, oid) // the rows have its error
	columns, err := pgx.CollectRows(rows, pgx.RowToStructByPos[column])
	if err != nil {
		return err
	}
	for _, c := range columns {
		if c.converts = convertsOf(c); c.Generated {
			t.generated = append(t.generated, c.Name)
		} else {
			t.columns = append(t.columns, c)
		}
	}
	if err := t.findKey(ctx, tx, oid, l.key); err != nil {
		return err
	}
	l.table.Store(t)
	return nil
}

func (l *loader) missing(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, `SELECT CASE WHEN $1 THEN table_schema || '.' ELSE '' END || table_name FROM information_schema.tables
		WHERE table_schema NOT IN ('pg_catalog', 'information_schema') LIMIT 10000`, len(l.name) > 1)
	names, _ := pgx.CollectRows(rows, pgx.RowTo[string]) // they are only for the hint
	name := strings.Join(l.name, ".")
	hint := suggest.Hint(name, slices.DeleteFunc(names, func(other string) bool { return other == name }))
	if hint == "" {
		hint = "; make it, or set create: true"
	}
	return connector.Fatal(fmt.Errorf("table %q does not exist%s", name, hint))
}

func (t *table) names() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.Name
	}
	return names
}

func (t *table) findKey(ctx context.Context, tx pgx.Tx, oid uint32, key []string) error {
	for _, name := range key {
		i := slices.Index(t.names(), name)
		if i < 0 {
			return connector.Fatal(fmt.Errorf("key: %s has no column %q%s", t.name.Sanitize(), name, suggest.Hint(name, t.names())))
		}
		t.key, t.bytewise = append(t.key, i), t.bytewise && t.columns[i].Bytewise && t.columns[i].distinct
	}
	if len(key) == 0 {
		return nil
	}
	rows, _ := tx.Query(ctx, uniqueQuery, oid)
	indexes, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	if err != nil || slices.ContainsFunc(indexes, func(index []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(index)), slices.Sorted(slices.Values(key)))
	}) {
		return err
	}
	return connector.Fatal(fmt.Errorf("key needs a unique index; run: CREATE UNIQUE INDEX ON %s (%s)", t.name.Sanitize(), quoteAll(key)))
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
