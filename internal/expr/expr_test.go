package expr

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

const sample = `{"id":9007199254740993,"status":"paid","quantity":3,"price_cents":1250,"kg":1.25,"precise":1234567890.123456789,
	"ts":"2025-10-26T00:30:00Z","shipping":{"country":"DE","city":"Köln"},"tags":["a","b"],"nothing":null,"odd name":7,
	"payload":"{\"user\":{\"name\":\"Ada\"},\"items\":[{\"n\":1},{\"n\":2}]}",
	"date":"d","time":"t","timestamp":"s","key":"k","value":"v","type":"t","year":"y","interval":"i"}`

type origin struct{}

func (origin) Meta() connector.Meta {
	return connector.Meta{Source: "orders", File: "a.json", Offset: 42}
}

func parseRecord(t testing.TB, text string) record.Record {
	t.Helper()
	v, _, err := new(record.Parser).Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v.Record()
}

func mustParse(t testing.TB, src string) *Expr {
	t.Helper()
	x, err := Parse(src)
	if err != nil {
		t.Fatalf("%s: %v", src, err)
	}
	return x
}

func evaluate(src string, r record.Record) (record.Value, error) {
	x, err := Parse(src)
	if err != nil {
		return null, err
	}
	return x.NewEvaluator().Eval(r, origin{})
}

type example struct{ src, want string }

func readExamples(t testing.TB, files ...string) (examples []example) {
	t.Helper()
	for _, file := range files {
		text, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				src, want, _ := strings.Cut(line, " => ")
				examples = append(examples, example{src, want})
			}
		}
	}
	return examples
}

func TestExamples(t *testing.T) {
	r := parseRecord(t, sample)
	for _, c := range readExamples(t, "agree.txt", "differ.txt") {
		v, err := evaluate(c.src, r)
		if part, fails := strings.CutPrefix(c.want, "error: "); fails != (err != nil) ||
			fails && !strings.Contains(err.Error(), part) || !fails && v.String() != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.src, v, err, c.want)
		}
	}
}

// refusals marks the place of each mistake with ▸.
var refusals = map[string]string{
	"▸":                                  "is empty",
	"1 + ▸uper(a)":                       `unknown function "uper"; did you mean "upper"?`,
	"▸nvl(a, 1)":                         "use coalesce",
	"▸substr(a)":                         "too few arguments; write substring(text, start, [length])",
	"▸upper(a, b)":                       "too many arguments",
	"substr(a, ▸'x')":                    "needs a whole number",
	"a ▸&& b":                            `write "and"`,
	"a = 1 ▸|| b = 2":                    `write "or"`,
	"▸!a":                                `write "not"`,
	"▸.a":                                "without the leading dot",
	"▸this.a":                            `without "this."`,
	"▸`a`":                               "back-ticks",
	"▸$.a":                               "bare name",
	"a ▸? 1 : 2":                         "write if(",
	"a.▸upper()":                         "write upper(x, ...)",
	"a = ▸'b":                            "no closing '",
	"a = ▸‘b’":                           "straight quotes",
	`'it\'s▸'`:                           "write it twice",
	"a ▸= null":                          `write "is null"`,
	"1 < a ▸< 3":                         "cannot be chained",
	"order ▸id":                          "double quotes",
	"ts + ▸5m":                           "interval '5 minutes'",
	"a +▸":                               "expected a value, but the expression ends",
	"f▸)":                                "expected an operator",
	"upper(a▸":                           `expected a comma or ")"`,
	"case when a then 1▸":                `expected "end"`,
	"a in (▸)":                           "expected a value",
	"▸when = 1":                          "needs double quotes",
	"a[▸0]":                              "lists count from 1",
	"{a: 1, ▸a: 2}":                      "given twice",
	"a::▸bigitn":                         `did you mean "bigint"?`,
	"a::▸decimal(40, 2)":                 "from 1 to 38",
	"a > ▸date '2024-13-01'":             "is not a date",
	"a + 1 ▸/ 0":                         "division by zero",
	"regexp_matches(a, ▸'(')":            "missing closing )",
	"regexp_full_match(a, ▸'a)(b')":      "bad regular expression",
	"regexp_matches(a, 'a', ▸'x')":       "unknown option",
	"regexp_extract(a, '(a)', ▸2)":       "only 1 groups",
	`regexp_replace(a, 'a', ▸'\x')`:      "a backslash in a replacement",
	"a like 'b' escape ▸'ab'":            "one character",
	"strftime(a, ▸'%Q')":                 "unknown specifier %Q",
	"strftime(a, ▸'yyyy-MM-dd')":         "write it like %Y-%m-%d",
	"strptime(a, ▸['%Y', '%V'])":         "%V can be written but not read",
	"a at time zone ▸'Europe/Berlim'":    "unknown time zone",
	"timezone(▸'../../etc/hostname', a)": "unknown time zone",
	"date_trunc(▸'mnoth', a)":            `did you mean "month"?`,
	"extract(▸yeear from a)":             `did you mean "year"?`,
	"printf(▸'%9999d', a)":               "up to three digits",
	"a ->> ▸'$.a['":                      "cannot read the JSON path",
	"meta(▸'fiel')":                      `unknown meta key "fiel"; did you mean "file"?`,
	"meta(▸file)":                        "single quotes",
	"list_filter(a, ▸1)":                 "lambda x:",
}

func TestRefusals(t *testing.T) {
	for marked, want := range refusals {
		_, err := Parse(strings.Replace(marked, "▸", "", 1))
		var got *Error
		if !errors.As(err, &got) || got.Offset != strings.Index(marked, "▸") || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %#v, want %s", marked, err, want)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	for _, parts := range [][2]string{{"(", ")"}, {"[", "]"}, {"not ", ""}, {"- ", ""}, {"", "+a"}, {"", ".a"}, {"abs(", ")"}} {
		nest := func(n int) string { return strings.Repeat(parts[0], n) + "a" + strings.Repeat(parts[1], n) }
		mustParse(t, nest(maxDepth-1))
		if _, err := Parse(nest(maxDepth + 1)); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
			t.Errorf("%s: got %v", nest(2), err)
		}
	}
	mustParse(t, "a"+strings.Repeat(" or a", 5*maxDepth))
}

func TestPath(t *testing.T) {
	for src, want := range map[string][]string{
		"a": {"a"}, " a . B ": {"a", "B"}, `"odd.name".end`: {"odd.name", "end"}, "date": {"date"},
		"a[1]": nil, "a[1].b": nil, "'a'": nil, "a + 0": nil, "current_date": nil,
	} {
		x := mustParse(t, src)
		if got, ok := x.Path(); ok != (want != nil) || !slices.Equal(got, want) || x.String() != src {
			t.Errorf("%s: got %q, %v", src, got, ok)
		}
	}
}

func TestTest(t *testing.T) {
	e := mustParse(t, "a").NewEvaluator()
	for _, c := range []example{
		{`{"a":true}`, "true <nil>"},
		{`{"a":1}`, "false a condition must be true or false, not 1 (integer); compare it with something"},
		{`{"a":false}`, "false <nil>"},
		{`{}`, "false <nil>"},
	} {
		if got := fmt.Sprintln(e.Test(parseRecord(t, c.src), nil)); got != c.want+"\n" {
			t.Errorf("%s: got %s", c.src, got)
		}
	}
	if ok, err := mustParse(t, "status::int is null").NewEvaluator().Test(parseRecord(t, sample), nil); ok || err == nil {
		t.Errorf("a failed cast passed for null: %v, %v", ok, err)
	}
	if v, err := mustParse(t, "meta('file')").NewEvaluator().Eval(record.Record{}, nil); !v.IsNull() || err != nil {
		t.Errorf("without an origin: %v, %v", v, err)
	}
}

func TestShapesAlternate(t *testing.T) {
	var records []record.Record
	for n := range 20 { // more than a site remembers
		r := record.Record{}
		for i := range n {
			r = r.With(fmt.Sprint("other", i), null)
		}
		if n%5 != 0 {
			r = r.With("a", record.Int(int64(n)))
		}
		records = append(records, r)
	}
	e := mustParse(t, "a").NewEvaluator()
	for i := range 400 {
		r := records[i%(1+i/20)]
		if v, _ := e.Eval(r, nil); v.String() != r.Get("a").String() {
			t.Fatalf("%s: got %s", r, v)
		}
	}
}

func TestUnseen(t *testing.T) {
	x := mustParse(t, "[staus, staus, rare, shipping.contry, nothing.a, absent.b, true or skipped]")
	var workers sync.WaitGroup
	for _, text := range []string{sample, `{"rare":null,"stats_":{}}`, `{}`} {
		workers.Go(func() {
			if _, err := x.NewEvaluator().Eval(parseRecord(t, text), nil); err != nil {
				t.Error(err)
			}
			x.Unseen()
		})
	}
	workers.Wait()
	want := []Unseen{{"staus", "status", 1}, {"shipping.contry", "shipping.country", 30}, {"absent", "", 49}}
	if got := x.Unseen(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// everyday starts with the expressions of the files benchmark.
var everyday = []string{
	"status = 'paid' and quantity >= 2",
	"shipping.country",
	"quantity * price_cents",
	"case when quantity * price_cents >= 10000 then 'gold' when quantity >= 3 then 'silver' else 'basic' end",
	"status in ('new', 'paid', 'sent')",
	"status || '-' || shipping.country || quantity",
	"price_cents * 1000 // (quantity + 1)",
	"coalesce(nothing, '')",
	"upper(status)",
	"kg > 0.2",
	"round(kg::decimal(10,2) * 1.19, 2)",
	"try_cast(status as int)",
	"status like 'p%d'",
	"split_part(ts, 'T', 1)",
	"strftime(date_trunc('day', ts) + interval 1 day, '%Y/%m/%d')",
	"strptime(ts, '%Y-%m-%dT%H:%M:%SZ')",
	"ts at time zone 'Europe/Berlin'",
	"{a: [status, id], b: sha256(status)}",
	"list_transform(tags, lambda x: upper(x))",
	"payload ->> '$.user.name'",
	"meta('file')",
}

func TestEverydayExpressionsDoNotAllocate(t *testing.T) {
	r := parseRecord(t, sample)
	for _, src := range everyday {
		e := mustParse(t, src).NewEvaluator()
		run := func() {
			for range 100 {
				if _, err := e.Eval(r, origin{}); err != nil {
					t.Fatal(err)
				}
			}
		}
		if n := testing.AllocsPerRun(5, run); n > 0 {
			t.Errorf("%s: %v allocations in 100 evaluations", src, n)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	r := parseRecord(b, sample)
	for _, src := range everyday {
		e := mustParse(b, src).NewEvaluator()
		b.Run(src[:min(len(src), 30)], func(b *testing.B) {
			for range b.N {
				if _, err := e.Eval(r, origin{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
