package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/test/rig"
)

// The pipeline reads three formats, writes three, and has bad records.
const crashPipeline = `
source: {file: {path: in}}
steps:
  - filter: status = 'paid'
  - select: [order_id, sku, per_cent: 100 // (order_id % 50)]
sinks:
  json: {file: {path: out/all.json}}
  csv: {file: {path: out/some.csv}, when: per_cent > 5}
  gzip: {file: {path: out/all.json.gz}}
dead_letter: {file: {path: out/bad.json}}
checkpoint: {interval: 1ms}
limits: {memory: 1MiB}
`

var crashOutputs = []string{"all.json", "some.csv", "all.json.gz", "bad.json"}

// crashProject returns a folder with the pipeline and its input, and what an
// undisturbed run writes.
func crashProject(t *testing.T, orders int) (dir string, want [][]byte) {
	dir = t.TempDir()
	for i, name := range []string{"1.json", "2.csv", "3.json.zst"} {
		text := fmt.Sprintf("source: {generate: {kind: orders, count: %d, seed: %d}}\nsink: {file: {path: in/%s}}", orders/3, i, name)
		must(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o666))
		must(t, rig.Command(t, dir, "run", name+".yaml").Run())
	}
	must(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(crashPipeline), 0o666))
	must(t, rig.Command(t, dir, "run", "p.yaml", "--workers", "1").Run())
	for _, name := range crashOutputs {
		data, err := os.ReadFile(filepath.Join(dir, "out", name))
		if must(t, err); len(data) < 1000 {
			t.Fatalf("%s has only %d bytes", name, len(data))
		}
		want = append(want, data)
	}
	return dir, want
}

func compareOutputs(t *testing.T, dir string, read func(string) ([]byte, error), want [][]byte) {
	t.Helper()
	for i, name := range crashOutputs {
		got, err := read(filepath.Join(dir, "out", name))
		if must(t, err); !bytes.Equal(got, want[i]) {
			t.Fatalf("%s differs from an undisturbed run's: %d bytes, and not %d", name, len(got), len(want[i]))
		}
	}
}

func TestOutputIsTheSameAfter50SIGKILLs(t *testing.T) {
	t.Parallel()
	dir, want := crashProject(t, 90_000)
	random := rand.New(rand.NewPCG(1, 0))
	// The window follows the machine's speed, so that about one run in eight ends.
	window, kills, midway := 50*time.Millisecond, 0, 0
	for midway < 50 {
		must(t, errors.Join(os.RemoveAll(filepath.Join(dir, "out")), os.RemoveAll(filepath.Join(dir, ".weir"))))
		for {
			var said bytes.Buffer
			cmd := rig.Command(t, dir, "run", "p.yaml", "--workers", fmt.Sprint(1+random.IntN(4)))
			cmd.Stderr = &said
			must(t, cmd.Start())
			kill := time.AfterFunc(time.Duration(random.Int64N(int64(window))), func() { _ = cmd.Process.Kill() })
			err := cmd.Wait()
			if kill.Stop(); err == nil {
				window = window * 2 / 3
				break
			}
			if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
				t.Fatalf("%v: %s", err, &said)
			}
			window, kills = window*21/20, kills+1
			if info, err := os.Stat(filepath.Join(dir, "out", "all.json")); err == nil && info.Size() > 0 && info.Size() < int64(len(want[0])) {
				midway++
			}
		}
		compareOutputs(t, dir, os.ReadFile, want)
	}
	t.Logf("%d kills, %d of them with the output partly written", kills, midway)
}

// runOn runs the pipeline with its state and output on files.
func runOn(ctx context.Context, t *testing.T, dir string, files disk.FS) error {
	f, err := spec.Load(filepath.Join(dir, "p.yaml"))
	must(t, err)
	p := f.Build()
	p.Log = slog.New(slog.DiscardHandler)
	return p.Run(disk.With(ctx, files))
}

// fromWrite returns a view of files that calls hook for each write from the nth on.
func fromWrite(files *crashfs.FS, n int, hook func() error) disk.FS {
	var writes atomic.Int64
	return files.Before(func(op errorfs.Op) error {
		if crashfs.Writes(op) && writes.Add(1) > int64(n) {
			return hook()
		}
		return nil
	})
}

func TestOutputIsTheSameAfter50PowerCuts(t *testing.T) {
	t.Parallel()
	dir, want := crashProject(t, 12_000)
	random := rand.New(rand.NewPCG(2, 0))
	for cuts := 0; cuts < 50; {
		for files := crashfs.New(); ; cuts++ {
			ctx, stop := context.WithCancel(t.Context())
			var left *crashfs.FS
			cut := sync.OnceFunc(func() {
				left = files.Crash([]int{0, 0, 50, 100}[random.IntN(4)], random)
				stop()
			})
			must(t, runOn(ctx, t, dir, fromWrite(files, random.IntN(300), func() error { cut(); return nil })))
			ended := left == nil
			if cut(); ended { // what a run has finished is durable too
				compareOutputs(t, dir, left.ReadFile, want)
				break
			}
			files = left
		}
	}
}

func TestOutputIsTheSameAfterAFullDiskIsGivenRoom(t *testing.T) {
	t.Parallel()
	dir, want := crashProject(t, 12_000)
	random := rand.New(rand.NewPCG(3, 0))
	for failures := 0; failures < 50; {
		for files := crashfs.New(); ; failures++ {
			err := runOn(t.Context(), t, dir, fromWrite(files, random.IntN(300), func() error { return syscall.ENOSPC }))
			if err == nil {
				compareOutputs(t, dir, files.ReadFile, want)
				break
			}
			if !strings.Contains(err.Error(), "no space left on device") {
				t.Fatal(err)
			}
			files = files.Crash(100, random) // the process ends, and its locks with it
		}
	}
}
