package http

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	weirhttp "github.com/weir/weir/connector/http"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/internal/port"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/weirtest"
)

func freeAddr(t *testing.T) string {
	addr, err := port.Free()
	must(t, err)
	return addr
}

func awaitListener(t *testing.T, addr string) {
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			must(t, conn.Close())
			return
		}
		if time.Now().After(giveUp) {
			t.Fatal(err)
		}
	}
}

// ask returns "STATUS RETRY-AFTER BODY", or an error's text.
func ask(client *http.Client, method, url string, body io.Reader, header ...string) string {
	request, _ := http.NewRequest(method, url, body)
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Retry-After"), answer)
}

func post(url, body string, header ...string) string {
	return ask(http.DefaultClient, http.MethodPost, url, strings.NewReader(body), header...)
}

// hooks starts a pipeline from webhooks to a sink.
func hooks(t *testing.T, p *weir.Pipeline, config weirhttp.SourceConfig, to *weirtest.Sink[event]) (addr string, run *weirtest.Run) {
	addr = freeAddr(t)
	_, config.Listen, _ = net.SplitHostPort(addr)
	weir.To(weir.From(p, weirhttp.Source(config, json.Of[event]())), to)
	run = weirtest.Start(t, p)
	awaitListener(t, addr)
	return addr, run
}

func gzipped(text string) string {
	data, _ := stream.Compress(nil, []byte(text), stream.Gzip)
	return string(data)
}

func TestBodiesAndRefusals(t *testing.T) {
	var got weirtest.Sink[event]
	addr, _ := hooks(t, weirtest.New(t), weirhttp.SourceConfig{Path: "/in", Token: secret, MaxBody: 4096}, &got)
	url, token := "http://"+addr+"/in", []string{"Authorization", "bearer " + secret}
	for _, c := range []struct{ body, encoding, want string }{
		{`{"n":1}`, "", `200  {"records":1}`},
		{"{\n  \"n\": 2\n}\n", "", `200  {"records":1}`},
		{"\ufeff[{\"n\":3},\n{\"n\":4}]", "", `200  {"records":2}`},
		{gzipped("{\"n\":5}\r\n\r\n{\"n\":6}"), "gzip", `200  {"records":2}`},
		{"[]", "", `200  {"records":0}`},
		{"", "", `200  {"records":0}`},
		{"{\"n\":0}\n{\"n\":\n{\"n\":0}\n", "", `400  {"error":"line 2: `},
		{"[{\"n\":0},\n\n{\"n\":\"text\"}]", "", `400  {"error":"line 3: `},
		{`[{"n":0},`, "", "400 "},
		{gzipped(`{"n":0}`)[:20], "gzip", "400 "},
		{gzipped(`{"n":0}`), "", "add Content-Encoding: gzip"},
		{`{"n":0}`, "br", "415 "},
		{strings.Repeat("{}\n", 2000), "", "413  {\"error\":\"the body is larger than max_body (4.0 KiB)"},
		{gzipped(strings.Repeat("{}\n", 200_000)), "gzip", "413 "},
	} {
		wantIn(t, post(url, c.body, append(token, "Content-Encoding", c.encoding)...), c.want)
	}
	wantIn(t, ask(http.DefaultClient, http.MethodPost, url, io.MultiReader(strings.NewReader(strings.Repeat("{}\n", 2000))), token...), "413 ")
	wantIn(t, post(url, "{}"), "401 ")
	wantIn(t, post(url, "{}", "Authorization", "Bearer "+secret+"x"), "401 ")
	wantIn(t, post(url+"n", "{}", token...), "404 ")
	wantIn(t, ask(http.DefaultClient, http.MethodGet, url, nil, token...), "405 ")
	wantIn(t, post("http://anyone:"+secret+"@"+addr+"/in", `{"n":7}`), "200 ")
	if want := "[{0 1} {0 2} {0 3} {0 4} {0 5} {0 6} {0 7}]"; fmt.Sprint(got.Records()) != want {
		t.Fatalf("got %v", got.Records())
	}
}

func TestAnswerWaitsForTheSinkWhileOthersGet429And503(t *testing.T) {
	writing, release := make(chan struct{}), make(chan struct{})
	got := weirtest.Sink[event]{BeforeWrite: func(context.Context, []event) error {
		close(writing)
		<-release
		return nil
	}}
	p := weirtest.New(t)
	p.Memory = 1 << 20
	addr, run := hooks(t, p, weirhttp.SourceConfig{}, &got)
	url, first := "http://"+addr, make(chan string, 1)
	wantIn(t, post(url, "{}", "Sec-Fetch-Site", "cross-site"), "403 ")
	go func() { first <- post(url, `{"n":1}`+strings.Repeat(" ", 2<<20)) }()
	<-writing
	wantIn(t, post(url, "{}"), "429 1 ")
	stopped := make(chan error)
	go func() { stopped <- run.Stop() }()
	answer := "429"
	for strings.HasPrefix(answer, "429") {
		answer = post(url, "{}")
	}
	if wantIn(t, answer, "503 1 "); len(first) > 0 {
		t.Fatalf("the sink has not written, but the answer is %s", <-first)
	}
	close(release)
	wantIn(t, <-first, "200 ")
	if must(t, <-stopped); len(got.Records()) != 1 {
		t.Fatalf("got %v", got.Records())
	}
}

func TestRecordsThatStopTheRunGet503(t *testing.T) {
	addr, run := hooks(t, weirtest.New(t), weirhttp.SourceConfig{}, &weirtest.Sink[event]{BeforeWrite: func(context.Context, []event) error { return io.ErrClosedPipe }})
	wantIn(t, post("http://"+addr, "{}"), "503 1 ")
	wantIn(t, fmt.Sprint(run.Wait()), "closed pipe")
}

func TestTLS(t *testing.T) {
	donor, dir := httptest.NewTLSServer(nil), t.TempDir()
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	for name, block := range map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		must(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	addr, _ := hooks(t, weirtest.New(t), weirhttp.SourceConfig{TLS: &weirhttp.TLS{Cert: "cert", Key: "key"}, Dir: dir}, new(weirtest.Sink[event]))
	wantIn(t, ask(donor.Client(), http.MethodPut, "https://"+addr, strings.NewReader("{}")), "200 ")
	wantIn(t, rig.Run(t, project(t, 1, "url: https://"+addr), 1, "run", "p.yaml"), "SSL_CERT_FILE")
}

func TestOnlyListedHeadersAreKept(t *testing.T) {
	addr := freeAddr(t)
	dir := rig.Project(t, "source: {http: {listen: '"+addr+"', headers: [X-Event], token: "+secret+`}}
steps:
  - set:
      headers: meta('headers')
      share: 6 // n
sink: {file: {path: out.json}}`+letters)
	wantIn(t, rig.Run(t, dir, 0, "check", "--connect", "p.yaml"), "webhooks on "+addr, "at least once")
	cmd := rig.Command(t, dir, "run", "p.yaml")
	must(t, cmd.Start())
	awaitListener(t, addr)
	wantIn(t, post("http://"+addr, `[{"n":2},{"n":0}]`, "x-event", "push", "Authorization", "Bearer "+secret), "200 ")
	wantIn(t, read(t, dir, "out.json"), "X-Event", "push", `"share":3`)
	if bad := read(t, dir, "bad.json"); !strings.Contains(bad, "X-Event") || strings.Contains(bad, "Authorization") {
		t.Error(bad)
	}
	wantIn(t, rig.Run(t, dir, 1, "check", "--connect", "p.yaml"), "address already in use")
	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, cmd.Wait())
}

func TestEveryWebhookThatWasAnsweredSurvivesSIGKILLs(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	dir := rig.Project(t, "source: {http: {listen: '"+addr+"'}}\nsinks: {a: {file: {path: out.json}}, b: {file: {path: rolled/, roll: {size: 4KiB}}}}")
	answered, done := make(chan string), make(chan struct{})
	var senders sync.WaitGroup
	for user := range 16 {
		senders.Go(func() {
			for n := 0; ; n++ {
				body, to := fmt.Sprintf(`{"user":%d,"n":%d}`+"\n", user, n), answered
				var pause <-chan time.Time
				if !strings.HasPrefix(post("http://"+addr, body), "200") {
					to, pause = nil, time.After(10*time.Millisecond)
				}
				select {
				case to <- body:
				case <-pause:
				case <-done:
					return
				}
			}
		})
	}
	var safe []string
	random := rand.New(rand.NewPCG(1, 0))
	for range 30 {
		cmd := rig.Command(t, dir, "run", "p.yaml")
		var said bytes.Buffer
		cmd.Stderr = &said
		must(t, cmd.Start())
		exited := make(chan error, 1)
		go func() { exited <- cmd.Wait() }()
		for left := 17 + random.IntN(32); left > 0; left-- {
			select {
			case body := <-answered:
				safe = append(safe, body)
			case err := <-exited:
				t.Fatalf("%v: %s", err, &said)
			}
		}
		time.AfterFunc(time.Duration(random.IntN(3)*random.IntN(30))*time.Millisecond, func() { _ = cmd.Process.Kill() })
		if err := <-exited; cmd.ProcessState.Exited() {
			t.Fatalf("%v: %s", err, &said)
		}
	}
	close(done)
	senders.Wait()
	rig.Run(t, dir, 0, "run", "p.yaml", "--until-end")
	names, _ := filepath.Glob(filepath.Join(dir, "rolled", "part_*.ndjson"))
	var rolled string
	for _, name := range names {
		rolled += read(t, name, "")
	}
	grown := read(t, dir, "out.json")
	for _, body := range safe {
		if !strings.Contains(grown, body) || !strings.Contains(rolled, body) {
			t.Fatalf("%s was answered, and is lost", body)
		}
	}
	t.Logf("%d webhooks were answered", len(safe))
}
