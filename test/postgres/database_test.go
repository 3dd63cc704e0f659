//go:build integration

// Package postgres tests the Postgres sink and lookup against the real server.
package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestPostgres(t *testing.T) {
	server, err := servers.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Remove)
	var schemas atomic.Int64
	run := func(t *testing.T, parallel bool, tests map[string]func(*database)) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				if parallel {
					t.Parallel()
				}
				schema := fmt.Sprint("s", schemas.Add(1))
				d := &database{T: t, server: server, url: server.URL + "&search_path=" + schema}
				d.exec("CREATE SCHEMA " + schema)
				test(d)
			})
		}
	}
	t.Run("steady", func(t *testing.T) {
		run(t, true, typeTests)
		run(t, true, rowTests)
		run(t, true, topicTests)
		run(t, true, lookupTests)
	})
	run(t, false, crashTests)
	run(t, false, lookupOutageTests)
}

// database is one test's schema.
type database struct {
	*testing.T
	server *servers.PostgresServer
	url    string
}

func (d *database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *database) connect() *pgx.Conn {
	conn, err := pgx.Connect(d.Context(), d.url+"&timezone=UTC")
	d.must(err)
	return conn
}

// exec returns the last statement's rows, with | between the cells.
func (d *database) exec(sql string) string {
	d.Helper()
	conn := d.connect()
	results, err := conn.PgConn().Exec(d.Context(), sql).ReadAll()
	d.must(errors.Join(err, conn.Close(d.Context())))
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		var cells []string
		for _, cell := range row {
			if cell == nil {
				cell = []byte("NULL")
			}
			cells = append(cells, string(cell))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func (d *database) gives(sql string, want ...string) {
	d.Helper()
	if got := d.exec(sql); got != strings.Join(want, "\n") {
		d.Errorf("%s gives\n%s\nand not\n%s", sql, got, strings.Join(want, "\n"))
	}
}

func (d *database) has(text, pattern string) {
	d.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		d.Errorf("no %s in:\n%.3000s", pattern, text)
	}
}

// project writes a pipeline from in.json to a sink with these keys. more follows at the top level.
func (d *database) project(keys, more string, records ...string) string {
	dir := rig.Project(d, fmt.Sprintf("source: {file: {path: in.json}}\nsink: {postgres: {url: '%s', %s}}\n%s", d.url, keys, more))
	d.feed(dir, records...)
	return dir
}

func (d *database) feed(dir string, records ...string) {
	f, err := os.OpenFile(filepath.Join(dir, "in.json"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	d.must(err)
	_, err = f.WriteString(strings.Join(records, "\n") + "\n")
	d.must(errors.Join(err, f.Close()))
}

const letters = "dead_letter: {file: {path: bad.json}}\n"

func (d *database) run(dir string, code int, more ...string) string {
	d.Helper()
	return rig.Run(d, dir, code, append([]string{"run", "p.yaml"}, more...)...)
}

func (d *database) letters(dir string) string {
	text, err := os.ReadFile(filepath.Join(dir, "bad.json"))
	d.must(err)
	return string(text)
}
