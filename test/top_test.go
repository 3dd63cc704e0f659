package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/monitor"
	"github.com/weir/weir/test/rig"
)

// slowService answers each request after a delay.
func slowService(t *testing.T, delay time.Duration) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // so that the server notices when the client has gone
		select {
		case <-time.After(delay):
			fmt.Fprint(w, "1")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// watched starts a pipeline with some files beside it, and returns its admin address.
func watched(t *testing.T, pipeline string, files map[string]string) string {
	dir := rig.Project(t, pipeline)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	return rig.Start(t, dir, "run", "p.yaml", "--admin", ":0").Says(`127\.0\.0\.1:\d+`)
}

func report(t *testing.T, addr string) (r monitor.Report) {
	response, err := http.Get("http://" + addr + "/console/api/pipeline")
	must(t, err)
	must(t, json.NewDecoder(response.Body).Decode(&r))
	must(t, response.Body.Close())
	return r
}

func TestTopNamesTheTrueCause(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	rig.Run(t, "", 0, "topic", "create", "clicks", "--partitions", "3", "--brokers", broker.Addr)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer client.Close()
	for _, partition := range []int32{0, 2} {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "clicks", Partition: partition, Value: []byte(`{"k":1}`)}).FirstErr())
	}
	var skewed strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&skewed, `{"user":"%s"}`+"\n", []string{"<b>ada", fmt.Sprint(i % 50)}[i%4/3])
	}
	slow, never := slowService(t, 50*time.Millisecond), slowService(t, time.Hour)
	cases := []struct {
		pipeline string
		want     monitor.Bottleneck
		addr     string
	}{
		{pipeline: `
source: {generate: {kind: orders}}
limits: {memory: 1MiB}
sinks:
  quick: {file: {path: out.json}}
  api: {http: {url: "` + slow + `", batch: 10, concurrency: 1}}`,
			want: monitor.Bottleneck{Cause: monitor.SlowSink, Node: "api", Text: `The sink api \(.*\) is slow`}},
		{pipeline: `
source: {file: {path: in.json}}
steps: [http: {url: "` + slow + `", order_key: user}]
sink: {file: {path: out.json}}`,
			want: monitor.Bottleneck{Cause: monitor.HotKey, Node: "http", Key: `"<b>ada"`, Text: `The key "<b>ada" is hot in http`}},
		{pipeline: `
sources:
  recent: {file: {path: in.json}, priority: 1}
  archive: {s3: {url: "s3://bucket/old/", endpoint: "` + never + `", region: us-east-1, access_key_id: a, secret_access_key: b}}
sink: {file: {path: out.json}}`,
			want: monitor.Bottleneck{Cause: monitor.NotListed, Node: "archive", Text: `The source archive .* has not yet said which lanes it has`}},
		{pipeline: `
source: {kafka: {brokers: "` + broker.Addr + `", topics: clicks}, idle: 1h}
steps: [window: {key: k, tumble: 1s, compute: {n: count(*)}}]
sink: {file: {path: out.json}}`,
			want: monitor.Bottleneck{Cause: monitor.SilentLane, Node: "source", Lane: "clicks/1", Text: `Lane clicks/1 is silent and holds the watermark`}},
		{pipeline: `
sources: {orders: {file: {path: in.json}}}
sinks: {orders: {http: {url: "` + newService(t, http.StatusServiceUnavailable).url + `", concurrency: 1}}}`,
			want: monitor.Bottleneck{Cause: monitor.Failing, Node: "orders", Text: `STUCK since .* The sink orders .* is being retried: .*503`}},
	}
	for i, c := range cases {
		cases[i].addr = watched(t, c.pipeline, map[string]string{"in.json": skewed.String()})
	}
	for _, c := range cases {
		var got monitor.Bottleneck
		t.Run(string(c.want.Cause), func(t *testing.T) {
			defer func() { t.Logf("%+v", got) }()
			rig.Await(t, "the cause", func() bool {
				got = report(t, c.addr).Bottleneck
				return got.Cause == c.want.Cause && got.Node == c.want.Node && got.Lane == c.want.Lane && got.Key == c.want.Key &&
					regexp.MustCompile(c.want.Text+`(?s:.*)\n> `+c.want.Node+` `).MatchString(rig.Run(t, "", 0, "top", c.addr))
			})
			awaitPage(t, "http://"+c.addr+"/metrics", fmt.Sprintf(`^weir_bottleneck{cause=%q,pipeline="p",step=%q`, c.want.Cause, c.want.Node))
		})
	}
}

func TestTopSaysThatTheStateCannotBeReached(t *testing.T) {
	t.Parallel()
	hangsUp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, hangsUp.Close()) }()
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			_ = conn.Close()
		}
	}()
	addr := watched(t, `
name: p
source: {generate: {kind: orders}}
state: {kafka: {brokers: "`+hangsUp.Addr().String()+`"}}`, nil)
	rig.Await(t, "the cause", func() bool {
		b := report(t, addr).Bottleneck
		return b.Cause == monitor.Failing && b.Stuck && strings.Contains(b.Text, hangsUp.Addr().String())
	})
}

func TestTheGraphHasTheStepsOfTheFile(t *testing.T) {
	t.Parallel()
	addr := watched(t, `
sources:
  orders: {generate: {kind: orders, rate: 200}, time: now(), max_out_of_order: 0s}
  names: {file: {path: names.json}}
steps:
  - window: {key: status, tumble: 100ms, compute: {more: count(*) + 1000}}
  - join: {with: names, match: {status: status}}
  - top: {n: 1, by: more}
sink: {file: {path: out.json}}`, map[string]string{"names.json": `{"status":"paid"}`})
	for node, want := range map[string]string{"window": `"more":1\d\d\d}`, "join": `"names":{"status":"paid"}}`, "top": `"rank":1}`} {
		if got := rig.Run(t, "", 0, "tap", node, "--admin", addr, "--count", "1"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s gives %s", node, got)
		}
	}
	rig.Await(t, "the graph", func() bool { return len(report(t, addr).Nodes) > 0 })
	var got string
	for _, n := range report(t, addr).Nodes {
		got += fmt.Sprint(n.Name, n.From, " ")
	}
	if got != "orders[] names[] sources.orders.time[orders] sources.names.time[names] window[sources.orders.time] join[window sources.names.time] top[join] sink[top] " {
		t.Error(got)
	}
}

func TestTapAndTheReportShowRecordsAsTheyAre(t *testing.T) {
	t.Parallel()
	addr := watched(t, `
source: {generate: {kind: orders, rate: 200}}
steps:
  - select:
      big: 9007199254740993
      text: "'<i>' || chr(155) || chr(8238)"
  - name: broken
    set:
      n: 1 // (big - big)
sink: {file: {path: out.json}}
dead_letter: {file: {path: bad.json}}`, nil)
	const record = `{"big":9007199254740993,"text":"<i>\u009b\u202e"}` + "\n"
	if got := rig.Run(t, "", 0, "tap", "select", "--admin", addr, "--count", "3"); got != strings.Repeat(record, 3) {
		t.Errorf("tap printed %q", got)
	}
	for _, c := range []struct {
		code       int
		args, says string
	}{
		{0, "tap dead_letter --count 1 --json", `"position":".*\\"step\\":\\"broken\\"`},
		{1, "tap selcet", `did you mean "select"`},
		{2, "tap --rate 101", "from 1 to 100"},
		{2, "top p.yaml", "HOST:PORT"},
	} {
		if got := rig.Run(t, "", c.code, append(strings.Fields(c.args), "--admin", addr)...); !regexp.MustCompile(c.says).MatchString(got) {
			t.Errorf("%s: %s", c.args, got)
		}
	}
	rig.Await(t, "bad records", func() bool { return len(report(t, addr).BadRecords) == 20 })
	if got := rig.Run(t, "", 0, "top", addr); !regexp.MustCompile(`(?m)^\d.* broken .*division by zero`).MatchString(got) {
		t.Errorf("top printed %s", got)
	}
}
