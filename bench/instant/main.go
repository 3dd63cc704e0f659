// Instant measures what a record costs in an async step whose function returns at
// once, beside a plain keyed step. Its source and sink do next to nothing, so as to hide no cost.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/connector"
)

const keys = 10_000

type order struct{ ID, Customer, Cents int64 }

type (
	keyed  = weir.Keyed[int64, order]
	stream = weir.Stream[order]
	call   = weir.Call[int64, order]
)

func pass(c *call, o order) error {
	c.Emit(o)
	return nil
}

var total = weir.NewValue[int64]("total")

func sum(c *call, o order) error {
	cents, _ := total.Get(c)
	total.Set(c, cents+o.Cents)
	return pass(c, o)
}

// form is a step, and the index of the plain one that does the same.
type form struct {
	name  string
	plain int
	step  func(keyed) stream
}

var forms = []form{
	{"Process", 0, func(in keyed) stream { return weir.Process(in, pass) }},
	{"ProcessAsync", 0, func(in keyed) stream { return weir.ProcessAsync(in, pass, weir.Concurrency(256)) }},
	{"Async", 0, func(in keyed) stream {
		return weir.Async(in, func(_ context.Context, o order) (order, error) { return o, nil }, weir.Concurrency(256))
	}},
	{"Process, with a sum in state", 3, func(in keyed) stream { return weir.Process(in, sum) }},
	{"ProcessAsync, with a sum in state", 3, func(in keyed) stream { return weir.ProcessAsync(in, sum, weir.Concurrency(256)) }},
}

func main() {
	records := flag.Int64("records", 10_000_000, "in each run")
	rounds := flag.Int("rounds", 5, "of all forms in turn")
	dir := flag.String("dir", "bench/work", "the folder for state")
	flag.Parse()
	orders := make([]order, *records)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range orders {
		orders[i] = order{int64(i), random.Int64N(keys), 100}
	}
	results := make([][]measure.Result, len(forms))
	for range *rounds {
		for i, f := range forms {
			result, err := f.run(orders, filepath.Join(*dir, "instant"))
			if err != nil {
				log.Fatalf("%s: %v", f.name, err)
			}
			results[i] = append(results[i], result)
		}
	}
	fmt.Println("| Step | CPU ns per record | × plain | Clock ns per record |\n|---|---|---|---|")
	for i, f := range forms {
		r, plain := measure.Median(results[i]), measure.Median(results[f.plain])
		fmt.Printf("| %s | %d | %.1f | %d |\n", f.name, int64(r.CPU) / *records, float64(r.CPU)/float64(plain.CPU), int64(r.Clock) / *records)
	}
}

func (f form) run(orders []order, dir string) (measure.Result, error) {
	err := os.RemoveAll(dir)
	if err != nil {
		return measure.Result{}, err
	}
	p := weir.New("instant")
	p.Dir = dir
	in := weir.From(p, connector.SourceFunc("orders", func(_ context.Context, next int) ([]order, int, error) {
		if next == len(orders) {
			return nil, next, io.EOF
		}
		end := min(next+1000, len(orders))
		return orders[next:end], end, nil
	}))
	var after [keys]int64 // each key's last ID, plus one
	var written int
	weir.To(f.step(weir.KeyBy(in, func(o order) int64 { return o.Customer })), connector.SinkFunc("check", func(_ context.Context, batch []order) error {
		for _, o := range batch {
			if o.ID < after[o.Customer] {
				return fmt.Errorf("order %d is out of order", o.ID)
			}
			after[o.Customer] = o.ID + 1
		}
		written += len(batch)
		return nil
	}))
	runtime.GC()
	start, before := time.Now(), cpu()
	if err = p.Run(context.Background()); err == nil && written != len(orders) {
		err = fmt.Errorf("%d records were written", written)
	}
	return measure.Result{Clock: time.Since(start), CPU: cpu() - before}, err
}

func cpu() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for other arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
