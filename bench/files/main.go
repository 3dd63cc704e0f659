// Files runs the files benchmark against its peers, and prints a table. Run it
// from the project's root; it needs Python, to fetch DuckDB.
package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"hash/maphash"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/record"
)

type program struct {
	name    string
	ordered bool // its output must equal the first program's byte for byte
	command func(input, output string) (*exec.Cmd, error)
}

func main() {
	dir := flag.String("dir", "bench/work", "the folder for programs and data")
	orders := flag.Int("orders", 10_000_000, "how many orders")
	rounds := flag.Int("rounds", 5, "how many runs of each program")
	without := flag.String("without", "", "leave out the programs whose names contain this")
	beFloor := flag.Bool("floor", false, "be the floor loop, from the first argument to the second")
	flag.Parse()
	var err error
	if *beFloor {
		err = floor(flag.Arg(0), flag.Arg(1))
	} else {
		err = run(*dir, *orders, *rounds, *without)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(dir string, orders, rounds int, without string) error {
	w, err := measure.NewWorkspace(dir)
	if err != nil {
		return err
	}
	input, err := w.Orders(orders)
	if err != nil {
		return err
	}
	programs := slices.DeleteFunc([]program{
		{"Weir", true, func(in, out string) (*exec.Cmd, error) { return w.Job(in, out) }},
		{"Weir, one worker", true, func(in, out string) (*exec.Cmd, error) { return w.Job(in, out, "--workers", "1") }},
		{"The floor loop", true, func(in, out string) (*exec.Cmd, error) {
			self, err := os.Executable()
			return measure.Command(nil, self, "-floor", in, out), err
		}},
		duckDB(w, "1.5.6"), duckDB(w, "2.0.1"), benthos(w),
	}, func(p program) bool { return without != "" && strings.Contains(p.name, without) })
	results := make([][]measure.Result, len(programs))
	var want digest
	for round := range rounds {
		for i, p := range programs {
			result, got, err := p.run(input, w.Path("output.ndjson"))
			if err != nil {
				return err
			}
			if round+i == 0 {
				want = got
			}
			if got.records != want.records || p.ordered && got.bytes != want.bytes {
				return fmt.Errorf("the output of %s differs from that of %s", p.name, programs[0].name)
			}
			results[i] = append(results[i], result)
			log.Printf("%s: %+v", p.name, result)
		}
	}
	fmt.Println("| Program | Clock s | CPU s | Records per CPU s | Peak RSS MiB |\n|---|---|---|---|---|")
	medians := map[string]measure.Result{}
	for i, p := range programs {
		m := measure.Median(results[i])
		medians[p.name] = m
		fmt.Printf("| %s | %.2f | %.2f | %.0fk | %d |\n", p.name, m.Clock.Seconds(), m.CPU.Seconds(), float64(orders)/m.CPU.Seconds()/1000, m.PeakRSS>>20)
	}
	if without == "" {
		weir, old, latest := medians["Weir"], medians["DuckDB 1.5.6"], medians["DuckDB 2.0.1"]
		measure.Ratio{Name: "Files: clock against the faster DuckDB", Value: min(old.Clock, latest.Clock).Seconds() / weir.Clock.Seconds(), Target: 1.5}.Print()
		measure.Ratio{Name: "Files: CPU against the thriftier DuckDB", Value: min(old.CPU, latest.CPU).Seconds() / weir.CPU.Seconds(), Target: 2}.Print()
		measure.Ratio{Name: "Files: CPU against the floor loop", Value: medians["The floor loop"].CPU.Seconds() / weir.CPU.Seconds(), Target: 1 / 1.25}.Print()
	}
	return nil
}

func (p program) run(input, output string) (result measure.Result, d digest, err error) {
	cmd, err := p.command(input, output)
	if err = errors.Join(err, os.RemoveAll(output), measure.Settle(input)); err != nil {
		return result, d, err
	}
	if result, err = measure.Run(cmd, output); err == nil {
		d, err = digestOf(output)
	}
	return result, d, err
}

// duckDB runs the native program in the package that DuckDB's makers publish.
func duckDB(w measure.Workspace, version string) program {
	home := w.Path("duckdb-" + version)
	binary := filepath.Join(home, "duckdb_cli", "duckdb")
	return program{"DuckDB " + version, true, func(input, output string) (*exec.Cmd, error) {
		if _, err := os.Stat(binary); err != nil {
			if _, err := measure.Run(measure.Command(nil, "python3", "-m", "pip", "install", "--target", home, "duckdb-cli=="+version), ""); err != nil {
				return nil, err
			}
		}
		query, err := os.ReadFile("bench/files/duckdb.sql")
		cmd := measure.Command(nil, binary)
		quote := strings.NewReplacer("'", "''").Replace
		cmd.Stdin = strings.NewReader(strings.NewReplacer("${INPUT}", quote(input), "${OUTPUT}", quote(output)).Replace(string(query)))
		return cmd, errors.Join(err, os.Chmod(binary, 0o755))
	}}
}

func benthos(w measure.Workspace) program {
	return program{"Benthos 4.60", false, func(input, output string) (*exec.Cmd, error) {
		_, err := measure.Run(measure.Command(nil, "go", "-C", "bench/peers/benthos", "build", "-o", w.Path("benthos"), "tool"), "")
		env := []string{"INPUT=" + input, "OUTPUT=" + output, "GOGC=3000"}
		return measure.Command(env, w.Path("benthos"), "run", "bench/files/benthos.yaml"), err
	}}
}

type digest struct {
	bytes   [sha256.Size]byte
	records uint64 // whatever the order of the lines, and of their fields
}

var seed = maphash.MakeSeed()

func digestOf(path string) (d digest, err error) {
	f, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	lines, whole := bufio.NewScanner(f), sha256.New()
	var parser record.Parser
	var field []byte
	for lines.Scan() {
		whole.Write(append(lines.Bytes(), '\n'))
		v, _, err := parser.Parse(lines.Bytes())
		if err != nil {
			return d, err
		}
		var sum uint64
		for i, name := range v.Record().Shape().Names() {
			field = v.Record().Values()[i].AppendJSON(append(field[:0], name...))
			sum += maphash.Bytes(seed, field)
		}
		d.records += maphash.Comparable(seed, sum)
	}
	whole.Sum(d.bytes[:0])
	return d, lines.Err()
}
