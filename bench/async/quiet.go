package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

// quiet measures the time from the service's answer until the result can be read from a
// pipe, with one record in the pipeline at a time.
func (b bench) quiet() error {
	calls := makeCalls(200, nil)
	runs := make([][]time.Duration, b.runs)
	for i := range runs {
		if _, err := withService(len(calls), func(addr string) (err error) {
			runs[i], err = b.delays(addr, calls)
			return err
		}); err != nil {
			return err
		}
		slices.Sort(runs[i])
	}
	percentile := func(p int) float64 {
		return millis(measure.MedianOf(runs, func(delays []time.Duration) time.Duration { return delays[len(delays)*p/100-1] }))
	}
	fmt.Println("| Run | Median ms | p99 ms |\n|---|---|---|")
	fmt.Printf("| From an answer to its result, on a quiet input | %.2f | %.2f |\n", percentile(50), percentile(99))
	return nil
}

func (b bench) delays(addr string, calls []call) (delays []time.Duration, _ error) {
	cmd, err := b.pipeline(addr, "-", "-")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(err, inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	results := json.NewDecoder(out)
	for i := 0; i < len(calls) && err == nil; i++ {
		var r result
		if _, err = io.WriteString(in, calls[i].line()); err == nil {
			err = results.Decode(&r)
		}
		if delays = append(delays, time.Since(time.Unix(0, r.Answer.At))); err == nil && r.call != calls[i] {
			err = fmt.Errorf("got %+v for %+v", r, calls[i])
		}
	}
	err = errors.Join(err, in.Close())
	_, endErr := measure.Finish(cmd, time.Now(), "")
	return delays, errors.Join(err, endErr)
}
