package record_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

func standard(text []byte) (v any, ok bool) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	ok = json.Valid(text) && d.Decode(&v) == nil
	return v, ok
}

// plain returns v as encoding/json would have decoded it.
func plain(v record.Value) any {
	switch v.Kind() {
	case record.KindNull:
		return nil
	case record.KindBool:
		return v.Bool()
	case record.KindText:
		return v.Text()
	case record.KindList:
		items := []any{}
		for _, item := range v.List() {
			items = append(items, plain(item))
		}
		return items
	case record.KindObject:
		fields := map[string]any{}
		for i, name := range v.Record().Shape().Names() {
			fields[name] = plain(v.Record().Values()[i])
		}
		return fields
	default:
		digits, _ := v.Digits()
		return json.Number(digits)
	}
}

// checkSequence gives texts to one parser, whose results must not depend on what
// it has seen. The bits of touch say in which texts it builds nested fields.
func checkSequence(t rapid.TB, texts []string, touch uint64) {
	var p record.Parser
	for i, text := range texts {
		data := []byte(text)
		want, valid := standard(data)
		v, n, err := p.Parse(data)
		fresh, freshN, freshErr := new(record.Parser).Parse(data)
		if n != freshN || (err == nil) != (freshErr == nil) || err != nil && err.Error() != freshErr.Error() {
			t.Fatalf("%q gives %d, %v, but in a new parser %d, %v", text, n, err, freshN, freshErr)
		}
		if err != nil && strings.Contains(err.Error(), "nesting is deeper") && len(text) > 1000 {
			continue
		}
		if accepted := err == nil && n == len(data); accepted != (valid && utf8.Valid(data)) {
			t.Fatalf("%q gives %d, %v", text, n, err)
		} else if !accepted {
			continue
		}
		written := v.AppendJSON(nil)
		if got, _ := standard(written); !reflect.DeepEqual(got, want) || bytes.ContainsAny(written, "\r\n") || string(written) != fresh.String() {
			t.Fatalf("%q is written as %q, and by a new parser as %q", text, written, fresh)
		}
		if touch>>(i%64)&1 != 0 {
			if got := plain(v); !reflect.DeepEqual(got, want) || v.String() != string(written) {
				t.Fatalf("%q holds %v, and is then written as %q", text, got, v)
			}
		}
		clear(data) // what the parser has learned must not borrow
	}
}

func drawText(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "token") }
	space := func() string { return pick("", "", "", "", " ", "\n") }
	kind := rapid.IntRange(0, 2+depth).Draw(t, "kind")
	if kind > 2 || depth > 3 {
		return pick(`1`, `-2.50`, `null`, `true`, `"x"`, `"é\n"`, `"\u0041"`, `"a longer text"`)
	}
	items := make([]string, rapid.IntRange(0, 3).Draw(t, "items"))
	for i := range items {
		if kind < 2 {
			items[i] = pick(`"a"`, `"a"`, `"b"`, `"\u0061"`, `"\""`, `"a name of many bytes"`) + ":"
		}
		items[i] += space() + drawText(t, depth+1) + space()
	}
	if kind < 2 {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestSequencesAgreeWithTheStandardLibrary(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var texts []string
		for range 10 {
			text := drawText(t, 0)
			i := rapid.IntRange(0, len(text)-1).Draw(t, "place")
			changed := text[:i] + rapid.SampledFrom([]string{"", " ", ",", "}", `"`, "\x00"}).Draw(t, "insert") + text[i+rapid.IntRange(0, 1).Draw(t, "cut"):]
			texts = append(texts, text, text, changed, text)
		}
		checkSequence(t, texts, rapid.Uint64().Draw(t, "touch"))
	})
}

func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":{"c":[1,{"d":"x"}]}}|{"a":"y","b":{"c":[{"d":2},{"e":3}]}}|{"a": 1,"b":{}}|{"a":1}|{}`,
		`{"a":{"x":1},"a":{"x":2}}|{"a":{"x":3},"a":[4]}|{"a":1,"b":2,"a":3}|{"a":1,"b":2,"a":3,"c":4}`,
		`{"a name of many bytes":"\ud83d\ude00\u00e9é"}|{"a name of many bytez":-0.1e+5}|[[],[{}],[1 ,2]]`,
		`{"a":{"\"":1,"\"":2}}|{"a":{"\"":1,"\"":2}}|{"a":{"\u0001":1,"\u0001":2}}`,
		`{"a":1,"b":2}|{"a":1,"b":|{"a":1,"b":2,}|{"a":01}|"x"|null`,
	} {
		f.Add(seed, uint64(0b10110))
	}
	f.Fuzz(func(t *testing.T, joined string, touch uint64) {
		texts := strings.Split(joined, "|")
		checkSequence(t, append(texts, texts...), touch)
	})
}
