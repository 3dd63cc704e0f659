package kafka

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/test/registry"
	"github.com/weir/weir/test/rig"
)

var formatTests = map[string]func(*cluster){
	"Avro both ways, with a registry that is down for a while": func(c *cluster) {
		server := registry.Start()
		c.Cleanup(server.Close)
		avro := "format: avro, key_format: avro, registry: '" + server.URL + "'"
		c.create("@", 1)
		c.send(append(numbered("@", 1, 0, 200), &kgo.Record{Topic: "@", Key: []byte("7")})...)
		dir := c.project("name: '@'\nsource: {kafka: {BROKERS, topics: '@', key_format: json}}\nsink: {kafka: {BROKERS, topic: '@-avro', " + avro + "}}")
		rig.Run(c, dir, 0, "check", "p.yaml", "--connect")
		client, err := sr.NewClient(sr.URLs(server.URL))
		c.must(err)
		if subjects, err := client.Subjects(c.Context()); err != nil || len(subjects) > 0 {
			c.Fatalf("check has registered %v, %v", subjects, err)
		}
		c.run(dir, 0)

		server.Fail(http.StatusServiceUnavailable)
		p := rig.Start(c, c.project("source: {kafka: {BROKERS, topics: '@-avro', "+avro+"}}\nsteps: [set: {key: meta('key')}]\non_error: skip"), "run", "p.yaml", "--until-end")
		p.Says("503.*trying again")
		server.Fail(0)
		p.Exits(0)
		c.once(0, 200, p.Said())
		c.has(p.Said(), `{"n":199,"key":9}\n{"key":7}\n.*rejected 0`)
	},

	"a tombstone is no row of a file": func(c *cluster) {
		c.create("@", 1)
		c.send(&kgo.Record{Topic: "@"}, numbered("@", 1, 0, 1)[0], &kgo.Record{Topic: "@"})
		dir := c.project("source: {kafka: {BROKERS, topics: '@'}}\nsinks: {a: {file: {path: out.csv}}, b: {file: {path: out.parquet}}}")
		c.has(c.run(dir, 0), "read 3, written 2, filtered 2, rejected 0")
		text, err := os.ReadFile(filepath.Join(dir, "out.csv"))
		c.must(err)
		c.has(string(text), "^n\n0\n$")
	},

	"dead letters of every sort fit a Parquet file": func(c *cluster) {
		c.create("@", 1)
		for _, value := range []string{"broken", `{"n":"x"}`, `{"n":{"a":1}}`, "\xff"} {
			c.send(&kgo.Record{Topic: "@", Key: []byte(strings.Trim(value, "broken")), Value: []byte(value)})
		}
		dir := c.project("source: {kafka: {BROKERS, topics: '@'}}\nsteps: [filter: 1 / n > 0]\ndead_letter: {file: {path: bad.parquet}}")
		c.has(c.run(dir, 0), "rejected 4")
		c.has(c.run(c.project("source: {file: {path: "+filepath.Join(dir, "bad.parquet")+"}}\nsteps: [select: [raw, record]]"), 0),
			`{"raw":"broken","record":null}\n{"raw":null,"record":"{\\"n\\":\\"x\\"}"}\n`)
	},
}
