package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/outbox"
)

// statements applies rows in one transaction. Inserts are copied into the table if
// they can be. All else is copied into a temporary one, the stage, and goes on from there.
type statements struct {
	table *table
	tx    pgx.Tx
	data  []byte
	parts int // in the stage, which is emptied by the commit
	stage string
}

// apply has the effect of writing the rows one by one, and refusing the bad ones.
func (s *statements) apply(ctx context.Context, rows []row, refuse func(index int, cause error) error) error {
	try := func(from, to int) error {
		if _, err := s.tx.Exec(ctx, "SAVEPOINT weir"); err != nil {
			return err
		}
		end, failure := "RELEASE weir", s.write(ctx, rows[from:to])
		if isGuilty(failure) {
			end = "ROLLBACK TO weir; RELEASE weir"
		} else if failure != nil {
			return failure
		}
		if _, err := s.tx.Exec(ctx, end); err != nil {
			return err
		}
		return failure
	}
	if len(rows) == 0 {
		return nil
	}
	if s.stage == "" && slices.ContainsFunc(rows, func(r row) bool { return !s.table.takesCopy(r.columns) }) {
		if err := s.makeStage(ctx); err != nil {
			return err
		}
	}
	err := try(0, len(rows))
	if isGuilty(err) {
		_, err = outbox.Sift(len(rows), try, isGuilty, func(i int, cause error) error { return refuse(rows[i].index, cause) })
	}
	return err
}

// part is the rows for one statement.
type part struct {
	columns columnSet
	rows    []row
}

// group puts the rows that delete first, and then those with the same columns together.
func group(rows []row) (parts []part) {
	groups := map[columnSet][]row{}
	for start, end := 0, 0; start < len(rows); start = end {
		for end < len(rows) && rows[end].columns == rows[start].columns {
			end++
		}
		if earlier := groups[rows[start].columns]; earlier != nil {
			groups[rows[start].columns] = append(earlier, rows[start:end]...)
		} else {
			groups[rows[start].columns] = rows[start:end:end]
		}
	}
	for _, set := range slices.Sorted(maps.Keys(groups)) {
		parts = append(parts, part{set, groups[set]})
	}
	return parts
}

// split returns parts that, one after another, have the effect of the rows.
func (t *table) split(rows []row) (parts []part) {
	if len(t.key) == 0 {
		return group(rows)
	}
	for len(rows) > 0 {
		// If only the server can tell equal keys, a statement gets a run of like rows,
		// and it refuses one that has a key twice.
		n := slices.IndexFunc(rows, func(r row) bool {
			return !t.bytewise && r.columns != rows[0].columns || t.watched && (r.columns == "") != (rows[0].columns == "")
		})
		if n < 0 {
			n = len(rows)
		}
		parts, rows = append(parts, group(t.fold(rows[:n]))...), rows[n:]
	}
	return parts
}

func (s *statements) write(ctx context.Context, rows []row) error {
	var staged []part
	for _, p := range s.table.split(rows) {
		if !s.table.takesCopy(p.columns) {
			staged = append(staged, p)
		} else if err := s.copyIn(ctx, p.columns, p.rows); err != nil {
			return err
		}
	}
	if len(staged) == 0 {
		return nil
	}
	var script []string
	s.data = append(s.data[:0], copyHeader...)
	for _, p := range staged {
		s.parts++
		script = append(script, s.table.statement(p.columns, fmt.Sprintf("(SELECT ctid AS at, * FROM %s WHERE part = %d) s", s.stage, s.parts)))
		for _, r := range p.rows {
			s.data = binary.BigEndian.AppendUint16(s.data, uint16(1+len(s.table.columns)))
			s.data = append(binary.BigEndian.AppendUint64(s.data, 4<<32|uint64(s.parts)), r.cells...)
		}
	}
	if err := s.copy(ctx, s.stage); err != nil {
		return err
	}
	_, err := s.tx.Conn().PgConn().Exec(ctx, strings.Join(script, ";\n")).ReadAll()
	return err
}

const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

func (s *statements) copy(ctx context.Context, into string) error {
	s.data = append(s.data, 0xff, 0xff)
	_, err := s.tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(s.data), "COPY "+into+" FROM STDIN (FORMAT binary)")
	return err
}

func (s *statements) copyIn(ctx context.Context, set columnSet, rows []row) error {
	names := s.table.list(set.has, func(i int) string { return quote(s.table.columns[i].Name) })
	count := strings.Count(string(set), "1")
	s.data = append(s.data[:0], copyHeader...)
	for _, r := range rows {
		s.data = binary.BigEndian.AppendUint16(s.data, uint16(count))
		for i, rest := 0, r.cells; len(rest) > 0; i++ {
			var cell []byte
			if cell, rest = cutCell(rest); set.has(i) {
				s.data = append(s.data, cell...)
			}
		}
	}
	return s.copy(ctx, s.table.name.Sanitize()+" ("+strings.Join(names, ", ")+")")
}

func (t *table) takesCopy(set columnSet) bool {
	for i := range set {
		if set.has(i) && !t.columns[i].binary {
			return false
		}
	}
	return t.copyable && len(t.key) == 0
}

// list spells each column that is wanted.
func (t *table) list(wanted func(int) bool, spell func(int) string) (items []string) {
	for i := range t.columns {
		if wanted(i) {
			items = append(items, spell(i))
		}
	}
	return items
}

// makeStage makes one for the connection, under a name that goes with the columns' types.
func (s *statements) makeStage(ctx context.Context) error {
	columns := "part integer"
	for i, c := range s.table.columns {
		columns += fmt.Sprintf(", c%d %s", i, c.staged)
	}
	name := fmt.Sprintf("weir_%.8x", sha256.Sum256([]byte(columns)))
	s.stage = "pg_temp." + name
	_, err := s.tx.Exec(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE IF NOT EXISTS %s (%s) ON COMMIT DELETE ROWS; CREATE INDEX IF NOT EXISTS %s_part ON %[1]s (part)",
		s.stage, columns, name))
	return err
}

// statement applies the staged rows that from names s.
func (t *table) statement(set columnSet, from string) string {
	name := func(i int) string { return quote(t.columns[i].Name) }
	value := func(i int) string { return fmt.Sprintf("s.c%d::%s", i, t.columns[i].Type) }
	inKey := func(i int) bool { return slices.Contains(t.key, i) }
	changes := func(i int) bool { return set.has(i) && !inKey(i) && !t.columns[i].Fixed }
	commas := func(wanted func(int) bool, spell func(int) string) string {
		return strings.Join(t.list(wanted, spell), ", ")
	}
	table := t.name.Sanitize() + " AS t"
	same := strings.Join(t.list(inKey, func(i int) string { return "t." + name(i) + " = " + value(i) }), " AND ")
	if set == "" {
		return "DELETE FROM " + table + " USING " + from + " WHERE " + same
	}
	insert := "INSERT INTO " + table + " (" + commas(set.has, name) + ") OVERRIDING SYSTEM VALUE SELECT " + commas(set.has, value) + " FROM " + from
	if len(t.key) == 0 {
		return insert
	}
	conflict, found := " ON CONFLICT ("+commas(inKey, name)+") DO NOTHING", "SELECT s.at FROM "+table+", "+from+" WHERE "+same
	if update := commas(changes, func(i int) string { return name(i) + " = " + value(i) }); update != "" {
		conflict = strings.TrimSuffix(conflict, "NOTHING") + "UPDATE SET " + commas(changes, func(i int) string { return name(i) + " = excluded." + name(i) })
		found = "UPDATE " + table + " SET " + update + " FROM " + from + " WHERE " + same + " RETURNING s.at"
	}
	if !strings.Contains(string(set), "0") {
		return insert + conflict
	}
	// Postgres checks the row to insert before it finds the conflict, and a part of
	// one may not pass. So rows that exist are updated first.
	return "WITH found AS (" + found + ") " + insert + " WHERE s.at NOT IN (SELECT at FROM found)" + conflict
}
