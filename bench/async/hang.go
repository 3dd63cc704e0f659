package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/internal/port"
)

// reading is the pipeline's metrics at one moment.
type reading struct {
	at                        time.Time
	written, age, checkpoints float64
}

// during is what the pipeline did while the call hung.
type during struct{ rate, oldest, checkpoints float64 }

// hang measures what one call that hangs does to the other keys and to checkpoints.
func (b bench) hang() error {
	// The input outlasts the call even at the limit.
	calls := makeCalls(int(limit*(hang+3*time.Second).Seconds()), func(i int, c *call) {
		if i == int(limit) {
			c.Millis = int(hang.Milliseconds())
		}
	})
	var results []during
	for range b.runs {
		admin, err := port.Free()
		if err != nil {
			return err
		}
		ended, watched := make(chan struct{}), make(chan []reading)
		go func() { watched <- watch(admin, ended) }()
		o, err := b.pass(calls, "--admin", admin)
		close(ended)
		from := time.Unix(0, o.service.Hung)
		readings := slices.DeleteFunc(<-watched, func(r reading) bool { return r.at.Before(from) || r.at.After(from.Add(hang)) })
		if err != nil {
			return err
		}
		if len(readings) == 0 || readings[len(readings)-1].at.Sub(readings[0].at) < hang-time.Second {
			return errors.New("the metrics did not answer throughout the call")
		}
		first, last := readings[0], readings[len(readings)-1]
		d := during{rate: (last.written - first.written) / last.at.Sub(first.at).Seconds(), checkpoints: last.checkpoints - first.checkpoints}
		for _, r := range readings {
			d.oldest = max(d.oldest, r.age)
		}
		results = append(results, d)
	}
	rate := measure.MedianOf(results, func(d during) float64 { return d.rate })
	fmt.Println("| Run | Other keys' records/s | Of the limit | Checkpoints | Longest checkpoint age s |\n|---|---|---|---|---|")
	fmt.Printf("| While one call hangs for %.0f s | %.0f | %.1f%% | %.0f | %.2f |\n", hang.Seconds(), rate, 100*rate/limit,
		measure.MedianOf(results, func(d during) float64 { return d.checkpoints }), measure.MedianOf(results, func(d during) float64 { return d.oldest }))
	return nil
}

// watch reads the metrics about ten times a second, out of step with the checkpoints.
func watch(addr string, ended <-chan struct{}) (readings []reading) {
	for tick := time.Tick(97 * time.Millisecond); ; {
		select {
		case <-ended:
			return readings
		case <-tick:
		}
		response, err := http.Get("http://" + addr + "/metrics")
		if err != nil { // it is starting or has ended
			continue
		}
		values := map[string]float64{}
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if end := strings.IndexAny(lines.Text(), "{ "); end > 0 {
				values[lines.Text()[:end]], _ = strconv.ParseFloat(lines.Text()[strings.LastIndex(lines.Text(), " ")+1:], 64)
			}
		}
		_ = response.Body.Close() // it was only read
		if age, found := values["weir_checkpoint_age_seconds"]; found {
			readings = append(readings, reading{time.Now(), values["weir_records_written_total"], age, values["weir_checkpoints_total"]})
		}
	}
}
