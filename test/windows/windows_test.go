//go:build integration

// Package windows compares every kind of window, and top, with DuckDB's batch answers.
package windows

import (
	"bytes"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	//go:embed testdata/p.yaml
	pipeline string
	//go:embed testdata/check.py
	checker string
)

// events makes ten records for each second from ten minutes before 1970 on. One key is hot, and many times are shared.
type events struct {
	*rand.Rand
	next int
	// spread is how many tenths of a second a time may be early.
	spread int
}

func (e *events) appendTo(t *testing.T, dir string, n int) {
	t.Helper()
	var lines bytes.Buffer
	for end := e.next + n; e.next < end; e.next++ {
		k, x := strconv.Itoa(e.IntN(2)*e.IntN(12)), strconv.Itoa(e.IntN(100)-20)
		if k == "7" {
			k = "null"
		}
		if e.IntN(10) == 0 {
			x = "null"
		}
		fmt.Fprintf(&lines, `{"id":%d,"t":%d,"k":%s,"u":"user-%d","x":%s,"price":%.2f}`+"\n",
			e.next, (e.next-e.IntN(e.spread))/2*200-600_000, k, e.IntN(3000), x, e.ExpFloat64()*50)
	}
	f, err := os.OpenFile(filepath.Join(dir, "in.ndjson"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err == nil {
		_, err = lines.WriteTo(f)
	}
	if err != nil || f.Close() != nil {
		t.Fatal(err)
	}
}

func check(t *testing.T, dir string) {
	t.Helper()
	cmd := servers.Python("-c", checker)
	cmd.Dir = dir
	said, err := cmd.CombinedOutput()
	if t.Logf("%s", said); err != nil {
		t.Fatal(err)
	}
}

func TestWindowsEqualDuckDBs(t *testing.T) {
	const records = 20_000
	for name, c := range map[string]struct {
		spread int
		keys   string
	}{"sorted": {1, "max_out_of_order: 0s"}, "nearly sorted": {40, "max_out_of_order: 5s"}, "unsorted": {records, ""}} {
		for _, workers := range []string{"1", "4"} {
			t.Run(name+"/"+workers, func(t *testing.T) {
				t.Parallel()
				dir := rig.Project(t, strings.Replace(pipeline, "# more keys", c.keys, 1))
				(&events{Rand: rand.New(rand.NewPCG(1, 0)), spread: c.spread}).appendTo(t, dir, records)
				rig.Run(t, dir, 0, "run", "p.yaml", "--workers", workers)
				check(t, dir)
			})
		}
	}
}

func TestWindowsAreExactAfterSIGKILLs(t *testing.T) {
	t.Parallel()
	dir, input := rig.Project(t, pipeline), &events{Rand: rand.New(rand.NewPCG(2, 0)), spread: 80}
	rig.Kills{
		Count: 30,
		Command: func(round int) *exec.Cmd {
			input.appendTo(t, dir, 1000)
			cmd := rig.Command(t, dir, "run", "p.yaml", "--until-end", "--workers", strconv.Itoa(1+round%4))
			cmd.Env = append(os.Environ(), "FOLLOW=true")
			return cmd
		},
		Written: func() int {
			out, _ := os.ReadFile(filepath.Join(dir, "hot.ndjson"))
			return len(out)
		},
	}.Run(t)
	rig.Run(t, dir, 0, "run", "p.yaml") // which closes the windows
	check(t, dir)
}
