package record_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/record"
)

func parse(t testing.TB, p *record.Parser, text []byte) record.Value {
	t.Helper()
	v, n, err := p.Parse(text)
	if err != nil || n != len(text) {
		t.Fatalf("took %d bytes of %.100s: %v", n, text, err)
	}
	return v
}

func TestParsedTextIsWrittenBack(t *testing.T) {
	var p record.Parser
	for _, tc := range [][2]string{
		{`{"z":9007199254740993,"a":1234567890.123456789,"n":{"x":[1.0,-0,1E5]}}`, ""},
		{` { "a" : [ 1 , { "b" : 2 } ] } `, `{"a":[1,{"b":2}]}`},
		{`{"\u0061\/":["\u00e9\/\n\ud83d\ude00"]}`, `{"a/":["é/\n😀"]}`},
		{`{"a":"\ud83d-\ude00"}`, "{\"a\":\"\ufffd-\ufffd\"}"},
		{`{"a":1,"b":2,"\u0061":3,"c":4}`, `{"a":3,"b":2,"c":4}`},
		{`{"a":{"x":1},"a":{"y":2}}`, `{"a":{"y":2}}`},
		{`{"":{"":[]}}`, ""},
	} {
		if tc[1] == "" {
			tc[1] = tc[0]
		}
		for range 2 { // the second time, the layout is known
			if got := parse(t, &p, []byte(tc[0])).String(); got != tc[1] {
				t.Errorf("%s became %s", tc[0], got)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, tc := range []struct {
		good, rest, want string
	}{
		{`{"a":1`, ``, "cut short"},
		{`{`, `'a':1}`, "double quotes"},
		{`{"a":[1,`, `]}`, "trailing comma"},
		{`{"a":1 `, `// note`, "comments"},
		{`{"a":`, `NaN}`, "NaN"},
		{`{"a":`, `None}`, "true, false and null"},
		{`{"a":`, `007}`, "leading zeros"},
		{`{"a":"C:`, `\dir"}`, "backslash"},
		{`{"a":"`, `\u+123"}`, "backslash"},
		{`{"a":"caf`, "\xe9\"}", "encoding"},
		{`{"a":"x`, "\t\"}", "control character"},
		{`{"a":"x`, "\n", "closing quote"},
		{`{"a" `, `1}`, "colon"},
	} {
		_, n, err := new(record.Parser).Parse([]byte(tc.good + tc.rest))
		if err == nil || n != len(tc.good) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s%s: at %d, %v", tc.good, tc.rest, n, err)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for _, level := range [][2]string{{"[", "]"}, {`{"a":`, "}"}} {
		nest := func(n int) []byte { return []byte(strings.Repeat(level[0], n) + "1" + strings.Repeat(level[1], n)) }
		var p record.Parser
		for range 2 { // the second time, nested values are built at once
			for _, n := range []int{1001, 1_000_000} {
				if _, _, err := p.Parse(nest(n)); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
					t.Fatalf("%d levels of %s: %v", n, level[0], err)
				}
			}
			if got := parse(t, &p, nest(1000)).Clone().String(); got != string(nest(1000)) {
				t.Fatalf("1000 levels became %.100s", got)
			}
		}
	}
}

func TestCloneBorrowsNothing(t *testing.T) {
	const want = `{"a":"x","b":"\"y","c":1.50,"d":{"e":[18446744073709551615,-1,{"f":"z"}]},"g":"AQ=="}`
	var p record.Parser
	text, blob := []byte(strings.Replace(want, `,"g":"AQ=="`, "", 1)), []byte{1}
	clone := parse(t, &p, text).Record().With("g", record.Bytes(blob)).Clone()
	clear(text)
	clear(blob)
	parse(t, &p, []byte(`{"a":"0","b":"\"0","c":0.00,"d":{"e":[0,0,{"f":"0"}]}}`)).Clone()
	if got := clone.String(); got != want {
		t.Fatal(got)
	}
}

func TestEveryWayToCloneEveryKindBorrowsNothing(t *testing.T) {
	var arena record.Arena
	ways := map[string]func(record.Record) record.Value{
		"Value.Clone":  func(r record.Record) record.Value { return r.Get("a").Clone() },
		"Record.Clone": func(r record.Record) record.Value { return r.Clone().Get("a") },
		"Arena.Value":  func(r record.Record) record.Value { v, _ := arena.Value(r.Get("a")); return v },
		"Arena.Record": func(r record.Record) record.Value { r, _ = arena.Record(r); return r.Get("a") },
	}
	for name, clone := range ways {
		for _, want := range []string{"null", "true", "0", "-0", "7", "-12345", "18446744073709551615", "1.50", `""`, `"x"`, `"\"y"`, "[]", `[1,"x"]`, `{"b":2}`} {
			var p record.Parser
			text := []byte(`{"a":` + want + "}")
			v := clone(parse(t, &p, text).Record())
			clear(text)
			parse(t, &p, []byte(`{"a":"\"0"}`)).Clone()
			if got := string(v.AppendJSON(nil)); got != want {
				t.Errorf("%s of %s has become %q", name, want, got)
			}
		}
	}
}

func TestNumbersOfEveryLengthInAKnownForm(t *testing.T) {
	var p record.Parser
	for length := 1; length <= 19; length++ {
		digits := "9087654321908765432"[:length]
		want, _ := strconv.ParseInt(digits, 10, 64)
		for _, form := range []string{`{"a":%s,"padding":"0123456789"}`, `{"a":%s}                `, `{"a":%s}`} {
			for range 2 { // the second follows the first's layout
				if v := parse(t, &p, fmt.Appendf(nil, form, digits)).Record().Get("a"); v.Int() != want || v.String() != digits {
					t.Errorf("%s in %s is %d, spelled %v", digits, form, v.Int(), v)
				}
			}
			if v := parse(t, &p, fmt.Appendf(nil, form, digits+".5")).Record().Get("a"); v.String() != digits+".5" {
				t.Errorf("%s.5 in %s is %v", digits, form, v)
			}
		}
	}
}

var orders = [][]byte{
	[]byte(`{"id":1,"sku":"a\"é","tags":["x","y"],"shipping":{"country":"DE","kg":1.25}}`),
	[]byte(`{"id":2, "tags":[{"a":1},{"b":2}], "shipping":{"country":"FR"}}`),
}

func TestKnownFormsDoNotAllocate(t *testing.T) {
	var p record.Parser
	var out []byte
	run := func() {
		for _, text := range orders {
			r := parse(t, &p, text).Record()
			out = r.Get("shipping").Record().Get("country").AppendJSON(r.AppendJSON(out[:0]))
		}
	}
	for range 5 {
		run()
	}
	if n := testing.AllocsPerRun(100, run); n > 0 || !strings.HasSuffix(string(out), `}"FR"`) {
		t.Fatalf("%v allocations for %s", n, out)
	}
}

func TestNamesThatNeverRepeatAreForgotten(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var p record.Parser
	before := heap()
	for i := range 50_000 {
		parse(t, &p, fmt.Appendf(nil, `{"k%d":{"n%d":1}}`, i, i)).Clone()
	}
	if grown := heap() - before; grown > 8<<20 {
		t.Errorf("the parser holds %d bytes", grown)
	}
	runtime.KeepAlive(&p)
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"bid": `{"kind":"bid","auction":1005,"bidder":1001,"price":442,"ts":1767225600000,"extra":"nsrcxisy"}`,
		"order": `{"order_id":2,"customer_id":"c-844340","ts":"2026-01-01T00:00:00.026Z","status":"paid","sku":"SKU-797383","quantity":5,"price_cents":7988,` +
			`"currency":"GBP","channel":"web","shipping":{"country":"GB","city":"Manchester","zip":"55615","kg":17.59}}`,
	} {
		b.Run(name, func(b *testing.B) {
			var p record.Parser
			data := []byte(text)
			parse(b, &p, data).Clone()
			for b.Loop() {
				if _, _, err := p.Parse(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
