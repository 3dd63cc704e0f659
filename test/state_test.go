package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/rig"
)

// leaveState runs a Go program that has state of every kind, and stops it while a call hangs.
func leaveState(t *testing.T, dir string, whileRunning func()) {
	type visit struct {
		User record.Value
		Page string
	}
	visits := []visit{{record.Int(42), "a"}, {record.Int(42), "b"}, {record.Int(42), "\x1b[2J\u009b\u202e\n"}, {record.Text("42"), "c"}}
	p := weir.New("visits")
	p.State, p.DrainTimeout, p.Log = weir.StateDir(dir), 2*time.Second, slog.New(slog.DiscardHandler)
	in := weir.From(p, connector.SourceFunc("visits", func(_ context.Context, next int) ([]visit, int, error) {
		return visits[next:], len(visits), io.EOF
	}))
	user := func(v visit) record.Value { return v.User }
	last, pages, lengths := weir.NewValue[string]("last"), weir.NewList[string]("pages"), weir.NewMap[int, bool]("lengths")
	counted := weir.Process(weir.KeyBy(in, user), func(c *weir.Call[record.Value, visit], v visit) error {
		last.Expiring(time.Hour).Set(c, v.Page)
		weir.NewValue[int]("expired").Expiring(1).Set(c, 1)
		pages.Append(c, v.Page)
		lengths.Set(c, len(v.Page), true)
		c.SetTimer("idle\nstep", time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
		c.SetTimer("idle\nstep", time.Date(2201, 1, 1, 0, 0, 0, 0, time.UTC))
		c.Emit(v)
		return nil
	}, weir.Name("track"), weir.OnTimer(func(*weir.Call[record.Value, visit], string) error { return nil }))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	hung := make(chan struct{}, len(visits))
	weir.To(weir.Async(weir.KeyBy(counted, user), func(ctx context.Context, _ visit) (int, error) {
		hung <- struct{}{}
		<-ctx.Done()
		return 0, ctx.Err()
	}, weir.Name("call")), connector.SinkFunc("nowhere", func(context.Context, []int) error { return nil }))
	ended := make(chan error)
	go func() { ended <- p.Run(ctx) }()
	<-hung
	whileRunning()
	stop()
	must(t, <-ended)
}

func listFiles(t *testing.T, dir string) (list string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			list += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return list
}

func TestStateShowsEveryKindAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	varying := regexp.MustCompile(`about \d+ B|expires [^)]+`)
	shows := func(code int, flags, want string) {
		t.Helper()
		got := rig.Run(t, dir, code, strings.Fields("state --state-dir s "+flags)...)
		if got = varying.ReplaceAllString(got, "…"); got != want {
			t.Errorf("with %q it shows\n%s\nwant\n%s", flags, got, want)
		}
	}
	shows(1, "", "no state is saved in s\n")
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("it made %v", files)
	}
	leaveState(t, filepath.Join(dir, "s"), func() {
		shows(1, "", "a run is using s; stop it first, or watch it with its --admin metrics\n")
	})
	before := listFiles(t, dir)
	shows(0, "", `source source: visits, 1 lane
  visits: at 4, records 4
step track: …, next timer at 2201-01-01T00:00:00Z
step call: …, 4 unfinished records
sink sink: nowhere
`)
	shows(0, "--key 42 --limit 2", `step track, key 42
  value last: "\u001b[2J\u009b\u202e\n" (…)
  map lengths:
    1: true
    10: true
  list pages:
    "a"
    "b"
    and more; --limit 0 shows all
  timer idle\nstep: 2201-01-01T00:00:00Z
step track, key "42"
  value last: "c" (…)
  map lengths:
    1: true
  list pages:
    "c"
  timer idle\nstep: 2201-01-01T00:00:00Z
step call, key 42
  3 unfinished records:
    visits@0: {"User":42,"Page":"a"}
    visits@1: {"User":42,"Page":"b"}
    and more; --limit 0 shows all
step call, key "42"
  1 unfinished record:
    visits@3: {"User":"42","Page":"c"}
`)
	shows(0, "--key 43", "no step has state for the key 43\n")
	shows(1, "--step trak", "no step called \"trak\" has saved state; did you mean \"track\"?\n")
	var report struct {
		Steps []struct {
			Bytes int
			Keys  []struct {
				States []struct{ Values []struct{ Value any } }
			}
		}
	}
	text := rig.Run(t, dir, 0, "state", "--state-dir", "s", "--json", "--step", "track", "--key", "42.0")
	must(t, json.Unmarshal([]byte(text), &report))
	if s := report.Steps; len(s) != 1 || s[0].Bytes == 0 || len(s[0].Keys) != 1 || s[0].Keys[0].States[0].Values[0].Value != "\x1b[2J\u009b\u202e\n" {
		t.Errorf("the JSON is %s", text)
	}
	if after := listFiles(t, dir); after != before {
		t.Errorf("the files were\n%s\nand are\n%s", before, after)
	}
}
