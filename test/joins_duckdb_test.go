//go:build integration

package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
)

const joinsPipeline = `
sources:
  clicks:
    file: {path: clicks.ndjson, follow: "${FOLLOW:-false}"}
    time: at
    max_out_of_order: 5s
  buys:
    file: {path: buys.ndjson, follow: "${FOLLOW:-false}"}
    time: at
    max_out_of_order: 5s
  shops:
    file: {path: shops.csv}
checkpoint: {interval: 10ms}
sinks:
  table_inner:
    steps: [join: {with: shops, match: {shop: id}}, select: [id, shops.name]]
    file: {path: table_inner.ndjson}
  table_left:
    steps: [join: {with: shops, match: {shop: id}, into: s, type: left}, select: [id, s.name]]
    file: {path: table_left.ndjson}
  within_inner:
    steps: [join: {with: buys, match: {who: who, shop: shop}, within: 20s}, select: [id, buy: buys.id]]
    file: {path: within_inner.ndjson}
  within_left:
    steps: [join: {with: buys, match: {who: who}, within: 3s, type: left}, select: [id, buy: buys.id]]
    file: {path: within_left.ndjson}
`

// Ten records of each stream come in a second, up to four seconds out of order.
func joinsInput(t *testing.T, records int) (dir string) {
	dir = t.TempDir()
	stream := func(seed int) string {
		return fmt.Sprintf(`select i as id, 1700000000000 + i * 100 - (hash(i, %d) %% 4000)::int as "at", nullif((hash(i, %[1]d + 1) %% 50)::int, 0) as who,
			nullif((hash(i, %[1]d + 2) %% 12)::int, 0) as shop from range(%d) as t(i)`, seed, records)
	}
	duckDB(t, dir, "copy ("+stream(10)+") to 'all_clicks.ndjson'; copy ("+stream(20)+") to 'all_buys.ndjson';"+
		"copy (select i % 9 as id, 'shop ' || i as name from range(20) as t(i)) to 'shops.csv'")
	must(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(joinsPipeline), 0o666))
	return dir
}

// feed makes the streams' files hold their first records.
func feed(t *testing.T, dir string, records int) {
	for _, name := range []string{"clicks.ndjson", "buys.ndjson"} {
		all, err := os.ReadFile(filepath.Join(dir, "all_"+name))
		must(t, err)
		lines := bytes.SplitAfter(all, []byte("\n"))
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY, 0o666)
		must(t, err)
		_, err = f.Write(bytes.Join(lines[:min(records, len(lines))], nil))
		must(t, err)
		must(t, f.Close())
	}
}

func checkJoins(t *testing.T, dir string) {
	const shops = `(select id, arg_max(name, name[6:]::int) as name from 'shops.csv' group by id) s on c.shop = s.id`
	queries := map[string]string{
		"table_inner":  `c.id, s.name from 'clicks.ndjson' c join ` + shops,
		"table_left":   `c.id, s.name from 'clicks.ndjson' c left join ` + shops,
		"within_inner": `c.id, b.id as buy from 'clicks.ndjson' c join 'buys.ndjson' b on c.who = b.who and c.shop = b.shop and abs(c."at" - b."at") <= 20000`,
		"within_left":  `c.id, b.id as buy from 'clicks.ndjson' c left join 'buys.ndjson' b on c.who = b.who and abs(c."at" - b."at") <= 3000`,
	}
	script := ""
	for name, query := range queries {
		script += fmt.Sprintf("copy (select %s) to 'want_%s.ndjson';", query, name)
	}
	duckDB(t, dir, script)
	sorted := func(name string) []string {
		text, err := os.ReadFile(filepath.Join(dir, name+".ndjson"))
		must(t, err)
		return slices.Sorted(strings.Lines(string(text)))
	}
	for name := range queries {
		if got, want := sorted(name), sorted("want_"+name); !slices.Equal(got, want) || len(want) < 1000 {
			t.Errorf("%s: %d lines differ from DuckDB's %d", name, len(got), len(want))
		}
	}
}

func TestJoinsGiveWhatDuckDBGives(t *testing.T) {
	t.Parallel()
	dir := joinsInput(t, 8000)
	feed(t, dir, 8000)
	for _, workers := range []string{"1", "4"} {
		rig.Run(t, dir, 0, "run", "p.yaml", "--fresh", "--workers", workers)
		checkJoins(t, dir)
	}
}

func TestJoinsGiveWhatDuckDBGivesThrough30SIGKILLs(t *testing.T) {
	t.Parallel()
	const more = 500 // in each round
	dir := joinsInput(t, 100*more)
	rig.Kills{
		Count: 30,
		Command: func(round int) *exec.Cmd {
			feed(t, dir, round*more)
			cmd := rig.Command(t, dir, "run", "p.yaml", "--until-end", "--workers", fmt.Sprint(1+round%4))
			cmd.Env = append(os.Environ(), "FOLLOW=true")
			return cmd
		},
		Written: func() int {
			text, _ := os.ReadFile(filepath.Join(dir, "within_left.ndjson"))
			return len(text)
		},
	}.Run(t)
	rig.Run(t, dir, 0, "run", "p.yaml") // files that end close what is open
	checkJoins(t, dir)
}
