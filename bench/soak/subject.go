package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/weir/weir/bench/internal/measure"
)

const looks = 240

// subject is a process, with its figures at each look.
type subject struct {
	*measure.Background
	name, dir, url string
	progress       string // the metric that shows it at work

	figures [len(gauges)][]float64
	done    []float64
}

// A gauge is flat if its median in the last quarter is at most a tenth, and slack, above that in the second.
// Peaks would not tell a leak from a burst, in which a step opens connections up to its concurrency.
var gauges = [...]struct {
	name, metric string
	unit, slack  float64
}{
	{"RSS MiB", "process_resident_memory_bytes", 1 << 20, 4},
	{"Goroutines", "go_goroutines", 1, 8},
	{"Open files", "process_open_fds", 1, 8},
	{"Disk MiB", "", 1 << 20, 4},
}

func (s *subject) look() error {
	page, err := measure.Get(s.url + "/metrics")
	if err != nil {
		return err
	}
	read := func(metric string) float64 {
		if metric == "" {
			return size(s.dir)
		}
		found := append(regexp.MustCompile(`(?m)^`+metric+`(?:{.*})? (.*)`).FindStringSubmatch(page), "", "no "+metric)
		value, parseErr := strconv.ParseFloat(found[1], 64)
		err = errors.Join(err, parseErr)
		return value
	}
	line := s.name
	for i, g := range gauges {
		value := read(g.metric) / g.unit
		s.figures[i], line = append(s.figures[i], value), fmt.Sprintf("%s, %s %.0f", line, g.name, value)
	}
	if s.done = append(s.done, read(s.progress)); len(s.done)%12 == 0 {
		log.Print(line)
	}
	return err
}

func size(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // files go while it looks
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
		}
		return nil
	})
	return bytes
}

func quarter(values []float64, i int) []float64 {
	return values[i*len(values)/4 : (i+1)*len(values)/4]
}

// report prints the median of each quarter, and the peak of all.
func report(subjects []*subject) (err error) {
	fmt.Print("| Process | Records written |")
	for _, g := range gauges {
		fmt.Print(" ", g.name, " |")
	}
	fmt.Println("\n|---|---|---|---|---|---|")
	for _, s := range subjects {
		last := quarter(s.done, 3)
		if fmt.Printf("| %s | %.0f |", s.name, slices.Max(last)); slices.Min(last) == slices.Max(last) {
			err = errors.Join(err, fmt.Errorf("%s has stood still", s.name))
		}
		for i, g := range gauges {
			var m [4]float64
			for q := range m {
				m[q] = measure.MedianOf(quarter(s.figures[i], q), func(value float64) float64 { return value })
			}
			if fmt.Printf(" %.0f, %.0f, %.0f, %.0f (%.0f) |", m[0], m[1], m[2], m[3], slices.Max(s.figures[i])); m[3] > 1.1*m[1]+g.slack {
				err = errors.Join(err, fmt.Errorf("%s: %s grows", s.name, g.name))
			}
		}
		fmt.Println()
	}
	return err
}
