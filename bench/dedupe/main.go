// Dedupe measures keyed state that is far larger than its cache: a run over many distinct
// ids, and restarts on what that leaves. Run it from the project's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data")
	keys := flag.Int("keys", 20_000_000, "how many distinct ids the first run gets")
	ascending := flag.Bool("ascending", false, "count the ids up from 0, in place of random ones of 36 characters")
	flag.Parse()
	if *keys < 1000 {
		log.Fatal("-keys must be at least 1000")
	}
	if err := run(*dir, *keys, *ascending); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	weir, output, state string
	input               ids
}

func run(dir string, keys int, ascending bool) error {
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	b := bench{w.Path("weir"), w.Path("distinct.ndjson"), w.Path("state"), ids{path: w.Path("ids.ndjson"), ascending: ascending}}
	if err := errors.Join(os.RemoveAll(b.output), os.RemoveAll(b.state), os.RemoveAll(b.input.path)); err != nil {
		return err
	}
	fmt.Println("| Run | New ids | First new result s | Clock s | CPU s | Peak RSS MiB | State MiB |\n|---|---|---|---|---|---|---|")
	if err := b.measure("From nothing", 0, keys); err != nil {
		return err
	}
	const repeats = 1000 // come before the first new id, so the state has to answer first
	if err := b.measure("After a clean stop", repeats, keys/20); err != nil {
		return err
	}
	if err := b.kill(keys / 20); err != nil {
		return err
	}
	return b.measure("After SIGKILL", repeats, keys/20)
}

// start returns once the output has grown by more than growth, and how long that took.
func (b *bench) start(growth int64) (cmd *exec.Cmd, started time.Time, took time.Duration, err error) {
	target := size(b.output) + growth
	cmd = measure.Command([]string{"INPUT=" + b.input.path, "OUTPUT=" + b.output}, b.weir, "run", "bench/dedupe/weir.yaml", "--state-dir", b.state)
	started = time.Now()
	if err := cmd.Start(); err != nil {
		return nil, started, 0, err
	}
	for size(b.output) <= target {
		if time.Sleep(time.Millisecond); time.Since(started) > 2*time.Minute {
			err := errors.Join(cmd.Process.Kill(), cmd.Wait())
			return nil, started, 0, fmt.Errorf("no new results in two minutes: %w\n%s", err, cmd.Stderr)
		}
	}
	return cmd, started, time.Since(started), nil
}

// measure counts a result as new only past all that the last run wrote, also what a restart takes back.
func (b *bench) measure(name string, repeats, fresh int) error {
	if err := b.input.add(repeats, fresh); err != nil {
		return err
	}
	cmd, started, first, err := b.start(0)
	if err != nil {
		return err
	}
	r, err := measure.Finish(cmd, started, b.output)
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %d | %.2f | %.1f | %.1f | %d | %d |\n", name, fresh, first.Seconds(), r.Clock.Seconds(), r.CPU.Seconds(), r.PeakRSS>>20, size(b.state)>>20)
	return b.input.check(b.output)
}

// kill ends a run halfway through its new ids.
func (b *bench) kill(fresh int) error {
	before := size(b.input.path)
	if err := b.input.add(0, fresh); err != nil {
		return err
	}
	cmd, _, _, err := b.start((size(b.input.path) - before) / 2)
	if err != nil {
		return err
	}
	if err := cmd.Process.Kill(); err != nil {
		return err
	}
	if cmd.Wait() == nil {
		return errors.New("the run ended before it could be killed; use more -keys")
	}
	return nil
}

// size returns the bytes in a file or a folder, or 0 if it is not there.
func size(path string) (total int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
