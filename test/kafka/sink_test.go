package kafka

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/test/rig"
)

var deliveries = []string{"at_least_once", "exactly_once"}

// settled returns the records of a topic once no transaction is open in it.
func (c *cluster) settled(topic string) []*kgo.Record {
	rig.Await(c, "transactions to end", func() bool {
		_, ends, err := kafka.Bounds(c.Context(), c.client, c.own(topic))
		stable, _ := kafka.Latest.Resolve(c.Context(), c.client, c.own(topic))
		return err == nil && reflect.DeepEqual(ends, stable)
	})
	return c.read(topic)
}

func show(records []*kgo.Record) string {
	text := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return "<" + string(b) + ">"
	}
	var lines []string
	for _, r := range records {
		line := text(r.Key) + " " + text(r.Value)
		for _, h := range r.Headers {
			line += " " + h.Key + "=" + text(h.Value)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var sinkTests = map[string]func(*cluster){
	"null and empty stay different, and headers keep their order": func(c *cluster) {
		c.create("@", 1)
		headers := []kgo.RecordHeader{{Key: "b", Value: []byte("1")}, {Key: "a"}, {Key: "b", Value: []byte{}}}
		c.send(
			&kgo.Record{Topic: "@", Value: []byte("{}"), Headers: headers},
			&kgo.Record{Topic: "@", Key: []byte{}, Value: []byte(`{"p":1.10}`)},
			&kgo.Record{Topic: "@", Key: []byte{0xff}, Headers: headers},
			&kgo.Record{Topic: "@"},
		)
		mirror := func(format, delivery string) {
			out := "@-" + format + delivery
			c.create(out, 1)
			c.run(c.project(fmt.Sprintf("name: '%s'\nsource: {kafka: {BROKERS, topics: '@', format: %s}}\nsink: {kafka: {BROKERS, topic: '%[1]s', format: %[2]s}}\ndelivery: %s", out, format, delivery)), 0)
			if got, want := show(c.settled(out)), show(c.read("@")); got != want {
				c.Errorf("%s, %s:\n%s\nand not\n%s", format, delivery, got, want)
			}
		}
		mirror("json", "at_least_once")
		c.send(&kgo.Record{Topic: "@", Value: []byte{}}, &kgo.Record{Topic: "@", Value: []byte{0, 0xfe}})
		for _, delivery := range deliveries {
			mirror("raw", delivery)
		}
	},

	"keys, headers and tombstones by expression": func(c *cluster) {
		c.create("@", 1)
		c.send(
			&kgo.Record{Topic: "@", Value: []byte(`{"id":1,"in":"x"}`), Headers: []kgo.RecordHeader{{Key: "z"}, {Key: "secret"}, {Key: "kept"}}},
			&kgo.Record{Topic: "@", Key: []byte("old"), Value: []byte(`{"in":"","gone":true}`)},
		)
		c.run(c.project(`
name: '@'
source: {kafka: {BROKERS, topics: '@'}}
sinks:
  one:
    kafka:
      BROKERS
      topic: '@-one'
      key: id
      headers: {z: '"in"', secret: null, a: id + 1}
      delete_when: gone
  two: {kafka: {BROKERS, topic: '@-two', key: [id, '"in"'], keep_headers: false}}`[1:]), 0)
		c.has(show(c.read("@-one")), `^<1> <{"id":1,"in":"x"}> kept=null z=<x> a=<2>\nnull null z=<>$`)
		c.has(show(c.read("@-two")), `^<\[1,"x"\]> <{[^>]*>\n<\[null,""\]> <`)
	},

	"keys keep their order, where the Java client puts them": func(c *cluster) {
		c.create("@", 1)
		c.create("@-out", 5)
		c.send(numbered("@", 1, 0, 20_000)...)
		c.run(c.project("name: '@'\nsource: {kafka: {BROKERS, topics: '@'}}\nsink: {kafka: {BROKERS, topic: '@-out'}}\nlimits: {memory: 256KiB}"), 0)
		out, next := c.read("@-out"), map[string]int{}
		for _, r := range out {
			key := string(r.Key)
			if want := fmt.Sprintf(`{"n":%d}`, 10*next[key]+int(key[0]-'0')); string(r.Value) != want || r.Partition != (kafka.Topic{Partitions: 5}).PartitionOf(r.Key) {
				c.Fatalf("partition %d has %s where %s is due", r.Partition, r.Value, want)
			}
			next[key]++
		}
		c.once(0, 20_000, values(out)...)
	},

	"what a topic refuses is dead-lettered": func(c *cluster) {
		for _, delivery := range deliveries {
			in, out := "@-in-"+delivery, "@-"+delivery
			c.create(in, 1)
			c.create(out, 1, "max.message.bytes=50000", "cleanup.policy=compact")
			padded := func(n, size int) *kgo.Record {
				var pad strings.Builder
				for pad.Len() < size {
					pad.WriteString(rand.Text())
				}
				return &kgo.Record{Topic: in, Key: []byte("k"), Value: fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n, &pad)}
			}
			c.send(padded(9000, 60_000), &kgo.Record{Topic: in, Value: []byte(`{"n":9001}`)}, numbered(in, 1, 0, 1)[0])
			dir := c.project(fmt.Sprintf("name: '%s'\nsource: {kafka: {BROKERS, topics: '%s'}}\nsink: {kafka: {BROKERS, topic: '%[1]s'}}\ndead_letter: {file: {path: bad.json}}\ndelivery: %[3]s", out, in, delivery))
			p := rig.Start(c, dir, "run", "p.yaml")
			rig.Await(c, "a record", func() bool { return len(c.read(out)) == 1 })

			// The sink does not know of the new limit, so it has to find the guilty record.
			_, err := c.admin.AlterTopicConfigs(c.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}}, c.own(out))
			c.must(err)
			rig.Await(c, "the new limit", func() bool { return kafka.FindRules(c.Context(), c.client, c.own(out)).BatchLimit == 2000 })
			c.send(append(append(numbered(in, 1, 1, 50), padded(9002, 20_000)), numbered(in, 1, 50, 1000)...)...)
			rig.Await(c, "all records", func() bool { return len(counts(values(c.read(out))...)) == 1000 })
			p.Send(syscall.SIGTERM).Exits(0)
			got := values(c.settled(out))
			if delivery == "at_least_once" { // what overtook the refused batch is sent again, so only the last copies count
				var last []string
				for i, v := range got {
					if !slices.Contains(got[i+1:], v) {
						last = append(last, v)
					}
				}
				got = last
			}
			if want := values(numbered(out, 1, 0, 1000)); !slices.Equal(got, want) {
				c.Fatalf("%s wrote %s", delivery, got)
			}
			letters, err := os.ReadFile(filepath.Join(dir, "bad.json"))
			c.must(err)
			c.once(9000, 9003, string(letters))
			c.has(string(letters), `raise its max.message.bytes.*\n.*compacted.*\n.*MESSAGE_TOO_LARGE.*/0\x4052`)
		}
	},

	"an old copy of the state directory is refused": func(c *cluster) {
		dir := c.project("source: {generate: {kind: orders, count: '${COUNT}'}}\nsink: {kafka: {BROKERS, topic: '@'}}\ndelivery: exactly_once")
		run := func(count int) (string, error) {
			cmd := rig.Command(c, dir, "run", "p.yaml")
			cmd.Env = append(os.Environ(), fmt.Sprint("COUNT=", count))
			said, err := cmd.CombinedOutput()
			return string(said), err
		}
		state, backup := filepath.Join(dir, ".weir"), filepath.Join(dir, "backup")
		_, err := run(10)
		c.must(err)
		c.must(os.CopyFS(backup, os.DirFS(state)))
		_, err = run(20)
		c.must(err)
		c.must(os.RemoveAll(state))
		c.must(os.Rename(backup, state))
		said, _ := run(30)
		if c.has(said, "an old copy"); len(c.settled("@")) != 20 {
			c.Error("it has written something")
		}
	},
}

var outageTests = map[string]func(*cluster){
	"exactly once through 30 kills and a restart": func(c *cluster) {
		const step = 4000
		c.create("@", 3)
		c.create("@-out", 3)
		dir := c.project("source: {kafka: {BROKERS, topics: '@'}}\nsink: {kafka: {BROKERS, topic: '@-out'}}\ndelivery: exactly_once\ncheckpoint: {interval: 5ms}\nlimits: {memory: 1MiB}")
		sent := 0
		written := func() (n int) {
			_, ends, _ := kafka.Bounds(c.Context(), c.client, c.own("@-out"))
			return int(ends[0] + ends[1] + ends[2])
		}
		rig.Kills{Count: 30, Written: written, Command: func(round int) *exec.Cmd {
			c.send(numbered("@", 3, sent, round*step)...)
			sent = round * step
			return rig.Command(c, dir, "run", "p.yaml", "--until-end")
		}, Disturb: func() {
			before := written()
			rig.Await(c, "a write", func() bool { return written() > before })
			c.restart()
		}}.Run(c)
		c.once(0, sent, values(c.settled("@-out"))...)
	},

	"down at SIGTERM and at the next start": func(c *cluster) {
		c.create("@", 1)
		dir := c.project("source: {file: {path: in.json, follow: true}}\nsink: {kafka: {BROKERS, topic: '@'}}\ncheckpoint: {drain_timeout: 1s}")
		input := filepath.Join(dir, "in.json")
		c.must(os.WriteFile(input, []byte("{\"n\":0}\n"), 0o666))
		p := rig.Start(c, dir, "run", "p.yaml")
		rig.Await(c, "a record", func() bool { return len(c.read("@")) == 1 })
		c.stop()
		f, err := os.OpenFile(input, os.O_APPEND|os.O_WRONLY, 0)
		c.must(err)
		_, err = f.WriteString("{\"n\":1}\n")
		c.must(errors.Join(err, f.Close()))
		p.Says("cannot reach the broker")
		p.Send(syscall.SIGTERM).Exits(1)
		p = rig.Start(c, dir, "run", "p.yaml", "--until-end")
		p.Says("trying again")
		c.restart()
		p.Exits(0)
		if got := counts(values(c.read("@"))...); got[0] == 0 || got[1] != 1 {
			c.Error(got)
		}
	},

	"a group goes on after a restart": func(c *cluster) {
		c.create("@", 2)
		var got tally
		m := c.join(0, got.write)
		c.send(numbered("@", 2, 0, 100)...)
		rig.Await(c, "commits", func() bool { return c.committed() == 100 })
		c.restart()
		c.send(numbered("@", 2, 100, 200)...)
		rig.Await(c, "commits", func() bool { return c.committed() == 200 })
		if distinct, _ := got.count(); distinct != 200 {
			c.Errorf("%d records came", distinct)
		}
		c.must(m.stop())
	},
}
