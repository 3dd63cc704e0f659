//go:build integration

package expr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the generated cases")
	seeds     = flag.Uint64("seeds", 8, "how many seeds to run")
)

// The macros give DuckDB the errors that Weir adds to it. They fail by a cast, because try
// does not take error().
var duckSetup = []string{
	"set timezone = 'UTC'",
	"pragma disable_optimizer",
	"create macro fails(x) as ('!' || x::text)::int = 0",
	"create macro unless(bad, x) as case when bad then (case when fails(x) then x end) else x end",
	"create macro fit(x) as unless(x not between -9223372036854775808 and 18446744073709551615, x)",
	"create macro divisor(b, a) as unless(b = 0 and a is not null, b)",
	"create macro finite(x, a, b) as unless(isinf(x) and not isinf(a) and not isinf(b), x)",
	"create macro era(t) as unless(not isfinite(t) or year(t) not between 1 and 9999, t)",
}

// answer is DuckDB's outcome of one statement.
type answer struct {
	Rows  [][]string
	Error string
}

// askDuckDB evaluates each expression on each row, which is a select list.
func askDuckDB(t *testing.T, rows, expressions []string) []answer {
	t.Helper()
	statements := append([]string{}, duckSetup...)
	statements = append(statements, "create table t as select "+strings.Join(rows, " union all select "))
	first := len(statements)
	for _, x := range expressions {
		statements = append(statements, `select case when r is null then 'error' when r.v is null then 'null' else typeof(r.v) end,
			r.v::text, to_json(r.v)::text from (select try({v: `+x+`}) as r from t)`)
	}
	input, err := json.Marshal(statements)
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("WEIR_PYTHON"), "python3"), "testdata/oracle.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("set WEIR_PYTHON to a Python that has the duckdb package: %v\n%s", err, &stderr)
	}
	var raw []json.RawMessage
	if err := json.Unmarshal(output, &raw); err != nil {
		t.Fatal(err)
	}
	answers := make([]answer, len(raw))
	for i, message := range raw {
		if i < first && !bytes.Contains(message, []byte(`"error"`)) {
			continue
		}
		if err := json.Unmarshal(message, &answers[i]); err != nil || i < first {
			t.Fatalf("%.200s: %v %s", statements[i], err, message)
		}
	}
	return answers[first:]
}

var duckTypes = map[record.Kind]*regexp.Regexp{
	record.KindNull: regexp.MustCompile(`^null$`), record.KindBool: regexp.MustCompile(`^BOOLEAN$`),
	record.KindInt: regexp.MustCompile(`INT(EGER)?$`), record.KindUint: regexp.MustCompile(`(UBIG|HUGE)INT$`),
	record.KindFloat: regexp.MustCompile(`^DOUBLE$`), record.KindDecimal: regexp.MustCompile(`^DECIMAL|^HUGEINT$`),
	record.KindText: regexp.MustCompile(`^VARCHAR$`), record.KindBytes: regexp.MustCompile(`^BLOB$`),
	record.KindDate: regexp.MustCompile(`^DATE$`), record.KindTimestamp: regexp.MustCompile(`^TIMESTAMP`),
	record.KindInterval: regexp.MustCompile(`^INTERVAL$`), record.KindList: regexp.MustCompile(`\]$`),
	record.KindObject: regexp.MustCompile(`^STRUCT`),
}

// agrees compares failure, type and value. DuckDB's row is its type, its text and its JSON.
func agrees(v record.Value, err error, row []string) bool {
	typ, text, asJSON := row[0], row[1], row[2]
	switch {
	case err != nil || typ == "error":
		return err != nil && typ == "error"
	case typ == "JSON":
		return v.String() == asJSON
	case !duckTypes[v.Kind()].MatchString(typ):
		return false
	case (lists | objects).has(v.Kind()):
		want, err := cast.JSON.FromText(asJSON)
		return err == nil && v.String() == want.String()
	case v.Kind() == record.KindFloat:
		want, err := strconv.ParseFloat(strings.Replace(text, "-nan", "nan", 1), 64)
		got := v.Float()
		return err == nil && (got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got/want-1) < 1e-12)
	case v.Kind() == record.KindTimestamp:
		text = strings.TrimSuffix(text, "+00")
	}
	return string(cast.AppendText(nil, v)) == text
}

func TestExamplesAgreeWithDuckDB(t *testing.T) {
	r := parseRecord(t, sample)
	var columns, sources []string
	for i, name := range r.Shape().Names() {
		literal := r.Values()[i].String()
		switch v := r.Values()[i]; v.Kind() {
		case record.KindText:
			literal = "'" + v.Text() + "'"
		case record.KindFloat:
			literal += "::double"
		case record.KindInt, record.KindNull:
			literal += "::bigint"
		default:
			literal = strings.ReplaceAll(literal, `"`, "'")
		}
		columns = append(columns, fmt.Sprintf("%s as %q", literal, name))
	}
	for _, c := range readExamples(t, "agree.txt") {
		sources = append(sources, "("+c.src+")")
	}
	for i, a := range askDuckDB(t, []string{strings.Join(columns, ", ")}, sources) {
		if v, err := evaluate(sources[i], r); a.Error != "" && err == nil || a.Error == "" && !agrees(v, err, a.Rows[0]) {
			t.Errorf("%s: got %s, %v; DuckDB gives %q", sources[i], v, err, a)
		}
	}
}

func TestGeneratedCasesAgreeWithDuckDB(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { compareGenerated(t, newGenerator(t, seed)) })
	}
}

func compareGenerated(t *testing.T, g *generator) {
	records, rows := make([]record.Record, 40), make([]string, 40)
	for i := range rows {
		records[i], rows[i] = g.row(t)
	}
	var parsed []*Expr
	var sources []string
	all := g.expressions()
	for _, s := range all {
		// Parse refuses a constant part that fails, even where DuckDB would never reach it.
		if x, err := Parse(s.weir); err == nil {
			parsed, sources = append(parsed, x), append(sources, s.duck)
		}
	}
	if len(parsed) < len(all)*95/100 {
		t.Errorf("only %d of %d expressions parse", len(parsed), len(all))
	}
	compared, failed := 0, 0
	for i, a := range askDuckDB(t, rows, sources) {
		if a.Error != "" {
			t.Errorf("%s\n\tDuckDB refuses it: %.200s", parsed[i], a.Error)
		}
		e := parsed[i].NewEvaluator()
		for n, row := range a.Rows {
			v, err := e.Eval(records[n], nil)
			if compared++; err != nil {
				failed++
			}
			if !agrees(v, err, row) {
				var cells []string
				for _, w := range parsed[i].watches {
					cells = append(cells, w.name+"="+records[n].Get(w.name).String())
				}
				t.Errorf("%s\n\twith %s\n\tgot %s, %v; DuckDB gives %q", parsed[i], cells, v, err, row[:2])
				break
			}
		}
	}
	t.Logf("%d expressions, %d results, of which %d are errors", len(parsed), compared, failed)
}
