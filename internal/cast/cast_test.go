package cast

import (
	"math"
	"strings"
	"testing"

	"github.com/weir/weir/record"
)

func mustType(t testing.TB, name string) Type {
	t.Helper()
	typ, err := ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func outcome(v record.Value, err error) string {
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func TestParseType(t *testing.T) {
	for name, want := range map[string]string{
		"VARCHAR": "text", "varchar(10)": "text", " Double  Precision ": "double", "int": "integer", "int8": "bigint",
		"numeric": "decimal(18,3)", "DECIMAL (10, 2)": "decimal(10,2)", "decimal(5)[]": "decimal(5,0)[]", "timestamptz": "timestamp",
		"bigitn":        `unknown type "bigitn"; did you mean "bigint"?`,
		"decimal(39,2)": `type "decimal(39,2)": write decimal(p,s), with p digits from 1 to 38, of which s are after the point`,
		"int(4)":        `type "int(4)" takes no such size; write integer`,
	} {
		typ, err := ParseType(name)
		got := typ.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// texts gives the outcome of FromText and, where it differs, that of Cast.
var texts = []struct{ typ, text, cell, cast string }{
	{"bigint", " +007 ", "7", ""},
	{"bigint", "n/a", `"n/a" is not a number`, ""},
	{"bigint", "", `"" is not a number`, ""},
	{"bigint", "1.0e2", "100", ""},
	{"bigint", "-2.5", `"-2.5" is not a whole number`, "-3"},
	{"bigint", "0x1F", `"0x1F" is not a number`, "31"},
	{"bigint", "1_000", `"1_000" is not a number`, "1000"},
	{"bigint", "-9223372036854775808", "-9223372036854775808", ""},
	{"bigint", "9223372036854775808", `"9223372036854775808" is out of range for bigint`, ""},
	{"bigint", "1e999999999999", `"1e999999999999" is out of range for bigint`, ""},
	{"bigint", "0e999999999999", "0", ""},
	{"ubigint", "18446744073709551615", "18446744073709551615", ""},
	{"ubigint", "-1", `"-1" is out of range for ubigint`, ""},
	{"tinyint", "-128", "-128", ""},
	{"tinyint", "128", `"128" is out of range for tinyint`, ""},
	{"utinyint", "256", `"256" is out of range for utinyint`, ""},
	{"double", "1234567890.123456789", "1234567890.123456789", "1234567890.1234567"},
	{"double", ".5", "0.5", ""},
	{"double", "-inf", `"-Infinity"`, ""},
	{"double", "0x10", `"0x10" is not a number`, ""},
	{"float", "0.1234567891", "0.12345679", ""},
	{"decimal(6,2)", "-12.345", "-12.35", ""},
	{"decimal(4,2)", "99.995", `"99.995" is out of range for decimal(4,2)`, ""},
	{"decimal(38,9)", "12345678901234567890.123456789", "12345678901234567890.123456789", ""},
	{"boolean", "Yes", "true", ""},
	{"boolean", "2", `"2" is not a boolean (true or false)`, ""},
	{"date", "2024/2/29", `"2024-02-29"`, ""},
	{"date", "2023-02-29", `"2023-02-29" is not a date (YYYY-MM-DD)`, ""},
	{"date", "01/02/03", `"01/02/03" is not a date (YYYY-MM-DD)`, ""},
	{"date", "2024-01-02 10:00", `"2024-01-02 10:00" is not a date (YYYY-MM-DD)`, `"2024-01-02"`},
	{"timestamp", "2024-01-02T10:11:12.123456789+01:30", `"2024-01-02T08:41:12.123456789Z"`, ""},
	{"timestamp", "2024-01-02 24:00", `"2024-01-03T00:00:00Z"`, ""},
	{"timestamp", "2025-10-26 02:30:00 Europe/Berlin", `"2025-10-26T01:30:00Z"`, ""},
	{"timestamp", "2025-03-30 02:30:00 Europe/Berlin", `"2025-03-30T01:30:00Z"`, ""},
	{"timestamp", "2025-03-30 02:30:00 Local", `"2025-03-30 02:30:00 Local" is not a timestamp (YYYY-MM-DD HH:MM:SS)`, ""},
	{"timestamp", "9999-12-31 23:00:00-05", `"9999-12-31 23:00:00-05" is out of range for timestamp`, ""},
	{"interval", "1.5 months 1h30m ago", `"-1 month -15 days -01:30:00"`, ""},
	{"interval", "1 day -100:00:00.5", `"1 day -100:00:00.5"`, ""},
	{"interval", "99999999 years", `"99999999 years" is out of range for interval`, ""},
	{"blob", `a\x41`, `"YUE="`, ""},
	{"json", ` {"a": [1]}`, `{"a":[1]}`, ""},
	{"json", `1 2`, `"1 2" is not valid JSON`, ""},
	{"int[]", `[1, "2", null]`, `[1,2,null]`, ""},
}

func TestText(t *testing.T) {
	for _, c := range texts {
		typ := mustType(t, c.typ)
		if got := outcome(typ.FromText(c.text)); got != c.cell {
			t.Errorf("%q as a %s cell: got %s, want %s", c.text, typ, got, c.cell)
		}
		if c.cast == "" {
			c.cast = c.cell
		}
		if got := outcome(typ.Cast(record.Text(c.text))); got != c.cast {
			t.Errorf("%q cast to %s: got %s, want %s", c.text, typ, got, c.cast)
		}
	}
}

func TestNumbers(t *testing.T) {
	spelled := func(s string) record.Value { v, _ := record.Number(s); return v }
	for _, c := range []struct {
		from      record.Value
		typ, want string
	}{
		{spelled("1234567890.123456789"), "decimal(19,9)", "1234567890.123456789"},
		{spelled("1.005"), "decimal(5,2)", "1.01"},
		{spelled("9007199254740993.0"), "bigint", "9007199254740993"},
		{spelled("-9223372036854775809"), "bigint", "-9223372036854775809 is out of range for bigint"},
		{record.Float(2.5), "int", "2"},
		{record.Float(math.NaN()), "int", `"NaN" is out of range for integer`},
		{record.Decimal(record.Fixed{Small: 25, Scale: 1}), "int", "3"},
		{record.Int(1), "date", "1 (integer) cannot be cast to date"},
	} {
		if got := outcome(mustType(t, c.typ).Cast(c.from)); got != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.from, c.typ, got, c.want)
		}
	}
}

func TestFromTextDoesNotAllocate(t *testing.T) {
	for name, text := range map[string]string{
		"text": "a", "boolean": "TRUE", "int": "007", "ubigint": "18446744073709551615", "double": "+1.5", "float": "0.1",
		"decimal(10,2)": "1.25", "date": "2024-01-02", "timestamp": "2024-01-02T03:04:05.678+01:00",
	} {
		typ := mustType(t, name)
		if n := testing.AllocsPerRun(10, func() {
			if _, err := typ.FromText(text); err != nil {
				t.Fatal(err)
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

// FuzzText checks that what a cast accepts survives the way to text and back.
func FuzzText(f *testing.F) {
	for _, c := range texts {
		f.Add(c.typ, c.text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		typ, err := ParseType(name)
		if err != nil {
			return
		}
		if back := mustType(t, typ.String()); back != typ {
			t.Fatalf("%s reads back as %s", typ, back)
		}
		_, cellErr := typ.FromText(text)
		v, err := typ.Cast(record.Text(text))
		if cellErr == nil && err != nil {
			t.Fatalf("a good cell fails its cast: %v", err)
		}
		const longestClock = 1e9 * 3600e6
		if micros := v.Interval().Micros; err != nil || typ == JSON || strings.HasSuffix(name, "]") || max(micros, -micros) >= longestClock {
			return
		}
		printed := AppendText(nil, v)
		if got := outcome(typ.Cast(record.BorrowText(printed))); got != v.String() {
			t.Fatalf("%s prints as %s, which reads back as %s", v, printed, got)
		}
	})
}
