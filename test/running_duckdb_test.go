//go:build integration

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
)

// The input comes in two runs, so half of each result rests on saved state. Its doubles
// are eighths, whose sums do not depend on the order in which DuckDB adds them.
func TestDedupeAndRunningGiveWhatDuckDBGives(t *testing.T) {
	const rows = `select i, nullif((hash(i, 1) % 9000)::int, 7) as id, nullif((hash(i, 2) % 40)::int, 0) as shop, ['a', 'é', null][(hash(i, 3) % 3)::int + 1] as kind,
		nullif((hash(i, 4) % 41)::int - 20, 3) as n, nullif((hash(i, 5) % 999)::int, 5) / 8 as ratio, ((hash(i, 6) % 99999)::int * 0.01)::text as price,
		nullif('u' || (hash(i, 7) % 90), 'u1') as who, (hash(i, 8) >> 12)::bigint as rank from range(12000) as t(i)`
	var compute, columns []string
	for i, c := range []struct{ weir, duckDB string }{
		{weir: "count(*)@"}, {weir: "count(n)@"}, {weir: "count(distinct who)@"}, {weir: "count(distinct [n, shop]) filter (where n > 10)@"},
		{weir: "sum(n)@"}, {weir: "sum(rank)@"}, {weir: "sum(ratio)@"}, {weir: "sum(n > 0)@"}, {weir: "(sum(price::decimal(9,2) * n)@)::text"},
		{weir: "avg(n)@"}, {weir: "avg(ratio) filter (where n < 0)@"}, {weir: "round(avg(price::decimal(9,2))@ + 1e-7 / 3, 4)"},
		{weir: "min(n)@"}, {weir: "max(who)@"}, {weir: "min(ratio) filter (where who like 'u2%')@"}, {weir: "(max(date '2024-01-01' + n::int)@)::text"},
		{weir: "first(n)@"}, {weir: "last(who)@"},
		{"first(i) filter (where n = 5)", "min(i) filter (where n = 5)@"}, {"last(i) filter (where n = 5)", "max(i) filter (where n = 5)@"},
		{weir: "arg_min(who, rank)@"}, {weir: "arg_max(n, rank) filter (where ratio > 60)@"}, {weir: "arg_max(i, n)@"}, {weir: "list(n) filter (where ratio < 3)@"},
		{weir: "sum(ratio * n)@ / count(*)@"}, {weir: "case when n >= max(n)@ then 'record' else coalesce(min(who)@, '') end"},
	} {
		if c.duckDB == "" {
			c.duckDB = c.weir
		}
		compute = append(compute, fmt.Sprintf("        c%d: %q\n", i, strings.ReplaceAll(c.weir, "@", "")))
		columns = append(columns, fmt.Sprintf("%s as c%d", strings.ReplaceAll(c.duckDB, "@", " over w"), i))
	}
	data := t.TempDir()
	duckDB(t, data, `create table t as `+rows+`;
		copy (from t where i < 6000 order by i) to '1.ndjson'; copy (from t where i >= 6000 order by i) to '2.ndjson';
		create table kept as from t qualify id is null or row_number() over (partition by id order by i) = 1;
		copy (select *, sum(n) over (order by i rows unbounded preceding) as overall, `+strings.Join(columns, ", ")+`
			from kept window w as (partition by shop, kind order by i rows unbounded preceding) order by i) to 'want.ndjson'`)
	lines := func(dir, name string) []string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return strings.Split(string(text), "\n")
	}
	want := lines(data, "want.ndjson")
	for _, workers := range [][2]string{{"1", "1"}, {"4", "4"}, {"4", "1"}} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(`
source: {file: {path: "in*.ndjson"}}
sink: {file: {path: out.ndjson}}
steps:
  - dedupe: {key: id}
  - running: {compute: {overall: sum(n)}}
  - running:
      key: [shop, kind]
      compute:
`+strings.Join(compute, "")), 0o666))
		for run, n := range workers {
			name := fmt.Sprint(run+1, ".ndjson")
			must(t, os.Link(filepath.Join(data, name), filepath.Join(dir, "in"+name)))
			rig.Run(t, dir, 0, "run", "p.yaml", "--workers", n)
		}
		got := lines(dir, "out.ndjson")
		if len(got) != len(want) || len(want) < 6000 {
			t.Fatalf("workers %v: %d lines, want %d", workers, len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("workers %v, line %d:\n got: %s\nwant: %s", workers, i+1, got[i], want[i])
			}
		}
	}
}
