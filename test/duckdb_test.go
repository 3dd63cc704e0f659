//go:build integration

package test

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
)

func duckDB(t *testing.T, dir, query string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("WEIR_PYTHON"), "python3"), "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", query)
	cmd.Dir = dir
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
}

// DuckDB writes the input and reads the output, so neither side's format is taken on trust.
func TestFilesGiveWhatDuckDBGives(t *testing.T) {
	const rows = `select i as id, ['paid', 'open', null][i % 3 + 1] as status, i % 7 - 2 as n, i / 8 as ratio, i % 2 = 0 as even,
		['München', 'a "quoted", comma', 'two' || chr(10) || 'lines', 'back\slash', '東京', 'tab' || chr(9) || 'ulated'][i % 6 + 1] as city
		from range(30000) as t(i)`
	for input, options := range map[string]string{
		"in.ndjson": "(format json)", "in.json": "(format json, array true)", "in.json.gz": "(format json)",
		"in.csv": "", "in.csv.zst": "", "in.tsv": "(delimiter '\t')", "semicolons.csv": "(delimiter ';', force_quote *)",
	} {
		t.Run(input, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			duckDB(t, dir, "copy ("+rows+") to '"+input+"' "+options)
			must(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(`
source: {file: {path: `+input+`}}
steps:
  - filter: status is distinct from 'open' and n > 0
  - select: [id, status, city, even, scaled: ratio * n, loud: upper(city)]
sinks:
  json: {file: {path: out.json}}
  csv: {file: {path: out.csv.gz}}`), 0o666))
			if said, err := rig.Command(t, dir, "run", "p.yaml").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, said)
			}
			duckDB(t, dir, strings.Join([]string{
				"copy (select id, status, city, even, ratio * n as scaled, upper(city) as loud from '" + input +
					"' where status is distinct from 'open' and n > 0) to 'want.json'",
				"copy (from 'out.csv.gz') to 'csv.json'",
			}, ";"))
			want, err := os.ReadFile(filepath.Join(dir, "want.json"))
			must(t, err)
			for _, name := range []string{"out.json", "csv.json"} {
				if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || len(want) == 0 || !bytes.Equal(got, want) {
					t.Errorf("%s: %v\n got: %.300s\nwant: %.300s", name, err, got, want)
				}
			}
		})
	}
}
