package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"time"
)

// ampleHeap is in MiB, as are the smaller heaps to try.
const ampleHeap = 2048

var heaps = []int{64, 96, 128, 192, 256, 384, 512, 768, 1024}

// apis returns those in which the peer has a query, starting with the usual winner.
func apis(query string) []string {
	if slices.Contains([]string{"q1", "q2", "q3", "q7", "q11"}, query) {
		return []string{"datastream", "sql"}
	}
	return []string{"sql"}
}

// tune finds the API and parallelism with which Flink takes the least CPU for a query on
// the whole input, and then the smallest heap that keeps 95% of its events per CPU second.
func (b *benchmark) tune(query string) (best setting, err error) {
	if b.heap > 0 {
		return setting{apis(query)[0], 1, b.heap}, nil
	}
	least := never
	for _, api := range apis(query) {
		for _, parallelism := range slices.Compact([]int{1, runtime.NumCPU()}) {
			s := setting{api, parallelism, ampleHeap}
			cpu, err := b.try(query, s)
			if err != nil {
				return best, err
			}
			if cpu < least {
				best, least = s, cpu
			}
		}
	}
	for _, heap := range heaps {
		s := setting{best.api, best.parallelism, heap}
		if cpu, err := b.try(query, s); err != nil || least.Seconds() >= 0.95*cpu.Seconds() {
			return s, err
		}
	}
	return best, nil
}

// never is the CPU of a run that ran out of heap.
const never = time.Duration(math.MaxInt64)

func (b *benchmark) try(query string, s setting) (time.Duration, error) {
	name := fmt.Sprintf("%s, %d events, trial of Flink %s in %s", query, b.events, b.flink.version, s)
	return remember(b.journal, name, func() (time.Duration, error) {
		result, _, err := b.flink.run(query, s)
		// A want of heap shows in many ways, timeouts among them.
		if errors.Is(err, errFlink) && s.heap < ampleHeap {
			log.Print(err)
			return never, nil
		}
		return result.CPU, err
	})
}
