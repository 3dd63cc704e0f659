package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func TestMistakesInStepsThatRemember(t *testing.T) {
	for step, want := range map[string]string{
		"dedupe: {within: 1h}":                               `p.yaml:5:13: the key "key" is missing`,
		"dedupe: {key: []}":                                  `p.yaml:5:19: expected an expression, or a list of them`,
		"dedupe: {key: id, within: 0s}":                      `p.yaml:5:31: "0s" is below the least, 1ms`,
		"dedupe: {key: count(*)}":                            `p.yaml:5:19: count is an aggregate of many records`,
		"http: {url: 'http://h/', order_key: []}":            `p.yaml:5:41: expected an expression, or a list of them`,
		"dedupe: id":                                         `p.yaml:5:13: expected keys with values (key, within)`,
		"running: {key: a}":                                  `p.yaml:5:14: the key "compute" is missing`,
		"running:\n      key:\n      compute: {n: count(*)}": `expected an expression, or a list of them`,
		"running: {compute: count(*)}":                       `p.yaml:5:24: expected keys with values`,
		"running: {compute: {n: a + 1}}":                     `p.yaml:5:25: compute has no aggregate`,
		"running: {compute: {n: sum(max(a))}}":               `p.yaml:5:32: an aggregate cannot be inside another`,
		"running: {compute: {n: arg_max(a, b)}}":             `YAML splits at commas`,
		"running: {key: max(a), compute: {n: count(*)}}":     `p.yaml:5:20: max is an aggregate`,
		"filter: a > avg(a)":                                 `p.yaml:5:17: avg is an aggregate of many records, and belongs in the compute of a running or window step`,
	} {
		if err := plan(withStep(step)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", step, err, want)
		}
	}
}

// An order comes each second. Were repeats to extend the time, only the first would be kept.
func TestDedupeForgetsAKeyAfterItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f, err := parse(filepath.Join(dir, "p.yaml"), []byte(`
source: {generate: {kind: orders, count: 10, rate: 1/s}}
steps:
  - dedupe: {key: order_id > 0, within: 3500ms}
  - select: {n: order_id}
sink: {file: {path: out.csv}}`))
		if err != nil {
			t.Fatal(err)
		}
		if err := f.Build().Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join(dir, "out.csv")); string(got) != "n\n1\n5\n9\n" {
			t.Errorf("%q, %v", got, err)
		}
	})
}
