package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/rig"
)

// service answers with a status that the test sets, and counts distinct idempotency keys.
type service struct {
	url          string
	status, keys atomic.Int64
}

func newService(t *testing.T, status int64) *service {
	s, seen := new(service), new(sync.Map)
	s.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, had := seen.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !had {
			s.keys.Add(1)
		}
		w.WriteHeader(int(s.status.Load()))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func TestOtherRecordsAtTheSameOffsetsHaveOtherIdempotencyKeys(t *testing.T) {
	t.Parallel()
	s := newService(t, http.StatusBadRequest)
	rest := "\nsteps: [explode: {field: n}, http: {url: '" + s.url + "'}]\nsink: {file: {path: out.json}}\ndead_letter: {file: {path: bad.json}}"
	expect := func(what string, keys int64) {
		t.Helper()
		if got := s.keys.Load(); got != keys {
			t.Fatalf("%s: %d keys so far, want %d", what, got, keys)
		}
	}
	dir := rig.Project(t, "source: {file: {path: in.json}}"+rest)
	for _, contents := range []string{`{"n":[1,1]}`, `{"n":[22,22]}`} {
		must(t, os.WriteFile(filepath.Join(dir, "in.json"), []byte(contents+"\n"), 0o666))
		rig.Run(t, dir, 0, "run", "p.yaml")
	}
	expect("a file that was replaced", 4)
	rig.Run(t, dir, 0, "run", "p.yaml", "--replay", "bad.json")
	expect("dead letters", 8)

	dir = rig.Project(t, "source: {file: {path: '-'}}"+rest)
	for range 2 {
		cmd := rig.Command(t, dir, "run", "p.yaml")
		cmd.Stdin = strings.NewReader(`{"n":[1]}`)
		must(t, cmd.Run())
	}
	expect("standard input", 10)
}

func produce(t *testing.T, addr string, records ...*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation())
	must(t, err)
	defer client.Close()
	must(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func TestUnfinishedRecordKeepsItsMessage(t *testing.T) {
	t.Parallel()
	s, addr := newService(t, http.StatusServiceUnavailable), brokertest.Start(t).Addr
	produce(t, addr, &kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte("{}"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}})
	dir := rig.Project(t, fmt.Sprintf(`
source: {kafka: {brokers: ['%s'], topics: [in]}}
steps: [http: {url: '%s'}, select: [key: "meta('key')", headers: "meta('headers')"]]
state: {dir: state}
checkpoint: {drain_timeout: 3s}`, addr, s.url))
	run := rig.Start(t, dir, "run", "p.yaml")
	run.Says("trying again")
	run.Send(syscall.SIGTERM).Exits(0)
	run.Says("unfinished 1")
	s.status.Store(http.StatusOK)
	if said := rig.Run(t, dir, 0, "run", "p.yaml", "--until-end"); !strings.Contains(said, `{"key":"k","headers":{"h":"v"}}`) || s.keys.Load() != 1 {
		t.Errorf("%d keys, and %s", s.keys.Load(), said)
	}
}

func TestWebhooksThroughAnAsyncStepAreSavedEvenIfTheyAreOnlyPrinted(t *testing.T) {
	t.Parallel()
	dir := rig.Project(t, "source: {http: {listen: 8080}}\nsteps: [http: {url: 'http://127.0.0.1/'}]")
	if said := rig.Run(t, dir, 0, "check", "p.yaml"); !strings.Contains(said, ".weir") {
		t.Error(said)
	}
}

func TestTombstoneRemovesATablesRow(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t).Addr
	row := func(topic, key, value string) *kgo.Record {
		r := &kgo.Record{Topic: topic, Key: []byte(key)}
		if value != "" {
			r.Value = []byte(value)
		}
		return r
	}
	produce(t, addr, row("plain", "1", `{"id":1,"v":"a"}`), row("plain", "2", `{"id":2,"v":"b"}`), row("plain", "1", ""), row("plain", "2", `{"id":2,"v":"c"}`),
		row("keyed", `{"id":1}`, `{"id":1,"v":"d"}`), row("keyed", `{"id":2}`, `{"id":2,"v":"e"}`), row("keyed", `{"id":2}`, ""))
	dir := rig.Project(t, fmt.Sprintf(`
sources:
  orders: {file: {path: in.json}}
  plain: {kafka: {brokers: ['%s'], topics: [plain]}}
  keyed: {kafka: {brokers: ['%[1]s'], topics: [keyed], key_format: json}}
steps:
  - join: {with: plain, match: {n: id}, type: left}
  - join: {with: keyed, match: {n: id}, type: left}
  - select: [n, p: plain.v, k: keyed.v]`, addr))
	must(t, os.WriteFile(filepath.Join(dir, "in.json"), []byte("{\"n\":1}\n{\"n\":2}\n"), 0o666))
	if said := rig.Run(t, dir, 0, "run", "p.yaml", "--until-end"); !strings.Contains(said, `{"n":1,"p":null,"k":"d"}`+"\n"+`{"n":2,"p":"c","k":null}`) {
		t.Error(said)
	}
}
