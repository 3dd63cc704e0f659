// All runs every benchmark with its peers, prints their tables, and draws docs/performance.svg. Run it on Linux
// from the project's root. It takes hours, and after an interruption it goes on where it was.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/bench/internal/measure"
)

// A benchmark's command is a folder in bench and its flags.
type benchmark struct{ name, command string }

var benchmarks = []benchmark{
	{"files", "files"},
	{"warehouse", "warehouse"},
	{"async", "async"},
	{"nexmark", "nexmark -heap 256"},
	{"scale", "scale"},
	{"log", "log"},
	{"latency", "latency"},
	{"replicas", "log -nodes 3 -warm-up 8"},
	{"failover", "scale -failover -rounds 3"},
	{"instant", "instant"},
	{"memory", "memory"},
	{"dedupe", "dedupe"},
	{"soak", "soak"},
}

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data, and for each benchmark's output")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: all [-dir DIR] [NAME...]\nIt runs the benchmarks that have no results in DIR for this build of Weir, or else those that are named:")
		for _, b := range benchmarks {
			fmt.Fprint(os.Stderr, " ", b.name)
		}
		fmt.Fprintln(os.Stderr)
	}
	flag.Parse()
	if err := run(*dir, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, chosen []string) (failures error) {
	for _, name := range chosen {
		if !slices.ContainsFunc(benchmarks, func(b benchmark) bool { return b.name == name }) {
			return fmt.Errorf("there is no benchmark %q; -help lists them", name)
		}
	}
	if _, err := measure.Run(measure.Command(nil, "test/servers/install"), ""); err != nil {
		return err
	}
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	version, err := measure.Fingerprint(w.Path("weir"))
	if err != nil {
		return err
	}
	var ratios []measure.Ratio
	whole := true
	for _, b := range benchmarks {
		path := filepath.Join(dir, "results-"+version, b.name+".txt")
		if _, err := os.Stat(path); slices.Contains(chosen, b.name) || len(chosen) == 0 && err != nil {
			failures = errors.Join(failures, b.run(dir, path))
		}
		output, err := os.ReadFile(path)
		if err != nil {
			whole = false
			continue
		}
		fmt.Printf("## %s\n\n%s\n", b.name, output)
		more, err := measure.Ratios(string(output))
		ratios, failures = append(ratios, more...), errors.Join(failures, err)
	}
	if !whole {
		log.Print("some benchmarks have no results, so the chart stays as it is")
		return failures
	}
	return errors.Join(failures, os.WriteFile("docs/performance.svg", chart(ratios), 0o666))
}

// run leaves no results unless it succeeds.
func (b benchmark) run(dir, results string) error {
	if err := errors.Join(os.RemoveAll(results), os.MkdirAll(filepath.Dir(results), 0o777)); err != nil {
		return err
	}
	log.Print("running ", b.name)
	cmd := exec.Command("go", slices.Concat([]string{"run"}, strings.Fields("./bench/"+b.command), []string{"-dir", dir})...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", b.name, err, output)
	}
	return os.WriteFile(results, output, 0o666)
}
