package httpapi_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/broker/httpapi"
	"github.com/weir/weir/internal/kafka"
)

// api is a server in front of a broker, with a topic and group name of the test's own.
type api struct {
	*testing.T
	server    *httpapi.Server
	url, addr string
	client    *kgo.Client
	admin     *kadm.Client
	name      string
	records   string // the path of the topic's records
}

func start(t *testing.T, addr string) api {
	server, err := httpapi.New(httpapi.Config{Client: []kgo.Opt{kgo.SeedBrokers(addr)}})
	must(t, err)
	front := httptest.NewServer(server)
	t.Cleanup(front.Close)
	t.Cleanup(server.Close)
	name := strings.ReplaceAll(t.Name(), "/", ".")
	a := api{T: t, server: server, url: front.URL, addr: addr, name: name, records: "/v1/topics/" + name + "/records"}
	a.client = a.connect()
	a.admin = kadm.NewClient(a.client)
	return a
}

func (a api) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kafka.Connection{Brokers: []string{a.addr}}.Connect(a.Context(), options...)
	must(a.T, err)
	a.Cleanup(client.Close)
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (a api) create(partitions int32, configs map[string]*string) {
	_, err := a.admin.CreateTopic(a.Context(), partitions, 1, configs, a.name)
	must(a.T, err)
	a.await("the topic", func() bool { return a.partitions() == partitions })
}

func (a api) partitions() int32 {
	topic, _ := kafka.FindTopic(a.Context(), a.client, a.name)
	return topic.Partitions
}

func (a api) await(what string, done func() bool) {
	a.Helper()
	giveUp := time.After(time.Minute)
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		select {
		case <-giveUp:
			a.Fatalf("gave up waiting for %s", what)
		case <-tick:
		}
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// try may be called from any goroutine.
func (a api) try(method, path, body string) reply {
	request, _ := http.NewRequestWithContext(a.Context(), method, a.url+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, response.Header, string(text)}
}

func (a api) expect(status int, saying, method, path, body string) reply {
	a.Helper()
	r := a.try(method, path, body)
	if r.status != status || !strings.Contains(r.body, saying) || status != 200 && !json.Valid([]byte(r.body)) {
		a.Fatalf("%s %.200s: got %d %.500s, want %d with %s", method, path, r.status, r.body, status, saying)
	}
	return r
}

type row struct {
	Partition int32
	Offset    int64
	Value     json.RawMessage
}

func values(rows []row) string {
	var all []string
	for _, r := range rows {
		all = append(all, string(r.Value))
	}
	return strings.Join(all, " ")
}

func (a api) reads(query, want, next string) {
	a.Helper()
	r := a.expect(200, "", "GET", a.records+query, "")
	var rows []row
	for line := range strings.Lines(r.body) {
		rows = append(rows, decode[row](a.T, line))
	}
	if got := r.header.Get("Weir-Next-Offset"); values(rows) != want || got != next {
		a.Fatalf("%s: got %.200s and next offset %s, want %s and %s", query, values(rows), got, want, next)
	}
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

// transact writes one record to partition 0 in a transaction of its own.
func (a api) transact(value string, commit kgo.TransactionEndTry) {
	client := a.connect(kgo.TransactionalID(a.name+value), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(a.T, client.BeginTransaction())
	r := &kgo.Record{Topic: a.name, Value: []byte(value)}
	must(a.T, client.ProduceSync(a.Context(), r).FirstErr())
	must(a.T, client.EndTransaction(a.Context(), commit))
	a.await("the marker", func() bool {
		ends, _ := kafka.Latest.Resolve(a.Context(), a.client, a.name)
		return ends[0] > r.Offset+1
	})
}

// suite holds what must be the same in front of any broker.
func suite(t *testing.T, addr string) {
	for name, test := range map[string]func(api){
		"post-and-read": postAndRead, "refusals": refusals, "keys": keysLandWhereJavaPutsThem, "concurrent-posts": concurrentPosts,
		"changed-topic": changedTopic, "transactions": transactions, "waiting-reads": waitingReads,
		"lost-answer": lostAnswer, "latest": joinAtLatest, "rebalance": rebalance, "eviction": eviction, "close": closing,
		"remade-topic": remadeTopic, "keyless": keylessPosts, "compressed": wellCompressed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(start(t, addr))
		})
	}
}

func TestOnWeir(t *testing.T) { suite(t, brokertest.Start(t).Addr) }

func TestPostsAndMembersOutliveARestart(t *testing.T) {
	broker := brokertest.Start(t)
	a := start(t, broker.Addr)
	a.expect(200, "[0]", "POST", a.records, "1")
	c := a.join("")
	c.takes("1")
	c.commit(200)
	broker.Restart()
	a.expect(200, "[1]", "POST", a.records, "2")
	a.reads("", "1 2", "2")
	c.takes("2")
}
