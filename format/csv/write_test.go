package csv_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/format/csv"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/record"
)

func parse(t *testing.T, texts ...string) []record.Record {
	t.Helper()
	records := make([]record.Record, len(texts))
	for i, text := range texts {
		if err := records[i].UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return records
}

func TestWrite(t *testing.T) {
	const formulas = `{"=a":"=1+1","b":"+x","c":"-1","d":"@x,y","e":"\tx","f":"\rx","g":-1,"h":-1.50,"i":"a=b"}`
	for _, tc := range []struct {
		name string
		opts
		records rows
		want    string
	}{
		{"quoting", opts{}, rows{`{"a,b":"x\"y\"","c":"1\n2","d":" x","e":"é;","f":[1,{"g":2}]}`}, "\"a,b\",c,d,e,f\n\"x\"\"y\"\"\",\"1\n2\",\" x\",é;,\"[1,{\"\"g\"\":2}]\"\n"},
		{"null and empty", opts{}, rows{`{"a":null,"b":""}`}, "a,b\n,\"\"\n"},
		{"a lone null", opts{}, rows{`{"a":null}`}, "a\n\"\"\n"},
		{"other fields", opts{}, rows{`{"a":1,"b":2}`, `{"b":3,"a":4}`, `{"c":5}`, `{"b":6}`, `{}`}, "a,b\n1,2\n4,3\nbad: …\"c\"; use select…\n,6\n,\n"},
		{"no fields", opts{}, rows{`{}`, `{"a":1}`}, "a\nbad: …set columns\n1\n"},
		{"columns", opts{Columns: rows{"b", "a"}}, rows{`{"a":1}`, `{"a":1,"c":2}`}, "b,a\n,1\nbad: …select…\n"},
		{"no header", opts{Header: no}, rows{`{"a":1,"b":true}`}, "1,true\n"},
		{"x.tsv", opts{}, rows{`{"a":"x,y","b":"x\ty"}`}, "a\tb\nx,y\t\"x\ty\"\n"},
		{"decimal commas", opts{Delimiter: ";", DecimalComma: yes}, rows{`{"a":1.50,"b":"1.5"}`}, "a;b\n1,50;1.5\n"},
		{"commas in both roles", opts{DecimalComma: yes}, rows{`{"a":1.5,"b":2}`}, "a,b\n\"1,5\",2\n"},
		{"formulas", opts{}, rows{formulas}, "'=a,b,c,d,e,f,g,h,i\n'=1+1,'+x,'-1,\"'@x,y\",'\tx,\"'\rx\",-1,-1.50,a=b\n"},
		{"formulas allowed", opts{EscapeFormulas: no}, rows{formulas}, "=a,b,c,d,e,f,g,h,i\n=1+1,+x,-1,\"@x,y\",\tx,\"\rx\",-1,-1.50,a=b\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e, err := csv.Records(tc.opts).NewEncoder(tc.name, nil)
			if err != nil || e.Learns() != (tc.Columns == nil) {
				t.Fatalf("got %v; Learns is %v", err, e.Learns())
			}
			ft.Expect(t, []ft.Item{{Text: ft.Write(t, e, parse(t, tc.records...)...)}}, tc.want)
		})
	}
}

func TestOutputKeepsItsColumnsOverARestart(t *testing.T) {
	f := csv.Records(opts{})
	e, _ := f.NewEncoder("", nil)
	if e, _ = f.NewEncoder("", e.State()); !e.Learns() {
		t.Fatal("an encoder that has written nothing does not learn")
	}
	ft.Write(t, e, parse(t, `{"a":1,"b":2}`)...)
	e, _ = f.NewEncoder("", e.State())
	if got := ft.Write(t, e, parse(t, `{"b":3}`)...); got != "a,b\n,3\n" || e.Learns() {
		t.Fatalf("got %q; Learns is %v", got, e.Learns())
	}
	for _, o := range []opts{{Delimiter: ";"}, {Columns: rows{"b", "a"}}} {
		if _, err := csv.Records(o).NewEncoder("", e.State()); err == nil || !strings.Contains(err.Error(), "--fresh") {
			t.Errorf("with %+v, got %v", o, err)
		}
	}
}
