// Package keyed kills a Go program that has state before and inside an async step.
package keyed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/test/rig"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"counters": func() {
		records, _ := strconv.Atoi(os.Args[1])
		if err := counters(".", records).Run(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}})
}

// The two steps have different keys.
const keysBefore, keysInside = 7, 100

type counted struct{ N, Before, Inside int }

func counters(dir string, records int) *weir.Pipeline {
	p := weir.New("counters")
	p.Dir, p.CheckpointInterval, p.Workers, p.Log = filepath.Join(dir, "state"), 3*time.Millisecond, 1+records%5, slog.New(slog.DiscardHandler)
	numbers := weir.From(p, connector.SourceFunc("numbers", func(_ context.Context, next int) (batch []int, _ int, _ error) {
		for ; next < records && len(batch) < 50; next++ {
			batch = append(batch, next)
		}
		if next == records {
			return batch, next, io.EOF
		}
		return batch, next, nil
	}))
	count := weir.NewValue[int]("count")
	next := func(c weir.Scope) int {
		n, _ := count.Get(c)
		count.Set(c, n+1)
		return n + 1
	}
	before := weir.Process(weir.KeyBy(numbers, func(n int) int { return n % keysBefore }), func(c *weir.Call[int, counted], n int) error {
		c.Emit(counted{N: n, Before: next(c)})
		return nil
	})
	inside := weir.ProcessAsync(weir.KeyBy(before, func(v counted) int { return v.N % keysInside }), func(c *weir.Call[int, counted], v counted) error {
		v.Inside = next(c)
		c.Emit(v)
		<-time.After(rand.N(4 * time.Millisecond)) // a service's latency
		return nil
	})
	weir.To(inside, file.Sink(file.SinkConfig{Path: filepath.Join(dir, "out.json")}, json.Of[counted]()))
	return p
}

func checkCounts(t *testing.T, out []byte, records int) {
	t.Helper()
	var seen [keysInside]int
	for line := range bytes.Lines(out) {
		var n int
		if _, err := fmt.Sscanf(string(line), `{"N":%d`, &n); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		key := n % keysInside
		n = seen[key]*keysInside + key
		if seen[key]++; string(line) != fmt.Sprintf(`{"N":%d,"Before":%d,"Inside":%d}`+"\n", n, n/keysBefore+1, seen[key]) {
			t.Fatalf("result %d of the key %d is %s", seen[key], key, line)
		}
	}
	if got := bytes.Count(out, []byte("\n")); got != records {
		t.Errorf("%d results of %d records", got, records)
	}
}

func TestPromise1CountersAreExactAfterSIGKILLs(t *testing.T) {
	t.Parallel()
	const more = 301 // in each round
	dir := t.TempDir()
	output := func() []byte {
		out, _ := os.ReadFile(filepath.Join(dir, "out.json"))
		return out
	}
	rounds := rig.Kills{
		Count: 50,
		Command: func(round int) *exec.Cmd {
			cmd := exec.CommandContext(t.Context(), "counters", strconv.Itoa(round*more))
			cmd.Dir = dir
			return cmd
		},
		Written: func() int { return len(output()) },
	}.Run(t)
	checkCounts(t, output(), rounds*more)
}

func TestPromise1CountersAreExactAfterPowerCuts(t *testing.T) {
	t.Parallel()
	files, random := crashfs.New(), rand.New(rand.NewPCG(1, 0))
	for cuts, records := 0, 201; ; records += 201 {
		ctx, stop := context.WithCancel(t.Context())
		var left *crashfs.FS
		cut := sync.OnceFunc(func() {
			left = files.Crash([]int{0, 50, 100}[random.IntN(3)], random)
			stop()
		})
		var writes atomic.Int64
		at := random.Int64N(150)
		p := counters("/", records)
		p.DrainTimeout, p.StateCache = time.Minute, 4<<20
		if err := p.Run(disk.With(ctx, files.Before(func(op errorfs.Op) error {
			if crashfs.Writes(op) && writes.Add(1) > at && cuts < 30 {
				cut()
			}
			return nil
		}))); err != nil {
			t.Fatal(err)
		}
		ended := left == nil
		if cut(); !ended {
			cuts++
		} else if out, err := left.ReadFile("/out.json"); err != nil {
			t.Fatal(err)
		} else if checkCounts(t, out, records); cuts == 30 {
			return
		}
		files = left
	}
}
