package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/json"
)

const timedSource = "source: {file: {path: in.ndjson}, time: t}\nsteps:\n  - "

func TestMistakesInWindowsAndTop(t *testing.T) {
	for step, want := range map[string]string{
		"window: {compute: {n: count(*)}}":                                 `tumble`,
		"window: {tumble: 1s, session: 1s, compute: {n: count(*)}}":        `expected one window, but found tumble and session`,
		"window: {hop: {size: 1s, every: 2s}, compute: {n: count(*)}}":     `p.yaml:3:19: windows of 1s that start every 2s would leave records out`,
		"window: {tumble: 1s, key: k, compute: {n: k + sum(x) / x}}":       `p.yaml:3:60: a window has no one value of "x"`,
		"window: {tumble: 1s, key: k, compute: {k: max(k)}}":               `have k already`,
		"window: {tumble: 1s, key: window_start, compute: {n: count(*)}}":  `sets window_start itself`,
		"window: {tumble: 1s, key: lower(k), compute: {n: count(*)}}":      `give an expression a name`,
		"window: {tumble: 1s, key: [], compute: {n: count(*)}}":            `p.yaml:3:31: expected`,
		`window: {tumble: 1s, compute: {n: "approx_quantile(x, y)"}}`:      `the fraction must be a constant from 0 to 1`,
		`window: {tumble: 1s, compute: {n: "approx_quantile(x, [1, 2])"}}`: `the fraction must be a constant from 0 to 1`,
		"top: {n: 10001, by: x}":                                           `p.yaml:3:14: n may be up to 10000`,
		"top: {n: 1, by: []}":                                              `expected an expression`,
		"top: {n: 1, by: 2 desc}":                                          `name the field`,
		"top: {n: 1, by: x descending}":                                    `p.yaml:3:23:`,
	} {
		if err := plan(timedSource + step); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", step, err, want)
		}
	}
}

// built returns a pipeline in dir that has the given steps, and writes out.csv and bad.ndjson.
func built(t *testing.T, dir, steps string) *Built {
	t.Helper()
	f, err := parse(filepath.Join(dir, "p.yaml"), []byte(timedSource+steps+"\nsink: {file: {path: out.csv}}\ndead_letter: {file: {path: bad.ndjson}}"))
	if err != nil {
		t.Fatal(err)
	}
	return f.Build()
}

func withInput(t *testing.T, records string) (dir string) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in.ndjson"), []byte(strings.ReplaceAll(records, " ", "\n")), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

func wrote(t *testing.T, dir string, err error, want string) {
	t.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, "out.csv")); err != nil || strings.Join(strings.Fields(string(got)), " ") != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestResultsOfWindowsAndTop(t *testing.T) {
	for steps, want := range map[string]string{
		"window: {tumble: 1m, key: [{day: d::date}, o.k], compute: {n: count(*)}}\n  - select: [day, k, n]":            "day,k,n 2025-01-01,1.50,2 2025-01-01,,1",
		"window: {session: 30s, compute: {span: epoch(window_end - window_start) + 0 * count(*)}}\n  - select: [span]": "span 31.0 30.0",
		"top: {n: 3, by: x desc}\n  - select: [t, rank]":                                                               "t,rank 70,1 1,2 2,3",
		"top: {n: 2, by: x DESC NULLS FIRST}\n  - select: [t, rank]":                                                   "t,rank 2,1 70,2",
		"top: {n: 2, by: [d, -t]}\n  - top: {n: 1, by: t}\n  - select: [t]":                                            "t 2",
	} {
		dir := withInput(t, `{"t":1,"d":"2025-01-01","o":{"k":1.50},"x":1} {"t":2,"d":"2025-01-01","o":{"k":1.5}} {"t":70,"d":"2025-01-01","x":2}`)
		wrote(t, dir, built(t, dir, steps).Run(t.Context()), want)
	}
}

func TestWindowWhoseComputeFailsCanBeReplayed(t *testing.T) {
	const steps = "window:\n      tumble: 1m\n      compute:\n        ratio: sum(a) / DIVISOR\n  - select: {at: epoch(window_start), ratio: ratio}"
	dir := withInput(t, `{"t":1,"a":3,"b":0} {"t":61,"a":3,"b":2}`)
	wrote(t, dir, built(t, dir, strings.Replace(steps, "DIVISOR", "sum(b)", 1)).Run(t.Context()), "at,ratio 60.0,1.5")
	letters := file.Source(file.SourceConfig{Path: filepath.Join(dir, "bad.ndjson")}, json.Of[connector.DeadLetter]())
	err := built(t, dir, strings.Replace(steps, "DIVISOR", "greatest(sum(b), 1)", 1)).Replay(t.Context(), letters)
	wrote(t, dir, err, "at,ratio 60.0,1.5 0.0,3.0")
}
