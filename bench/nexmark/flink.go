package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/digest"
	"github.com/weir/weir/bench/internal/jvm"
	"github.com/weir/weir/bench/internal/measure"
)

const (
	flinkSource = "bench/peers/flink"
	// patience ends a run whose heap is so small that it only collects garbage.
	patience = 30 * time.Minute
)

// setting is what is chosen for each query. The rest is in the peer's config.yaml.
type setting struct {
	api         string
	parallelism int
	heap        int // in MiB
}

func (s setting) String() string {
	return fmt.Sprintf("%s, parallelism %d, heap %d MiB", s.api, s.parallelism, s.heap)
}

type flink struct{ java, classPath, warmUp, data, work, version string }

// newFlink fetches Flink, and compiles the queries.
func newFlink(w measure.Workspace, java, warmUp, data string) (flink, error) {
	f := flink{java: java, warmUp: warmUp, data: data, work: w.Path("flink/run")}
	sources, _ := filepath.Glob(flinkSource + "/src/*.java")
	others, _ := filepath.Glob(flinkSource + "/*.*ml")
	sql, _ := filepath.Glob(flinkSource + "/sql/*.sql")
	var err error
	if f.classPath, err = jvm.Build(flinkSource, w.Path("flink"), sources); err != nil {
		return f, err
	}
	files, err := measure.Fingerprint(slices.Concat(sources, others, sql)...)
	about, failed := measure.Command(nil, java, "--version").Output()
	machine, _, _ := strings.Cut(string(about), "\n")
	f.version = files + " on " + machine
	return f, errors.Join(err, failed)
}

func (f flink) output() string { return filepath.Join(f.work, "out") }

// run takes Flink's own figures, which leave out its start-up, its warm-up and the JIT compilers.
func (f flink) run(query string, s setting) (result measure.Result, d digest.Digest, err error) {
	if err := errors.Join(os.RemoveAll(f.work), os.MkdirAll(f.work, 0o777), settle(f.data)); err != nil {
		return result, d, err
	}
	cmd := jvm.Command(f.java, f.classPath, s.heap,
		"Nexmark", query, s.api, strconv.Itoa(s.parallelism), f.warmUp, f.data, f.work)
	var said strings.Builder
	cmd.Dir, cmd.Stdout = flinkSource, &said
	if err := cmd.Start(); err != nil {
		return result, d, err
	}
	timer := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	_, err = measure.Finish(cmd, time.Now(), "")
	if timer.Stop(); err != nil {
		return result, d, fmt.Errorf("%w: %w", errFlink, err)
	}
	if err := json.Unmarshal([]byte(said.String()), &result); err != nil {
		return result, d, fmt.Errorf("the figures of Flink, %q: %w", &said, err)
	}
	parts, _ := filepath.Glob(filepath.Join(f.output(), "part-*"))
	d, err = digest.OfFiles(parts...)
	return result, d, err
}

var errFlink = errors.New("the run of Flink failed")
