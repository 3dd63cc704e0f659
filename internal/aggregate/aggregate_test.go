package aggregate

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/record"
)

func planOf(t testing.TB, sources ...string) *Plan {
	t.Helper()
	var list []*expr.Expr
	for _, src := range sources {
		x, err := expr.ParseWithAggregates(src)
		if err != nil {
			t.Fatalf("%s: %v", src, err)
		}
		list = append(list, x)
	}
	return NewPlan(list)
}

func parseRecord(t testing.TB, text string) (r record.Record) {
	if err := r.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return r
}

// group returns a function that adds a record, and gives the value of src.
func group(t testing.TB, src string) func(record.Record) (record.Value, error) {
	w, values, seen := planOf(t, src).NewWorker(), make([]record.Value, 1), map[string]bool{}
	isNew := func(_ int, v record.Value) bool {
		defer func() { seen[v.String()] = true }()
		return !seen[v.String()]
	}
	var stored record.Record
	var copies record.Arena
	return func(r record.Record) (record.Value, error) {
		if err := w.Load(stored); err != nil {
			t.Fatal(err)
		}
		changed, _, err := w.Add(r, nil, isNew)
		if err != nil {
			return record.Value{}, err
		}
		if changed {
			stored, _ = copies.Record(w.Stored())
		}
		_, err = w.Eval(r, nil, values)
		return values[0], err
	}
}

func TestStoredStatesReadWell(t *testing.T) {
	w := planOf(t, "[count(*), avg(n), first(z), arg_max(s, n), min(n) filter (where n > 5)]").NewWorker()
	if _, _, err := w.Add(parseRecord(t, `{"n":2,"s":"a"}`), nil, nil); err != nil {
		t.Fatal(err)
	}
	const want = `{"arg_max(s, n)":"a","arg_max(s, n) by":2,"avg(n) sum":2,"avg(n) count":1,"count(*)":1,` +
		`"first(z)":null,"first(z) found":1,"min(n) filter (where n > ?)":null}`
	if got := w.Stored().String(); got != want {
		t.Error(got)
	}
	if w.Load(parseRecord(t, `{"count(*)":1}`)) == nil {
		t.Error("it takes another plan's states")
	}
}

func TestValuesAfterEachRecord(t *testing.T) {
	const mixed = `{"y":5} {"x":3} {"y":1} {"x":7,"y":1} {"x":8,"y":9} {"x":2,"y":9} {"x":1,"y":1}`
	for _, c := range []struct{ src, in, want string }{
		{"count(*)", mixed, "1 2 3 4 5 6 7"},
		{"count(x)", mixed, "0 1 1 2 3 4 5"},
		{"count(distinct y)", mixed, "1 1 2 2 3 3 3"},
		{"sum(x)", mixed, "null 3 3 10 18 20 21"},
		{"avg(x)", mixed, "null 3.0 3.0 5.0 6.0 5.0 4.2"},
		{"min(x)", mixed, "null 3 3 3 3 2 1"},
		{"max(x)", mixed, "null 3 3 7 8 8 8"},
		{"first(x)", mixed, "null null null null null null null"},
		{"first(x) filter (where x is not null)", mixed, "null 3 3 3 3 3 3"},
		{"last(x)", mixed, "null 3 null 7 8 2 1"},
		{"arg_min(x, y)", mixed, "null null null 7 7 7 7"},
		{"arg_max(x, y)", mixed, "null null null 7 8 8 8"},
		{"list(x) filter (where y = 1)", mixed, "null null [null] [null,7] [null,7] [null,7] [null,7,1]"},
		{"sum(x > 3)", mixed, "null 0 0 1 2 2 2"},
		{"x - sum(x * y) / count(*)", mixed, "null null null 5.25 -7.800000000000001 -14.166666666666668 -13.0"},
		{"list_filter(list(x), lambda v: v > avg(list_sum(list_transform([x], lambda w: w))))", `{"x":1} {"x":3}`, "[] [3]"},
		{"sum(12 // x) filter (where x != 0)", `{"x":0} {"x":4}`, "null 3"},
		{"sum(x)", `{"x":1.50} {"x":1}`, "1.5 2.5"},
		{"max(x)", `{"x":1.50} {"x":1}`, "1.50 1.50"},
		{"sum(x::decimal(9,2))", `{"x":0.1} {"x":0.2}`, "0.10 0.30"},
		{"sum(x)", `{"x":9223372036854775807} {"x":2} {"x":18446744073709551615} {"x":-2}`, "9223372036854775807 9223372036854775809 !64 9223372036854775807"},
		{"sum(x::decimal(38,0))", `{"x":` + strings.Repeat("9", 38) + `} {"x":1}`, strings.Repeat("9", 38) + " !38"},
		{"sum(x)", `{"x":1e308} {"x":1e308} {"x":-1e308}`, "1e+308 !range 0.0"},
		{"avg(x)", `{"x":18446744073709551615} {"x":18446744073709551615}`, "18446744073709552000.0 18446744073709552000.0"},
		{"sum(x)", `{"x":"1"} {"x":[1]} {"x":1}`, "!x::double !(list) 1"},
		{"min(x)", `{"x":1} {"x":"n/a"} {"x":0}`, "1 !compare 0"},
		{"count(*) filter (where x)", `{"x":1} {"x":true}`, "!condition 1"},
		{"max(x::timestamp) at time zone 'Asia/Tokyo'", `{"x":"2025-01-01T09:00:00"}`, `"2025-01-01T00:00:00Z"`},
	} {
		add, want := group(t, c.src), strings.Fields(c.want)
		for i, text := range strings.Fields(c.in) {
			v, err := add(parseRecord(t, text))
			if part, fails := strings.CutPrefix(want[i], "!"); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && v.String() != want[i] {
				t.Errorf("%s after record %d: got %v, %v; want %s", c.src, i+1, v, err, want[i])
			}
		}
	}
}

func TestAListStopsAtItsLimit(t *testing.T) {
	add := group(t, "length(list(1))")
	for i := range int64(longestList) {
		if v, err := add(record.Record{}); v.Int() != i+1 {
			t.Fatal(v, err)
		}
	}
	if _, err := add(record.Record{}); err == nil || !strings.Contains(err.Error(), "limit of 1000 items") {
		t.Error(err)
	}
}

func TestAPlanDependsOnlyOnItsAggregates(t *testing.T) {
	a := planOf(t, "sum(price*quantity) / count(*)", "count(*) filter (where key = 'hunter2')", "count(*) filter (where key = 'b')", "mean(a.b)",
		"count(distinct "+strings.Repeat("é", 40)+")")
	b := planOf(t, "count(distinct "+strings.Repeat("é", 40)+")", "COUNT() FILTER (key == 'b') + 1", "avg(a['b']) -- a comment",
		"count(*) filter (where (key = 'hunter2'))", "count(*)", "count(*) + Sum( price * quantity )")
	want := []string{"avg(a.b)", "count(*)", "count(*) filter (where key = ?)", "count(*) filter (where key = ?) #2",
		"count(distinct " + strings.Repeat("é", 23) + "...", "sum(price * quantity)"}
	for _, p := range []*Plan{a, b} {
		var names []string
		for _, each := range p.Aggregates {
			names = append(names, each.Name)
		}
		if !slices.Equal(names, want) || p.Normal() != a.Normal() {
			t.Errorf("%q\n%s", names, p.Normal())
		}
	}
}

func TestAddingAllocatesNothing(t *testing.T) {
	add := group(t, "sum(price * n) / count(*) + avg(n) + max(price) + arg_min(n, price) + sum(price::decimal(9,2)) filter (where upper(s) = 'A')")
	r := parseRecord(t, `{"price":1.50,"n":2,"s":"a"}`)
	if n := testing.AllocsPerRun(100, func() {
		if _, err := add(r); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzAggregates(f *testing.F) {
	for _, src := range []string{"sum(a * b) / count(*)", "count(distinct [a, s]) filter (where s like 'x%')", "arg_max(o.k, a::text) || first(s)",
		"list_transform(list(l), lambda x: x[1] + avg(b))", "case when min(o) is null then try(max(l)[1]) else last({k: a}) end"} {
		f.Add(src)
	}
	r := parseRecord(f, `{"a":1,"b":2.5,"s":"x","l":[1,null],"o":{"k":"v"}}`)
	f.Fuzz(func(t *testing.T, src string) {
		if _, err := expr.ParseWithAggregates(src); err != nil {
			return
		}
		if a, b := planOf(t, src).Normal(), planOf(t, " ("+src+"\n)").Normal(); a != b {
			t.Errorf("%s differs from %s", a, b)
		}
		add := group(t, src)
		for _, r := range []record.Record{r, {}, r} {
			_, _ = add(r)
		}
	})
}
