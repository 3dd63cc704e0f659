package expr

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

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
