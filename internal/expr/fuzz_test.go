package expr

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// FuzzExpression checks that nothing panics, that a refusal points into the
// source, that a result is JSON, and that Test agrees with Eval.
func FuzzExpression(f *testing.F) {
	for _, c := range readExamples(f, "agree.txt", "differ.txt") {
		if !strings.Contains(c.want, "limit of") { // reaching a limit is slow
			f.Add(c.src)
		}
	}
	for marked := range refusals {
		f.Add(marked)
	}
	g := newGenerator(f, 1)
	for _, s := range g.expressions() {
		f.Add(s.weir)
	}
	generated, _ := g.row(f)
	records := []record.Record{parseRecord(f, sample), generated}
	f.Fuzz(func(t *testing.T, src string) {
		x, err := Parse(src)
		if err != nil {
			if refusal := new(Error); !errors.As(err, &refusal) || refusal.Offset < 0 || refusal.Offset > len(src) {
				t.Fatalf("%#v", err)
			}
			return
		}
		e := x.NewEvaluator()
		for _, r := range records {
			v, err := e.Eval(r, origin{})
			if v.Kind() == record.KindText && !utf8.ValidString(v.Text()) {
				t.Fatalf("%q is not UTF-8", v.Text())
			}
			if _, _, err := new(record.Parser).Parse(v.AppendJSON(nil)); err != nil {
				t.Fatalf("%s: %v", v, err)
			}
			isTrue := err == nil && v.Bool()
			if ok, _ := e.Test(r, origin{}); ok != isTrue {
				t.Fatalf("Test gives %v, but Eval gave %v", ok, isTrue)
			}
		}
	})
}

// TestAnyArguments gives every function and operator values of every kind and size.
func TestAnyArguments(t *testing.T) {
	v, err := evaluate(`[null, true, 0, 1, -1, 3, 64, 9223372036854775807, -9223372036854775808, 18446744073709551615,
		0.5, -99999999999999999999999999999999999999, .00000000000000000000000000000000000001, 1e308, 'nan'::double, '-inf'::double,
		'', 'é', '%', '\', '(a)?', 'day', 'millennium', 'UTC', '{"a":[1]}', '$.*', '2024-01-01', '\xFF'::blob,
		date '0001-01-01', timestamp '9999-12-31 23:59:59.999999999', interval 0 days, interval 1 month,
		to_months(-8388607), to_days(2147483647), to_microseconds(9223372036854775807),
		[], [null], [1, 'a', [2]], ['%Y'], {a: 1}]`, record.Record{})
	if err != nil {
		t.Fatal(err)
	}
	sources := []string{"-a", "~a", "a like b escape c", "a between b and c", "a[b]", "a[b:c]", "a::decimal(38,37)", "a::date[]", "a::float", "a::ubigint"}
	for op := range strings.FieldsSeq("+ - * / // % || & << >> <") {
		sources = append(sources, "a "+op+" b")
	}
	names := strings.Fields("a b c d e f")
	for _, group := range groups {
		for _, fn := range group.functions {
			for n := fn.required; n <= len(fn.params); n++ {
				sources = append(sources, fn.name+"("+strings.Join(names[:n], ", ")+")")
			}
		}
	}
	g, shape, values := newGenerator(t, 1), record.NewShape(names...), make([]record.Value, len(names))
	for _, src := range sources {
		x, err := Parse(src)
		if err != nil { // it has a syntax of its own, or needs a constant
			continue
		}
		e := x.NewEvaluator()
		for range 1000 {
			for i := range values {
				values[i] = pick(g, v.List())
			}
			got, _ := e.Eval(record.New(shape, values), nil)
			if got.Kind() == record.KindText && !utf8.ValidString(got.Text()) || times.has(got.Kind()) && !cast.InRange(got.Time().Unix()) {
				t.Fatalf("%s with %s: got %s", src, values, got)
			}
		}
	}
}

// FuzzJSONPath checks that json_exists and json_type tell the same story.
func FuzzJSONPath(f *testing.F) {
	for _, path := range []string{"", "a", "$", `$."a b"[#-1].c`, "$.*[*]", "/a b/0/~1", "$[", "$..a"} {
		f.Add(`{"a":1,"a b":[{"c":null,"/":2}]}`, path)
	}
	e := mustParse(f, "json_exists(doc, path) = coalesce(length(json_type(doc, path)) > 0, false)").NewEvaluator()
	shape := record.NewShape("doc", "path")
	f.Fuzz(func(t *testing.T, doc, path string) {
		r := record.New(shape, []record.Value{record.Text(doc), record.Text(path)})
		if ok, err := e.Test(r, nil); !ok && err == nil {
			t.Fatal("they differ")
		}
	})
}

// FuzzPatterns feeds the small languages from fields, as records can.
func FuzzPatterns(f *testing.F) {
	for _, pattern := range []string{"%a_", "%5s%%", "{}{{", `(a)|\d+`, `\1\\`, "Europe/Berlin"} {
		f.Add("a1 é", pattern)
	}
	e := mustParse(f, `[try(s like p escape '!'), try(printf(p, s, 1, 2.5)), try(format(p, s, 1, 2.5)),
		try(regexp_replace(s, p, s, 'g')), try(regexp_split_to_array(s, p)), try(timezone(p, s)),
		contains(p, '\') or (s like p) = regexp_full_match(s, replace(replace(regexp_replace(p, '[[:punct:]]', '\\\0', 'g'), '\%', '.*'), '\_', '.'), 's')][-1]`).NewEvaluator()
	shape := record.NewShape("s", "p")
	f.Fuzz(func(t *testing.T, s, p string) {
		if utf8.ValidString(s) && utf8.ValidString(p) && len(p) < 1000 {
			if ok, err := e.Test(record.New(shape, []record.Value{record.Text(s), record.Text(p)}), nil); !ok {
				t.Fatalf("like differs from the same regular expression: %v", err)
			}
		}
	})
}
