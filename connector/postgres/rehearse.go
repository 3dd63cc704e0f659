package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/rehearsal"
)

// Rehearse implements [rehearsal.Sink]. It sends no row, since even one that
// is rolled back fires triggers and uses up sequences.
func (s *sink[T]) Rehearse(ctx context.Context, env connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) (notes []string, _ error) {
	l, err := s.connect(ctx, env)
	if err != nil {
		return nil, err
	}
	defer l.close()
	note := func(text string) {
		if !slices.Contains(notes, text) && len(notes) < mostWarnings {
			notes = append(notes, text)
		}
	}
	var seen inference
	changer, t := s.newChanger(), l.table.Load()
	converter := newConverter(t, note)
	for i, sample := range samples {
		c, err := changer.change(sample.Value, sample)
		switch {
		case err != nil:
		case t != nil:
			err = converter.try(c)
		default:
			if err = l.checkNew(c); err == nil {
				seen.add(c)
			}
		}
		if err != nil && !errors.Is(err, connector.ErrSkip) {
			reject(i, err)
		}
	}
	if t != nil {
		return notes, l.transact(ctx, func(tx pgx.Tx) error { return s.checkRights(ctx, tx, t) })
	}
	statement, err := l.createStatement(l.name, seen)
	if statement == "" {
		return []string{"the table does not exist; a run makes it from its first records"}, err
	}
	return []string{"the table does not exist; a run makes it, about like this: " + statement}, err
}

// try converts a change, and looks for the nulls that the server would refuse.
func (c *converter) try(ch change) error {
	cells, set, err := c.append(nil, ch)
	for i := 0; err == nil && set != "" && len(cells) > 0; i++ {
		var cell []byte
		cell, cells = cutCell(cells)
		switch column := c.table.columns[i]; {
		case !column.Required || string(cell) != nullCell:
		case set.has(i):
			err = fmt.Errorf("column %q cannot be null", column.Name)
		case !column.Defaulted:
			c.warn(fmt.Sprintf("column %q cannot be null, so a record without it can only update a row", column.Name))
		}
	}
	return err
}

func (s *sink[T]) checkRights(ctx context.Context, tx pgx.Tx, t *table) error {
	for right, needed := range map[string]bool{"INSERT": true, "UPDATE": len(s.Key) > 0, "DELETE": s.DeleteWhen != nil} {
		var has bool
		if err := tx.QueryRow(ctx, "SELECT CASE $2 WHEN 'DELETE' THEN has_table_privilege($1, $2) ELSE has_any_column_privilege($1, $2) END",
			t.name.Sanitize(), right).Scan(&has); err != nil {
			return err
		}
		if needed && !has {
			return connector.Fatal(fmt.Errorf("this user lacks the right to %s on %s", right, t.name.Sanitize()))
		}
	}
	return nil
}
