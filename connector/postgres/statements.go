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
	err := try(0, len(rows))
	if isGuilty(err) {
		_, err = outbox.Sift(len(rows), try, isGuilty, func(i int, cause error) error { return refuse(rows[i].index, cause) })
	}
	return err
}

func (s *statements) write(ctx context.Context, rows []row) error {
	if len(s.table.key) == 0 {
		return s.writeAnyOrder(ctx, rows)
	}
	for len(rows) > 0 {
		// If only the server can tell equal keys, each statement gets a run of like
		// rows. It refuses one that has a key twice.
		n := slices.IndexFunc(rows, func(r row) bool { return !s.table.bytewise && r.columns != rows[0].columns })
		if n < 0 {
			n = len(rows)
		}
		if err := s.writeAnyOrder(ctx, s.table.fold(rows[:n])); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// writeAnyOrder deletes first, and then takes the rows with the same columns together.
func (s *statements) writeAnyOrder(ctx context.Context, rows []row) error {
	groups := map[columnSet][]row{}
	for start, end := 0, 0; start < len(rows); start = end {
		for end < len(rows) && rows[end].columns == rows[start].columns {
			end++
		}
		groups[rows[start].columns] = append(groups[rows[start].columns], rows[start:end]...)
	}
	var staged []columnSet
	for _, set := range slices.Sorted(maps.Keys(groups)) {
		if !s.table.takesCopy(set) {
			staged = append(staged, set)
		} else if err := s.copyIn(ctx, set, groups[set]); err != nil {
			return err
		}
	}
	if len(staged) == 0 {
		return nil
	}
	stage, columns := s.table.stage()
	if _, err := s.tx.Exec(ctx, "CREATE TEMPORARY TABLE IF NOT EXISTS "+stage+columns+" ON COMMIT DELETE ROWS; TRUNCATE "+stage); err != nil {
		return err
	}
	var script []string
	s.data = append(s.data[:0], copyHeader...)
	for part, set := range staged {
		script = append(script, s.table.statement(set, fmt.Sprintf("(SELECT ctid AS at, * FROM %s WHERE part = %d) s", stage, part)))
		for _, r := range groups[set] {
			s.data = binary.BigEndian.AppendUint16(s.data, uint16(1+len(s.table.columns)))
			s.data = append(binary.BigEndian.AppendUint64(s.data, 4<<32|uint64(part)), r.cells...)
		}
	}
	if err := s.copy(ctx, stage); err != nil {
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

// stage returns a name that goes with the columns' types, and their definition.
func (t *table) stage() (name, columns string) {
	columns = " (part integer"
	for i, c := range t.columns {
		columns += fmt.Sprintf(", c%d %s", i, c.staged)
	}
	return fmt.Sprintf("pg_temp.weir_%.8x", sha256.Sum256([]byte(columns))), columns + ")"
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
	return "WITH found AS (" + found + ") " + insert + " WHERE NOT EXISTS (SELECT FROM found WHERE found.at = s.at)" + conflict
}
