package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

type row struct{ query, program string }

// outcomes has one for each round.
type outcomes map[row][]outcome

// median returns that of each figure, with the shares of the run that has the median CPU.
func (all outcomes) median(query, program string) outcome {
	runs := all[row{query, program}]
	results := make([]measure.Result, len(runs))
	for i, o := range runs {
		results[i] = o.Result
	}
	m := outcome{Result: measure.Median(results), Broker: measure.MedianOf(runs, func(o outcome) time.Duration { return o.Broker })}
	m.Shares = runs[slices.IndexFunc(runs, func(o outcome) bool { return o.CPU == m.CPU })].Shares
	return m
}

var titles = map[string]string{oneWeir: "Weir", oneCore: "Weir, one core", threeWeirs: "Weir, 3 processes", kafkaStreams: "Kafka Streams"}

func (b *benchmark) printTotals(in input, all outcomes) {
	for _, query := range b.queries {
		a := in.answers[query]
		fmt.Printf("%s reads %d records. Every run gave its %d results.\n", query, a.records, a.results.Records)
	}
	heading("Query", "Program", "Clock s", "CPU s", "CPU µs per record", "Broker's CPU s", "Peak RSS MiB", "CPU over Weir's", "With the broker's")
	for _, query := range b.queries {
		for _, program := range b.programs {
			m, ratios := all.median(query, program), "|"
			if program != oneWeir && slices.Contains(b.programs, oneWeir) {
				w := all.median(query, oneWeir)
				ratios = fmt.Sprintf("%.2f | %.2f", float64(m.CPU)/float64(w.CPU), float64(m.CPU+m.Broker)/float64(w.CPU+w.Broker))
			}
			fmt.Printf("| %s | %s | %.1f | %.2f | %.3f | %.2f | %d | %s |\n", query, titles[program], m.Clock.Seconds(), m.CPU.Seconds(),
				1e6*m.CPU.Seconds()/float64(in.answers[query].records), m.Broker.Seconds(), m.PeakRSS>>20, ratios)
		}
	}
	for _, query := range b.queries {
		if slices.Contains(b.programs, oneWeir) && slices.Contains(b.programs, kafkaStreams) {
			ratio := all.median(query, kafkaStreams).CPU.Seconds() / all.median(query, oneWeir).CPU.Seconds()
			measure.Ratio{Name: "Nexmark " + query + " through Kafka: CPU against Kafka Streams", Value: ratio, Target: 3}.Print()
		}
	}
}

func (b *benchmark) printShares(all outcomes) {
	heading("Query", "Program", "Process", "Records read", "Share", "CPU s", "Share", "Peak RSS MiB")
	for _, query := range b.queries {
		for _, program := range b.programs {
			m := all.median(query, program)
			var read int64
			for _, s := range m.Shares {
				read += s.Read
			}
			for i, s := range m.Shares {
				fmt.Printf("| %s | %s | %d | %d | %.1f%% | %.2f | %.1f%% | %d |\n", query, titles[program], i+1,
					s.Read, 100*float64(s.Read)/float64(read), s.CPU.Seconds(), 100*float64(s.CPU)/float64(m.CPU), s.PeakRSS>>20)
			}
		}
	}
}

func heading(columns ...string) {
	fmt.Printf("\n| %s |\n%s|\n", strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}
