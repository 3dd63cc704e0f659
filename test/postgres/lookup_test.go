//go:build integration

package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/rig"
)

// lookups writes a pipeline that looks records up into r, in their order, for out.json.
func (d *database) lookups(url, query, keys string, records ...string) string {
	dir := rig.Project(d, fmt.Sprintf("source: {file: {path: in.json, follow: true}}\nsteps:\n  - postgres: {url: '%s', query: %q, into: r, %s}\n"+
		"sink: {file: {path: out.json}}\ncheckpoint: {interval: 20ms}\n"+letters, url, query, keys))
	d.feed(dir, records...)
	return dir
}

func (d *database) results(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "out.json")) // it may be yet to come
	return string(text)
}

func (d *database) open(config postgres.LookupConfig, parameters int) *postgres.Lookup {
	d.Helper()
	l, err := postgres.OpenLookup(d.Context(), config, parameters)
	d.must(err)
	d.Cleanup(l.Close)
	return l
}

func (d *database) value(json string) record.Value {
	v, _, err := new(record.Parser).Parse([]byte(json))
	d.must(err)
	return v
}

var lookupTests = map[string]func(*database){
	"lookup: values keep their types both ways, whatever the session's settings": func(d *database) {
		d.exec("CREATE TYPE mood AS ENUM ('ok', 'a \"b\"'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
		url := d.url + "&DateStyle=German&IntervalStyle=iso_8601&bytea_output=escape&extra_float_digits=-5"
		for _, c := range [][3]string{
			{"bigint", `"9223372036854775807"`, "integer 9223372036854775807"},
			{"int", "null", "null null"},
			{"bool", "true", "boolean true"},
			{"numeric", "12345678901234567890.10", "decimal 12345678901234567890.10"},
			{"numeric", strings.Repeat("9", 50) + ".5", "double " + strings.Repeat("9", 50) + ".5"},
			{"float8", "0.30000000000000004", "double 0.30000000000000004"},
			{"text", `"'; DROP TABLE t; --"`, `text "'; DROP TABLE t; --"`},
			{"text", `""`, `text ""`},
			{"bytea", `"a\u0000"`, `blob "YQA="`},
			{"uuid", `"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`, `text "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
			{"timestamptz", `"2026-03-01T10:00:00.123456+01:00"`, `timestamp "2026-03-01T09:00:00.123456Z"`},
			{"timestamptz", `"1800-01-01T00:00:00Z"`, `timestamp "1800-01-01T00:00:00Z"`},
			{"timestamp", "1772355600", `timestamp "2026-03-01T09:00:00Z"`},
			{"text::timestamptz", `"infinity"`, `text "infinity"`},
			{"text::date", `"0044-03-15 BC"`, `text "0044-03-15 BC"`},
			{"date", `"2026-03-01"`, `date "2026-03-01"`},
			{"interval", `"14 months -3 days 4.5 seconds"`, `interval "1 year 2 months -3 days 00:00:04.5"`},
			{"jsonb", `{"a":[1.10,123456789012345678901234567890]}`, `object {"a":[1.10,123456789012345678901234567890]}`},
			{"int[]", "[[1,null],[3,4]]", "list [[1,null],[3,4]]"},
			{"text[]", `["NULL",null,"a,\"b\\",""]`, `list ["NULL",null,"a,\"b\\",""]`},
			{"numeric[]", "[]", "list []"},
			{"jsonb[]", `[{"a":1}]`, `list [{"a":1}]`},
			{"mood[]", `["a \"b\"",null]`, `list ["a \"b\"",null]`},
			{"positive[]", "[7]", "list [7]"},
			{"positive", "7", "integer 7"},
			{"inet", `"10.0.0.0/8"`, `text "10.0.0.0/8"`},
			{"smallint", "40000", "bad: $1: 40000 does not fit smallint"},
			{"int", "7.5", "bad: $1: 7.5 does not fit integer"},
			{"uuid[]", `["x"]`, `bad: $1: ["x"] does not fit uuid[]`},
			{"mood", `"sad"`, `bad: invalid input value for enum mood: "sad" (SQLSTATE 22P02)`},
			{"positive", "0", `bad: value for domain positive violates check constraint "positive_check" (SQLSTATE 23514)`},
		} {
			l := d.open(postgres.LookupConfig{URL: url, Query: "SELECT $1::" + c[0] + " AS v"}, 1)
			rows, err := l.Rows(d.Context(), d.value(c[1]))
			got := fmt.Sprint(err)
			if l.Close(); err == nil {
				v := rows.List()[0].Record().Get("v")
				got = fmt.Sprintf("%v %s", v.Kind(), v.AppendJSON(nil))
			} else if fault.KindOf(err, fault.Fatal) == fault.BadRecord {
				got = "bad: " + got
			}
			if got != c[2] {
				d.Errorf("%s as %s gives %s; want %s", c[1], c[0], got, c[2])
			}
		}
	},

	"lookup: limits refuse a record, and the next goes on": func(d *database) {
		l := d.open(postgres.LookupConfig{URL: d.url, Query: "SELECT repeat('x', $2) AS v, generate_series(1, $1) AS n", MaxRows: 3, MaxResponse: 1000, Concurrency: 1}, 2)
		for _, c := range []struct {
			rows, size int64
			want       string
		}{{4, 1, "too many rows"}, {1e9, 1, "too many rows"}, {2, 600, "raise max_response"}, {1, 5 << 20, "raise max_response"}} {
			_, err := l.Rows(d.Context(), record.Int(c.rows), record.Int(c.size))
			if d.has(fmt.Sprint(err), c.want); fault.KindOf(err, fault.Fatal) != fault.BadRecord {
				d.Errorf("%v is no bad record", err)
			}
			rows, err := l.Rows(d.Context(), record.Int(3), record.Int(300))
			if d.must(err); len(rows.List()) != 3 {
				d.Errorf("got %v", rows)
			}
		}
	},

	"lookup: one row, none and all": func(d *database) {
		d.exec("CREATE TABLE t (k int, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (2, 'c')")
		const one, two = `{"k":1,"r":{"v":"a"}}` + "\n", "more than one row; add LIMIT 1"
		for keys, want := range map[string][2]string{
			"":                 {one, "no row; to go on with null.*\n.*" + two},
			"not_found: allow": {`{"k":0,"r":null}` + "\n" + one, two},
			"rows: all":        {`{"k":0,"r":[]}` + "\n" + `{"k":1,"r":[{"v":"a"}]}` + "\n" + `{"k":2,"r":[{"v":"b"},{"v":"c"}]}` + "\n", `^.*\$1: \\"x\\" does not fit integer.*\n$`},
		} {
			dir := d.lookups(d.url, "SELECT v FROM t WHERE k = $1 ORDER BY v;", "params: k, order_key: 1, "+keys, `{"k":0}`, `{"k":1}`, `{"k":2}`, `{"k":"x"}`)
			d.run(dir, 0, "--until-end")
			d.has(d.results(dir), "^"+regexp.QuoteMeta(want[0])+"$")
			d.has(d.letters(dir), want[1])
		}
	},

	"lookup: the cache saves queries, and the pool keeps its size": func(d *database) {
		var records []string
		for n := range 300 {
			records = append(records, fmt.Sprintf(`{"n":%d}`, n))
		}
		distinct := func(text, field string) int {
			seen := map[string]bool{}
			for _, match := range regexp.MustCompile(`"`+field+`":[^,}]+`).FindAllString(text, -1) {
				seen[match] = true
			}
			return len(seen)
		}
		for cache, queries := range map[string]int{"": 300, "cache: 1h": 7} {
			dir := d.lookups(d.url, "SELECT $1::int AS k, random() AS x, pg_backend_pid() AS pid", "params: [n % 7], concurrency: 3, "+cache, records...)
			d.run(dir, 0, "--until-end")
			if out := d.results(dir); distinct(out, "n") != 300 || distinct(out, "x") != queries || distinct(out, "pid") > 3 {
				d.Errorf("with %q, want %d queries on 3 connections:\n%s", cache, queries, out)
			}
		}
	},

	"lookup: a mistake stops the run without a record, and shows no password": func(d *database) {
		d.exec("CREATE TABLE t (k int); CREATE ROLE stranger LOGIN PASSWORD 'hunter2'; GRANT USAGE ON SCHEMA " + d.exec("SELECT current_schema()") + " TO stranger")
		for _, c := range [][3]string{
			{d.url, "SELECT nope FROM t WHERE k = $1", `column "nope" does not exist`},
			{d.url, "SELECT $1::int, $2::int AS b", "takes 2 .* but params has 1"},
			{d.url, "SELECT k, k FROM t WHERE k = $1", `two columns named "k"`},
			{d.url, "DELETE FROM t WHERE k = $1", "only reads"},
			{d.url, "SELECT $1::int; SELECT 2", "multiple commands"},
			{strings.Replace(d.url, "hunter2", "hunter3", 1), "SELECT $1::int", "password authentication failed"},
			{strings.Replace(d.url, "//postgres", "//stranger", 1), "SELECT k FROM t WHERE k = $1", "permission denied for table t"},
		} {
			dir := d.lookups(c[0], c[1], "params: k")
			said := d.run(dir, 1) + rig.Run(d, dir, 1, "check", "p.yaml", "--connect")
			if d.has(said, "(?s)"+c[2]+".*"+c[2]); strings.Contains(said, "hunter") {
				d.Errorf("the password is in: %s", said)
			}
		}
	},

	"lookup: it cannot write, and gives up on a slow query": func(d *database) {
		d.exec("CREATE TABLE t (k int)")
		d.has(d.run(d.lookups(d.url, "INSERT INTO t VALUES ($1) RETURNING k", "params: k", `{"k":1}`), 1), "a lookup only reads")
		d.gives("SELECT count(*) FROM t", "0")
		dir := d.lookups(d.url, "SELECT pg_sleep($1) AS slumber", "params: k, timeout: 1s, retries: 0", `{"k":600}`)
		d.run(dir, 0, "--until-end")
		d.has(d.letters(dir), "no answer within the timeout of 1s")
		rig.Await(d, "the server to drop the query", func() bool {
			return d.exec("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%slumber'") == "0"
		})
	},
}

var lookupOutageTests = map[string]func(*database){
	"lookup: it outlasts a restart and a changed table": func(d *database) {
		d.exec("CREATE TABLE t (k int); INSERT INTO t VALUES (1), (2)")
		dir := d.lookups(d.url, "SELECT * FROM t WHERE k = $1", "params: k", `{"k":1}`)
		p := rig.Start(d, dir, "run", "p.yaml")
		await := func(line string) { rig.Await(d, line, func() bool { return strings.Contains(d.results(dir), line) }) }
		await(`{"k":1,"r":{"k":1}}`)
		d.server.Stop()
		d.feed(dir, `{"k":2}`)
		p.Says("trying again")
		d.must(d.server.Restart())
		await(`{"k":2,"r":{"k":2}}`)
		d.exec("ALTER TABLE t ALTER k TYPE bigint, ADD tags text[] DEFAULT '{a}'")
		d.feed(dir, `{"k":1}`)
		await(`{"k":1,"r":{"k":1,"tags":["a"]}}`)
		p.Send(syscall.SIGTERM).Exits(0)
		d.has(p.Said(), "read 3, written 3")
	},
}
