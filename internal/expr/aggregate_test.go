package expr

import (
	"errors"
	"strings"
	"testing"
)

func TestMistakesWithAggregates(t *testing.T) {
	for marked, want := range map[string]string{
		"sum(1 + ▸max(a))":                      "cannot be inside another; compute max in a step before this one; within one record, use greatest",
		"count(*) filter (where ▸count(*) > 1)": "cannot be inside another",
		"▸min(a, b)":                            "write min(value); within one record, use least",
		"▸arg_min(a)":                           "too few arguments; write arg_min(value, by)",
		"▸count(distinct a, b)":                 "count(distinct [a, b])",
		"sum(▸distinct a)":                      "only count takes distinct",
		"sum(▸*)":                               "only count takes *",
		"list(a ▸order by b)":                   "list_sort",
		"sum(a) ▸over (partition by b)":         `leave out "over"`,
		"sum(a) filter ▸where b":                `expected "("`,
		"▸coutn(*)":                             `did you mean "count"`,
		"▸stddev(a)":                            "the aggregates are count, sum, avg",
		"list_transform(l, lambda x: sum(▸x))":  "the variable of a lambda",
		"try(sum(1 ▸/ 0))":                      "division by zero",
	} {
		_, err := ParseWithAggregates(strings.Replace(marked, "▸", "", 1))
		if got, ok := errors.AsType[*Error](err); !ok || got.Offset != strings.Index(marked, "▸") || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %#v", marked, err)
		}
	}
	_, err := Parse("1 + sum(a)")
	if got, ok := errors.AsType[*Error](err); !ok || got.Offset != 4 || !strings.Contains(got.Message, "compute of a running or window step; within one record, use list_sum") {
		t.Errorf("got %#v", err)
	}
}

// A change to these forms makes pipelines refuse the state that they have saved.
func TestNormalFormsAreFixed(t *testing.T) {
	for want, sources := range map[string][]string{
		`a.b`:                                   {"a . b", `"a"['b']`, "(a).b -- note"},
		`"a.b"`:                                 {`"a.b"`},
		`A`:                                     {"A"},
		`(a + b) * c`:                           {"(a+b)*c"},
		`a + (b * c)`:                           {"a+b*c", "a + (b * c)"},
		`substring(a, integer<2>)`:              {"SUBSTR(a, 1 + 1)", "substring(a from 2)"},
		`a != text<"1">`:                        {"a <> '1'", "a != '1'"},
		`a * decimal<1.5>`:                      {"a * 1.5"},
		`a * double<1.5>`:                       {"a * 15e-1"},
		`(a is null) or not(b is true)`:         {"a isnull OR b is not true"},
		`cast(a as bigint) || b`:                {"a::bigint || b", "cast(a as int8) || b"},
		`try_cast(a as timestamp)`:              {"try_cast(a as timestamp)"},
		`cast(a as timestamp with time zone)`:   {"a::timestamptz"},
		`list_filter(a, lambda(#0 > b))`:        {"list_filter(a, x -> x > b)", "array_filter(a, lambda y: y > b)"},
		`object["k"](a)`:                        {"{k: a}", "struct_pack(k := a)"},
		`case(between(a, b, c), d, null<null>)`: {"case when a between b and c then d end"},
		`switch(a, b, in(c, d), e)`:             {"case a when b then c in (d) else e end"},
		`a is not distinct from list<date<"2025-01-01">, object<k: boolean<true>>>`: {"a is not distinct from [date '2025-01-01', {k: true}]"},
	} {
		for _, src := range sources {
			if got := mustParse(t, src).Normal(); got != want {
				t.Errorf("%s: got %s, want %s", src, got, want)
			}
		}
	}
}
