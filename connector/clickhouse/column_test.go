package clickhouse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

func parsed(t interface{ Fatal(...any) }, text string) (v record.Value) {
	if err := v.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(text, err)
	}
	return v
}

func blockOf(types ...string) *block {
	var columns []*tableColumn
	for i, text := range types {
		columns = append(columns, &tableColumn{Name: string(rune('a' + i)), Type: text, typ: parseType(text)})
	}
	return newBlock(newLayout(columns), 0)
}

// sent returns some of b's rows as they are after a way through the Native format.
func sent(t interface{ Fatal(...any) }, b *block, first, end int) *block {
	var p packer
	frames, err := p.pack(b, first, end)
	if err == nil {
		b, err = (&chunk{frames: frames, size: len(p.raw)}).unpack()
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

const misfit = "misfit"

var conversions = []struct{ typ, in, out string }{
	{"UInt64", `7`, `7`}, {"UInt8", `300`, misfit}, {"UInt8", `255`, `255`}, {"UInt8", `-1`, misfit},
	{"Int8", `-128`, `-128`}, {"Int8", `128`, misfit}, {"Int32", `"12"`, `12`}, {"Int32", `1.5`, misfit},
	{"Int32", `2.0`, `2`}, {"Int32", `1e3`, `1000`}, {"Int32", `true`, `1`}, {"Int32", `""`, misfit}, {"Int32", `null`, misfit},
	{"Int32", `"1e999999999"`, misfit}, {"Int32", `[1]`, misfit}, {"UInt32", `18446744073709551615`, misfit},
	{"Int64", `9223372036854775808`, misfit}, {"Int64", `"9223372036854775808"`, misfit}, {"Int64", `"-9223372036854775808"`, `-9223372036854775808`},
	{"UInt64", `18446744073709551615`, `18446744073709551615`}, {"UInt64", `18446744073709551616`, misfit},
	{"Int128", `-5`, `-5`}, {"Int256", `18446744073709551615`, `18446744073709551615`}, {"UInt128", `-1`, misfit},
	{"Int128", `-170141183460469231731687303715884105728`, `-170141183460469231731687303715884105728`},
	{"Int128", `170141183460469231731687303715884105728`, misfit}, {"Int128", `-170141183460469231731687303715884105729`, misfit},
	{"Bool", `"true"`, `true`}, {"Bool", `0`, `false`}, {"Bool", `2`, misfit}, {"Bool", `"maybe"`, misfit},
	{"Float32", `0.5`, `0.5`}, {"Float32", `1e300`, misfit}, {"Float64", `"2.25"`, `2.25`}, {"Float64", `"x"`, misfit},
	{"Decimal(6, 2)", `12.345`, `12.35`}, {"Decimal(6, 2)", `-7`, `-7.00`}, {"Decimal(6, 2)", `9999.995`, misfit},
	{"Decimal(19, 9)", `1234567890.123456789`, `1234567890.123456789`}, {"Decimal(38, 18)", `-123456.5`, `-123456.500000000000000000`},
	{"Decimal(20, 18)", `100`, misfit}, {"Decimal(76, 30)", `"-1.5"`, `-1.500000000000000000000000000000`},
	{"String", `"é"`, `"é"`}, {"String", `1.10`, `"1.10"`}, {"String", `{"a":[1]}`, `"{\"a\":[1]}"`},
	{"FixedString(3)", `"ab"`, `"ab"`}, {"FixedString(3)", `"abcd"`, misfit},
	{"DateTime64(9)", `1772000000123`, `"2026-02-25T06:13:20.123Z"`}, {"DateTime64(3)", `1772000000123456`, `"2026-02-25T06:13:20.123Z"`},
	{"DateTime64(3)", `1772000000`, `"2026-02-25T06:13:20Z"`}, {"DateTime64(6)", `1772000000.25`, `"2026-02-25T06:13:20.25Z"`},
	{"DateTime64(3, 'Europe/Berlin')", `"1969-12-31 23:59:59.9999"`, `"1969-12-31T23:59:59.999Z"`},
	{"DateTime64(9)", `"2263-01-01"`, misfit}, {"DateTime64(3)", `"1899-12-31"`, misfit}, {"DateTime64(3)", `"2300-01-01"`, misfit},
	{"DateTime", `"2026-01-01T01:00:00+01:00"`, `"2026-01-01T00:00:00Z"`}, {"DateTime", `"1772000000"`, `"2026-02-25T06:13:20Z"`},
	{"DateTime", `-1`, misfit}, {"DateTime", `4294967296`, misfit}, {"DateTime", `"20260101"`, misfit},
	{"DateTime", `"202601011230"`, misfit}, {"Date", `20260101`, misfit},
	{"Date", `"2026-02-25"`, `"2026-02-25"`}, {"Date", `1`, `"1970-01-02"`}, {"Date", `1772000000123`, `"2026-02-25"`},
	{"Date", `"1969-12-31"`, misfit}, {"Date32", `"1900-01-01"`, `"1900-01-01"`}, {"Date32", `"2299-12-31"`, `"2299-12-31"`},
	{"UUID", `"00112233445566778899AABBCCDDEEFF"`, `"00112233-4455-6677-8899-aabbccddeeff"`}, {"UUID", `"00112233-4455-6677-8899-aabbccddee-f"`, misfit},
	{"IPv4", `"::ffff:1.2.3.4"`, `"1.2.3.4"`}, {"IPv4", `16909060`, `"1.2.3.4"`}, {"IPv4", `"::1"`, misfit}, {"IPv6", `"1.2.3.4"`, `"::ffff:1.2.3.4"`},
	{`Enum8('a, (\'b' = -3, '' = 1)`, `"a, ('b"`, `"a, ('b"`}, {"Enum16('a' = 1000)", `1000`, `"a"`}, {"Enum8('' = 0)", `true`, misfit}, {"Enum8('a' = 1)", `"b"`, misfit},
	{"Nullable(Int8)", `null`, `null`}, {"LowCardinality(Nullable(String))", `null`, `null`}, {"LowCardinality(Nullable(String))", `""`, `""`},
	{"LowCardinality(String)", `12`, `"12"`}, {"LowCardinality(String)", `null`, misfit}, {"LowCardinality(FixedString(20))", `"abc"`, `"abc"`},
	{"Array(LowCardinality(String))", `[]`, `[]`}, {"Array(Int8)", `null`, `[]`}, {"Array(Array(Int8))", `[[1],[],[2,3]]`, `[[1],[],[2,3]]`},
	{"Array(Int8)", `[1,null]`, misfit}, {"Array(Int8)", `1`, misfit}, {"Map(UInt8, String)", `{"1":"a"}`, `{"1":"a"}`}, {"Map(UInt8, String)", `{"x":"a"}`, misfit},
	{"Tuple(a Int8, `b c` Array(String))", `{"b c":["x"]}`, `{"a":0,"b c":["x"]}`}, {"Tuple(a Int8)", `{"z":1}`, misfit},
	{"Tuple(Decimal(9, 1), String)", `[1,"x"]`, `[1.0,"x"]`}, {"Tuple(Int8, String)", `[1]`, misfit}, {"Point", `[1,2]`, `[1.0,2.0]`},
	{"JSON(a UInt8)", `"{\"a\": 1}"`, `{"a":1}`}, {"JSON", `"{"`, misfit}, {"JSON", `[1]`, misfit}, {"SimpleAggregateFunction(sum, UInt64)", `3`, `3`},
}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		b, got := blockOf(c.typ), misfit
		if b.columns[0].add(parsed(t, c.in)) == nil {
			got = sent(t, b, 0, 1).columns[0].value(0).String()
		}
		if got != c.out {
			t.Errorf("%s into %s: got %s, want %s", c.in, c.typ, got, c.out)
		}
	}
}

func TestTypesThatCannotBeWritten(t *testing.T) {
	for _, text := range []string{"Dynamic", "Variant(String, UInt8)", "Array(Nothing)", "AggregateFunction(sum, UInt8)"} {
		if parseType(text) != nil {
			t.Errorf("%s passes", text)
		}
	}
}

func TestABadRowLeavesNoTraceAndAnyRangeCanBeSent(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		typ := rapid.SampledFrom(conversions).Draw(t, "type").typ
		cases := slices.DeleteFunc(slices.Clone(conversions), func(c struct{ typ, in, out string }) bool { return c.typ != typ })
		b := blockOf("Array("+typ+")", "UInt8")
		var want []string
		for range rapid.IntRange(0, 30).Draw(t, "rows") {
			var in, out []string
			for _, c := range rapid.SliceOfN(rapid.SampledFrom(cases), 0, 3).Draw(t, "items") {
				in, out = append(in, c.in), append(out, c.out)
			}
			last := rapid.SampledFrom([]int64{1, 1, 300}).Draw(t, "last")
			if b.columns[0].add(parsed(t, "["+strings.Join(in, ",")+"]")) == nil && b.columns[1].add(record.Int(last)) == nil {
				b.rows, want = b.rows+1, append(want, `{"a":[`+strings.Join(out, ",")+`],"b":1}`)
			}
			b.columns[0].truncate(b.rows)
			b.columns[1].truncate(b.rows)
		}
		first := rapid.IntRange(0, b.rows).Draw(t, "first")
		end := rapid.IntRange(first, b.rows).Draw(t, "end")
		// The second way is that of a batch which is halved.
		got := sent(t, sent(t, b, 0, b.rows), first, end)
		for i, want := range want[first:end] {
			if got.row(i).String() != want {
				t.Fatalf("row %d: got %s, want %s", i, got.row(i), want)
			}
		}
	})
}

func TestADictionaryTellsValuesApart(t *testing.T) {
	for _, distinct := range []int{255, 256, 65536} {
		b := blockOf("LowCardinality(String)")
		text := func(i int) string { return strings.Repeat("x", i%23) + fmt.Sprint(i) + strings.Repeat("x", i%7) }
		for i := range 2 * distinct {
			b.columns[0].putKey(text(i % distinct))
		}
		got := sent(t, b, distinct, 2*distinct).columns[0]
		if got.distinct != distinct+1 {
			t.Errorf("%d values make a dictionary of %d", distinct, got.distinct)
		}
		for i := range distinct {
			if got.value(i).Text() != text(i) {
				t.Fatalf("got %s, want %s", got.value(i), text(i))
			}
		}
	}
}
