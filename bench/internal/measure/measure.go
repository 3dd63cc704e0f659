// Package measure is what the benchmarks share: their input, and a stopwatch for
// processes.
package measure

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Result is what one run of a program took.
type Result struct {
	Clock, CPU time.Duration
	PeakRSS    int64 // in bytes
}

// Finish waits for a command that was started at start, and then syncs its output
// file, if it has one.
func Finish(cmd *exec.Cmd, start time.Time, output string) (Result, error) {
	if err := cmd.Wait(); err != nil {
		return Result{}, fmt.Errorf("%s: %w\n%s", cmd, err, cmd.Stderr)
	}
	if output != "" {
		f, err := os.Open(output)
		if err != nil {
			return Result{}, err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return Result{}, err
		}
	}
	state := cmd.ProcessState
	rss := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		rss <<= 10
	}
	return Result{time.Since(start), state.UserTime() + state.SystemTime(), rss}, nil
}

// PeakRSS returns the most memory that a running process has had, on Linux. Unlike
// the figure of [Finish], it cannot be what the parent had when it started that.
func PeakRSS(pid int) (bytes int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if _, line, _ := strings.Cut(string(status), "VmHWM:"); err == nil {
		_, err = fmt.Sscan(line, &bytes)
	}
	return bytes << 10, err
}

// CPU returns how much a running process has used, on Linux.
func CPU(pid int) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &t) // the id of its clock, as from clock_getcpuclockid
	return time.Duration(t.Nano()), err
}

// Run runs a command to its end.
func Run(cmd *exec.Cmd, output string) (Result, error) {
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	return Finish(cmd, start, output)
}

// Command returns a command with more environment variables, whose errors are kept.
func Command(env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), new(bytes.Buffer)
	return cmd
}

// Median returns the median of each figure.
func Median(results []Result) Result {
	return Result{
		MedianOf(results, func(r Result) time.Duration { return r.Clock }),
		MedianOf(results, func(r Result) time.Duration { return r.CPU }),
		MedianOf(results, func(r Result) int64 { return r.PeakRSS }),
	}
}

// MedianOf returns the median of one figure.
func MedianOf[R any, T cmp.Ordered](results []R, of func(R) T) T {
	sorted := slices.SortedFunc(slices.Values(results), func(a, b R) int { return cmp.Compare(of(a), of(b)) })
	return of(sorted[len(sorted)/2])
}

// Workspace is a folder for programs and data. The benchmarks run from the
// project's root.
type Workspace string

// NewWorkspace builds weir in dir, with the profile that guides a release's compiler.
func NewWorkspace(dir string) (Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	w := Workspace(dir)
	_, err = Run(Command([]string{"CGO_ENABLED=0"}, "go", "build", "-pgo=release/cpu.pgo", "-buildvcs=false", "-o", w.Path("weir"), "./cmd/weir"), "")
	return w, err
}

// Path returns the path of a file in w.
func (w Workspace) Path(name string) string { return filepath.Join(string(w), name) }

// Orders returns the path of a file with count orders, and makes it if need be.
func (w Workspace) Orders(count int) (string, error) {
	path := w.Path(fmt.Sprintf("orders-%d.ndjson", count))
	env := []string{"INPUT=" + path, fmt.Sprint("ORDERS=", count)}
	_, err := Run(Command(env, w.Path("weir"), "run", "bench/files/orders.yaml", "--state-dir", path+".state"), "")
	return path, err
}

// Settle brings files into the page cache, and writes out what earlier runs have left there.
func Settle(paths ...string) error {
	syscall.Sync()
	return readAll(io.Discard, paths)
}

// Fingerprint stands for the contents of files.
func Fingerprint(paths ...string) (string, error) {
	hash := sha256.New()
	err := readAll(hash, paths)
	return fmt.Sprintf("%.4x", hash.Sum(nil)), err
}

func readAll(to io.Writer, paths []string) error {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(to, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Job returns the command for the job of the files benchmark, from its beginning.
func (w Workspace) Job(input, output string, flags ...string) (*exec.Cmd, error) {
	args := append([]string{"run", "bench/files/weir.yaml", "--state-dir", w.Path("state")}, flags...)
	return Command([]string{"INPUT=" + input, "OUTPUT=" + output}, w.Path("weir"), args...), os.RemoveAll(w.Path("state"))
}
