package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// at is the origin of a record whose event time is so many seconds.
type at int64

func (s at) Meta() connector.Meta { return connector.Meta{Time: time.Unix(int64(s), 0)} }

// inParts folds records, whose field t is their time, in parts of random sizes up to most. It stores those and merges them.
func inParts(t *testing.T, src string, records []record.Record, most int, random *rand.Rand) (_ record.Value, bad int) {
	t.Helper()
	p := planOf(t, src)
	w := p.NewWorker()
	var whole Tally
	for len(records) > 0 {
		var part, stored Tally
		n := min(1+random.IntN(most), len(records))
		for _, r := range records[:n] {
			if _, err := w.Fold(&part, r, at(r.Get("t").Int())); err != nil {
				bad++
			}
		}
		if records = records[n:]; part.Empty() {
			continue
		}
		data, _ := part.MarshalBinary()
		if err := stored.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		if clear(data); whole.Empty() {
			whole = stored
		} else if _, err := p.Merge(&whole, stored); err != nil {
			t.Fatal(err)
		}
	}
	results, values := make([]record.Value, len(p.Aggregates)), make([]record.Value, 1)
	if err := p.Results(whole, results); err != nil {
		t.Fatal(err)
	} else if _, err := w.EvalWith(results, record.Record{}, nil, values); err != nil {
		t.Fatal(err)
	}
	return values[0], bad
}

func TestTalliesGiveTheSameHoweverTheyAreCut(t *testing.T) {
	const mixed = `{"t":5,"x":1,"y":2} {"t":0,"y":9} {"t":0,"x":3,"y":2} {"t":7,"x":4,"y":9} {"t":7,"x":5,"y":2.0} {"t":-1,"x":6,"y":9} {"t":-1,"x":7}`
	random := rand.New(rand.NewPCG(1, 0))
	for _, c := range []struct {
		src, in, want string
		bad           int
	}{
		{"[count(*), count(x), count(distinct y), approx_count_distinct(y), sum(x), min(x), max(x)]", mixed, "[7,6,2,2,26,1,7]", 0},
		{"avg(y)", mixed, "5.5", 0},
		{"[first(x), last(x), first(x) filter (where t = 0), arg_min(x, y), arg_max(x, y)]", mixed, "[6,5,null,3,6]", 0},
		{"[first(x), last(x)] || [first(x) filter (where t < 0), last(x) filter (where t < 0)]", mixed, "[6,5,6,7]", 0},
		{"[arg_max({x: x}, [y, -t]).x, arg_min({x: x}, [t, y]).x]", mixed, "[7,6]", 0},
		{"arg_max(6 // x, y)", `{"t":1,"x":2,"y":2} {"t":1,"x":0,"y":1}`, "3", 1},
		{"arg_max(x, 6 // y)", `{"t":1,"x":2,"y":2} {"t":1,"y":0} {"t":1,"x":1,"y":0}`, "2", 1},
		{"list(x)", mixed, "[6,7,null,3,1,4,5]", 0},
		{"list([x, {y: y}])", `{"t":2,"x":"a","y":1} {"t":1,"x":"b","y":[2]}`, `[["b",{"y":[2]}],["a",{"y":1}]]`, 0},
		{"approx_quantile(x - 4, [0, 0.5, 0.51, 1])", mixed, "[-3.0,0.0,1.0,3.0]", 0},
		{"[count(z), count(distinct z), approx_count_distinct(z), sum(z), avg(z), max(z), approx_quantile(z, 1), list(z) filter (where z)]", mixed,
			"[0,0,0,null,null,null,null,null]", 0},
		{"sum(x)", `{"x":18446744073709551615} {"x":18446744073709551615} {"x":-1}`, "36893488147419103229", 0},
		{"[min(x), max(x)]", `{"x":2} {"x":"n/a"} {"x":1}`, `[1,"n/a"]`, 0},
		{"[count(*), count(distinct x), list(x), max(x), sum(x)]", `{"x":"a"} {"x":1} {"x":"b"} {"x":2}`, "[2,2,[1,2],2,3]", 2},
		{"[approx_count_distinct(x), approx_quantile(x, 1)]", `{"x":1} {"x":"b"}`, "[1,1.0]", 1},
	} {
		var records []record.Record
		for text := range strings.FieldsSeq(c.in) {
			records = append(records, parseRecord(t, text))
		}
		for most := range 20 {
			if got, bad := inParts(t, c.src, records, 1+most, random); got.String() != c.want || bad != c.bad {
				t.Fatalf("%s: got %v with %d bad records, want %s with %d", c.src, got, bad, c.want, c.bad)
			}
		}
	}
}

func recordsOf(values []float64) (records []record.Record) {
	shape := record.NewShape("x")
	for _, v := range values {
		records = append(records, record.New(shape, []record.Value{record.Float(v)}))
	}
	return records
}

func TestSketchesKeepTheirErrorsInAnyOrder(t *testing.T) {
	const src = "[count(distinct x), approx_count_distinct(x), approx_quantile(x, 0.1), approx_quantile(x, 0.5), approx_quantile(x, 0.99)]"
	random := rand.New(rand.NewPCG(2, 0))
	for _, n := range []int{100, 500, 600, 2000, 8000} {
		values := make([]float64, n)
		for i := range values {
			values[i] = math.Exp(random.NormFloat64()) - 0.5
		}
		slices.Sort(values)
		records := recordsOf(slices.Concat(values, values))
		v, _ := inParts(t, src, records, 2*n, random)
		got := v.List()
		if off := math.Abs(got[1].Float()/float64(n) - 1); got[0].Int() != int64(n) || off > 3*0.016 || n <= mostHashes && off > 0 {
			t.Errorf("%d values: %v", n, v)
		}
		for i, want := range []float64{values[n/10-1], values[n/2-1], values[n*99/100-1]} {
			if math.Abs(got[2+i].Float()/want-1) > 0.008 {
				t.Errorf("%d values: got %v for %v", n, got[2+i], want)
			}
		}
		random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		if again, _ := inParts(t, src, records, 50, random); again.String() != v.String() {
			t.Errorf("%d values: %v, and in another order %v", n, v, again)
		}
		if n > 600 {
			continue
		}
		add := group(t, src)
		var running record.Value
		for _, r := range records {
			running, _ = add(r)
		}
		if running.String() != v.String() {
			t.Errorf("%d values: %v, and running %v", n, v, running)
		}
	}
}

func TestDistinctSketchHasItsStandardError(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for _, n := range []int{1000, 10_000, 40_000} {
		const trials = 25
		squares := 0.0
		for range trials {
			sketch := make([]byte, registers)
			for range n {
				addHash(sketch, random.Uint64())
			}
			off := estimate(sketch)/float64(n) - 1
			squares += off * off
		}
		if off := math.Sqrt(squares / trials); off > 0.02 {
			t.Errorf("%d values: an error of %.4f", n, off)
		}
	}
}

func TestFoldingAllocatesNothingForEachRecord(t *testing.T) {
	w := planOf(t, "[count(*), sum(n), avg(price), max(price), last(s), arg_min(s, n), approx_count_distinct(s), approx_quantile(n, 0.5)]").NewWorker()
	r := parseRecord(t, `{"price":1.50,"n":2,"s":"a"}`)
	var tally Tally
	if n := testing.AllocsPerRun(1000, func() {
		if _, err := w.Fold(&tally, r, at(1)); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
