package kafka

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/test/rig"
)

// Both print. With a topic for a second sink, progress is kept in the group.
const (
	inDir   = "name: '@'\nstate: {dir: state}\n"
	inGroup = "name: '@'\nsinks: {print: {file: {path: '-'}}, none: {when: false, kafka: {BROKERS, topic: unused}}}\n"
)

// inBoth runs a test with progress in the state directory, and in a group.
func inBoth(test func(c *cluster, head string)) func(*cluster) {
	return func(c *cluster) {
		name := c.name
		c.name = name + "d"
		test(c, inDir)
		c.name = name + "g"
		test(c, inGroup)
	}
}

var sourceTests = map[string]func(*cluster){
	"a later run reads what is new": inBoth(func(c *cluster, head string) {
		c.create("@", 3)
		c.create("@-b", 1)
		c.send(append(numbered("@", 3, 0, 900), numbered("@-b", 1, 900, 1000)...)...)
		dir := c.project(head + "source: {kafka: {BROKERS, topics: ['@', '@-b']}}")
		c.once(0, 1000, c.run(dir, 0))
		c.once(0, 0, c.run(dir, 0))
		c.send(numbered("@", 3, 1000, 1010)...)
		c.once(1000, 1010, c.run(dir, 0))
		if want := map[string]int64{inGroup: 1010}[head]; c.committed() != want {
			c.Errorf("the group has committed %d", c.committed())
		}
		if head == inGroup {
			c.has(c.run(dir, 1, "--fresh"), "weir reset")
		}
		c.has(rig.Run(c, dir, 2, "reset", "p.yaml"), "--yes")
		rig.Run(c, dir, 0, "reset", "p.yaml", "--yes")
		c.once(0, 1010, c.run(dir, 0))
	}),

	"a pipeline that only prints joins no group": func(c *cluster) {
		c.create("@", 2)
		c.send(numbered("@", 2, 0, 10)...)
		dir := c.project("name: '@'\nsource: {kafka: {BROKERS, topics: '@'}}")
		c.once(0, 10, c.run(dir, 0))
		c.once(0, 10, c.run(dir, 0))
		if _, err := kafka.FindGroup(c.Context(), c.client, c.name); err == nil {
			c.Error("there is a group")
		}
	},

	"latest skips nothing produced since the first start": inBoth(func(c *cluster, head string) {
		c.create("@", 2)
		c.send(numbered("@", 2, 0, 10)...)
		dir := c.project(head + "source: {kafka: {BROKERS, topics: '@', start: latest}}")
		c.once(0, 0, c.run(dir, 0))
		_, err := c.admin.UpdatePartitions(c.Context(), 3, c.name)
		c.must(err)
		c.awaitPartitions("@", 3)
		c.send(numbered("@", 3, 10, 20)...)
		c.once(10, 20, c.run(dir, 0))
	}),

	"start can take over from a group": func(c *cluster) {
		c.create("@", 1)
		c.send(numbered("@", 1, 0, 10)...)
		dir := c.project(inDir + "source: {kafka: {BROKERS, topics: '@', start: group}}")
		c.has(c.run(dir, 1), `group "@" has no offsets`)
		var offsets kadm.Offsets
		offsets.AddOffset(c.name, 0, 6, -1)
		c.must(c.admin.CommitAllOffsets(c.Context(), c.name, offsets))
		c.once(6, 10, c.run(dir, 0))
		c.once(0, 0, c.run(dir, 0))
	},

	"progress moves between the group and the state directory": func(c *cluster) {
		c.create("@", 2)
		dir, sent := c.project(""), 0
		run := func(code int, delivery, start string) string {
			c.must(os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(c.own("name: '@'\nsource: {kafka: {BROKERS, topics: '@', start: "+start+"}}\n"+
				"sink: {kafka: {BROKERS, topic: '@-out'}}\ndelivery: "+delivery)), 0o666))
			c.send(numbered("@", 2, sent, sent+10)...)
			sent += 10
			return c.run(dir, code)
		}
		run(0, "at_least_once", "earliest")
		c.has(run(1, "exactly_once", "latest"), "set start: group")
		run(0, "exactly_once", "group")
		run(0, "at_least_once", "latest")
		run(0, "exactly_once", "group")
		c.once(0, sent, values(c.settled("@-out"))...)
	},

	"drafts are not left behind by a move to a group": func(c *cluster) {
		c.create("@", 1)
		c.send(numbered("@", 1, 0, 10)...)
		const head = "name: '@'\nsource: {kafka: {BROKERS, topics: '@'}}\n"
		dir := c.project(head + "sinks: {show: {file: {path: '-'}}, rolled: {file: {path: out/a.json, roll: {every: 1h}}}}")
		p := rig.Start(c, dir, "run", "p.yaml")
		p.Says(`"n":9`)
		p.Send(syscall.SIGKILL).Exits(-1)
		c.must(os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(c.own(head+"sink: {kafka: {BROKERS, topic: '@-out'}}")), 0o666))
		c.has(c.run(dir, 1), `"rolled" may hold records`)
		rig.Run(c, dir, 0, "reset", "p.yaml", "--yes")
		c.run(dir, 0)
		c.once(0, 10, values(c.read("@-out"))...)
	},

	"a topic that ends in transaction markers": inBoth(func(c *cluster, head string) {
		c.create("@", 1)
		producer := c.connect(kgo.TransactionalID(c.name))
		for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			c.must(producer.BeginTransaction())
			c.must(producer.ProduceSync(c.Context(), numbered(c.name, 1, 5*i, 5*i+5)...).FirstErr())
			c.must(producer.EndTransaction(c.Context(), end))
		}
		rig.Await(c, "the markers", func() bool {
			ends, _ := kafka.Latest.Resolve(c.Context(), c.client, c.name)
			return ends[0] == 12
		})
		dir := c.project(head + "source: {kafka: {BROKERS, topics: '@'}}")
		c.once(0, 5, c.run(dir, 0))
		if head == inGroup && c.committed() != 12 {
			c.Errorf("the group is at %d", c.committed())
		}
		rig.Run(c, dir, 0, "reset", "p.yaml", "--yes")
		p := rig.Start(c, dir, "run", "p.yaml", "--admin", ":0")
		url := p.Says(`http://\S+/metrics`)
		p.Says(`"n":4`)
		rig.Await(c, "no lag", func() bool {
			response, err := http.Get(url)
			c.must(err)
			page, _ := io.ReadAll(response.Body)
			c.must(response.Body.Close())
			return strings.Contains(string(page), c.own(`weir_lane_lag{lane="@/0",pipeline="@",source="source"} 0`))
		})
	}),

	"records that were deleted unread are told of": inBoth(func(c *cluster, head string) {
		c.create("@", 2)
		c.send(numbered("@", 2, 0, 4)...)
		dir := c.project(head + "source: {kafka: {BROKERS, topics: '@'}}")
		c.once(0, 4, c.run(dir, 0))
		c.send(numbered("@", 2, 4, 10)...)
		var before kadm.Offsets
		before.AddOffset(c.name, 0, 5, -1) // all of it
		before.AddOffset(c.name, 1, 4, -1)
		_, err := c.admin.DeleteRecords(c.Context(), before)
		c.must(err)
		said := c.run(dir, 0)
		c.once(9, 10, said)
		c.has(said, `@/0: offsets 2 to 4 were deleted`)
		c.has(said, `@/1: offsets 2 to 3 were deleted`)
	}),

	"a topic that was made again is read from its start": func(c *cluster) {
		c.create("@", 1)
		c.send(numbered("@", 1, 0, 5)...)
		dir := c.project(inDir + "source: {kafka: {BROKERS, topics: '@'}}")
		p := rig.Start(c, dir, "run", "p.yaml")
		p.Says(`"n":4`)
		_, err := c.admin.DeleteTopic(c.Context(), c.name)
		c.must(err)
		rig.Await(c, "the topic to go", func() bool {
			_, err := kafka.FindTopic(c.Context(), c.client, c.name)
			return err != nil
		})
		c.create("@", 1)
		c.send(numbered("@", 1, 10, 20)...)
		p.Exits(1)
		c.has(p.Said(), "has been deleted")
		c.once(10, 20, c.run(dir, 0))
	},

	"a pattern takes new topics and partitions, but not the pipeline's own": inBoth(func(c *cluster, head string) {
		c.create("@-a", 1)
		c.create("not-@-a", 1)
		c.create("@-bad", 1)
		c.send(append(numbered("@-a", 1, 0, 5), &kgo.Record{Topic: "@-a", Value: []byte("broken")})...)
		c.send(numbered("not-@-a", 1, 100, 101)...)
		p := rig.Start(c, c.project(head+"source: {kafka: {BROKERS, pattern: '@-.*'}}\ndead_letter: {kafka: {BROKERS, topic: '@-bad'}}"), "run", "p.yaml")
		p.Says(`"n":4`)
		c.create("@-b", 1)
		_, err := c.admin.UpdatePartitions(c.Context(), 2, c.own("@-a"))
		c.must(err)
		c.awaitPartitions("@-a", 2)
		c.send(append(numbered("@-a", 2, 5, 10), numbered("@-b", 1, 10, 15)...)...)
		rig.Await(c, "all records", func() bool { return len(counts(p.Said())) >= 15 })
		p.Send(syscall.SIGTERM).Exits(0)
		c.once(0, 15, p.Said())
		if letters := c.read("@-bad"); len(letters) != 1 || strings.Contains(p.Said(), "broken") {
			c.Errorf("there are %d letters", len(letters))
		}
	}),

	"meta": func(c *cluster) {
		c.create("@", 2)
		headers := []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b"}, {Key: "a", Value: []byte("2")}}
		c.send(&kgo.Record{Topic: "@", Partition: 1, Key: []byte(`{"id":7}`), Headers: headers}, &kgo.Record{Topic: "@", Partition: 1, Value: []byte("{}")})
		said := c.run(c.project(`
source: {kafka: {BROKERS, topics: '@', key_format: json}}
steps:
  - select:
      id: meta('key').id
      at: meta('topic') || '/' || meta('partition') || '/' || meta('offset')
      headers: meta('headers')
      gone: meta('tombstone')
      recent: year(meta('timestamp')) > 2020`), 0)
		c.has(said, `{"id":7,"at":"@/1/0","headers":{"a":"2","b":null},"gone":true,"recent":true}
{"id":null,"at":"@/1/1","headers":{},"gone":false,"recent":true}`)
	},

	"a bad message is named, dead-lettered and replayed": func(c *cluster) {
		c.create("@", 1)
		c.send(numbered("@", 1, 0, 1)[0], &kgo.Record{Topic: "@", Key: []byte("k"), Value: []byte(`{"n":1`)}, numbered("@", 1, 2, 3)[0])
		const pipeline = "source: {kafka: {BROKERS, topics: '@'}}\nsink: {kafka: {BROKERS, topic: '@-out'}}\nname: '@'\n"
		c.has(c.run(c.project(pipeline), 1), `@/0\x401`)
		if c.committed() != 0 {
			c.Fatalf("the group is at %d", c.committed())
		}
		dir := c.project(pipeline + "dead_letter: {file: {path: bad.json}}")
		c.run(dir, 0)
		letter, err := os.ReadFile(filepath.Join(dir, "bad.json"))
		c.must(err)
		c.must(os.WriteFile(filepath.Join(dir, "mended.json"), []byte(strings.Replace(string(letter), `:1"`, `:1}"`, 1)), 0o666))
		c.run(dir, 0, "--replay", "mended.json")
		out := c.read("@-out")
		if c.once(0, 3, values(out)...); string(out[2].Key) != "k" {
			c.Errorf("the key is %q", out[2].Key)
		}
	},

	"mistakes are named": func(c *cluster) {
		c.create("@-orders", 1)
		c.has(c.run(c.project("source: {kafka: {BROKERS, topics: '@-ordres'}}"), 1), `does not exist; did you mean "@-orders"`)
		c.has(c.run(c.project(inGroup+"sources: {a: {kafka: {BROKERS, topics: a}}, b: {kafka: {BROKERS, topics: [b, a]}}}"), 2), `a group of its own`)
		c.has(c.run(c.project("source: {kafka: {BROKERS, topics: 'a.*'}}"), 2), `goes in pattern`)
		c.has(c.run(c.project("source: {kafka: {BROKERS, topics: a}}\nsink: {kafka: {BROKERS, topic: b}}"), 2), `give the pipeline a name`)
	},

	"check samples, and writes nothing": func(c *cluster) {
		c.create("@", 1)
		c.send(numbered("@", 1, 0, 200)...)
		said := rig.Run(c, c.project("name: '@'\nsource: {kafka: {BROKERS, topics: '@'}}\nsink: {kafka: {BROKERS, topic: '@-out'}}"), 0, "check", "p.yaml", "--connect")
		c.has(said, `progress +the consumer group\n(.*\n)+.*{"n":0}(.*\n)+.*"@-out" does not exist`)
		if _, err := kafka.FindTopic(c.Context(), c.client, c.own("@-out")); err == nil || c.committed() != 0 {
			c.Error("check has changed something")
		}
	},

	"Kafka to a file is exactly once through kills": func(c *cluster) {
		const step = 3000
		c.create("@", 3)
		dir := c.project("source: {kafka: {BROKERS, topics: '@'}}\nsink: {file: {path: out.json}}\ncheckpoint: {interval: 2ms}\nlimits: {memory: 256KiB}")
		out := func() string {
			data, _ := os.ReadFile(filepath.Join(dir, "out.json"))
			return string(data)
		}
		sent := 0
		rig.Kills{Count: 15, Written: func() int { return len(out()) }, Command: func(round int) *exec.Cmd {
			c.send(numbered("@", 3, sent, round*step)...)
			sent = round * step
			return rig.Command(c, dir, "run", "p.yaml", "--until-end")
		}}.Run(c)
		c.once(0, sent, out())
		last := map[int]int{}
		for line := range strings.Lines(out()) {
			var n int
			if _, _ = fmt.Sscanf(line, `{"n":%d}`, &n); n < last[n%3] {
				c.Fatalf("%d is out of its partition's order", n)
			}
			last[n%3] = n
		}
	},
}
