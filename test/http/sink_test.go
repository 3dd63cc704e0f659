// Package http tests the http connector, from Go and with the weir command.
package http

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	weirhttp "github.com/weir/weir/connector/http"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const secret = "hunter2hunter2"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) || strings.Contains(text, secret) {
			t.Fatalf("want %q, and no secret, in:\n%s", part, text)
		}
	}
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

// server keeps the requests that it has taken, as "METHOD URL BODY".
type server struct {
	*httptest.Server
	connections atomic.Int64

	mu    sync.Mutex
	taken []string
}

// newServer takes a request unless refuse returns a status.
func newServer(t *testing.T, refuse func(w http.ResponseWriter, r *http.Request, body string) int) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if refuse != nil {
			if status := refuse(w, r, string(body)); status != 0 {
				w.WriteHeader(status)
				fmt.Fprint(w, "no: ", r.URL, r.Header["Authorization"])
				return
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.taken = append(s.taken, strings.TrimSpace(fmt.Sprint(r.Method, " ", r.RequestURI, " ", string(body))))
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *server) take() (taken []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, s.taken = s.taken, nil
	return taken
}

func (s *server) want(t *testing.T, requests ...string) {
	t.Helper()
	if got := s.take(); !slices.Equal(got, requests) {
		t.Fatalf("got %q; want %q", got, requests)
	}
}

// project sends the records {"n":1} up to {"n":count}, in a batch each.
func project(t *testing.T, count int, sink string) string {
	dir := rig.Project(t, "source: {file: {path: '*.in', format: json}}\nsink:\n  http:\n    "+sink+"\n")
	for n := 1; n <= count; n++ {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".in")), fmt.Appendf(nil, `{"n":%d}`, n), 0o666))
	}
	return dir
}

const letters = "\ndead_letter: {file: {path: bad.json}}"

func TestRequestsAreMadeFromRecords(t *testing.T) {
	s := newServer(t, func(_ http.ResponseWriter, r *http.Request, _ string) int {
		if user, password, _ := r.BasicAuth(); user != "me" || password != secret || r.Header.Get("X-Literal") != "{n}" {
			return http.StatusForbidden
		}
		return 0
	})
	base := "headers: {X-Literal: '{n}'}\n    url: " + strings.Replace(s.URL, "//", "//me:"+secret+"@", 1)
	for sink, want := range map[string][]string{
		"": {`POST / {"n":1}`, `POST / {"n":2}`, `POST / {"n":3}`},
		"/{n || '/'}?a={n * 2}\n    method: DELETE":   {"DELETE /1%2F?a=2", "DELETE /2%2F?a=4", "DELETE /3%2F?a=6"},
		"\n    batch: 2\n    body: n + 1":             {"POST / [2,3]", "POST / [4]"},
		"/{n // 2}\n    batch: 9\n    format: ndjson": {`POST /0 {"n":1}`, "POST /1 {\"n\":2}\n{\"n\":3}"},
	} {
		dir := project(t, 3, base+sink+"\ncheckpoint: {interval: 1h}")
		wantIn(t, rig.Run(t, dir, 0, "check", "--connect", "p.yaml"), "no request was sent")
		before := s.connections.Load()
		wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "3")
		if s.want(t, want...); s.connections.Load() != before+1 {
			t.Errorf("%d connections were made", s.connections.Load()-before)
		}
	}
}

func TestGuiltyRecordsOfABatchAreFound(t *testing.T) {
	s := newServer(t, func(_ http.ResponseWriter, _ *http.Request, body string) int {
		if strings.ContainsAny(body, "37") {
			return http.StatusUnprocessableEntity
		}
		return 0
	})
	sink := fmt.Sprintf("{url: '%s/%s', batch: 8, body: n, headers: {Authorization: Bearer x%[2]s}}\ncheckpoint: {interval: 1h}", s.URL, secret)
	dir := project(t, 8, sink+letters)
	rig.Run(t, dir, 0, "run", "p.yaml")
	s.want(t, "POST /"+secret+" [1,2]", "POST /"+secret+" [4]", "POST /"+secret+" [5,6]", "POST /"+secret+" [8]")
	bad := read(t, dir, "bad.json")
	if wantIn(t, bad, `"record":{"n":3}`, `"record":{"n":7}`, "7.in:1", "422 Unprocessable Entity", "no: /***"); strings.Count(bad, "\n") != 2 {
		t.Fatal(bad)
	}
	wantIn(t, rig.Run(t, project(t, 8, sink), 1, "run", "p.yaml"), "3.in:1", "422", "add a dead_letter")
}

func TestTransientErrorsAreRetriedInOrder(t *testing.T) {
	var requests atomic.Int64
	s := newServer(t, func(w http.ResponseWriter, r *http.Request, _ string) int {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "0.2")
			return http.StatusTooManyRequests
		case 2:
			panic(http.ErrAbortHandler)
		case 4:
			<-r.Context().Done()
			return http.StatusGatewayTimeout
		}
		return 0
	})
	said := rig.Run(t, project(t, 2, "{url: '"+s.URL+"/?key="+secret+"', timeout: 1s}"), 0, "run", "p.yaml")
	wantIn(t, said, "429 Too Many Requests, and asks for a pause of 200ms", "no answer within the timeout of 1s")
	s.want(t, "POST /?key="+secret+` {"n":1}`, "POST /?key="+secret+` {"n":2}`)
}

func TestRetriesRunOut(t *testing.T) {
	var requests atomic.Int64
	s := newServer(t, func(http.ResponseWriter, *http.Request, string) int { requests.Add(1); return http.StatusBadGateway })
	dir := project(t, 2, "{url: '"+s.URL+"', retries: 1, batch: 2}\ncheckpoint: {interval: 1h}"+letters)
	rig.Run(t, dir, 0, "run", "p.yaml")
	if bad := read(t, dir, "bad.json"); strings.Count(bad, "502 Bad Gateway, and no retries are left") != 2 || requests.Load() != 2 {
		t.Fatalf("after %d requests: %s", requests.Load(), bad)
	}
}

func TestRedirectsStayWithTheServerAndKeepTheBody(t *testing.T) {
	other := newServer(t, nil)
	s := newServer(t, func(w http.ResponseWriter, r *http.Request, _ string) int {
		w.Header().Set("Location", r.URL.Query().Get("to"))
		return map[string]int{"/keep": http.StatusTemporaryRedirect, "/get": http.StatusFound}[r.URL.Path]
	})
	run := func(code int, path string) string {
		return rig.Run(t, project(t, 1, "{url: '"+s.URL+path+"', headers: {X-Key: "+secret+"}}"+letters), code, "run", "p.yaml")
	}
	run(0, "/keep?to=/new")
	s.want(t, `POST /new {"n":1}`)
	wantIn(t, run(1, "/keep?to="+other.URL+"/"+secret), "with a redirect to "+other.URL)
	wantIn(t, run(1, "/get?to=/new"), "302 Found")
	if s.want(t); other.connections.Load() != 0 {
		t.Fatal("the other server was reached")
	}
}

func Test401OnTheSecondOfThreeBatches(t *testing.T) {
	var mended atomic.Bool
	s := newServer(t, func(_ http.ResponseWriter, _ *http.Request, body string) int {
		if body == `{"n":2}` && !mended.Load() {
			return http.StatusUnauthorized
		}
		return 0
	})
	dir := project(t, 3, "url: "+s.URL+"\ncheckpoint: {interval: 1ms}"+letters)
	wantIn(t, rig.Run(t, dir, 1, "run", "p.yaml"), "401 Unauthorized; check the credentials")
	s.want(t, `POST / {"n":1}`)
	mended.Store(true)
	rig.Run(t, dir, 0, "run", "p.yaml")
	wantIn(t, fmt.Sprint(s.take()), `POST / {"n":2} POST / {"n":3}]`)
}

func TestSinkDownAtSIGTERM(t *testing.T) {
	var mended atomic.Bool
	s := newServer(t, func(http.ResponseWriter, *http.Request, string) int {
		if !mended.Load() {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	dir := project(t, 2, "url: "+s.URL+"\ncheckpoint: {drain_timeout: 300ms}")
	cmd := rig.Command(t, dir, "run", "p.yaml")
	said, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	terminate := sync.OnceFunc(func() { must(t, cmd.Process.Signal(syscall.SIGTERM)) })
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if strings.Contains(lines.Text(), "trying again") {
			terminate()
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatal(err)
	}
	mended.Store(true)
	rig.Run(t, dir, 0, "run", "p.yaml")
	s.want(t, `POST / {"n":1}`, `POST / {"n":2}`)
}

type event struct {
	User int `json:"user"`
	N    int `json:"n"`
}

func TestStructsKeepTheirKeysOrderSideBySide(t *testing.T) {
	// The first request is held until another has come, which takes concurrency.
	var requests atomic.Int64
	second := make(chan struct{})
	s := newServer(t, func(http.ResponseWriter, *http.Request, string) int {
		switch requests.Add(1) {
		case 1:
			<-second
		case 2:
			close(second)
		}
		return 0
	})
	in := new(weirtest.Source[event])
	for n := range 400 {
		in.Send("0", event{n % 20, n})
	}
	in.End()
	p, user := weirtest.New(t), connector.By(func(e event) record.Value { return record.Int(int64(e.User)) })
	weir.To(weir.From(p, in), weirhttp.Sink(weirhttp.SinkConfig{Requests: weirhttp.Requests{URL: s.URL + "/{user}"}}, weirhttp.Param("user", user), weirhttp.OrderKey(user)))
	must(t, p.Run(t.Context()))
	taken, seen := s.take(), map[int]int{}
	for _, request := range taken {
		var e event
		parts := strings.Fields(request)
		if must(t, json.Unmarshal([]byte(parts[2]), &e)); parts[1] != fmt.Sprint("/", e.User) || e.N != e.User+20*seen[e.User] {
			t.Fatalf("%s is out of place", request)
		}
		seen[e.User]++
	}
	if len(taken) != 400 {
		t.Fatalf("got %d requests", len(taken))
	}
}

func TestAnswersAreQuotedWithoutPartsOfSecrets(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "unknown key "+secret, http.StatusBadRequest)
	}))
	defer s.Close()
	for _, more := range []string{"/bot1:" + secret, "\n    headers: {Cookie: 'id=" + secret + "; a=b'}", "\n    headers: {Authorization: 'Token token=\"" + secret + "\"'}"} {
		dir := project(t, 1, "url: "+s.URL+more+letters)
		rig.Run(t, dir, 0, "run", "p.yaml")
		wantIn(t, read(t, dir, "bad.json"), "unknown key ***")
	}
}
