package test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/broker"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/internal/port"
	"github.com/weir/weir/test/rig"
)

// load is clients that go on through a broker's troubles, and what they were told.
type load struct {
	t    *testing.T
	addr string
	// steps has a tick for each acknowledged round of the plain producer, and of the others.
	steps [3]chan struct{}

	acked     map[string]string // a record's place, by its value
	outcomes  map[string]bool   // whether a transaction was committed, if its producer was told
	committed int64             // the last offset that was acknowledged
}

func (l *load) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(l.addr), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0),
		kgo.WithContext(l.t.Context()), // or else a test that fails waits for its records forever
		kgo.AlwaysRetryEOF(),           // a broker may die between taking a connection and answering on it
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }))...)
	if err != nil {
		l.t.Error(err)
	}
	return client
}

func (l *load) step(i int) {
	select {
	case l.steps[i] <- struct{}{}:
	default:
	}
}

func (l *load) produce(stop context.Context) {
	client := l.client(kgo.DefaultProduceTopic("plain"), kgo.MaxBufferedRecords(40), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for n := 0; stop.Err() == nil; n++ {
		client.Produce(l.t.Context(), kgo.StringRecord(fmt.Sprint(n, strings.Repeat(" ", n%300))), func(r *kgo.Record, err error) {
			if err != nil {
				l.t.Errorf("record %d: %v", n, err)
				return
			}
			l.acked[string(r.Value)] = fmt.Sprint(r.Partition, "@", r.Offset)
			l.step(0)
		})
	}
	_ = client.Flush(l.t.Context())
}

const inTransaction = 4

// transact starts a new client after any error, as an application would.
func (l *load) transact(stop context.Context) {
	for n := 0; ; {
		client := l.client(kgo.DefaultProduceTopic("transactions"), kgo.TransactionalID("id"))
		for ; client.BeginTransaction() == nil; n++ {
			name, commit := fmt.Sprint(n), n%3 > 0
			var records []*kgo.Record
			for range inTransaction {
				records = append(records, kgo.StringRecord(name))
			}
			if client.ProduceSync(l.t.Context(), records...).FirstErr() != nil {
				l.outcomes[name] = false
				break
			}
			if client.EndTransaction(l.t.Context(), kgo.TransactionEndTry(commit)) != nil {
				break
			}
			l.outcomes[name] = commit
			if l.step(1); stop.Err() != nil {
				client.Close()
				return
			}
		}
		client.Close()
		if n++; l.t.Context().Err() != nil {
			return
		}
	}
}

// commit checks, before each commit, that the last one is still there.
func (l *load) commit(stop context.Context) {
	admin := kadm.NewClient(l.client())
	defer admin.Close()
	for n := int64(1); stop.Err() == nil; n++ {
		if fetched, err := admin.FetchOffsets(l.t.Context(), "group"); err == nil {
			if got, _ := fetched.Lookup("plain", 0); got.At < l.committed {
				l.t.Errorf("the group is at %d, after %d was acknowledged", got.At, l.committed)
			}
		}
		var offsets kadm.Offsets
		offsets.AddOffset("plain", 0, n, -1)
		if admin.CommitAllOffsets(l.t.Context(), "group", offsets) == nil {
			l.committed = n
			l.step(2)
		}
	}
}

// readAll calls each for every committed record of a topic.
func (l *load) readAll(topic string, each func(*kgo.Record)) {
	client := l.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(l.t.Context(), topic)
	must(l.t, err)
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	for left := len(ends[topic]); left > 0; {
		fetches := client.PollFetches(ctx)
		must(l.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				each(r)
			}
			if r.Offset+1 == ends[topic][r.Partition].Offset {
				left--
			}
		}
	}
}

// survives runs the load, and calls trouble again and again, each time after every
// client has got on.
func survives(t *testing.T, addr string, rounds int, trouble func()) {
	l := &load{t: t, addr: addr, acked: map[string]string{}, outcomes: map[string]bool{}}
	admin := kadm.NewClient(l.client())
	defer admin.Close()
	made, err := admin.CreateTopics(t.Context(), 3, 1, map[string]*string{"segment.bytes": new("1048576")}, "plain", "transactions")
	must(t, err)
	must(t, made.Error())
	var clients sync.WaitGroup
	stop, cancel := context.WithCancel(t.Context())
	t.Cleanup(clients.Wait)
	for i, client := range []func(context.Context){l.produce, l.transact, l.commit} {
		l.steps[i] = make(chan struct{})
		clients.Go(func() { client(stop) })
	}
	for round := 0; ; round++ {
		for i, step := range l.steps {
			for range 2 {
				select {
				case <-step:
				case <-time.After(time.Minute):
					t.Fatalf("client %d is stuck after round %d", i, round)
				}
			}
		}
		if round == rounds {
			break
		}
		trouble()
	}
	cancel()
	clients.Wait()

	t.Logf("%d records, %d transactions and %d commits were acknowledged", len(l.acked), len(l.outcomes), l.committed)
	l.readAll("plain", func(r *kgo.Record) {
		if place := l.acked[string(r.Value)]; place != fmt.Sprint(r.Partition, "@", r.Offset) {
			t.Fatalf("%.9q is at %d@%d, and was acknowledged at %q", r.Value, r.Partition, r.Offset, place)
		}
		delete(l.acked, string(r.Value))
	})
	if len(l.acked) > 0 {
		t.Errorf("%d acknowledged records are lost", len(l.acked))
	}
	seen := map[string]int{}
	l.readAll("transactions", func(r *kgo.Record) { seen[string(r.Value)]++ })
	for name, n := range seen {
		if committed, told := l.outcomes[name]; n != inTransaction || told && !committed {
			t.Errorf("transaction %s shows %d records; committed: %v", name, n, committed)
		}
	}
	for name, committed := range l.outcomes {
		if committed && seen[name] == 0 {
			t.Errorf("transaction %s is lost", name)
		}
	}
}

// startServe returns weir serve, once it is ready, and its address.
func startServe(t *testing.T, dir string, args ...string) (*exec.Cmd, string) {
	cmd := rig.Command(t, dir, append([]string{"serve", "--http", "off"}, args...)...)
	pipe, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	said := ""
	for lines := bufio.NewScanner(pipe); lines.Scan(); said += lines.Text() {
		if ready := regexp.MustCompile(`^ready: Kafka at ([\d.:]+)`).FindStringSubmatch(lines.Text()); ready != nil {
			go func() { _, _ = io.Copy(io.Discard, pipe) }()
			return cmd, ready[1]
		}
	}
	t.Fatalf("%v: %s", cmd.Wait(), said)
	return nil, ""
}

func TestPromise9LogSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, addr := startServe(t, dir, "--listen", freeAddr(t))
	t.Cleanup(func() { _ = cmd.Wait() })
	survives(t, addr, 20, func() {
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		cmd, _ = startServe(t, dir, "--listen", addr, "--clean-interval", "10ms")
	})
}

// faultyNode is a node whose disk fails when it is told to.
type faultyNode struct {
	*broker.Node
	files  *crashfs.FS
	room   atomic.Int64 // how many more writes succeed
	failed chan struct{}
}

func (n *faultyNode) start(t *testing.T, addr string) {
	n.room.Store(1 << 40)
	port.Await(addr)
	node, err := broker.Start(disk.With(t.Context(), n.files.Before(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || op.Kind == errorfs.OpFileClose || n.room.Add(-1) >= 0 {
			return nil
		}
		select {
		case n.failed <- struct{}{}:
		default:
		}
		return syscall.ENOSPC
	})), broker.Config{Dir: "/data", Listen: addr, CleanInterval: 10 * time.Millisecond, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	n.Node = node
}

func freeAddr(t *testing.T) string {
	addr, err := port.Free()
	must(t, err)
	return addr
}

func newFaultyNode(t *testing.T) *faultyNode {
	n := &faultyNode{files: crashfs.New(), failed: make(chan struct{})}
	n.start(t, freeAddr(t))
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func TestPromise9LogSurvivesPowerCuts(t *testing.T) {
	t.Parallel()
	n, random := newFaultyNode(t), rand.New(rand.NewPCG(1, 0))
	survives(t, n.Addr, 20, func() {
		n.room.Store(random.Int64N(40))
		<-n.failed
		_ = n.Close() // nothing reaches the disk any more
		n.files = n.files.Crash(50*random.IntN(3), random)
		n.start(t, n.Addr)
	})
}

func TestPromise9LogGoesOnAfterAFullDisk(t *testing.T) {
	t.Parallel()
	n, random := newFaultyNode(t), rand.New(rand.NewPCG(2, 0))
	survives(t, n.Addr, 20, func() {
		n.room.Store(random.Int64N(40))
		for range 1 + random.IntN(5) {
			<-n.failed
		}
		n.room.Store(1 << 40)
	})
}
