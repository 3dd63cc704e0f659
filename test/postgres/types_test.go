//go:build integration

package postgres

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/weirtest"
)

const bad = "a bad record"

// conversions holds, by column type, JSON values and what the server then shows.
var conversions = map[string][][2]string{
	"boolean":          {{`true`, "t"}, {`0`, "f"}, {`"true"`, "t"}, {`"perhaps"`, bad}, {`null`, "NULL"}},
	"smallint":         {{`-32768`, "-32768"}, {`32768`, bad}, {`"7"`, "7"}, {`7.0`, "7"}, {`7.5`, bad}, {`[]`, bad}},
	"integer":          {{`2147483647`, "2147483647"}, {`-2147483649`, bad}},
	"bigint":           {{`9007199254740993`, "9007199254740993"}, {`9223372036854775808`, bad}},
	"real":             {{`1.5`, "1.5"}, {`1e39`, bad}, {`"NaN"`, "NaN"}},
	"double precision": {{`0.1`, "0.1"}, {`3`, "3"}, {`"x"`, bad}},
	"numeric": {
		{`1234567890.123456789012345678901234567890`, "1234567890.123456789012345678901234567890"}, {`-0.00`, "0.00"}, {`1.5e-7`, "0.00000015"},
		{`"NaN"`, "NaN"}, {`18446744073709551615`, "18446744073709551615"}, {`"1.2.3"`, bad}, {`"1e999999"`, bad}, {`""`, bad}, {`true`, bad},
	},
	"numeric(6,2)": {{`12.34`, "12.34"}, {`12.345`, "12.35"}, {`10000`, bad}},
	"text":         {{`"'); DROP TABLE t; --\\\n"`, "'); DROP TABLE t; --\\\n"}, {`""`, ""}, {`1.10`, "1.10"}, {`{"a":[1]}`, `{"a":[1]}`}, {`"a\u0000"`, bad}},
	"varchar(3)":   {{`"été"`, "été"}, {`"four"`, bad}},
	"char(3)":      {{`"a"`, "a  "}},
	"bytea":        {{`"a\u0000"`, `\x6100`}, {`1`, bad}},
	"uuid":         {{`"A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11"`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {`"a0eebc99"`, bad}},
	"date":         {{`"1969-12-31"`, "1969-12-31"}, {`20513`, "2026-03-01"}, {`1772400000000`, "2026-03-01"}, {`"2026-02-30"`, bad}, {`20260301`, bad}},
	"timestamptz": {
		{`"2026-03-01T12:00:00.123456+02:00"`, "2026-03-01 10:00:00.123456+00"}, {`"1900-01-01 00:00"`, "1900-01-01 00:00:00+00"},
		{`1772000000`, "2026-02-25 06:13:20+00"}, {`1772000000123`, "2026-02-25 06:13:20.123+00"},
		{`1772000000123456`, "2026-02-25 06:13:20.123456+00"}, {`1772000000.25`, "2026-02-25 06:13:20.25+00"}, {`"soon"`, bad},
	},
	"timestamp":    {{`"2026-03-01T12:00:00+02:00"`, "2026-03-01 10:00:00"}},
	"tsvector":     {{`"a b"`, "'a' 'b'"}, {`"'b"`, bad}},
	"time":         {{`"12:30"`, "12:30:00"}, {`"25:00"`, bad}},
	"interval":     {{`"1 day 02:00:00"`, "1 day 02:00:00"}},
	"json":         {{`{"b":1.10,"a":"x"}`, `{"b":1.10,"a":"x"}`}, {`"{}"`, `"{}"`}},
	"jsonb":        {{`[1,{"a":null}]`, `[1, {"a": null}]`}, {`"\u0000"`, bad}},
	"inet":         {{`"::1"`, "::1"}, {`"1.2.3.400"`, bad}},
	"bit(3)":       {{`"101"`, "101"}, {`"1010"`, bad}},
	"mood":         {{`"ok"`, "ok"}, {`"other"`, bad}},
	"positive":     {{`1`, "1"}, {`0`, bad}},
	"integer[]":    {{`[1,null]`, "{1,NULL}"}, {`[]`, "{}"}, {`[[1,2],[3,4]]`, "{{1,2},{3,4}}"}, {`[[1],[2,3]]`, bad}, {`[1,[2]]`, bad}, {`1`, bad}},
	"text[]":       {{`["a,\"b","NULL"]`, `{"a,\"b","NULL"}`}},
	"varchar(1)[]": {{`["a"]`, `{a}`}, {`["ab"]`, bad}},
	"mood[]":       {{`["ok"]`, "{ok}"}},
	"inet[]":       {{`["::1"]`, "{::1}"}},
	"positive[]":   {{`[1]`, "{1}"}, {`[0]`, bad}},
	"jsonb[]":      {{`[[1],{}]`, `{[1],"{}"}`}},
}

var typeTests = map[string]func(*database){
	"conversions": func(d *database) {
		d.exec("CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN whole AS integer; CREATE DOMAIN positive AS whole CHECK (VALUE > 0)")
		for of, cases := range conversions {
			var records, want []string
			for i, c := range cases {
				if records = append(records, fmt.Sprintf(`{"id":%d,"v":%s}`, i, c[0])); c[1] != bad {
					want = append(want, fmt.Sprint(i, "|", c[1]))
				}
			}
			for _, keys := range []string{"table: t", "table: t, key: id"} {
				d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v " + of + ")")
				dir := d.project(keys, letters, records...)
				d.run(dir, 0)
				d.gives("SELECT * FROM t ORDER BY id -- "+of, want...)
				if n := strings.Count(d.letters(dir), "\n"); n != len(cases)-len(want) {
					d.Errorf("%s has %d letters", of, n)
				}
			}
		}
	},

	"numbers equal the server's reading of their text": func(d *database) {
		random := rand.New(rand.NewPCG(1, 0))
		digits := func() (s string) {
			for range 1 + random.IntN(12) {
				s += string("0001234567899"[random.IntN(13)])
			}
			return s
		}
		var records []string
		for range 5000 {
			text := []string{"", "-", "+"}[random.IntN(3)] + digits() + []string{"", "." + digits()}[random.IntN(2)] + []string{"", fmt.Sprint("e", random.IntN(41)-20)}[random.IntN(2)]
			records = append(records, fmt.Sprintf(`{"n":%q,"s":%[1]q}`, text))
		}
		d.exec("CREATE TABLE t (n numeric, s text)")
		d.run(d.project("table: t", "", records...), 0)
		d.gives("SELECT count(*), min(s) FILTER (WHERE n::text <> s::numeric::text) FROM t", "5000|NULL")
	},

	"create makes a table of odd names": func(d *database) {
		dir := d.project(`table: 'we"ird; table', create: true, key: id`, "",
			`{"id":1,"a\"; DROP":"x","at":"2026-03-01T12:00:00Z","p":1,"tags":["a"],"o":{"k":1},"none":null,"xmin":1,"":2}`, `{"id":2,"p":1.5,"late":true}`)
		d.has(rig.Run(d, dir, 0, "check", "p.yaml", "--connect"), `a run makes it.*CREATE TABLE "we""ird; table" \("id" bigint`)
		d.gives("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()", "0")
		d.has(d.run(dir, 0), `the field "xmin" has no column`)
		d.gives(`SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = '"we""ird; table"'::regclass AND attnum > 0 ORDER BY attnum`,
			"id|bigint", `a"; DROP|text`, "at|timestamp with time zone", "p|double precision", "tags|text[]", "o|jsonb", "none|text", "late|boolean")
		d.feed(dir, `{"id":2,"a\"; DROP":"y"}`)
		d.run(dir, 0)
		d.gives(`SELECT * FROM "we""ird; table" ORDER BY id`, `1|x|2026-03-01 12:00:00+00|1|{a}|{"k": 1}|NULL|NULL`, "2|y|NULL|1.5|NULL|NULL|NULL|t")
	},

	"structs": func(d *database) {
		type Visit struct {
			UserID  uint64
			Pages   int16
			At      time.Time
			Stay    time.Duration
			From    netip.Addr
			Note    *string `json:"remark"`
			Scores  []float32
			Photo   []byte
			Deleted bool `weir:"-"`
		}
		at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
		p := weirtest.New(d)
		visits := weir.From(p, weirtest.SourceOf(
			Visit{UserID: 1}, Visit{1 << 63, 2, at, time.Hour, netip.IPv6Loopback(), new("hi"), []float32{0.5}, []byte{0xff}, false}, Visit{UserID: 1, Deleted: true},
		))
		weir.To(visits, postgres.Sink(postgres.Config[Visit]{
			URL: d.url, Table: "visits", Create: true, Key: []string{"user_id"}, DeleteWhen: connector.By(func(v Visit) bool { return v.Deleted }),
		}))
		d.must(p.Run(d.Context()))
		d.gives(`SELECT user_id, pg_typeof(pages), at, stay, "from", remark, scores, photo FROM visits`,
			`9223372036854775808|smallint|2026-03-01 00:00:00+00|01:00:00|::1|hi|{0.5}|\xff`)
	},
}
