package test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/weir/weir/internal/spec"
)

// What a run allocates once, and for each batch, comes to a small part of one allocation a record.
// It counts the whole process's, so it is not parallel.
func TestPipelinesDoNotAllocateForEachRecord(t *testing.T) {
	const few, many = 10_000, 50_000
	dir := t.TempDir()
	load := func(pipeline string) *spec.Built {
		path := filepath.Join(dir, "p.yaml")
		must(t, os.WriteFile(path, []byte(pipeline), 0o666))
		file, err := spec.Load(path)
		must(t, err)
		p := file.Build()
		p.Overwrite, p.Workers = true, 2
		p.UseStateDir(t.TempDir())
		return p
	}
	for _, n := range []int{few, many} {
		must(t, load(fmt.Sprintf(`
source: {generate: {kind: orders, count: %d}}
sinks:
  json: {file: {path: %[1]d.json}}
  csv: {steps: [drop: shipping], file: {path: %[1]d.csv}}
  avro: {file: {path: %[1]d.avro}}`, n)).Run(t.Context()))
	}
	const stateless = `
  - filter: status = 'paid' and quantity >= 2
  - select: {id: order_id, name: upper(sku), total: quantity * price_cents, tier: case when quantity > 3 then 'a' else 'b' end}`
	for _, c := range []struct {
		name, in, source, steps, out string
		most                         float64
	}{
		{"JSON", "json", "", stateless, "json", 0.1},
		{"CSV", "csv", "", stateless, "csv", 0.1},
		{"Avro", "avro", "", stateless, "json", 0.1},
		{"a copy", "json", "", "[]", "json", 0.1},
		{"an ordered merge", "json", ", time: ts", stateless, "json", 0.12},
		{"an ordered merge of Avro", "avro", ", time: ts", stateless, "json", 0.12},
		{"a window", "json", ", time: ts", "[window: {key: status, tumble: 1h, compute: {n: count(*), most: max(price_cents)}}]", "json", 0.12},
		{"a window with a key for nearly each record", "json", ", time: ts", "[window: {key: customer_id, tumble: 1h, compute: {n: count(*)}}]", "json", 0.3},
		{"running values", "json", "", "[running: {key: customer_id, compute: {n: count(*)}}]", "json", 0.4},
		{"dedupe", "json", "", "[dedupe: {key: customer_id, within: 1h}]", "json", 0.4},
	} {
		allocations := func(n int) float64 {
			p := load(fmt.Sprintf("source: {file: {path: %d.%s}%s}\nsteps: %s\nsink: {file: {path: out.%s}}", n, c.in, c.source, c.steps, c.out))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			must(t, p.Run(t.Context()))
			runtime.ReadMemStats(&after)
			if s := p.Status(); s.Read != int64(n) || s.Written == 0 {
				t.Fatalf("%s: read %d and wrote %d", c.name, s.Read, s.Written)
			}
			return float64(after.Mallocs - before.Mallocs)
		}
		each := (allocations(many) - allocations(few)) / (many - few)
		if t.Logf("%s: %.3f", c.name, each); each > c.most {
			t.Errorf("%s allocates %.2f times a record", c.name, each)
		}
	}
}
