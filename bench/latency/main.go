// Latency times records from topic to topic, through Weir and through a bare copy loop,
// and prints a table. Run it on Linux from the project's root, after test/servers/install.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/test/servers"
)

var (
	dir     = flag.String("dir", "bench/work", "the folder for programs and data")
	rounds  = flag.Int("rounds", 5, "how many runs of each program count; two come before those")
	length  = flag.Duration("length", 10*time.Second, "how long each run is timed")
	copying = flag.Bool("copy", false, "be the copy loop")
)

func main() {
	flag.Parse()
	run := compare
	if *copying {
		run = copyLoop
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

type program struct {
	name    string
	command []string
	runs    []outcome
}

type outcome struct {
	p50, p99, p999 time.Duration
	cpu            float64 // in cores
}

func compare() error {
	w, err := measure.NewWorkspace(*dir)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err = errors.Join(err, os.RemoveAll(w.Path("kafka-data"))); err != nil {
		return err
	}
	broker, err := servers.StartKafka(servers.KafkaConfig{Dir: w.Path("kafka-data"), Heap: "1g"})
	if err != nil {
		return err
	}
	defer broker.Stop()
	programs := []*program{
		{name: "Weir", command: []string{w.Path("weir"), "run", "bench/latency/weir.yaml"}},
		{name: "A bare franz-go loop", command: []string{self, "-copy"}},
	}
	for round := -2; round < *rounds; round++ {
		for i, p := range programs {
			o, err := p.run(broker.Addr, fmt.Sprint("run", round, "-", i))
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			if log.Printf("round %d, %s: %v", round, p.name, o); round >= 0 {
				p.runs = append(p.runs, o)
			}
		}
	}
	fmt.Println("| Program | p50 ms | p99 ms | p99.9 ms | Cores |\n|---|---|---|---|---|")
	for _, p := range programs {
		ms := func(of func(outcome) time.Duration) float64 { return measure.MedianOf(p.runs, of).Seconds() * 1e3 }
		fmt.Printf("| %s | %.1f | %.1f | %.1f | %.2f |\n", p.name, ms(func(o outcome) time.Duration { return o.p50 }), ms(func(o outcome) time.Duration { return o.p99 }),
			ms(func(o outcome) time.Duration { return o.p999 }), measure.MedianOf(p.runs, func(o outcome) float64 { return o.cpu }))
	}
	p99 := func(p *program) float64 {
		return measure.MedianOf(p.runs, func(o outcome) float64 { return o.p99.Seconds() })
	}
	measure.Ratio{Name: "Latency: p99 against a bare copy loop", Value: p99(programs[1]) / p99(programs[0]), Target: 0.5}.Print()
	return nil
}

func (o outcome) String() string {
	return fmt.Sprintf("p50 %v, p99 %v, %.2f cores", o.p50, o.p99, o.cpu)
}

func (p *program) run(brokers, name string) (o outcome, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	if err != nil {
		return o, err
	}
	defer client.Close()
	in, out := name+"-in", name+"-out"
	created, err := kadm.NewClient(client).CreateTopics(context.Background(), partitions, 1, nil, in, out)
	if err = errors.Join(err, created.Error()); err != nil {
		return o, err
	}
	running, err := measure.Start(measure.Command([]string{"BROKERS=" + brokers, "IN=" + in, "OUT=" + out}, p.command[0], p.command[1:]...), "")
	if err != nil {
		return o, err
	}
	took, err := load(brokers, in, out, *length)
	cpu, cpuErr := measure.CPU(running.Process.Pid)
	if err = errors.Join(err, cpuErr, running.Stop()); err != nil {
		return o, err
	}
	return outcome{took[len(took)/2], took[len(took)*99/100], took[len(took)*999/1000], cpu.Seconds() / (warmUp + *length).Seconds()}, nil
}
