// Log runs the log benchmark beside Apache Kafka, and prints tables. Run it on
// Linux from the project's root, after test/servers/install.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/internal/port"
)

var (
	dir    = flag.String("dir", "bench/work", "the folder for programs and data")
	heap   = flag.String("heap", "256m", `Kafka's heap, or "" to leave Kafka out`)
	nodes  = flag.Int("nodes", 1, "how many each broker has; all have each partition")
	rounds = flag.Int("rounds", 5, "how many runs of each workload")
	length = flag.Duration("length", 3*time.Second, "how long each run writes")
	warmUp = flag.Int("warm-up", 4, "how many rounds come before those that count")
	idle   = flag.Bool("idle", true, "also measure 2,000 idle partitions")
)

var workloads = []workload{{1024, true, 50_000}, {1024, false, 50_000}, {100, true, 200_000}, {100, false, 200_000}}

func main() {
	flag.Parse()
	for i := range workloads { // the nodes share one machine
		workloads[i].rate /= *nodes
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	w, err := measure.NewWorkspace(*dir)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(w.Path("weir-data")); err != nil {
		return err
	}
	addrs := make([]string, 2**nodes)
	for i := range addrs {
		if addrs[i], err = port.Free(); err != nil {
			return err
		}
	}
	restart := func() (*server, error) { return startWeir(w, addrs) }
	weir, err := restart()
	if err != nil {
		return err
	}
	defer func() { weir.stop() }()
	brokers := []*server{weir}
	if *heap != "" {
		kafka, err := startKafka(w, *heap)
		if err != nil {
			return err
		}
		defer kafka.stop()
		brokers = append(brokers, kafka)
	}
	ratios, err := compare(brokers, w.Path("disk"))
	if err != nil {
		return err
	}
	if len(brokers) == 2 && *nodes == 1 {
		ratios = append(ratios, measure.Ratio{Name: "Log: memory against Kafka", Value: float64(brokers[1].peakMiB()) / float64(weir.peakMiB()), Target: 10})
		for _, r := range ratios {
			r.Print()
		}
	}
	fmt.Println("\n| Broker | Ready after s | Peak RSS MiB | CPU with 2,000 idle partitions |\n|---|---|---|---|")
	for _, s := range brokers {
		fmt.Printf("| %s | %.2f | %d |", s.name, s.startup.Seconds(), s.peakMiB())
		if err := measureIdle(s, restart); err != nil {
			return err
		}
	}
	return nil
}

type key struct {
	workload
	*server
}

// interleave runs all rounds of each workload on each broker.
func interleave(brokers []*server, flatOut bool) (map[key][]outcome, error) {
	outcomes := map[key][]outcome{}
	for round := -*warmUp; round < *rounds; round++ {
		for _, w := range workloads {
			offered := w
			if flatOut {
				offered.rate = 0
			}
			for _, s := range brokers {
				o, err := offered.run(s, *length)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", s.name, err)
				}
				log.Printf("round %d, %s, %+v: %+v", round, s.name, offered, o)
				if k := (key{w, s}); round >= 0 {
					outcomes[k] = append(outcomes[k], o)
				}
			}
		}
	}
	return outcomes, nil
}

// compare keeps the runs at a steady rate apart from the others. After a burst of writes, a virtual disk
// can stall for a third of a second, which would be the p99 of whichever broker came next.
func compare(brokers []*server, scratch string) (ratios []measure.Ratio, _ error) {
	peak, err := interleave(brokers, true)
	if err != nil {
		return nil, err
	}
	disk := make([]float64, *rounds)
	for i := range disk {
		if disk[i], err = diskRate(scratch, *length); err != nil {
			return nil, err
		}
	}
	steady, err := interleave(brokers, false)
	if err != nil {
		return nil, err
	}
	fmt.Println("| Record | fsync | Offered records/s | Broker | CPU s per GB | p99 ms | Peak MB/s |\n|---|---|---|---|---|---|---|")
	diskTakes, leastP99 := measure.MedianOf(disk, func(rate float64) float64 { return rate / 1e6 }), math.Inf(1)
	var ofDisk float64
	for i, w := range workloads {
		bytes := func(o outcome) float64 { return float64(o.records) * float64(w.size) }
		var cpu, p99, rate [2]float64
		for n, s := range brokers {
			k := key{w, s}
			cpu[n] = measure.MedianOf(steady[k], func(o outcome) float64 { return o.cpu.Seconds() / bytes(o) * 1e9 })
			p99[n] = measure.MedianOf(steady[k], func(o outcome) float64 { return o.p99.Seconds() * 1e3 })
			rate[n] = measure.MedianOf(peak[k], func(o outcome) float64 { return bytes(o) / 1e6 / o.took.Seconds() })
			fmt.Printf("| %d B | %v | %d | %s | %.2f | %.1f | %.0f |\n", w.size, w.fsync, w.rate, s.name, cpu[n], p99[n], rate[n])
		}
		name := fmt.Sprintf("Log, %d B, %s: CPU against Kafka", w.size, map[bool]string{true: "fsync", false: "no fsync"}[w.fsync])
		if ratios, leastP99 = append(ratios, measure.Ratio{Name: name, Value: cpu[1] / cpu[0], Target: 2}), min(leastP99, p99[1]/p99[0]); i == 0 {
			ofDisk = rate[0] / diskTakes
		}
	}
	fmt.Printf("\nThe disk takes %.0f MB/s.\n", diskTakes)
	return append(ratios, measure.Ratio{Name: "Log: p99 against Kafka, in its worst workload", Value: leastP99, Target: 1},
		measure.Ratio{Name: "Log, 1024 B, fsync: peak against the disk", Value: ofDisk, Target: 0.8}), nil
}

// measureIdle ends a row of the table. It also restarts Weir with those partitions.
func measureIdle(s *server, restart func() (*server, error)) error {
	if !*idle {
		fmt.Println(" |")
		return nil
	}
	const many, watched = 2000, 30 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return withTopic(ctx, s, many, true, func(topic string) error {
		client, err := producer(s, topic)
		if err != nil {
			return err
		}
		err = touch(ctx, client, many)
		if client.Close(); err != nil {
			return err
		}
		time.Sleep(10 * time.Second)
		before := s.cpu()
		time.Sleep(watched)
		fmt.Printf(" %.2f%% of a core |\n", 100*(s.cpu()-before).Seconds()/watched.Seconds())
		if s.name != "Weir" {
			return nil
		}
		s.stop()
		again, err := restart()
		if err == nil {
			*s = *again
			fmt.Printf("| Weir, restarted with them | %.2f | %d | |\n", s.startup.Seconds(), s.peakMiB())
		}
		return err
	})
}
