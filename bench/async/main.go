// Async measures the http step against a slow service that checks each key's order.
// Run it from the project's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

const (
	keys        = 10_000
	concurrency = 256 // as in weir.yaml
	latency     = 20 * time.Millisecond
	hang        = 30 * time.Second
	// limit is in records a second.
	limit = float64(concurrency * time.Second / latency)
)

type bench struct {
	measure.Workspace
	runs, records int
}

// parts each print a table.
var parts = []struct {
	name string
	run  func(bench) error
}{
	{"forms", bench.forms},
	{"hang", bench.hang},
	{"quiet", bench.quiet},
}

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data")
	runs := flag.Int("runs", 5, "how many runs each median is of")
	records := flag.Int("records", 200_000, "how many records each of the three forms has")
	service := flag.Bool("serve", false, "be the service, until standard input ends")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: async [FLAGS] [PART...]\nBy default all parts run:")
		for _, part := range parts {
			fmt.Fprint(os.Stderr, " ", part.name)
		}
		fmt.Fprintln(os.Stderr)
		flag.PrintDefaults()
	}
	flag.Parse()
	var err error
	if *service {
		err = serve()
	} else {
		err = run(*dir, bench{runs: max(*runs, 1), records: max(*records, 1)}, flag.Args())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(dir string, b bench, only []string) (err error) {
	if b.Workspace, err = measure.NewWorkspace(dir); err != nil {
		return err
	}
	ran := 0
	for _, part := range parts {
		if len(only) > 0 && !slices.Contains(only, part.name) {
			continue
		}
		if err := part.run(b); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		ran++
		fmt.Println()
	}
	if ran < len(only) {
		return errors.New("there is no such part; -help lists them")
	}
	return nil
}

// pipeline returns the command that runs weir.yaml from its beginning.
func (b bench) pipeline(service, input, output string, flags ...string) (*exec.Cmd, error) {
	args := append([]string{"run", "bench/async/weir.yaml", "--state-dir", b.Path("state")}, flags...)
	env := []string{"SERVICE=" + service, "INPUT=" + input, "OUTPUT=" + output}
	return measure.Command(env, b.Path("weir"), args...), os.RemoveAll(b.Path("state"))
}

// outcome is one run.
type outcome struct {
	measure.Result
	service report
}

// pass runs the pipeline from a file of calls to a file, and checks that.
func (b bench) pass(calls []call, flags ...string) (o outcome, err error) {
	input, output := b.Path("calls.ndjson"), b.Path("answers.ndjson")
	if err := errors.Join(writeCalls(input, calls), os.RemoveAll(output)); err != nil {
		return o, err
	}
	o.service, err = withService(len(calls), func(addr string) error {
		cmd, err := b.pipeline(addr, input, output, flags...)
		if err == nil {
			o.Result, err = measure.Run(cmd, output)
		}
		return err
	})
	if err != nil {
		return o, err
	}
	return o, checkOutput(output, calls)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }
