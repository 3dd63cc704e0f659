package spec

import (
	"strings"
	"testing"
)

func TestMistakesInStepsThatRemember(t *testing.T) {
	for step, want := range map[string]string{
		"dedupe: {within: 1h}":          `p.yaml:5:13: the key "key" is missing`,
		"dedupe: {key: []}":             `p.yaml:5:19: expected an expression, or a list of them`,
		"dedupe: {key: id, within: 0s}": `p.yaml:5:31: "0s" is below the least, 1ms`,
		"dedupe: {key: count(*)}":       `p.yaml:5:19: count is an aggregate of many records`,
		"dedupe: id":                    `p.yaml:5:13: expected keys with values (key, within)`,
		"running: {key: a}":             `p.yaml:5:14: the key "compute" is missing`,
		"running:\n      key:\n      compute: {n: count(*)}": `expected an expression, or a list of them`,
		"running: {compute: count(*)}":                       `p.yaml:5:24: expected keys with values`,
		"running: {compute: {n: a + 1}}":                     `p.yaml:5:25: compute has no aggregate`,
		"running: {compute: {n: sum(max(a))}}":               `p.yaml:5:32: an aggregate cannot be inside another`,
		"running: {compute: {n: arg_max(a, b)}}":             `YAML splits at commas`,
		"running: {key: max(a), compute: {n: count(*)}}":     `p.yaml:5:20: max is an aggregate`,
		"filter: a > avg(a)":                                 `p.yaml:5:17: avg is an aggregate of many records, and belongs in the compute of a running step`,
	} {
		if err := plan(withStep(step)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", step, err, want)
		}
	}
}
