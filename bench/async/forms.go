package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

// forms measures each form of the workload against its limit.
func (b bench) forms() error {
	plain := makeCalls(b.records, nil)
	slow := makeCalls(b.records, func(i int, c *call) {
		if i%1000 == 500 {
			c.Millis = 2000
		}
	})
	hot := makeCalls(b.records, func(i int, c *call) {
		if c.Key = max(c.Key, 1); i%100 == 50 {
			c.Key = 0
		}
	})
	ideal := func(calls []call) float64 { return float64(len(calls)) / idealTime(calls).Seconds() }
	pass := func(calls []call) (outcome, error) { return b.pass(calls) }
	rows := []struct {
		name     string
		calls    []call
		limit    float64
		run      func([]call) (outcome, error)
		outcomes []outcome
	}{
		{name: "A sequential consumer", calls: plain[:min(len(plain), 200)], limit: limit / concurrency, run: loops(1)},
		{name: "256 bare net/http loops", calls: plain, limit: limit, run: loops(concurrency)},
		{name: "Plain", calls: plain, limit: limit, run: pass},
		{name: "One call in 1,000 takes 2 s", calls: slow, limit: ideal(slow), run: pass},
		{name: "One key has 1% of the records", calls: hot, limit: ideal(hot), run: pass},
	}
	for range b.runs {
		for i, row := range rows {
			o, err := row.run(row.calls)
			if err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			rows[i].outcomes = append(rows[i].outcomes, o)
		}
	}
	fmt.Printf("| Run | Records/s | Limit | Of the limit | Times sequential | CPU µs per call | Peak RSS MiB | Service's ms, for %.0f | Service's CPU µs |\n", millis(latency))
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	var base float64
	for i, row := range rows {
		median := func(of func(outcome) time.Duration) time.Duration { return measure.MedianOf(row.outcomes, of) }
		each := func(d time.Duration) float64 { return d.Seconds() * 1e6 / float64(len(row.calls)) }
		rate := 1e6 / each(median(func(o outcome) time.Duration { return o.Clock }))
		cost := fmt.Sprintf("%.0f | %d", each(median(func(o outcome) time.Duration { return o.CPU })),
			measure.MedianOf(row.outcomes, func(o outcome) int64 { return o.PeakRSS })>>20)
		if i == 0 {
			base = rate
		}
		if row.outcomes[0].CPU == 0 { // it has run in this process
			cost = "|"
		}
		fmt.Printf("| %s | %.0f | %.0f | %.1f%% | %.0f | %s | %.2f | %.0f |\n", row.name, rate, row.limit, 100*rate/row.limit, rate/base, cost,
			millis(median(func(o outcome) time.Duration { return o.service.Latency })), each(median(func(o outcome) time.Duration { return o.service.CPU })))
		if row.name == "Plain" {
			defer measure.Ratio{Name: "Async: rate against the limit", Value: rate / row.limit, Target: 0.97}.Print()
		}
	}
	return nil
}

// loops returns a run in which so many goroutines each make one key's calls after another, and do nothing else.
func loops(n int) func([]call) (outcome, error) {
	return func(calls []call) (o outcome, err error) {
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: n}}
		defer client.CloseIdleConnections()
		o.service, err = withService(len(calls), func(addr string) error {
			start, errs := time.Now(), make([]error, n)
			var running sync.WaitGroup
			for key := range n {
				running.Go(func() {
					for i := key; i < len(calls) && errs[key] == nil; i += n {
						errs[key] = get(client, fmt.Sprintf("http://%s/%d/%d/%d", addr, key, i/n, calls[i].Millis))
					}
				})
			}
			running.Wait()
			o.Clock = time.Since(start)
			return errors.Join(errs...)
		})
		return o, err
	}
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}
