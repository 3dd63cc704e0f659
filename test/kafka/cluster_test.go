// Package kafka tests the Kafka connectors, on the built-in log and on Apache Kafka.
package kafka

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestOnTheBuiltInLog(t *testing.T) {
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
				c := &cluster{T: t, addr: addr, stop: stop, restart: restart, name: fmt.Sprint("t", numbers.Add(1))}
				c.client = c.connect()
				c.admin = kadm.NewClient(c.client)
				tests[name](c)
			})
		}
	}
	t.Run("steady", func(t *testing.T) {
		run(t, true, sourceTests)
		run(t, true, groupTests)
		run(t, true, sinkTests)
		run(t, true, formatTests)
	})
	run(t, false, outageTests)
}

var numbers atomic.Int64

// cluster is one test's view of a broker. In its texts, @ stands for its own name.
type cluster struct {
	*testing.T
	addr, name    string
	stop, restart func()
	client        *kgo.Client
	admin         *kadm.Client
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) own(text string) string {
	return strings.NewReplacer("@", c.name, "BROKERS", "brokers: "+c.addr).Replace(text)
}

func (c *cluster) connect(more ...kgo.Opt) *kgo.Client {
	client, err := kafka.Connection{Brokers: []string{c.addr}}.Connect(c.Context(), append(more, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

// create takes settings as name=value.
func (c *cluster) create(topic string, partitions int32, settings ...string) {
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := c.admin.CreateTopic(c.Context(), partitions, 1, configs, c.own(topic))
	c.must(err)
	c.awaitPartitions(topic, partitions)
}

func (c *cluster) awaitPartitions(topic string, n int32) {
	rig.Await(c, "the topic", func() bool {
		_, ends, err := kafka.Bounds(c.Context(), c.connect(), c.own(topic))
		return err == nil && len(ends) == int(n)
	})
}

func (c *cluster) send(records ...*kgo.Record) {
	c.Helper()
	client := c.connect()
	for _, r := range records {
		r.Topic = c.own(r.Topic)
	}
	c.must(client.ProduceSync(c.Context(), records...).FirstErr())
	client.Close()
}

// numbered returns {"n":from} up to before {"n":to}, spread over partitions.
func numbered(topic string, partitions, from, to int) (records []*kgo.Record) {
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % partitions), Key: fmt.Append(nil, n%10), Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
}

// read returns a topic's committed records, partition by partition.
func (c *cluster) read(name string) (all []*kgo.Record) {
	c.Helper()
	rig.Await(c, "the records of "+name, func() bool {
		topic, err := kafka.FindTopic(c.Context(), c.client, c.own(name))
		all = nil
		for partition := range topic.Partitions {
			for offset, more := int64(0), err == nil; more; {
				var records []*kgo.Record
				records, offset, err = kafka.Read(c.Context(), c.client, topic, partition, offset, 1<<30, 0)
				all, more = append(all, records...), err == nil && len(records) > 0
			}
		}
		return err == nil
	})
	return all
}

func (c *cluster) project(pipeline string) string { return rig.Project(c, c.own(pipeline)) }

// run runs to the end, and returns what was printed.
func (c *cluster) run(dir string, code int, more ...string) string {
	c.Helper()
	return rig.Run(c, dir, code, append([]string{"run", "p.yaml", "--until-end"}, more...)...)
}

func (c *cluster) has(text, pattern string) {
	c.Helper()
	if !regexp.MustCompile(c.own(pattern)).MatchString(text) {
		c.Fatalf("no %s in:\n%.3000s", pattern, text)
	}
}

// counts returns how often each n is in the texts.
func counts(texts ...string) map[int]int {
	seen := map[int]int{}
	for _, match := range regexp.MustCompile(`"n":(\d+)`).FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		var n int
		_, _ = fmt.Sscan(match[1], &n)
		seen[n]++
	}
	return seen
}

func values(records []*kgo.Record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}

// once checks that the texts have each n from from up to before to, and nothing else.
func (c *cluster) once(from, to int, texts ...string) {
	c.Helper()
	seen := counts(texts...)
	for n := from; n < to; n++ {
		if seen[n] != 1 {
			c.Fatalf("%d is there %d times, of %d distinct ones, in:\n%.1000s", n, seen[n], len(seen), strings.Join(texts, "\n"))
		}
	}
	if len(seen) != to-from {
		c.Fatalf("there are %d records, and not %d", len(seen), to-from)
	}
}

// committed returns the sum of the offsets of the test's group.
func (c *cluster) committed() (sum int64) {
	offsets, _ := kafka.Committed(c.Context(), c.client, c.name)
	for _, topic := range offsets {
		for _, offset := range topic {
			sum += offset
		}
	}
	return sum
}

// awaitShares waits until the group is stable, with these numbers of partitions.
func (c *cluster) awaitShares(want ...int) {
	c.Helper()
	rig.Await(c, fmt.Sprint("shares of ", want), func() bool {
		group, _ := kafka.FindGroup(c.Context(), c.client, c.name)
		var got []int
		for _, m := range group.Members {
			got = append(got, len(m.Partitions[c.name]))
		}
		slices.Sort(got)
		return group.State == "Stable" && slices.Equal(got, want)
	})
}
