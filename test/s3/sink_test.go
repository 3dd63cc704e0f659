//go:build integration

package s3

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/connector/s3"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/test/files"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
	"github.com/weir/weir/weirtest"
)

var sinkTests = []test{
	{"StructsGoOutAndComeBack", structsGoOutAndComeBack},
	{"FreshReplacesOnlyItsOwnObjects", freshReplacesOnlyItsOwnObjects},
	{"MistakesStopTheRunAtOnce", mistakesStopTheRunAtOnce},
	{"CheckWritesNothing", checkWritesNothing},
	{"SlowDownIsRetriedAnd401Stops", slowDownIsRetriedAnd401Stops},
	{"DownAtSIGTERM", downAtSIGTERM},
	{"KilledUploadsDoNotPileUp", killedUploadsDoNotPileUp},
	{"JSONThroughKillsAndARestart", throughKills("json")},
	{"ParquetThroughKillsAndARestart", throughKills("parquet")},
}

func generated(count int, sink string) string {
	return fmt.Sprintf("source: {generate: {kind: orders, count: %d}}\nsink: %s\n", count, sink)
}

func throughKills(format string) func(*testing.T, *bucket) {
	return func(t *testing.T, b *bucket) {
		b.endpoint = "http://" + server.Addr
		sink := b.yaml("out", "format: "+format+", roll: {size: 128KiB, every: 200ms}, partition_by: {status: status}")
		dir := files.Kill(t, sink, b.store("out/"), func() { must(t, server.Restart()) })
		if left, _ := filepath.Glob(filepath.Join(dir, ".weir/p/staged/*")); left != nil {
			t.Errorf("a clean stop left %q", left)
		}
	}
}

func structsGoOutAndComeBack(t *testing.T, b *bucket) {
	sent := []files.Order{{ID: 1, Status: "../a b/+é\x00"}, {ID: 2, Status: ""}, {ID: 3, Status: "paid"}}
	p := weirtest.New(t)
	weir.To(weir.From(p, weirtest.SourceOf(sent...)), s3.Sink(s3.SinkConfig{URL: b.url("o/day.json.zst"), Connection: b.connection()},
		json.Of[files.Order](), file.PartitionBy("s", func(o files.Order) string { return o.Status })))
	must(t, p.Run(t.Context()))
	names, err := b.store("o/").List()
	must(t, err)
	wantIn(t, fmt.Sprint(names), "s=..%2Fa%20b%2F%2Bé%00/day_", "s=/day_", "s=paid/day_", ".json.zst")

	p, got := weirtest.New(t), new(weirtest.Sink[files.Order])
	weir.To(weir.From(p, s3.Source(s3.SourceConfig{URL: b.url("o"), Connection: b.connection()}, json.Of[files.Order]())), got)
	if must(t, p.Run(t.Context())); fmt.Sprint(got.Records()) != fmt.Sprint(sent) {
		t.Fatalf("got %v", got.Records())
	}
}

func freshReplacesOnlyItsOwnObjects(t *testing.T, b *bucket) {
	text := generated(100, b.yaml("out", "partition_by: {status: status}"))
	mine, other := rig.Project(t, text), rig.Project(t, text)
	rig.Run(t, other, 0, "run", "p.yaml")
	theirs, err := b.store("").List()
	must(t, err)
	rig.Run(t, mine, 0, "run", "p.yaml")
	rig.Run(t, mine, 0, "run", "p.yaml", "--fresh")
	now, err := b.store("").List()
	must(t, err)
	for name := range theirs {
		wantIn(t, fmt.Sprint(now), name)
	}
	if got := len(b.ids("")); got != 200 {
		t.Fatalf("the two pipelines have %d records", got)
	}
}

func mistakesStopTheRunAtOnce(t *testing.T, b *bucket) {
	good := b.yaml("out", "")
	for sink, want := range map[string]string{
		strings.Replace(good, b.name, "no-such-bucket", 1):                                 "NoSuchBucket",
		strings.Replace(good, servers.S3SecretKey, servers.S3SecretKey+"!", 1):             "SignatureDoesNotMatch",
		strings.Replace(good, "id: "+servers.S3AccessKey, "id: nobody", 1):                 "InvalidAccessKeyId",
		strings.Replace(good, "id: "+servers.S3AccessKey, "id: "+servers.S3ReadOnlyKey, 1): "check the credentials",
		strings.Replace(good, "http://", "", 1):                                            "write http://",
	} {
		wantIn(t, rig.Run(t, rig.Project(t, generated(1, sink)), 1, "run", "p.yaml"), want)
	}
}

func checkWritesNothing(t *testing.T, b *bucket) {
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodGet {
			t.Errorf("check sent %s", r.Method)
		}
		pass.ServeHTTP(w, r)
	})
	dir := rig.Project(t, generated(10, b.yaml("out", "partition_by: {status: status}")))
	wantIn(t, rig.Run(t, dir, 0, "check", "--connect", "p.yaml"), "files get names like status=", "exactly")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("check left %v", entries)
	}
}

func slowDownIsRetriedAnd401Stops(t *testing.T, b *bucket) {
	var puts atomic.Int64
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodPut {
			pass.ServeHTTP(w, r)
			return
		}
		switch puts.Add(1) {
		case 1:
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			pass.ServeHTTP(w, r)
		default:
			refuse(w, r, http.StatusUnauthorized, "InvalidToken")
		}
	})
	dir := rig.Project(t, generated(300, b.yaml("out", "roll: {size: 30KiB}")))
	wantIn(t, rig.Run(t, dir, 1, "run", "p.yaml"), "SlowDown", "InvalidToken")
	if names, _ := b.store("").List(); len(names) != 1 || puts.Load() != 4 {
		t.Fatalf("%d requests wrote %v", puts.Load(), names)
	}
	b.inject(nil)
	rig.Run(t, dir, 0, "run", "p.yaml")
	files.WantEachOnce(t, b.ids(""), 300)
}

func downAtSIGTERM(t *testing.T, b *bucket) {
	b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == http.MethodPut {
			panic(http.ErrAbortHandler)
		}
		pass.ServeHTTP(w, r)
	})
	dir := rig.Project(t, generated(300, b.yaml("out", ""))+"checkpoint: {drain_timeout: 500ms}")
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
	b.inject(nil)
	rig.Run(t, dir, 0, "run", "p.yaml")
	files.WantEachOnce(t, b.ids(""), 300)
}

func killedUploadsDoNotPileUp(t *testing.T, b *bucket) {
	const count = 85_000 // enough for two parts
	dir := rig.Project(t, generated(count, b.yaml("out", "")))
	unfinished := func() int {
		page, err := minio.Core{Client: server.Client}.ListMultipartUploads(t.Context(), b.name, "", "", "", "", 1000)
		must(t, err)
		return len(page.Uploads)
	}
	for _, flags := range [][]string{nil, nil, {"--fresh"}} {
		cmd, uploading := rig.Command(t, dir, append([]string{"run", "p.yaml"}, flags...)...), make(chan struct{})
		begun := sync.OnceFunc(func() { close(uploading) })
		b.inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.Method == http.MethodPut && r.URL.Query().Has("uploadId") {
				begun()
				panic(http.ErrAbortHandler)
			}
			pass.ServeHTTP(w, r)
		})
		must(t, cmd.Start())
		go func() {
			<-uploading
			_ = cmd.Process.Kill()
		}()
		if err := cmd.Wait(); err == nil || unfinished() != 1 {
			t.Fatalf("%v, with %d unfinished uploads", err, unfinished())
		}
	}
	b.inject(nil)
	rig.Run(t, dir, 0, "run", "p.yaml")
	if files.WantEachOnce(t, b.ids(""), count); unfinished() != 0 {
		t.Fatal("an upload is left")
	}
}
