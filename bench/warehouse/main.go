// Warehouse runs the job from Kafka through Avro into ClickHouse, with Weir and with
// Spate, and prints a table. Run it from the project's root, on Linux, after
// test/servers/install. Building Spate takes micromamba, a C compiler and some minutes.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/bench/internal/measure"
)

type program struct {
	name    string
	command []string
	build   func() error
}

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data")
	messages := flag.Int("messages", 200_000, "how many messages, of 100 events each")
	rounds := flag.Int("rounds", 5, "how many runs of each program")
	quick := flag.Bool("quick", false, "one round of 20,000 messages")
	without := flag.String("without", "", "leave out the programs whose names contain this")
	flag.Parse()
	if *quick {
		*messages, *rounds = 20_000, 1
	}
	if err := run(context.Background(), *dir, *messages, *rounds, *without); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, messages, rounds int, without string) (err error) {
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	programs := slices.DeleteFunc([]program{
		{"Weir, pipeline file", []string{w.Path("weir"), "run", "bench/warehouse/weir.yaml"}, func() error { return nil }},
		{"Weir, Go program", []string{w.Path("structs")}, func() error {
			return build([]string{"CGO_ENABLED=0"}, "go", "build", "-o", w.Path("structs"), "./bench/warehouse/structs")
		}},
		spate(w),
	}, func(p program) bool { return without != "" && strings.Contains(p.name, without) })
	for _, p := range programs {
		if err := p.build(); err != nil {
			return err
		}
	}
	var s stage
	defer func() {
		s.stop()
		err = errors.Join(err, os.RemoveAll(w.Path("warehouse")))
	}()
	if err := s.start(ctx, w.Path("warehouse"), messages); err != nil {
		return err
	}
	results, want := make([][]measure.Result, len(programs)), ""
	for range rounds {
		for i, p := range programs {
			result, got, err := s.run(ctx, p)
			if err != nil {
				return err
			}
			if want = cmp.Or(want, got); got != want || !strings.HasPrefix(got, fmt.Sprint(s.rows, "\t")) {
				return fmt.Errorf("the table of %s has the count and digest %q; the first had %q, and %d rows are right", p.name, got, want, s.rows)
			}
			results[i] = append(results[i], result)
			log.Printf("%s: %+v", p.name, result)
		}
	}
	fmt.Printf("%d rows, equal in all runs\n\n| Program | Clock s | CPU s | CPU µs per row | Peak RSS MiB |\n|---|---|---|---|---|\n", s.rows)
	for i, p := range programs {
		m := measure.Median(results[i])
		fmt.Printf("| %s | %.1f | %.2f | %.3f | %d |\n", p.name, m.Clock.Seconds(), m.CPU.Seconds(), m.CPU.Seconds()*1e6/float64(s.rows), m.PeakRSS>>20)
	}
	if without == "" {
		against := func(i int) float64 {
			return measure.Median(results[2]).CPU.Seconds() / measure.Median(results[i]).CPU.Seconds()
		}
		measure.Ratio{Name: "Warehouse, pipeline file: CPU against Spate", Value: against(0), Target: 1}.Print()
		measure.Ratio{Name: "Warehouse, Go program: CPU against Spate", Value: against(1), Target: 1 / 0.75}.Print()
	}
	return nil
}

func build(env []string, name string, args ...string) error {
	_, err := measure.Run(measure.Command(env, name, args...), "")
	return err
}

// spate is built with the Rust that it asks for, from conda-forge.
func spate(w measure.Workspace) program {
	const version = "1.96.0"
	rust, target := w.Path("rust-"+version), cmp.Or(os.Getenv("CARGO_TARGET_DIR"), w.Path("spate"))
	return program{"Spate 0.4.0", []string{target + "/release/warehouse-spate", "bench/warehouse/spate.yaml"}, func() error {
		log.Print("building Spate")
		if _, err := os.Stat(rust + "/bin/cargo"); err != nil {
			// Without its dependencies it uses the machine's own C compiler.
			if err := build(nil, "micromamba", "create", "--yes", "--root-prefix", w.Path("mamba"), "--prefix", rust, "--channel", "conda-forge",
				"--no-deps", "rust="+version, "rust-std-x86_64-unknown-linux-gnu="+version); err != nil {
				return err
			}
		}
		env := []string{"PATH=" + rust + "/bin:" + os.Getenv("PATH"), "CARGO_TARGET_DIR=" + target, "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc"}
		return build(env, rust+"/bin/cargo", "build", "--release", "--locked", "--manifest-path", "bench/peers/spate/Cargo.toml")
	}}
}
