package broker

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/broker/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func try(t *testing.T, c Config) (*Node, error) {
	if c.Log = slog.New(slog.NewTextHandler(t.Output(), nil)); c.Dir == "" {
		c.Dir = t.TempDir()
	}
	if c.Listen == "" {
		c.Listen = ":0"
	}
	n, err := Start(t.Context(), c)
	if err == nil {
		t.Cleanup(func() { must(t, n.Close()) })
	}
	return n, err
}

func start(t *testing.T, c Config) *Node {
	t.Helper()
	n, err := try(t, c)
	must(t, err)
	return n
}

func connect(t *testing.T, n *Node, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(n.Addr), kgo.RequestRetries(0))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// produce sends a batch to partition 0, with no retry, and returns the answer's error.
func produce(t *testing.T, n *Node, topic string, records []byte) error {
	t.Helper()
	r := &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: n.handler.Replicas.View().Topic(topic).ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}}
	answer, err := r.RequestWith(t.Context(), connect(t, n))
	must(t, err)
	return kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode)
}

func oneRecord(value string) batch.Batch {
	return batch.Build(batch.NoProducer, []batch.Record{{Value: []byte(value)}})
}

func createTopic(t *testing.T, n *Node, name string) error {
	_, err := kadm.NewClient(connect(t, n)).CreateTopic(t.Context(), 1, 1, nil, name)
	return err
}

func TestTLSAndSCRAMAndTheToken(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate
	issuer.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(issuer.Certificate())
	n := start(t, Config{
		TLS: &tls.Config{Certificates: issuer.TLS.Certificates}, Users: map[string]string{"a=,b": "pass wörd"}, HTTP: ":0", Token: "token",
	})
	right := scram.Auth{User: "a=,b", Pass: "pass wörd"}
	for name, c := range map[string]struct {
		opts []kgo.Opt
		in   bool
	}{
		"SHA-256":        {[]kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(right.AsSha256Mechanism())}, true},
		"SHA-512":        {[]kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(right.AsSha512Mechanism())}, true},
		"wrong password": {[]kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: right.User, Pass: "x"}.AsSha256Mechanism())}, false},
		"unknown user":   {[]kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: "x", Pass: right.Pass}.AsSha256Mechanism())}, false},
		"PLAIN":          {[]kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(plain.Auth{User: right.User, Pass: right.Pass}.AsMechanism())}, false},
		"no SASL":        {[]kgo.Opt{kgo.DialTLSConfig(trust)}, false},
		"no TLS":         {[]kgo.Opt{kgo.SASL(right.AsSha256Mechanism())}, false},
	} {
		if _, err := kadm.NewClient(connect(t, n, c.opts...)).ListTopics(t.Context()); (err == nil) != c.in {
			t.Errorf("%s: %v", name, err)
		}
	}

	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	manual, err := os.ReadFile("../../docs/log.md")
	must(t, err)
	for _, c := range []struct {
		path, token string
		status      int
	}{{"/v1/topics", "token", 200}, {"/v1/topics", "wrong", 401}, {"/metrics", "token", 200}, {"/metrics", "", 401}, {"/readyz", "", 200}} {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+c.path, nil)
		r.Header.Set("Authorization", "Bearer "+c.token)
		answer, err := web.Do(r)
		must(t, err)
		body, err := io.ReadAll(answer.Body)
		if must(t, errors.Join(err, answer.Body.Close())); answer.StatusCode != c.status {
			t.Errorf("%+v: %s", c, answer.Status)
		}
		for line := range strings.Lines(string(body)) {
			if fields := strings.Fields(line); strings.HasPrefix(line, "# TYPE weir_") && !strings.Contains(string(manual), "`"+fields[2]+"`") {
				t.Errorf("%s is not in the manual", fields[2])
			}
		}
	}
}

// The addresses are refused before they are bound.
func TestOpenDoorsNeedAFlag(t *testing.T) {
	for _, c := range []Config{{Listen: "0.0.0.0:0"}, {HTTP: "0.0.0.0:0"}, {HTTP: ":0", Users: map[string]string{"a": "b"}}} {
		c.Dir = filepath.Join(t.TempDir(), "data")
		if _, err := try(t, c); !errors.Is(err, ErrUnsafe) {
			t.Errorf("%+v: %v", c, err)
		}
		if _, err := os.Stat(c.Dir); err == nil {
			t.Error("the data directory was made")
		}
	}
}

func TestBadClientsHarmNoOthers(t *testing.T) {
	n := start(t, Config{})
	must(t, createTopic(t, n, "t"))
	for _, frame := range []string{"\xff\xff\xff\xff\x00\x00", "GET / HTTP/1.1\r\n\r\n", "\x00\x00\x00\x0a\x7f\x7f\x00\x00\x00\x00\x00\x00\x00\x00"} {
		c, err := net.Dial("tcp", n.Addr)
		must(t, err)
		_, err = io.WriteString(c, frame)
		must(t, err)
		if answer, _ := io.ReadAll(c); len(answer) > 0 {
			t.Errorf("%q was answered with %q", frame, answer)
		}
		must(t, c.Close())
	}
	wrong := oneRecord("a")
	binary.BigEndian.PutUint32(wrong[17:], 1)
	if err := produce(t, n, "t", wrong); !errors.Is(err, kerr.CorruptMessage) {
		t.Errorf("a wrong CRC: %v", err)
	}
	must(t, produce(t, n, "t", oneRecord("a")))
}

func TestConnectionLimit(t *testing.T) {
	n := start(t, Config{MaxConnections: 1})
	must(t, connect(t, n).Ping(t.Context()))
	if err := connect(t, n).Ping(t.Context()); err == nil {
		t.Error("a second client got in")
	}
}

func TestTopicNamesStayInTheDataDirectory(t *testing.T) {
	n := start(t, Config{})
	for _, name := range []string{"..", ".", "../x", "a/b", `a\b`, "", "a\n", "é", strings.Repeat("a", 250)} {
		if err := createTopic(t, n, name); !errors.Is(err, kerr.InvalidTopicException) {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"...", strings.Repeat("a", 249)} {
		must(t, createTopic(t, n, name))
		must(t, produce(t, n, name, oneRecord("a")))
	}
}

func TestDataDirectoryIsGuarded(t *testing.T) {
	dir := t.TempDir()
	refused := func(c Config, saying string) {
		t.Helper()
		c.Dir = dir
		if _, err := try(t, c); err == nil || !strings.Contains(err.Error(), saying) {
			t.Errorf("got %v, want %q", err, saying)
		}
	}
	n := start(t, Config{Dir: dir})
	for _, name := range []string{"kept", "deleted"} {
		must(t, createTopic(t, n, name))
		must(t, produce(t, n, name, oneRecord("a")))
	}
	folders := func() []string {
		found, _ := filepath.Glob(filepath.Join(dir, topicsDir, "*"))
		return found
	}
	before := folders()
	_, err := kadm.NewClient(connect(t, n)).DeleteTopic(t.Context(), "deleted")
	must(t, err)
	refused(Config{}, "in use by another node")
	must(t, n.Close())
	refused(Config{NodeID: 2}, "belongs to node 0")

	// A deletion that was cut short is finished, and nothing else is removed.
	must(t, errors.Join(os.Mkdir(before[0], 0o777), os.Mkdir(filepath.Join(dir, topicsDir, "mine"), 0o777)))
	must(t, start(t, Config{Dir: dir}).Close())
	if after := folders(); len(after) != 2 || after[0] != before[1] {
		t.Errorf("there are %v", after)
	}

	must(t, os.RemoveAll(filepath.Join(dir, controllerDir)))
	refused(Config{}, "it is missing, although the node has topics")
	must(t, os.WriteFile(filepath.Join(dir, identityFile), []byte(`{"version":1}`), 0o666))
	refused(Config{}, "damaged")
}

func TestDamageTakesOnlyItsPartitionDown(t *testing.T) {
	dir := t.TempDir()
	n := start(t, Config{Dir: dir})
	for _, name := range []string{"damaged", "sound"} {
		must(t, createTopic(t, n, name))
		must(t, errors.Join(produce(t, n, name, oneRecord("first")), produce(t, n, name, oneRecord("second"))))
	}
	must(t, n.Close())
	segments, _ := filepath.Glob(filepath.Join(dir, topicsDir, "damaged-*", "0", "*.log"))
	data, err := os.ReadFile(segments[0])
	must(t, errors.Join(err, os.WriteFile(segments[0], []byte(strings.Replace(string(data), "first", "firsT", 1)), 0o666)))

	n = start(t, Config{Dir: dir})
	for name, want := range map[string]error{"damaged": kerr.CorruptMessage, "sound": nil} {
		r, part := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		part.PartitionMaxBytes = 1 << 20
		r.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: n.handler.Replicas.View().Topic(name).ID, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
		answer, err := r.RequestWith(t.Context(), connect(t, n))
		must(t, err)
		if p := answer.Topics[0].Partitions[0]; !errors.Is(kerr.ErrorForCode(p.ErrorCode), want) || (len(p.RecordBatches) > 0) != (want == nil) {
			t.Errorf("%s: error %d with %d bytes", name, p.ErrorCode, len(p.RecordBatches))
		}
	}
}

func TestRepeatsDoNotMultiplyWork(t *testing.T) {
	n := start(t, Config{})
	must(t, createTopic(t, n, "t"))
	name := strings.Repeat("g", 30_000)
	commit := func(times int) error {
		r := &kmsg.OffsetCommitRequest{Version: 9, Group: name, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "t", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, times)},
		}}
		return kerr.ErrorForCode(n.handler.Groups.OffsetCommit(t.Context(), r).Topics[0].Partitions[0].ErrorCode)
	}
	if must(t, commit(1)); !errors.Is(commit(1000), kerr.InvalidCommitOffsetSize) {
		t.Error("a commit of 30 MB was taken")
	}
	asked := kmsg.OffsetFetchRequestGroup{Group: name, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: make([]int32, 9)}}}
	offsets := n.handler.Groups.OffsetFetch(t.Context(), &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{asked, asked}})
	groups := n.handler.Groups.DescribeGroups(t.Context(), &kmsg.DescribeGroupsRequest{Groups: []string{name, name}})
	if len(offsets.Groups) != 1 || len(offsets.Groups[0].Topics[0].Partitions) != 1 || len(groups.Groups) != 1 {
		t.Error("a repeat was answered")
	}
}

func TestTransactionAddsARequestsPartitionsTogether(t *testing.T) {
	n := start(t, Config{Partitions: 100})
	client := connect(t, n, kgo.TransactionalID("id"), kgo.AllowAutoTopicCreation(), kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	must(t, client.BeginTransaction())
	send := func(count int) {
		for range count {
			client.Produce(t.Context(), &kgo.Record{Topic: "t"}, nil)
		}
		must(t, client.Flush(t.Context()))
	}
	send(1) // so that the client knows the topic, and puts the rest into one request
	send(100)
	must(t, client.EndTransaction(t.Context(), kgo.TryCommit))
	var saved, written int64
	n.handler.Replicas.View().Each(func(topic *replica.Topic, _ int32, log *storage.Log) {
		if topic.Name == "t" {
			written += log.Offsets().LastStable
		} else {
			saved += log.Offsets().End
		}
	})
	if saved > 10 || written != 201 {
		t.Errorf("%d records of the coordinator's, for %d records and markers", saved, written)
	}
}
