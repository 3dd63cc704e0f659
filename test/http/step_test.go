package http

import (
	"compress/gzip"
	"fmt"
	"io"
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

	"github.com/weir/weir/test/rig"
)

// lookups writes a pipeline with an http step from records to out.json and bad.json.
func lookups(t *testing.T, keys string, records ...string) string {
	dir := rig.Project(t, "source: {file: {path: in.json}}\nsteps:\n  - http:\n      "+strings.ReplaceAll(keys, "\n", "\n      ")+
		"\nsink: {file: {path: out.json}}\ndead_letter: {file: {path: bad.json}}\ncheckpoint: {interval: 20ms, drain_timeout: 2s}\n")
	must(t, os.WriteFile(filepath.Join(dir, "in.json"), []byte(strings.Join(records, "\n")+"\n"), 0o666))
	return dir
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func numbers(count int, format string) (records []string) {
	for n := range count {
		records = append(records, fmt.Sprintf(format, n))
	}
	return records
}

func wantLines(t *testing.T, text string, want ...string) {
	t.Helper()
	if got := strings.Split(strings.TrimSpace(text), "\n"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("got\n%s\nwant, in any order,\n%s", text, strings.Join(want, "\n"))
	}
}

func TestStepGivesEachRecordItsOwnAnswer(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, r.URL.Path[1:])
	})
	dir := lookups(t, "url: "+url+"/{n}\ninto: a\nconcurrency: 4", numbers(300, `{"n":%d}`)...)
	rig.Run(t, dir, 0, "run", "p.yaml")
	wantLines(t, read(t, dir, "out.json"), numbers(300, `{"n":%d,"a":%[1]d}`)...)
}

func TestStepReadsEachKindOfAnswer(t *testing.T) {
	t.Parallel()
	const json, exact = "application/json", `{"big":123456789012345678901234567890,"price":1.10,"in":[{"e":1e400}]}`
	answers := map[string]struct{ kind, body, want string }{
		"exact":      {json + "; charset=utf-8", exact + "\n", exact},
		"zipped":     {json, exact, exact},
		"cut":        {json, exact, exact},
		"unframed":   {json, exact, exact},
		"scalar":     {"application/problem+json", "\ufeff42", "42"},
		"unlabelled": {"text/plain", ` [1, 2]`, "[1,2]"},
		"text":       {"text/plain", "00501", `"00501"`},
		"bracket":    {"text/plain", "[ok] done", `"[ok] done"`},
		"binary":     {"image/png", "\x89PNG", `"iVBORw=="`},
		"empty":      {json, "", "null"},
		"missing":    {json, `{"error":1}`, "null"},
		"broken":     {json, `{"a":`, `goes wrong at byte 6`},
		"twice":      {json, `{} {}`, `goes wrong at byte 4`},
		"large":      {"text/plain", strings.Repeat("x", 1025), "larger than 1.0 KiB; raise max_response"},
		"zipped big": {"text/plain", strings.Repeat("x", 100_000), "larger than 1.0 KiB; raise max_response"},
		"zipped cut": {json, exact, exact},
		"not zipped": {json, "{}", "does not decompress"},
		"zipped no":  {"text/plain", "no " + secret, `400 Bad Request: \"no ***\"`},
		"refused":    {"text/plain", "no " + secret, `400 Bad Request: \"no ***\"`},
	}
	bad := []string{"broken", "twice", "large", "zipped big", "refused", "not zipped", "zipped no"}
	for _, header := range []string{"", ", Accept-Encoding: gzip"} {
		var tried sync.Map
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			name := r.URL.Path[1:]
			a := answers[name]
			w.Header().Set("Content-Type", a.kind)
			switch _, again := tried.LoadOrStore(name, true); {
			case name == "missing":
				w.WriteHeader(http.StatusNotFound)
			case name == "refused":
				w.WriteHeader(http.StatusBadRequest)
			case strings.HasPrefix(name, "zipped"):
				var zipped strings.Builder
				z := gzip.NewWriter(&zipped)
				fmt.Fprint(z, a.body)
				_ = z.Close()
				a.body = zipped.String()
				w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
				w.Header().Set("Content-Length", fmt.Sprint(len(a.body)))
				if name == "zipped no" {
					w.WriteHeader(http.StatusBadRequest)
				} else if name == "zipped cut" && !again {
					a.body = a.body[:20]
				}
			case name == "not zipped":
				w.Header().Set("Content-Encoding", "gzip")
			case name == "cut" && !again:
				w.Header().Set("Content-Length", fmt.Sprint(len(a.body)))
				a.body = a.body[:9]
			case name == "unframed" && !again:
				w.Header().Set("Transfer-Encoding", "identity")
				a.body = a.body[:9]
			}
			fmt.Fprint(w, a.body)
		})
		var records, want []string
		for name, a := range answers {
			if records = append(records, fmt.Sprintf(`{"k":%q}`, name)); !slices.Contains(bad, name) {
				want = append(want, fmt.Sprintf(`{"k":%q,"a":{"b":%s}}`, name, a.want))
			}
		}
		dir := lookups(t, "url: "+url+"/{k}\ninto: a.b\nnot_found: allow\nretries: 1\nmax_response: 1KiB\nheaders: {X-Key: "+secret+header+"}", append(records, `{"k":"uncalled","a":1}`)...)
		wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "rejected 8")
		wantLines(t, read(t, dir, "out.json"), want...)
		for letter := range strings.Lines(read(t, dir, "bad.json")) {
			_, name, _ := strings.Cut(letter, `{"k":"`)
			name, _, _ = strings.Cut(name, `"`)
			wantIn(t, letter, answers[name].want)
		}
		if _, called := tried.Load("uncalled"); called {
			t.Error("a record without room for its answer made a call")
		}
		wantIn(t, read(t, dir, "bad.json"), "into: a is of type integer")
	}
}

func TestStepKeepsEachKeysOrderThroughRetriesOnFewConnections(t *testing.T) {
	t.Parallel()
	const keys, count = 8, 200
	var mu sync.Mutex
	next, tokens, together := map[int]int{}, map[string]int{}, make(chan struct{})
	s := newServer(t, func(w http.ResponseWriter, r *http.Request, body string) int {
		var n int
		_, _ = fmt.Sscanf(body, `{"id":%d}`, &n)
		mu.Lock()
		token := r.Header.Get("Idempotency-Key")
		owner, again := tokens[token]
		if tokens[token] = n; again && owner != n || n/keys != next[n%keys] || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s %s came at turn %d, with %v", r.Method, body, next[n%keys], r.Header)
		}
		if !again && len(tokens) == keys {
			close(together)
		}
		mu.Unlock()
		if <-together; n%70 == 9 && !again {
			w.Header().Set("Retry-After", "0.01")
			return http.StatusTooManyRequests
		}
		mu.Lock()
		defer mu.Unlock()
		next[n%keys]++
		return 0
	})
	records := numbers(count, `{"n":%d}`)
	dir := lookups(t, "url: "+s.URL+"\nbody: \"{'id': n}\"\norder_key: n % 8\nconcurrency: 8\nmax_queued: 64KiB", records...)
	wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "asks for a pause")
	out := read(t, dir, "out.json")
	wantLines(t, out, records...)
	for n := keys; n < count; n++ {
		if strings.Index(out, records[n]) < strings.Index(out, records[n-keys]) {
			t.Fatalf("%d overtook its key in:\n%s", n, out)
		}
	}
	if made := s.connections.Load(); made > 2*keys {
		t.Errorf("%d connections for %d calls at once", made, keys)
	}
}

func TestStepCachesEqualCallsButNoFailure(t *testing.T) {
	t.Parallel()
	for cache, want := range map[string]int64{"": 40 + 1, "\ncache: 1h": 4 + 1} {
		var calls atomic.Int64
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if calls.Add(1) == 1 || r.Header.Get("Idempotency-Key") != "mine" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprintf(w, `[%s,%s]`, r.URL.Path[1:], body)
		})
		dir := lookups(t, "url: "+url+"/{n % 2}\nbody: n % 4 < 2\ninto: a\nretries: 1\nheaders: {idempotency-key: mine}"+cache, numbers(40, `{"n":%d}`)...)
		rig.Run(t, dir, 0, "run", "p.yaml")
		var lines []string
		for n := range 40 {
			lines = append(lines, fmt.Sprintf(`{"n":%d,"a":[%d,%t]}`, n, n%2, n%4 < 2))
		}
		if wantLines(t, read(t, dir, "out.json"), lines...); calls.Load() != want {
			t.Errorf("%d calls with %q; want %d", calls.Load(), cache, want)
		}
	}
}

func TestStepSortsFailuresAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var status int
		switch _, _ = fmt.Sscan(r.URL.Query().Get("n"), &status); status {
		case 0:
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case 1:
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, "NOT-HTTP", r.RequestURI, "\r\n\r\n")
			_ = conn.Close()
		case http.StatusSeeOther:
			http.Redirect(w, r, "/?n=200", status)
		case http.StatusOK:
			fmt.Fprint(w, r.Method)
		default:
			w.WriteHeader(status)
			fmt.Fprint(w, r.Method, " ", r.URL, r.Header["Authorization"])
		}
	})
	keys := "url: " + strings.Replace(url, "//", "//me:"+secret+"@", 1) + "/" + secret + "?n={n}&key=" + secret + "\nheaders: {Authorization: Bearer " + secret + "}\nmethod: PUT\ninto: a\n"
	dir := lookups(t, keys+"retries: 0\ntimeout: 1s", `{"n":0}`, `{"n":1}`, `{"n":303}`, `{"n":404}`, `{"n":500}`)
	wantIn(t, rig.Run(t, dir, 0, "check", "p.yaml"), "PUT "+url+" into a, 64 at once, in any order")
	wantIn(t, rig.Run(t, dir, 0, "check", "p.yaml", "--json"), url)
	wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "rejected 4")
	wantIn(t, read(t, dir, "bad.json"), "timeout of 1s", "NOT-HTTP", "set not_found: allow", "answered 500")
	wantIn(t, read(t, dir, "out.json"), `{"n":303,"a":"GET"}`)
	wantIn(t, rig.Run(t, lookups(t, keys, `{"n":401}`), 1, "run", "p.yaml"), "401 Unauthorized; check the credentials")
}

func TestStepReissuesACallWithItsKeyToAChangedURL(t *testing.T) {
	t.Parallel()
	tokens := make(chan string, 9)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/0") {
			tokens <- r.Header.Get("Idempotency-Key")
		}
		if r.URL.Path == "/old/0" {
			<-r.Context().Done()
		}
		fmt.Fprint(w, r.URL.Path)
	})
	dir := lookups(t, "url: "+url+"/old/{n}\ninto: a", `{"n":0}`, `{"n":1}`)
	p := rig.Start(t, dir, "run", "p.yaml")
	first := <-tokens
	rig.Await(t, "the other record", func() bool {
		out, _ := os.ReadFile(filepath.Join(dir, "out.json"))
		return len(out) > 0
	})
	p.Send(syscall.SIGTERM).Exits(0)
	must(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(strings.Replace(read(t, dir, "p.yaml"), "/old/", "/new/", 1)), 0o666))
	rig.Run(t, dir, 0, "run", "p.yaml")
	wantLines(t, read(t, dir, "out.json"), `{"n":0,"a":"/new/0"}`, `{"n":1,"a":"/old/1"}`)
	if second := <-tokens; first == "" || second != first {
		t.Errorf("the keys were %q and %q", first, second)
	}
}

func TestCheckMakesFewCallsAndOnlySafeOnes(t *testing.T) {
	t.Parallel()
	s := newServer(t, func(_ http.ResponseWriter, r *http.Request, _ string) int {
		return map[string]int{"/down": http.StatusServiceUnavailable}[r.URL.Path]
	})
	check := func(code int, keys string, calls int, says ...string) {
		t.Helper()
		wantIn(t, rig.Run(t, lookups(t, "url: "+s.URL+keys, numbers(500, `{"n":%d}`)...), code, "check", "p.yaml", "--connect"), says...)
		if got := s.take(); len(got) != calls {
			t.Errorf("%s made the calls %q", keys, got)
		}
	}
	check(0, "/{n}\ninto: a", 10, `"a":null}`, "only 10 records were looked up")
	check(0, "/{n}\ninto: a\nrate: 1/h", 1, "only 1 record was looked up")
	check(0, "/{n}\nmethod: DELETE", 0, `{"n":`, "a DELETE may change something, so none was sent")
	check(0, "/{n}\nbody: n\ninto: a", 0, "a POST may change something", "no record got past this step")
	check(0, "/{nope}\nbody: n", 0, "url: value 1 is null")
	check(1, "/down", 0, "answered 503", "a run would try again")
}
