package ordered

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/test/rig"
)

func TestOnTheBuiltInLog(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	testOn(t, b.Addr, b.Stop, b.Restart)
}

func testOn(t *testing.T, addr string, stop, restart func()) {
	run := func(t *testing.T, parallel bool, tests map[string]func(*cluster)) {
		for _, name := range slices.Sorted(maps.Keys(tests)) {
			t.Run(name, func(t *testing.T) {
				if parallel {
					t.Parallel()
				}
				tests[name](&cluster{T: t, addr: addr, stop: stop, restart: restart, name: fmt.Sprint("t", clusters.Add(1))})
			})
		}
	}
	t.Run("steady", func(t *testing.T) { run(t, true, steadyTests) })
	run(t, false, outageTests)
}

var clusters atomic.Int64

// cluster is one test's view of a broker. In its texts, @ stands for its own name.
type cluster struct {
	*testing.T
	addr, name    string
	stop, restart func()
}

func (c *cluster) own(text string) string {
	return strings.NewReplacer("@", c.name, "BROKERS", "brokers: "+c.addr).Replace(text)
}

func (c *cluster) connect(more ...kgo.Opt) *kgo.Client {
	more = append(more, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(16<<10))
	client, err := kafka.Connection{Brokers: []string{c.addr}}.Connect(c.Context(), more...)
	must(c, err)
	c.Cleanup(client.Close)
	return client
}

// create makes a topic with a partition for each list of records.
func (c *cluster) create(topic string, partitions ...[]int) {
	client := c.connect()
	_, err := kadm.NewClient(client).CreateTopic(c.Context(), int32(len(partitions)), 1, nil, c.own(topic))
	must(c, err)
	rig.Await(c, "the topic", func() bool {
		_, ends, err := kafka.Bounds(c.Context(), c.connect(), c.own(topic))
		return err == nil && len(ends) == len(partitions)
	})
	c.send(client, topic, partitions...)
}

func (c *cluster) send(client *kgo.Client, topic string, partitions ...[]int) {
	var records []*kgo.Record
	for partition, numbers := range partitions {
		for _, n := range numbers {
			records = append(records, &kgo.Record{Topic: c.own(topic), Partition: int32(partition), Value: []byte(line(n))})
		}
	}
	must(c, client.ProduceSync(c.Context(), records...).FirstErr())
}

func (c *cluster) start(pipeline string, more ...string) *rig.Process {
	return rig.Start(c, rig.Project(c, c.own(pipeline)), append([]string{"run", "p.yaml"}, more...)...)
}

// prints checks that a live run gives these records without being told that its input ends.
func (c *cluster) prints(p *rig.Process, want ...int) {
	c.Helper()
	rig.Await(c, "the records", func() bool { return strings.Count(p.Said(), `"n":`) >= len(want) })
	p.Send(syscall.SIGTERM).Exits(0)
	holds(c, p.Said(), want...)
}

const threeTopics = `
sources:
  gamma: {kafka: {BROKERS, topics: '@-gamma'}, priority: 1}
  beta: {kafka: {BROKERS, topics: '@-beta'}, priority: 2}
  alpha: {kafka: {BROKERS, topics: '@-alpha'}, priority: 3}
`

const topicAndFile = `
sources:
  first: {kafka: {BROKERS, topics: '@'}, time: ts, priority: 1}
  second: {file: {path: in.json}, time: ts}
`

func (c *cluster) startWithFile(numbers ...int) *rig.Process {
	dir := rig.Project(c, c.own(topicAndFile))
	write(c, dir, "in.json", lines(numbers...))
	return rig.Start(c, dir, "run", "p.yaml")
}

const windows = `
source: {kafka: {BROKERS, topics: '@'}, time: ts, max_out_of_order: 0s, idle: %v}
steps:
  - window: {tumble: 100s, compute: {n: count(*)}}
`

var steadyTests = map[string]func(*cluster){
	"three sources with falling priorities": func(c *cluster) {
		c.create("@-alpha", series(0, 1, 3000))
		c.create("@-beta", series(3000, 1, 100))
		c.create("@-gamma", series(3100, 1, 1))
		c.prints(c.start(threeTopics), series(0, 1, 3101)...)
		p := c.start(threeTopics, "--until-end")
		p.Exits(0)
		holds(c, p.Said(), series(0, 1, 3101)...)
	},

	"a group's first assignment is waited for, also an empty one": func(c *cluster) {
		c.create("@-high", series(0, 1, 100))
		c.create("@-low", series(100, 1, 100))
		c.create("@-out", nil)
		const pipeline = `
name: '@'
sources:
  high: {kafka: {BROKERS, topics: '@-high', group: '@-high'}, priority: 1}
  low: {kafka: {BROKERS, topics: '@-low', group: '@-low%d'}, priority: 0}
sink: {kafka: {BROKERS, topic: '@-out'}}`
		first, out := c.start(fmt.Sprintf(pipeline, 1)), c.start("source: {kafka: {BROKERS, topics: '@-out'}}")
		out.Says(`"n":199,`)
		// The first keeps the one partition of high.
		second := c.start(fmt.Sprintf(pipeline, 2))
		c.prints(out, slices.Concat(series(0, 1, 200), series(100, 1, 100))...)
		second.Send(syscall.SIGTERM).Exits(0)
		first.Send(syscall.SIGTERM).Exits(0)
	},

	"a topic never written to holds nobody": func(c *cluster) {
		c.create("@", nil, nil)
		c.prints(c.startWithFile(1, 2), 1, 2)
	},

	"a topic that ends in markers or an open transaction is at its head": func(c *cluster) {
		c.create("@", nil, nil)
		producer := c.connect(kgo.TransactionalID(c.name))
		for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			must(c, producer.BeginTransaction())
			c.send(producer, "@", []int{10 * i}, []int{10*i + 1})
			must(c, producer.EndTransaction(c.Context(), end))
		}
		rig.Await(c, "the markers", func() bool {
			ends, _ := kafka.Latest.Resolve(c.Context(), producer, c.name)
			return ends[0] == 4 && ends[1] == 4
		})
		must(c, producer.BeginTransaction())
		c.send(producer, "@", []int{20})
		c.prints(c.startWithFile(2, 3), 0, 1, 2, 3)
	},

	"a backlog far past the budget, with one partition far behind": func(c *cluster) {
		const others, each, early = 6, 5000, 30_000
		partitions := [][]int{nil} // silent
		for i := range others {
			partitions = append(partitions, series(early+i, others, each))
		}
		c.create("@", append(partitions, series(0, 1, early))...)
		c.prints(c.start("source: {kafka: {BROKERS, topics: '@'}, time: ts}\nlimits: {memory: 1MiB}"), series(0, 1, early+others*each)...)
	},

	"windows close with one partition silent, and with all": func(c *cluster) {
		c.create("@", []int{0, 1, 2, 100, 101, 200}, nil)
		c.prints(c.start(fmt.Sprintf(windows, 100*time.Millisecond)), 3, 2, 1)
	},
}

var outageTests = map[string]func(*cluster){
	"a broker that is down at the start lets nothing pass": func(c *cluster) {
		c.create("@", []int{0, 2}, []int{1})
		c.stop()
		p := c.startWithFile(3, 4)
		p.Says("trying again")
		c.restart()
		c.prints(p, 0, 1, 2, 3, 4)
	},

	"a partition whose broker is down is not at its head": func(c *cluster) {
		c.create("@", []int{0})
		dir := rig.Project(c, c.own(strings.Replace(topicAndFile, "in.json", "in.json, follow: true", 1)))
		write(c, dir, "in.json", lines(1))
		p := rig.Start(c, dir, "run", "p.yaml", "--admin", "127.0.0.1:0")
		url := p.Says(metrics)
		p.Says(`"n":1,`)
		c.stop()
		rig.Await(c, "the merge to be held", func() bool { return strings.Contains(scrape(c, url), `weir_merge_hold{condition="behind"`) })
		write(c, dir, "in.json", lines(1, 2))
		c.restart()
		c.prints(p, 0, 1, 2)
	},
}
