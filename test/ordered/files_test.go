package ordered

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/test/rig"
)

const byTime = "source: {file: {path: in}, time: ts}\n"

const toFile = "sink: {file: {path: out.json}}\ncheckpoint: {interval: 10ms}\n"

// limited returns a run that may have 1,024 files open.
func limited(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -n 1024 && exec weir run p.yaml")
	cmd.Dir = dir
	return cmd
}

func TestMoreFilesMergeThanMayBeOpen(t *testing.T) { mergeMany(t, 1100) }

func mergeMany(t *testing.T, files int) {
	t.Parallel()
	const each = 3
	// Two records fill a batch, so that each file has to be opened again.
	padding := `,"pad":"` + strings.Repeat("x", 500) + `"}`
	for name, of := range map[string]func(file int) []int{
		"interleaved":       func(file int) []int { return series(file, files, each) },
		"one after another": func(file int) []int { return series(file*each, 1, each) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := rig.Project(t, "source: {file: {path: in}, time: ts, steps: [select: [n, ts]]}\nlimits: {memory: 16MiB}")
			for file := range files {
				write(t, dir, fmt.Sprintf("in/%04d.json", file*7%files), strings.ReplaceAll(lines(of(file)...), "}", padding))
			}
			said, err := limited(t, dir).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, said[max(0, len(said)-1000):])
			}
			holds(t, string(said), series(0, 1, files*each)...)
		})
	}
}

func TestMoreFollowedFilesThanStayOpenAreAllInTheMerge(t *testing.T) {
	t.Parallel()
	const files = 700
	dir := rig.Project(t, "source: {file: {path: in, follow: true}, time: ts}")
	for file := range files { // the last by name has the first record
		write(t, dir, fmt.Sprintf("in/%04d.json", files-file), lines(series(file, files, 2)...))
	}
	p := rig.Start(t, dir, "run", "p.yaml")
	p.Says(fmt.Sprintf(`"n":%d,`, 2*files-1))
	write(t, dir, "in/0700.json", lines(0, files, 2*files))
	p.Says(fmt.Sprintf(`"n":%d,`, 2*files))
	p.Send(syscall.SIGTERM).Exits(0)
	holds(t, p.Said(), series(0, 1, 2*files+1)...)
}

func TestTinyBudgetAndStalledSink(t *testing.T) {
	t.Parallel()
	const files, each = 200, 100
	dir := rig.Project(t, byTime+"limits: {memory: 1MiB}")
	for file := range files {
		compression := []string{stream.None, stream.Gzip, stream.Zstd}[file%3]
		data, err := stream.Compress(nil, []byte(lines(series(file, files, each)...)), compression)
		must(t, err)
		write(t, dir, fmt.Sprintf("in/%03d.json", file), string(data))
	}
	cmd := rig.Command(t, dir, "run", "p.yaml", "--admin", "127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	must(t, err)
	said, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	log := bufio.NewReader(said)
	first, err := log.ReadString('\n')
	must(t, err)
	// The pipe holds a small part of the output, so the sink comes to a stop.
	written, last, still := regexp.MustCompile(`weir_records_written_total\S* [1-9].*`), "", 0
	rig.Await(t, "the stall", func() bool {
		now := written.FindString(scrape(t, regexp.MustCompile(metrics).FindString(first)))
		if still++; now == "" || now != last {
			last, still = now, 0
		}
		return still == 10
	})
	text, err := io.ReadAll(out)
	must(t, err)
	warnings, err := io.ReadAll(log)
	must(t, errors.Join(err, cmd.Wait()))
	if !strings.Contains(string(warnings), "decoded again") {
		t.Errorf("there is no warning of what so many compressed files cost in: %s", warnings)
	}
	holds(t, string(text), series(0, 1, files*each)...)
}

func TestKilledMergeOfEveryFormatGivesTheSame(t *testing.T) {
	t.Parallel()
	const each = 5000
	dir := rig.Project(t, byTime+toFile+"limits: {memory: 4MiB}")
	for i, extension := range extensions {
		name := fmt.Sprint(i, extension)
		write(t, dir, "in/"+name, encoded(t, name, series(i, len(extensions), each)))
	}
	sameKilledOrNot(t, dir, each*len(extensions))
}

// sameKilledOrNot runs a pipeline that writes that many records, once undisturbed and once with kills all along.
func sameKilledOrNot(t *testing.T, dir string, count int) {
	rig.Run(t, dir, 0, "run", "p.yaml")
	want := read(dir, "out.json")
	holds(t, want, series(0, 1, count)...)

	must(t, os.RemoveAll(dir+"/.weir"))
	must(t, os.Remove(dir+"/out.json"))
	kills := 0
	for size := int64(0); size < int64(len(want))*3/4; {
		cmd, before := rig.Command(t, dir, "run", "p.yaml"), size
		must(t, cmd.Start())
		rig.Await(t, "more output", func() bool {
			if info, err := os.Stat(dir + "/out.json"); err == nil {
				size = info.Size()
			}
			return size > before+int64(len(want))/12
		})
		_ = cmd.Process.Kill() // it may have ended
		if cmd.Wait() != nil {
			kills++
		}
	}
	if t.Log(kills, "kills"); kills == 0 {
		t.Fatal("no run was killed")
	}
	rig.Run(t, dir, 0, "run", "p.yaml")
	if got := read(dir, "out.json"); got != want {
		holds(t, got, numbers(want)...)
		t.Fatal("the records differ")
	}
}

// stopInside returns a project that has been stopped after the records first, inside a
// batch, since the record that follows them is not due.
func stopInside(t *testing.T, name string, first []int) (dir string, all []int) {
	const hold = "source: {file: {path: in}, time: ts, hold_for: 1h}\n"
	const sink = "sink: {file: {path: out.json}}"
	dir, all = rig.Project(t, hold+sink), append(slices.Clip(first), int(time.Now().Unix())-epoch)
	write(t, dir, "in/"+name, encoded(t, name, all))
	p := rig.Start(t, dir, "run", "p.yaml")
	rig.Await(t, "the records that are due", func() bool { return len(numbers(read(dir, "out.json"))) == len(first) })
	p.Send(syscall.SIGTERM).Exits(0)
	write(t, dir, "p.yaml", byTime+sink)
	return dir, all
}

func TestEveryFormatResumesInsideABatch(t *testing.T) {
	for _, extension := range extensions {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			dir, all := stopInside(t, "a"+extension, series(0, 1, 2000))
			write(t, dir, "p.yaml", read(dir, "p.yaml")+"\nlimits: {memory: 1MiB}") // for smaller batches
			rig.Run(t, dir, 0, "run", "p.yaml")
			holds(t, read(dir, "out.json"), all...)
		})
	}
}

func TestFileThatIsReplacedInsideABatchLosesNothing(t *testing.T) {
	first := series(10, 1, 20)
	for name, next := range map[string][]int{
		"shorter.json": {50, 51}, "shorter.csv": {50, 51}, "shorter.parquet": {50, 51},
		"longer.csv": series(100, 1, 40), "cut.json": {10, 51},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := stopInside(t, name, first)
			write(t, dir, "in/"+name, encoded(t, name, next))
			rig.Run(t, dir, 0, "run", "p.yaml")
			holds(t, read(dir, "out.json"), slices.Concat(first, next)...)
		})
	}
}

func TestFileThatWasReadToItsEndLeavesNothingToSkip(t *testing.T) {
	t.Parallel()
	const sink = "sink: {file: {path: out.json}}"
	dir := rig.Project(t, byTime+sink)
	write(t, dir, "in/a.csv", "n,ts\n1,1\n2,2\n3,3\n4,4\n5,5\n")
	rig.Run(t, dir, 0, "run", "p.yaml")
	write(t, dir, "in/a.csv", "n,ts,x\n6,6,\n")
	rig.Run(t, dir, 0, "run", "p.yaml")
	write(t, dir, "p.yaml", "source: {file: {path: in}}\n"+sink)
	rig.Run(t, dir, 0, "run", "p.yaml")
	holds(t, read(dir, "out.json"), series(1, 1, 6)...)
}

func TestStandardInputTakesItsPlace(t *testing.T) {
	t.Parallel()
	dir := rig.Project(t, "sources: {piped: {file: {path: '-'}, time: ts}, stored: {file: {path: b.json}, time: ts}}")
	write(t, dir, "a.json", lines(series(0, 2, 30_000)...))
	write(t, dir, "b.json", lines(series(1, 2, 30_000)...))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "weir run p.yaml <a.json")
	cmd.Dir = dir
	text, err := cmd.Output()
	must(t, err)
	holds(t, string(text), series(0, 1, 60_000)...)
}
