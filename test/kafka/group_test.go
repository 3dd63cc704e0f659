package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/test/rig"
)

type number struct{ N int }

// member is a pipeline in the test's group.
type member struct {
	*weir.Pipeline
	stop func() error
}

func (c *cluster) join(memory int64, write func(context.Context, []number) error) member {
	p := weir.New(c.name)
	p.Log, p.Memory, p.CheckpointInterval = slog.New(slog.NewTextHandler(c.Output(), nil)), memory, 20*time.Millisecond
	config := kafka.SourceConfig{Cluster: kafka.Cluster{Brokers: []string{c.addr}}, Topics: []string{c.name}, SessionTimeout: 6 * time.Second}
	weir.To(weir.From(p, kafka.Source(config, json.Of[number]())), connector.SinkFunc("test", write))
	ctx, cancel := context.WithCancel(c.Context())
	result := make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	m := member{p, sync.OnceValue(func() error { cancel(); return <-result })}
	c.Cleanup(func() { _ = m.stop() })
	return m
}

type tally struct {
	mu   sync.Mutex
	seen map[int]int
}

func (t *tally) write(_ context.Context, records []number) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen = map[int]int{}
	}
	for _, r := range records {
		t.seen[r.N]++
	}
	return nil
}

func (t *tally) count() (distinct, all int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.seen {
		all += n
	}
	return len(t.seen), all
}

// watchCommits fails the test if the group's offsets ever move back.
func (c *cluster) watchCommits() {
	var watching sync.WaitGroup
	c.Cleanup(watching.Wait)
	watching.Go(func() {
		for highest, tick := int64(0), time.Tick(10*time.Millisecond); c.Context().Err() == nil; <-tick {
			if now := c.committed(); now > 0 && now < highest {
				c.Errorf("the offsets moved back from %d to %d", highest, now)
			} else {
				highest = max(highest, now)
			}
		}
	})
}

var groupTests = map[string]func(*cluster){
	"clean rebalances repeat nothing, and a member may get nothing": func(c *cluster) {
		c.create("@", 2)
		c.watchCommits()
		var got tally
		var members []member
		sent := 0
		traffic := func() {
			c.send(numbered("@", 2, sent, sent+2000)...)
			sent += 2000
		}
		for _, shares := range [][]int{{2}, {1, 1}, {0, 1, 1}} {
			members = append(members, c.join(0, got.write))
			traffic()
			c.awaitShares(shares...)
			traffic()
		}
		for _, m := range members {
			rig.Await(c, "the first listing", func() bool { return m.Status().Sources[0].Listed })
		}
		for i, shares := range [][]int{{1, 1}, {2}} {
			c.must(members[i].stop())
			traffic()
			c.awaitShares(shares...)
		}
		rig.Await(c, "all commits", func() bool { return c.committed() == int64(sent) })
		if distinct, all := got.count(); distinct != sent || all != sent {
			c.Errorf("of %d records, %d came, %d times", sent, distinct, all)
		}
	},

	"a revoke during a write that hangs": func(c *cluster) {
		c.create("@", 2)
		c.watchCommits()
		c.send(numbered("@", 2, 0, 1000)...)
		var got tally
		writing, resume := make(chan struct{}, 100), make(chan struct{})
		slow := c.join(0, func(ctx context.Context, records []number) error {
			writing <- struct{}{}
			select {
			case <-resume:
				return got.write(ctx, records)
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		<-writing
		c.join(0, got.write)
		c.awaitShares(1, 1)
		c.send(numbered("@", 2, 1000, 2000)...)
		rig.Await(c, "the other member's half", func() bool { return c.committed() == 1000 })
		close(resume)
		rig.Await(c, "all commits", func() bool { return c.committed() == 2000 })
		if distinct, _ := got.count(); distinct != 2000 {
			c.Errorf("%d records came", distinct)
		}
		c.must(slow.stop())
	},

	"a backlog and a stalled sink stay in the budget and in the group": func(c *cluster) {
		const memory, records = 2 << 20, 40_000
		c.create("@", 4)
		var backlog []*kgo.Record
		for n := range records {
			backlog = append(backlog, &kgo.Record{Topic: c.name, Partition: int32(n % 4), Value: fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n, strings.Repeat(rand.Text(), 20))})
		}
		c.must(c.connect(kgo.ProducerBatchMaxBytes(32<<10)).ProduceSync(c.Context(), backlog...).FirstErr())
		var got tally
		resume := make(chan struct{})
		m := c.join(memory, func(ctx context.Context, records []number) error {
			select {
			case <-resume:
			case <-ctx.Done():
			}
			return got.write(ctx, records)
		})
		c.awaitShares(4)
		before, _ := c.admin.DescribeGroups(c.Context(), c.name)
		rig.Await(c, "a batch older than the session", func() bool {
			s := m.Status()
			if s.BudgetUsed > memory*3/2 {
				c.Fatalf("%d bytes are in use", s.BudgetUsed)
			}
			return s.Sources[0].OldestPending > 7*time.Second
		})
		after, _ := c.admin.DescribeGroups(c.Context(), c.name)
		if was, is := before[c.name].Members, after[c.name].Members; len(is) != 1 || was[0].MemberID != is[0].MemberID {
			c.Fatalf("the members were %v, and are %v", was, is)
		}
		if lag := m.Status().Sources[0].Lag; lag < records*3/4 {
			c.Errorf("the lag is only %d", lag)
		}
		close(resume)
		rig.Await(c, "all commits", func() bool { return c.committed() == records })
		if _, all := got.count(); all != records {
			c.Errorf("%d records came", all)
		}
	},

	"none is missing after kills, freezes and rebalances": func(c *cluster) {
		c.create("@", 6)
		c.create("@-out", 2)
		c.watchCommits()
		dir := c.project("name: '@'\nsource: {kafka: {BROKERS, topics: '@', session_timeout: 6s}}\nsink: {kafka: {BROKERS, topic: '@-out'}}\ncheckpoint: {interval: 200ms}")
		sent := 0
		traffic := func() {
			c.send(numbered("@", 6, sent, sent+6000)...)
			sent += 6000
		}
		start := func() *rig.Process { defer traffic(); return rig.Start(c, dir, "run", "p.yaml") }
		killed, frozen, steady := start(), start(), start()
		c.awaitShares(2, 2, 2)
		c.has(rig.Run(c, dir, 1, "reset", "p.yaml", "--yes"), "stop them first")
		traffic()
		killed.Send(syscall.SIGKILL)
		frozen.Send(syscall.SIGSTOP)
		traffic()
		c.awaitShares(6)
		traffic()
		rig.Await(c, "all commits", func() bool { return c.committed() == int64(sent) })
		frozen.Send(syscall.SIGCONT).Says("has dropped this process")
		traffic()
		c.awaitShares(3, 3)
		traffic()
		// This one ends once the others have read their share too.
		c.run(dir, 0)
		steady.Send(syscall.SIGTERM).Exits(0)
		frozen.Send(syscall.SIGTERM).Exits(0)
		if got := len(counts(values(c.read("@-out"))...)); got != sent || c.committed() != int64(sent) {
			c.Errorf("of %d records, %d came and %d are committed", sent, got, c.committed())
		}
	},
}
