package spec

import (
	"strings"
	"testing"

	"github.com/weir/weir/record"
)

// chain returns the steps as one function, and the pipeline that knows their warnings.
func chain(t *testing.T, steps string, emit func(record.Record)) (apply func(record.Record) error, b *Built) {
	t.Helper()
	f, err := parse("p.yaml", []byte(withStep(steps)))
	if err != nil {
		t.Fatal(err)
	}
	var failure error
	for i := len(f.Steps) - 1; i >= 0; i-- {
		_, body := f.Steps[i].body()
		step := body.(stateless).build(nil, emit)
		emit = func(r record.Record) {
			if err := step(r); err != nil {
				failure = err
			}
		}
	}
	return func(r record.Record) error {
		failure = nil
		emit(r)
		return failure
	}, f.Build()
}

func TestSteps(t *testing.T) {
	for _, c := range []struct{ steps, in, want string }{
		{"filter: a > 1", `{"a":1} {"a":2} {} {"a":null}`, `{"a":2}`},
		{"set: {b: a + 1, a: b * 2}", `{"a":1,"p":1.10} {"p":1e3,"a":2,"b":0}`, `{"a":4,"p":1.10,"b":2} {"p":1e3,"a":6,"b":3}`},
		{"set: {s.c: upper(s.c), s.d.e: 1}", `{"s":{"c":"de","k":1.50}} {"s":null}`, `{"s":{"c":"DE","k":1.50,"d":{"e":1}}} {"s":{"c":null,"d":{"e":1}}}`},
		{"set: {old: s, s.c: 2}", `{"s":{"c":1}}`, `{"s":{"c":2},"old":{"c":1}}`},
		{"set: {s.c: 1, old: s, s.d: 2}", `{}`, `{"s":{"c":1,"d":2},"old":{"c":1}}`},
		{"set: {s.c: 1}", `{"s":"text"}`, `s.c: s is of type text, not an object`},
		{`set: {a: null, b: true, c: 1.50, d: "'x'", odd name: '"a.b"'}`, `{"a.b":1}`, `{"a.b":1,"a":null,"b":true,"c":1.50,"d":"x","odd name":1}`},
		{`select: [b, s.c, missing, user-agent, "Price (USD)", '"a.b"']`, `{"a.b":5,"Price (USD)":4,"user-agent":3,"s":{"c":2},"b":1}`,
			`{"b":1,"c":2,"missing":null,"user-agent":3,"Price (USD)":4,"a.b":5}`},
		{"select: {a: b, b: a, n.x: a}", `{"a":1,"b":2}`, `{"a":2,"b":1,"n":{"x":1}}`},
		{"select: [a, twice: 2 * a]", `{"a":1,"b":2}`, `{"a":1,"twice":2}`},
		{"drop: [card, s.phone]", `{"card":1,"s":{"phone":2,"c":3},"z":4} {"s":null} {}`, `{"s":{"c":3},"z":4} {"s":null} {}`},
		{"drop: s.phone", `{"s":[{"phone":1}]}`, `s.phone: [{"phone":1}] (list) is not an object`},
		{"explode: {field: l, as: e}", `{"l":[1,{"x":2}],"z":0} {"l":[]} {}`, `{"z":0,"e":1} {"z":0,"e":{"x":2}}`},
		{"explode: {field: s.l}", `{"s":{"l":[1,2],"z":0}}`, `{"s":{"l":1,"z":0}} {"s":{"l":2,"z":0}}`},
		{"explode: {field: s.l, as: s.e}\n  - set: {s.n: s.e + 1}", `{"s":{"l":[1,2]}}`, `{"s":{"e":1,"n":2}} {"s":{"e":2,"n":3}}`},
		{"explode: {field: l}", `{"l":"a,b"}`, `l is of type text, not a list`},
	} {
		var got []string
		apply, _ := chain(t, c.steps, func(r record.Record) { got = append(got, r.String()) })
		var parser record.Parser
		for rest := []byte(c.in); len(rest) > 0; {
			v, n, err := parser.Parse(rest)
			if err != nil {
				t.Fatal(err)
			}
			before := v.String()
			if err := apply(v.Record()); err != nil {
				got = append(got, err.Error())
			}
			if rest = rest[n:]; v.String() != before {
				t.Errorf("%s changed its input to %v", c.steps, v)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.steps, strings.Join(got, " "), c.want)
		}
	}
}

func TestStepsDoNotAllocateAndNoticeUnseenFields(t *testing.T) {
	var out []byte
	apply, built := chain(t, `filter: staus = 'paid' or status = "paid" or status = 'paid'
  - explode: {field: items, as: item}
  - set: {total: item.n * 2, ship.country: upper(ship.country)}
  - drop: [crad, ship.phone]
  - select: [total, ship, card]
  - set: {s: "delivered"}`, func(r record.Record) { out = r.AppendJSON(out[:0]) })
	var parser record.Parser
	text := []byte(`{"status":"paid","card":1,"items":[{"n":1},{"n":2}],"ship":{"country":"de","phone":"1"}}`)
	run := func() {
		v, _, _ := parser.Parse(text)
		if err := apply(v.Record()); err != nil {
			t.Fatal(err)
		}
	}
	for range 5 {
		run()
	}
	if n := testing.AllocsPerRun(100, run); n > 0 || string(out) != `{"total":4,"ship":{"country":"DE"},"card":1,"s":null}` {
		t.Errorf("%v allocations for %s", n, out)
	}
	want := `p.yaml:5:13: no record has had the field "staus"; did you mean "status"?` + "\n" +
		`p.yaml:5:40: no record has had the field "paid"; text goes in single quotes: 'paid'` + "\n" +
		`p.yaml:8:12: no record has had the field "crad"; did you mean "card"?` + "\n" +
		`p.yaml:10:15: no record has had the field "delivered"; for text write "'delivered'"`
	if got := strings.Join(built.Unseen(), "\n"); got != want {
		t.Errorf("warnings:\n%s", got)
	}
}
