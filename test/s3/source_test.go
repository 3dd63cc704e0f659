//go:build integration

package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/s3"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/test/files"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
	"github.com/weir/weir/weirtest"
)

var sourceTests = []test{
	{"URLsAndPages", urlsAndPages},
	{"DeniedObjectIsNotAMissingOne", deniedObjectIsNotAMissingOne},
	{"NextRunReadsWhatChanged", nextRunReadsWhatChanged},
	{"Follow", follow},
	{"ConnectionsCutInMidBody", connectionsCutInMidBody},
	{"ResumesWithARange", resumesWithARange},
	{"ReplacedWhileItIsRead", replacedWhileItIsRead},
	{"OwnOutputAndReplay", ownOutputAndReplay},
	{"SourceThroughKills", sourceThroughKills},
}

var extensions = []string{".json", ".json.gz", ".csv.zst", ".parquet", ".avro"}

// reading is a pipeline from lines of text to memory.
type reading struct {
	*weir.Pipeline
	t    *testing.T
	sink weirtest.Sink[string]
	log  bytes.Buffer
	seen int
}

func (b *bucket) reading(key string, config s3.SourceConfig) *reading {
	r := &reading{Pipeline: weirtest.New(b.t), t: b.t}
	config.URL, config.Connection, r.Log = b.url(key), b.connection(), slog.New(slog.NewTextHandler(&r.log, nil))
	weir.To(weir.From(r.Pipeline, s3.Source(config, lines.Text())), &r.sink)
	return r
}

// want runs the pipeline, and checks what that adds.
func (r *reading) want(want string) {
	r.t.Helper()
	must(r.t, r.Run(r.t.Context()))
	got := r.sink.Records()[r.seen:]
	if r.seen += len(got); strings.Join(got, " ") != want {
		r.t.Fatalf("got %.300q; want %q", got, want)
	}
}

func urlsAndPages(t *testing.T, b *bucket) {
	for _, key := range []string{"in/b.txt", "in/a/c.log", "in/a[1].txt", "in/.hidden/d.txt", "in/é +%20&.txt", "inn.txt"} {
		b.put(key, key[strings.LastIndexByte(key, '/')+1:])
	}
	b.put("in/_SUCCESS", "")
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if query := r.URL.Query(); query.Has("list-type") { // ask for small pages
			query.Set("max-keys", "2")
			r.URL.RawQuery = s3utils.QueryEncode(query)
			r = signer.SignV4(*r, servers.S3AccessKey, servers.S3SecretKey, "", "us-east-1")
		}
		pass.ServeHTTP(w, r)
	})
	for key, want := range map[string]string{
		"in": "c.log a[1].txt b.txt é +%20&.txt", "in/a/": "c.log", "in/b.txt": "b.txt", "in/a[1].txt": "a[1].txt", "in/.hidden": "d.txt",
		"**/*.log": "c.log", "in/{b,x}.*": "b.txt", "": "c.log a[1].txt b.txt é +%20&.txt inn.txt",
	} {
		b.reading(key, s3.SourceConfig{}).want(want)
	}
	// SeaweedFS drops keys between pages if a prefix ends inside the name of a folder.
	b.inject(nil)
	b.reading("in*", s3.SourceConfig{}).want("inn.txt")
	for key, want := range map[string]string{"i": "none under i/", "in/*.csv": "no object matches", "in/[a": "not closed"} {
		wantIn(t, fmt.Sprint(b.reading(key, s3.SourceConfig{}).Run(t.Context())), want)
	}
}

func deniedObjectIsNotAMissingOne(t *testing.T, b *bucket) {
	b.put("a.txt", "a\n")
	b.put("in.v2/b.txt", "b\n")
	r := b.reading("a.txt", s3.SourceConfig{Follow: true})
	r.UntilEnd = true
	r.want("a")
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == http.MethodHead {
			w.WriteHeader(http.StatusForbidden)
		} else {
			pass.ServeHTTP(w, r)
		}
	})
	wantIn(t, fmt.Sprint(r.Run(t.Context())), "check the credentials")
	b.reading("in.v2", s3.SourceConfig{}).want("b")
	b.inject(nil)
	r.want("")
}

func nextRunReadsWhatChanged(t *testing.T, b *bucket) {
	b.put("2", "a\nb\n")
	b.put("3", "c\n")
	r := b.reading("", s3.SourceConfig{})
	r.want("a b c")
	r.want("")
	b.put("1", "d\n")
	b.put("2", "a\nb\ne\n")
	b.remove("3")
	r.want("d e")
	b.put("3", "c\n")
	if r.want("c"); r.log.Len() > 0 {
		t.Fatal(&r.log)
	}
	b.put("2", "a\nB\ne\n")
	r.want("a B e")
	wantIn(t, r.log.String(), b.url("2")+": the object was replaced")
}

func follow(t *testing.T, b *bucket) {
	b.put("5", "old\n")
	r := b.reading("", s3.SourceConfig{Follow: true, Start: "latest", ListEvery: 10 * time.Millisecond})
	r.UntilEnd = true
	r.want("")
	b.put("6", "while stopped\n")
	got := make(chan string, 10)
	r.UntilEnd, r.sink.BeforeWrite = false, func(_ context.Context, records []string) error {
		got <- strings.Join(records, " ")
		return nil
	}
	run := weirtest.Start(t, r.Pipeline)
	for _, c := range []struct{ key, text, want string }{{"", "", "while stopped"}, {"1", "early\n", "early"}, {"1", "early\nmore\n", "more"}, {"9", "late", "late"}} {
		if c.key != "" {
			b.put(c.key, c.text)
		}
		if text := <-got; text != c.want {
			t.Fatalf("got %q; want %q", text, c.want)
		}
	}
	must(t, run.Stop())
	r.UntilEnd = true
	r.want("while stopped early more late")
}

// cutting breaks the connection after some bytes of an object, two times in three.
func cutting(cuts *atomic.Int64, between func()) fault {
	var gets atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Header.Get("If-Match") == "" || gets.Add(1)%3 == 0 {
			pass.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		pass.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		if answer.Code >= 300 {
			_, _ = answer.Body.WriteTo(w)
			return
		}
		between()
		cuts.Add(1)
		_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func outputIDs(t *testing.T, dir string) []int64 {
	data, err := os.ReadFile(filepath.Join(dir, "out.json"))
	must(t, err)
	ids := idsOf(t, "out.json", data)
	if !slices.IsSorted(ids) {
		t.Fatal("the records are out of order")
	}
	return ids
}

func connectionsCutInMidBody(t *testing.T, b *bucket) {
	const count = 10_000
	for i, extension := range extensions {
		b.put(fmt.Sprint(i, extension), orders(t, "o"+extension, i*count, count))
	}
	var cuts atomic.Int64
	b.inject(cutting(&cuts, func() {}))
	dir := rig.Project(t, "source: "+b.yaml("", "")+"\nsink: {file: {path: out.json}}")
	wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "the connection broke")
	if files.WantEachOnce(t, outputIDs(t, dir), count*len(extensions)); cuts.Load() < int64(len(extensions)) {
		t.Fatalf("only %d cuts", cuts.Load())
	}
}

func resumesWithARange(t *testing.T, b *bucket) {
	b.put("o", strings.Repeat("early\n", 100_000)+"late\n")
	r := b.reading("o", s3.SourceConfig{})
	failing := weirtest.New(t)
	failing.State = r.State
	weir.To(weir.Map(weir.From(failing, s3.Source(s3.SourceConfig{URL: b.url("o"), Connection: b.connection()}, lines.Text())), func(line string) (string, error) {
		if line == "late" {
			return "", connector.BadRecord(errors.New("too late"))
		}
		return line, nil
	}), &r.sink)
	wantIn(t, fmt.Sprint(failing.Run(t.Context())), b.url("o")+":100001")
	var ranged atomic.Bool
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		ranged.CompareAndSwap(false, strings.HasPrefix(r.Header.Get("Range"), "bytes=5") && r.Header.Get("If-Match") != "")
		pass.ServeHTTP(w, r)
	})
	if must(t, r.Run(t.Context())); len(r.sink.Records()) != 100_001 || !ranged.Load() {
		t.Fatalf("got %d records; with a range: %v", len(r.sink.Records()), ranged.Load())
	}
}

func replacedWhileItIsRead(t *testing.T, b *bucket) {
	b.put("o", strings.Repeat("the old one\n", 100))
	b.inject(cutting(new(atomic.Int64), func() {
		b.put("o", strings.Repeat("new\n", 1000))
		b.inject(nil)
	}))
	r := b.reading("o", s3.SourceConfig{})
	r.want(strings.Repeat("the old one ", 50) + strings.Repeat("new ", 999) + "new")
	wantIn(t, r.log.String(), "the object was replaced")
}

func ownOutputAndReplay(t *testing.T, b *bucket) {
	b.put("in.json", `{"order_id":1,"status":"a"}`+"\n"+`{"order_id":2,"status":"b"`+"\n")
	b.put("notes.doc", "?")
	dir := rig.Project(t, "source: "+b.yaml("", "")+"\nsink: "+b.yaml("out", "partition_by: {s: status}")+"\ndead_letter: {file: {path: bad.json}}")
	wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "notes.doc: skipping this file")
	wantIn(t, rig.Run(t, dir, 0, "run", "p.yaml"), "nothing new")
	letter, err := os.ReadFile(filepath.Join(dir, "bad.json"))
	must(t, err)
	wantIn(t, string(letter), b.url("in.json:2"))
	must(t, os.WriteFile(filepath.Join(dir, "mended.json"), bytes.Replace(letter, []byte(`\"b\"`), []byte(`\"b\"}`), 1), 0o666))
	rig.Run(t, dir, 0, "run", "p.yaml", "--replay", "mended.json")
	files.WantEachOnce(t, b.ids("out/"), 2)
}

func sourceThroughKills(t *testing.T, b *bucket) {
	const count = 8000
	b.endpoint = "http://" + server.Addr
	var objects []string
	for _, extension := range extensions {
		objects = append(objects, orders(t, "o"+extension, 0, count))
	}
	// Every object has the same IDs, and the step tells them apart by their keys.
	dir := rig.Project(t, "source: "+b.yaml("", "")+fmt.Sprintf(`
steps:
  - set:
      order_id: order_id + %d * cast(regexp_extract(meta('file'), '/(\d+)\.', 1) as integer)
sink: {file: {path: out.json}}
checkpoint: {interval: 1ms}
limits: {memory: 1MiB}`, count))
	stored := 0
	rig.Kills{
		Count: 30,
		Command: func(round int) *exec.Cmd {
			for ; stored < 2*round; stored++ {
				b.put(fmt.Sprintf("%04d%s", stored, extensions[stored%len(extensions)]), objects[stored%len(objects)])
			}
			return rig.Command(t, dir, "run", "p.yaml")
		},
		Written: func() int {
			info, err := os.Stat(filepath.Join(dir, "out.json"))
			if err != nil {
				return 0
			}
			return int(info.Size())
		},
	}.Run(t)
	files.WantEachOnce(t, outputIDs(t, dir), stored*count)
}
