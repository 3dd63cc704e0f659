package spec

import (
	"strings"
	"testing"
)

func TestMistakesInTimesAndJoins(t *testing.T) {
	const two = "sources:\n  a: {file: {path: a.json}}\n  b: {file: {path: b.json}, time: t}\n"
	for file, want := range map[string]string{
		"source: {file: {path: a.json}, idle: 1m}":                                                                      `p.yaml:1:38: idle needs the records' event time`,
		"source: {file: {path: a.json}, time: t, hold_for: -1s}":                                                        `p.yaml:1:51:`,
		two + "steps: [join: {with: bb, match: {k: k}}]":                                                                `p.yaml:4:22: there is no source called "bb"`,
		two + "steps: [join: {with: b, match: {}}]":                                                                     `p.yaml:4:32: expected at least one key with its value`,
		two + "steps: [join: {with: b}]":                                                                                `the key "match" is missing`,
		two + "steps: [join: {with: b, match: {k: k}, within: 1m}]":                                                     `p.yaml:4:15: join needs event time, which the source "a" lacks`,
		two + "steps: [join: {with: a, match: {k: k}, within: 1m}]":                                                     `which the source "a" lacks`,
		two + "steps: [join: {with: b, match: {k: k}, type: outer}]":                                                    `p.yaml:4:46:`,
		withStep("join: {with: source, match: {k: k}}"):                                                                 `none is left for the steps`,
		two + "  c: {file: {path: c.json}, steps: [join: {with: c, match: {k: k}}]}":                                    `the source "c" would be joined with itself`,
		two + "steps: [join: {with: b, match: {k: k}}, join: {with: b, match: {k: k}, within: 1s}]":                     `cannot be both a table and a stream`,
		two + "  c: {file: {path: c.json}, steps: [http: {url: 'http://h/'}]}\nsteps: [join: {with: c, match: {k: k}}]": `table cannot pass an async step`,
	} {
		if err := plan(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", file, err, want)
		}
	}
}
