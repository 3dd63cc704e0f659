// Nexmark runs the queries of examples/nexmark against Flink, and prints a table. Run
// it from the project's root, on Linux; it needs a JDK and Maven. It saves each round
// as it ends, so after an interruption the same command goes on from there.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/bench/internal/digest"
	"github.com/weir/weir/bench/internal/jvm"
	"github.com/weir/weir/bench/internal/measure"
)

var queries = []string{"q1", "q2", "q3", "q5", "q7", "q8", "q11"}

func main() {
	var b benchmark
	dir := flag.String("dir", "bench/work", "the folder for programs, data and saved rounds")
	only := flag.String("queries", strings.Join(queries, ","), "which queries to run")
	java := flag.String("java", "java", "the virtual machine for Flink")
	flag.IntVar(&b.events, "events", 20_000_000, "how many events")
	flag.IntVar(&b.rounds, "rounds", 5, "how many runs of each program")
	flag.IntVar(&b.heap, "heap", 0, "give Flink this many MiB and its usual settings, without a search for the best")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	if b.events < 1 || b.rounds < 1 || slices.ContainsFunc(chosen, func(q string) bool { return !slices.Contains(queries, q) }) {
		log.Fatalf("-events and -rounds start at 1, and -queries takes some of %s", strings.Join(queries, ","))
	}
	if err := b.run(*dir, *java, chosen); err != nil {
		log.Fatal(err)
	}
}

type benchmark struct {
	events, rounds, heap int

	weir    weir
	flink   flink
	journal journal
}

// round is a run of each program, one after the other, with equal outputs.
type round struct{ Weir, Flink measure.Result }

func (b *benchmark) run(dir, java string, chosen []string) error {
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	b.journal = journal(w.Path("nexmark-rounds"))
	if b.weir, err = newWeir(w, b.events); err != nil {
		return err
	}
	warmUp, err := newWeir(w, min(b.events, jvm.WarmUpEvents))
	if err != nil {
		return err
	}
	if b.flink, err = newFlink(w, java, warmUp.data(), b.weir.data()); err != nil {
		return err
	}
	settings, rounds := map[string]setting{}, map[string][]round{}
	for number := range b.rounds {
		for _, query := range chosen {
			if number == 0 {
				if settings[query], err = b.tune(query); err != nil {
					return err
				}
			}
			r, err := b.round(query, settings[query], number)
			if err != nil {
				return err
			}
			rounds[query] = append(rounds[query], r)
		}
	}
	b.print(chosen, settings, rounds)
	return nil
}

func (b *benchmark) round(query string, s setting, number int) (round, error) {
	name := fmt.Sprintf("%s, %d events, round %d, Weir %s, Flink %s in %s", query, b.events, number+1, b.weir.version, b.flink.version, s)
	return remember(b.journal, name, func() (r round, err error) {
		var ours, theirs digest.Digest
		if r.Weir, ours, err = b.weir.run(query); err != nil {
			return r, err
		}
		if r.Flink, theirs, err = b.flink.run(query, s); err != nil {
			return r, err
		}
		if ours != theirs || ours.Records == 0 {
			return r, fmt.Errorf("%s: the outputs are empty or differ: Weir has %d records in %s, and Flink %d in %s",
				query, ours.Records, b.weir.output(query), theirs.Records, b.flink.output())
		}
		return r, nil
	})
}

func (b *benchmark) print(chosen []string, settings map[string]setting, rounds map[string][]round) {
	fmt.Println("| Query | Events per CPU s: Weir | Flink | Ratio | Clock s: Weir | Flink | Ratio | Peak RSS MiB: Weir | Flink | Ratio | Flink's setting |")
	fmt.Println(strings.Repeat("|---", 11) + "|")
	cpuMean, clockMean, memoryMean := 1.0, 1.0, 1.0
	for _, query := range chosen {
		var ours, theirs []measure.Result
		for _, r := range rounds[query] {
			ours, theirs = append(ours, r.Weir), append(theirs, r.Flink)
		}
		w, f := measure.Median(ours), measure.Median(theirs)
		cpu, clock, memory := float64(f.CPU)/float64(w.CPU), float64(f.Clock)/float64(w.Clock), float64(f.PeakRSS)/float64(w.PeakRSS)
		thousands := float64(b.events) / 1000
		fmt.Printf("| %s | %.0fk | %.0fk | %.1f | %.2f | %.2f | %.1f | %d | %d | %.1f | %s |\n", query,
			thousands/w.CPU.Seconds(), thousands/f.CPU.Seconds(), cpu, w.Clock.Seconds(), f.Clock.Seconds(), clock,
			w.PeakRSS>>20, f.PeakRSS>>20, memory, settings[query])
		cpuMean, clockMean, memoryMean = cpuMean*cpu, clockMean*clock, memoryMean*memory
	}
	root := func(product float64) float64 { return math.Pow(product, 1/float64(len(chosen))) }
	fmt.Printf("| Geometric mean | | | %.1f | | | %.1f | | | %.1f | |\n", root(cpuMean), root(clockMean), root(memoryMean))
	fmt.Println("\nA ratio above 1 is in Weir's favour.")
	name := "Nexmark, geometric mean: CPU against Flink"
	if b.heap > 0 {
		name += fmt.Sprintf(" in %d MiB", b.heap)
	}
	measure.Ratio{Name: name, Value: root(cpuMean), Target: 5}.Print()
}
