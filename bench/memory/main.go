// Memory measures how time and memory grow with the input, and what a stalled sink
// costs. Run it from the project's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data")
	orders := flag.Int("orders", 10_000_000, "how many orders the large input has")
	flag.Parse()
	if err := run(*dir, *orders); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, orders int) error {
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	cases := []struct {
		name   string
		orders int
		run    func(measure.Workspace, string) (measure.Result, error)
	}{
		{"The files job", orders / 10, job},
		{"The files job", orders, job},
		{"A copy, with the sink stalled for 5 s", orders / 10, stalledCopy},
		{"A copy, with the sink stalled for 5 s", orders, stalledCopy},
	}
	results := make([][]measure.Result, len(cases))
	for range 5 {
		for i, c := range cases {
			input, err := w.Orders(c.orders)
			if err = errors.Join(err, measure.Settle(input)); err != nil {
				return err
			}
			result, err := c.run(w, input)
			if err != nil {
				return err
			}
			results[i] = append(results[i], result)
		}
	}
	fmt.Println("| Run | Orders | Clock s | CPU s | Peak RSS MiB |\n|---|---|---|---|---|")
	for i, c := range cases {
		m := measure.Median(results[i])
		fmt.Printf("| %s | %d | %.2f | %.2f | %d |\n", c.name, c.orders, m.Clock.Seconds(), m.CPU.Seconds(), m.PeakRSS>>20)
	}
	return nil
}

func job(w measure.Workspace, input string) (measure.Result, error) {
	output := w.Path("output.ndjson")
	cmd, err := w.Job(input, output)
	if err = errors.Join(err, os.RemoveAll(output)); err != nil {
		return measure.Result{}, err
	}
	syscall.Sync()
	return measure.Run(cmd, output)
}

// stalledCopy filters nothing out, so that the results fill the budget.
func stalledCopy(w measure.Workspace, input string) (measure.Result, error) {
	if err := os.RemoveAll(w.Path("state")); err != nil {
		return measure.Result{}, err
	}
	cmd := measure.Command([]string{"INPUT=" + input}, w.Path("weir"), "run", "bench/memory/copy.yaml", "--state-dir", w.Path("state"))
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return measure.Result{}, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return measure.Result{}, err
	}
	time.Sleep(5 * time.Second)
	copied, copyErr := io.Copy(io.Discard, pipe)
	result, err := measure.Finish(cmd, start, "")
	if info, _ := os.Stat(input); err == nil && (info == nil || info.Size() != copied) {
		err = fmt.Errorf("the copy has %d bytes, unlike the input", copied)
	}
	return result, errors.Join(copyErr, err)
}
