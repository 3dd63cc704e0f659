package record_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

func TestKindsAndSpellings(t *testing.T) {
	east := time.Date(2026, 1, 2, 0, 30, 0, 5e8, time.FixedZone("", 3600))
	inner := record.Record{}.With("a\"", record.Int(1))
	for _, tc := range []struct {
		value      record.Value
		kind, text string
		json       string // if it is not text
	}{
		{record.Value{}, "null", "", "null"},
		{record.Bool(true), "boolean", "true", ""},
		{record.Bool(false), "boolean", "false", ""},
		{record.Int(math.MinInt64), "integer", "-9223372036854775808", ""},
		{record.Uint(math.MaxUint64), "integer", "18446744073709551615", ""},
		{record.Float(2), "double", "2.0", ""},
		{record.Float(math.Copysign(0, -1)), "double", "-0.0", ""},
		{record.Float(1e21), "double", "1e+21", ""},
		{record.Float(1e-7), "double", "1e-07", ""},
		{record.Float(math.NaN()), "double", "NaN", `"NaN"`},
		{record.Float(math.Inf(-1)), "double", "-Infinity", `"-Infinity"`},
		{record.Decimal(record.Fixed{Small: -5, Scale: 3}), "decimal", "-0.005", ""},
		{record.Decimal(record.Fixed{Small: 1200, Scale: 2}), "decimal", "12.00", ""},
		{record.Decimal(record.Fixed{Small: 7}), "decimal", "7", ""},
		{record.Text(""), "text", "", `""`},
		{record.Text("é\"\\\n\x01\xff<"), "text", "é\"\\\n\x01\xff<", "\"é\\\"\\\\\\n\\u0001\ufffd<\""},
		{record.Bytes([]byte{0xff, 0}), "blob", "/wA=", `"/wA="`},
		{record.Date(east), "date", "2026-01-02", `"2026-01-02"`},
		{record.Timestamp(east), "timestamp", "2026-01-01T23:30:00.5Z", `"2026-01-01T23:30:00.5Z"`},
		{record.Timestamp(time.Unix(-1, 1)), "timestamp", "1969-12-31T23:59:59.000000001Z", `"1969-12-31T23:59:59.000000001Z"`},
		{record.Interval(record.Period{}), "interval", "00:00:00", `"00:00:00"`},
		{record.Interval(record.Period{Days: -1}), "interval", "-1 day", `"-1 day"`},
		{record.Interval(record.Period{Micros: -90e9}), "interval", "-25:00:00", `"-25:00:00"`},
		{record.Interval(record.Period{Months: 14, Days: 3, Micros: 10_500_000}), "interval", "1 year 2 months 3 days 00:00:10.5", `"1 year 2 months 3 days 00:00:10.5"`},
		{record.List(nil), "list", "[]", ""},
		{record.List([]record.Value{{}, record.Object(&inner)}), "list", `[null,{"a\"":1}]`, ""},
		{record.Object(new(record.Record)), "object", "{}", ""},
	} {
		if tc.json == "" {
			tc.json = tc.text
		}
		for _, v := range []record.Value{tc.value, tc.value.Clone()} {
			if text := string(v.AppendText([]byte("-"))); v.Kind().String() != tc.kind || text != "-"+tc.text || v.String() != tc.json {
				t.Errorf("got the %s %s, %s; want the %s %s, %s", v.Kind(), text[1:], v, tc.kind, tc.text, tc.json)
			}
		}
	}
}

func TestAccessorsOfAnotherKindGiveZero(t *testing.T) {
	all := func(v record.Value) string {
		digits, _ := v.Digits()
		return fmt.Sprintln(v.Bool(), v.Int(), v.Uint(), v.Float(), v.Decimal(), digits, v.Text(), v.Time(), v.Interval(), v.List(), v.Record())
	}
	if got, want := all(record.Text("")), all(record.Value{}); got != want {
		t.Errorf("got %s", got)
	}
	v := record.Interval(record.Period{Months: 1, Days: 2, Micros: 3})
	if v.Bool() || v.Int() != 0 || v.Uint() != 0 || v.Float() != 0 || v.Text() != "" || !v.Time().IsZero() || v.List() != nil || v.Record().Shape() != nil {
		t.Errorf("an interval gives %s", all(v))
	}
	if v := record.Uint(7); v.Kind() != record.KindInt || v.Int() != 7 {
		t.Errorf("a small Uint is the %s %v", v.Kind(), v)
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	for text, want := range map[string]record.Value{
		"0": record.Int(0), "-0": record.Int(0), "-12": record.Int(-12),
		"999999999999999999":   record.Int(999999999999999999),
		"9223372036854775807":  record.Int(math.MaxInt64),
		"-9223372036854775808": record.Int(math.MinInt64),
		"9223372036854775808":  record.Uint(1 << 63),
		"18446744073709551615": record.Uint(math.MaxUint64),
		"18446744073709551616": record.Float(1 << 64),
		"-9223372036854775809": record.Float(-1 << 63),
		"1.10":                 record.Float(1.1), "1E+2": record.Float(100), "1e999": record.Float(math.Inf(1)),
	} {
		v, ok := record.Number(text)
		digits, _ := v.Digits()
		if !ok || v.Kind() != want.Kind() || v.Int() != want.Int() || v.Uint() != want.Uint() || v.Float() != want.Float() || digits != text || v.Clone().String() != text {
			t.Errorf("%s is the %s %v (%v)", text, v.Kind(), v, v.Float())
		}
		if v, ok := record.FloatNumber(text); !ok || v.Kind() != record.KindFloat || v.Float() != want.Float() || v.String() != text {
			t.Errorf("as a float, %s is the %s %v", text, v.Kind(), v)
		}
	}
	for _, text := range []string{"", "-", "+1", "01", "-01", "1.", ".5", "1.e2", "1e", "1e+", "1 ", "0x1", "1_0", "NaN", "1.5.2"} {
		_, isNumber := record.Number(text)
		if _, isFloat := record.FloatNumber(text); isNumber || isFloat {
			t.Errorf("%q is taken for a number", text)
		}
	}
	if _, ok := record.Int(1).Digits(); ok {
		t.Error("a computed number has digits")
	}
}

func TestIntegersOfEveryLengthAreRead(t *testing.T) {
	const digits = "9081726354450918273"
	for size := 1; size <= len(digits); size++ {
		for _, after := range []string{"", "/", ":", ",12345678", "/1234567", ":1234567", "\x80\xff\xff\xff\xff\xff\xff\xff"} {
			want, _ := strconv.ParseInt(digits[:size], 10, 64)
			if v, end, _ := new(record.Parser).Parse([]byte(digits[:size] + after)); end != size || v.Int() != want {
				t.Errorf("%q is %d, up to %d", digits[:size]+after, v.Int(), end)
			}
		}
	}
}

func TestComputedFloatsReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "f")
		if v, ok := record.Number(record.Float(f).String()); !ok || v.Kind() != record.KindFloat || v.Float() != f {
			t.Fatalf("%v is written as %v", f, record.Float(f))
		}
	})
}

func TestDecimalsAreExact(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		n := new(big.Int).Mul(big.NewInt(rapid.Int64().Draw(t, "n")), big.NewInt(rapid.Int64Min(1).Draw(t, "factor")))
		scale := rapid.IntRange(0, 38).Draw(t, "scale")
		exact := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		nearest, _ := exact.Float64()
		v := record.Decimal(record.Fixed{Big: n, Scale: scale})
		if d := v.Decimal(); v.String() != exact.FloatString(scale) || v.Float() != nearest || d.Scale != scale || (d.Big == nil) != n.IsInt64() {
			t.Fatalf("%s is %v, %v, %+v", exact.FloatString(scale), v, v.Float(), d)
		}
	})
}

func TestIntervalsKeepTheirParts(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		p := record.Period{
			Months: rapid.Int32Range(-record.MaxMonths, record.MaxMonths).Draw(t, "months"),
			Days:   rapid.Int32().Draw(t, "days"),
			Micros: rapid.Int64().Draw(t, "micros"),
		}
		if v := record.Interval(p); v.Kind() != record.KindInterval || v.Interval() != p {
			t.Fatalf("%+v became %+v", p, v.Interval())
		}
	})
}

func TestFields(t *testing.T) {
	var r record.Record
	for i := range 40 { // past the width at which a shape gets an index
		before := r
		r = r.With("f"+strconv.Itoa(i), record.Int(int64(i))).With("f0", record.Int(int64(-i)))
		if r.Get("f0").Int() != int64(-i) || r.Shape().Index("f"+strconv.Itoa(i)) != i || !r.Get("g").IsNull() || len(r.Values()) != i+1 {
			t.Fatalf("got %v", r)
		}
		if i > 0 && before.Get("f0").Int() != int64(1-i) {
			t.Fatalf("With changed its record to %v", before)
		}
	}
}

func TestNewRefusesAMissingValue(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	record.New(record.NewShape("a"), nil)
}

func TestRecordInsideAStruct(t *testing.T) {
	const text = `{"R":{"b":1.10,"a":[{"c":null}]}}`
	var s struct{ R record.Record }
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(s); string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
	for _, text := range []string{`[]`, `{} {}`, `{`} {
		if s.R.UnmarshalJSON([]byte(text)) == nil {
			t.Errorf("%s is taken for a record", text)
		}
	}
}

func TestIntegersAreWrittenAsTheStandardLibraryDoes(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for n := range int64(10_000) { // each half of eight digits is spread apart from the other
		numbers = append(numbers, n, -n, n*1e4, n*1e4+9999, n*1e8+n, n*1e12+n, n*1e14-1)
	}
	for _, n := range numbers {
		if got, want := string(record.Int(n).AppendText([]byte("x"))), "x"+strconv.FormatInt(n, 10); got != want {
			t.Fatalf("%s is written as %s", want, got)
		}
	}
}
