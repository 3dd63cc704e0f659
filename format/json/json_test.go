package json_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weir/weir/format"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/record"
)

const (
	a, b, c = `{"a":1}`, `{"b":2}`, `{"c":3}`
	bad     = "bad: …"
)

func records(path string) format.Format[record.Record] {
	return json.Records(json.Options{RecordsAt: path})
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var readCases = []struct {
	name, path, stream string
	want               []string
}{
	{"empty", "", "", nil},
	{"only space", "", " \r\n\n", nil},
	{"lines", "", "\n" + a + "\r\n \r\n  " + b + " \n" + c, []string{a, b, c}},
	{"lines that end in CR", "", a + "\r" + b + "\r", []string{a, b}},
	{"every digit", "", `{"id":9007199254740993,"p":1234567890.123456789}`, []string{`{"id":9007199254740993,"p":1234567890.123456789}`}},
	{"joined files", "", a + "\n" + b + c + "\n" + a, []string{a, b, c, a}},
	{"a line is bad as a whole", "", a + "\n" + b + `{"c"` + "\n" + b + " x\n" + c, []string{a, bad, `bad: invalid JSON at "x": nothing may follow the object`, c}},
	{"no object", "", a + "\nnull\n7\n" + c, []string{a, "bad: …must be a JSON object, but this is null", "bad: …but this is 7", c}},
	{"not UTF-8", "", "{\"a\":\"\xe9\"}\n" + b, []string{"bad: …encoding", b}},
	{"nesting", "", nested(1000) + "\n" + nested(1001) + "\n" + b, []string{nested(1000), "bad: …limit of 1000", b}},
	{"every line broken", "", "{'a':1}\n{'b':2}\n", []string{"bad: …double quotes…", "bad: …double quotes…"}},

	{"concatenated", "", a + b + " " + c, []string{a, b, c}},
	{"an array without brackets", "", a + "," + b + ",\n" + c, []string{a, b, c}},
	{"pretty", "", "{\n  \"a\": 1\n}\n" + b + "\n{\r\n\"c\":[\n" + c + "\n]}", []string{a, b, `{"c":[{"c":3}]}`}},
	{"pretty after a short one", "", "{}\n{\n  \"a\": 1\n}\n", []string{"{}", a}},
	{"pretty and broken", "", "{\n \"a\": 1,\n}\n{\n \"x\": \"y\n{\n \"b\": 2\n}\n{\n \"c\":", []string{"bad: …trailing comma", "bad: …closing quote", b, "bad: …cut short…"}},

	{"array", "", " [" + a + "," + b + "]\n", []string{a, b}},
	{"empty array", "", "[ ]", nil},
	{"array on lines", "", "[\n" + a + ",\n" + b + "\n]", []string{a, b}},
	{"arrays", "", "[" + a + "]\n[]\n[" + b + ",]", []string{a, b}},
	{"brackets in strings", "", `[{"a":"]}\"\\"},` + b + "]", []string{`{"a":"]}\"\\"}`, b}},
	{"bad elements", "", `[1,` + a + `,"],",[` + c + `],{"x":tru},` + b + ",null]", []string{bad, a, bad, bad, bad, b, bad}},
	{"an element is not closed", "", "[\n" + a + ",\n{\"x\":1,\n" + b + "\n]", []string{a, bad, b}},
	{"cut in an element", "", "[" + a + `,{"b":`, []string{a, "fatal: …cut short…"}},
	{"cut after an element", "", "[\n" + a + ",\n" + b + "\n", []string{a, b, "fatal: …cut short…"}},
	{"cut at the start", "", "[", []string{"fatal: …cut short…"}},
	{"text after the array", "", "[" + a + "] x", []string{a, "fatal: 'x' follows the end…"}},

	{"path", "f", `{"x":{"f":[{}]},"y":"f","z":["f",{"f":[]}],"f" : [` + a + "," + b + `],"w":[{}]}`, []string{a, b}},
	{"dotted path", "d.f", `{"f":[{}],"d":{"d":{"f":[{}]},"\u0066":[` + a + `]},"e":{"f":[{}]}}`, []string{a}},
	{"pages", "f", `{"f":[` + a + "]}\n{\"f\":null}\n" + `{"f":[` + b + "]}\n", []string{a, b}},
	{"a page without the path", "f", `{"f":[` + a + `]}{"error":1}`, []string{a, `fatal: …no "f"…["error"]`}},
	{"wrong path", "featurs", `{"type":"x","features":[` + a + `]}`, []string{`fatal: …["type" "features"]; did you mean "features"?`}},
	{"wrong inner path", "d.x", `{"e":1,"d":{"items":[]}}`, []string{`fatal: records_at: there is no "x" in "d", which has the keys ["items"]`}},
	{"path to an object", "d", `{"d":{"items":[]}}`, []string{`fatal: …not an array but an object with the keys ["items"]`}},
	{"path to a number", "d", `{"d":1}`, []string{`fatal: records_at: "d" is not an array`}},
	{"path through an array", "d.f", `{"d":[]}`, []string{`fatal: …"d" is not an object…`}},
	{"path into an array", "d", `[]`, []string{"fatal: …remove records_at"}},
	{"cut before the path", "f", `{"x":"y`, []string{"fatal: …cut short…"}},
	{"cut after the path", "f", `{"f":[` + a + `]`, []string{a, "fatal: …cut short…"}},
}

func TestRead(t *testing.T) {
	for _, tc := range readCases {
		t.Run(tc.name, func(t *testing.T) {
			f := records(tc.path)
			items := ft.Read(t, f, tc.stream, ft.Feed{})
			ft.Expect(t, items, tc.want...)
			ft.Same(t, ft.Read(t, f, tc.stream, ft.Feed{Sizes: []int{1}, Resume: true}), items)
			ft.Replays(t, f, tc.stream, items)
		})
	}
}

func TestBrokenLineLeavesItsNeighbours(t *testing.T) {
	for _, broken := range []string{`{`, `{"x":`, `{"x":1`, `{"x":1,`, `{"x":"y`, `{"x":"y\`, `{"x":[`, `{"x":1}}`, `{"x":1},`, `}`, `"x`, `[1,2]`, `[1,`, `[INFO] started`, `title`} {
		for place := range 3 {
			lines, want := []string{a, b, c}, []string{a, b, c}
			lines[place], want[place] = broken, bad
			stream := strings.Join(lines, "\n") + "\n"
			for _, feed := range []ft.Feed{{}, {Sizes: []int{1}, Rest: format.Later}} {
				t.Run(stream, func(t *testing.T) {
					items := ft.Read(t, records(""), stream, feed)
					ft.Expect(t, items, want...)
					if got := stream[items[place].Start:items[place].End]; got != broken {
						t.Fatalf("the bad record is %q", got)
					}
				})
			}
		}
	}
	for _, broken := range []string{`{`, `{"x":`, `{"x":[`, `{"x":"y`} {
		ft.Expect(t, ft.Read(t, records(""), broken+"\n"+a+"\n", ft.Feed{}), bad, a)
	}
}

func TestLiveStreamGivesItsFirstRecordAtOnce(t *testing.T) {
	for stream, byLine := range map[string]bool{a + "\n": true, "[" + a: false, "{\n\"a\":1}": false, a + "{": false} {
		s, _ := records("").NewSplitter("", nil)
		start, end, err := s.Split([]byte(stream), format.Later)
		if r, _ := s.Decode([]byte(stream[start:end])).Next(); err != nil || r.String() != a || s.ByLine() != byLine {
			t.Errorf("%q gave %v, %v; ByLine is %v", stream, r, err, s.ByLine())
		}
	}
}

// A reader can skip a line past its record size only if it knows that there are lines.
func TestHugeFirstLineIsALine(t *testing.T) {
	s, _ := records("").NewSplitter("", nil)
	if _, end, err := s.Split([]byte(`{"a":"`+strings.Repeat("x", 1<<20)), format.More); end != 0 || err != nil || !s.ByLine() {
		t.Fatalf("got %d, %v; ByLine is %v", end, err, s.ByLine())
	}
}

func TestLargeDocumentsAreStreamed(t *testing.T) {
	const size, n = 64 << 10, 200_000
	array := "[" + strings.Repeat(a+",", n) + b + "]"
	for path, stream := range map[string]string{"": array, "f": `{"before":` + array + `,"f":` + array + `,"after":` + array + "}"} {
		s, _ := records(path).NewSplitter("", nil)
		found, window := 0, 1<<20
		for data := []byte(stream); len(data) > 0; window = size {
			start, end, err := s.Split(data[:min(len(data), window)], format.More)
			if end == 0 || err != nil || len(s.State()) > 200 {
				t.Fatalf("with %d bytes left, got %d, %v and the state %s", len(data), end, err, s.State())
			}
			found, data = found+strings.Count(string(data[start:end]), "{"), data[end:]
		}
		if found != n+1 {
			t.Errorf("at %q there are %d records", path, found)
		}
	}
}

func TestStateThatCannotServeIsRefused(t *testing.T) {
	s, _ := records("featurs").NewSplitter("", nil)
	if _, _, err := s.Split([]byte(`{"features":[{},`), format.More); err != nil {
		t.Fatal(err)
	}
	s, _ = records("features").NewSplitter("", s.State())
	if _, _, err := s.Split([]byte(`{}]}`), format.End); err == nil || !strings.Contains(err.Error(), "--fresh") {
		t.Errorf("after a change of records_at, got %v", err)
	}
	for _, state := range []string{"json/2 {}", "json/1 {", `json/1 {"layout":"x"}`, `json/1 {"layout":"array","matched":1}`} {
		ft.Expect(t, ft.Replay(records(""), state, a), "fatal: …--fresh")
	}
}

type order struct {
	ID    int      `json:"id"`
	Tags  []string `json:"tags,omitempty"`
	Price float64  `json:"price,omitempty"`
}

func TestStructs(t *testing.T) {
	stream := `{"orders":[{"id":1,"tags":["<a>"],"other":1}, {"id":"x"}, null, {"id":2}]}`
	ft.Expect(t, ft.Read(t, json.Of[order](json.Options{RecordsAt: "orders"}), stream, ft.Feed{}),
		"{1 [<a>] 0}", "bad: …order.id…int", "bad: …must be a JSON object…", "{2 [] 0}")

	e, _ := json.Of[order]().NewEncoder("", nil)
	got := ft.Write(t, e, order{ID: 1, Tags: []string{"<a>\n"}}, order{Price: math.NaN()}, order{ID: 2})
	ft.Expect(t, []ft.Item{{Text: got}}, `{"id":1,"tags":["<a>\n"]}`+"\nbad: …NaN\n"+`{"id":2}`+"\n")
}

func TestStructsAreSafeToKeep(t *testing.T) {
	s, _ := json.Of[order]().NewSplitter("", nil)
	chunk := []byte(`{"tags":["a"]} {"tags":["b"]}`)
	d := s.Decode(chunk)
	first, _ := d.Next()
	second, _ := d.Next()
	clear(chunk)
	if got := fmt.Sprint(first.Tags, second.Tags); got != "[a] [b]" {
		t.Fatal(got)
	}
}

func TestRecordsAreWrittenOnOneLine(t *testing.T) {
	r, _, _ := new(record.Parser).Parse([]byte("{\"a\": {\n\"b\": [1,\r\n2]}}"))
	e, _ := records("").NewEncoder("", nil)
	if got := ft.Write(t, e, r.Record(), record.Record{}); got != `{"a":{"b":[1,2]}}`+"\n{}\n" {
		t.Fatal(got)
	}
}

const orderText = `{"order_id":123456,"customer_id":4242,"ts":"2026-01-02T03:04:05Z","status":"paid","sku":"SKU-\"17\"","quantity":3,` +
	`"price_cents":1999,"currency":"EUR","channel":"web","shipping":{"country":"DE","city":"München","zip":"80331","kg":1.25}}`

func TestRecordsDoNotAllocate(t *testing.T) {
	for head, separator := range map[string]string{"": "\n", "[": ",", "{\n\"a\":1}": ""} {
		if n := ft.LeastAllocs(ft.Copier(t, records(""), head, strings.Repeat(orderText+separator, 100))); n > 0 {
			t.Errorf("after %q, %v allocations for a chunk", head, n)
		}
	}
}

func BenchmarkCopy(b *testing.B) {
	for _, layout := range [][3]string{{"lines", "", "\n"}, {"array", "[", ","}} {
		b.Run(layout[0], func(b *testing.B) {
			chunk := strings.Repeat(orderText+layout[2], 1000)
			run := ft.Copier(b, records(""), layout[1], chunk)
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				run()
			}
		})
	}
}
