package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/format"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/internal/seeded"
)

func drawValue(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 0 && depth < 3:
		return drawObject(t, depth+1)
	case kind == 1 && depth < 3:
		return "[" + drawValue(t, depth+1) + "," + drawValue(t, depth+1) + "]"
	}
	return rapid.SampledFrom([]string{`1`, `-2.50`, `null`, `[]`, `"f"`, `"é"`, `"\\"`, `"\"]},{"`, `"\n{"`}).Draw(t, "value")
}

func drawObject(t *rapid.T, depth int) string {
	var members []string
	for _, key := range []string{`"f"`, `"d"`, `"}"`}[:rapid.IntRange(0, 3).Draw(t, "members")] {
		members = append(members, key+":"+drawValue(t, depth))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestLayoutAndCutsDoNotMatter(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return drawObject(t, 0) }), 0, 6).Draw(t, "records")
		indent := func(text string) string {
			var out bytes.Buffer
			if err := stdjson.Indent(&out, []byte(text), "", rapid.SampledFrom([]string{"", "  "}).Draw(t, "indent")); err != nil {
				t.Fatal(err)
			}
			return out.String()
		}
		array := "[" + strings.Join(want, ",") + "]"
		document := `{"x":` + drawValue(t, 0) + `,"d":{"y":` + drawValue(t, 0) + `,"f":` + array + `},"z":` + drawValue(t, 0) + "}"
		pretty := ""
		for _, object := range want {
			pretty += indent(object) + "\n"
		}
		for _, tc := range [][2]string{
			{"", strings.Join(want, "\n")}, {"", strings.Join(want, "\r\n\r\n")}, {"", strings.Join(want, "")}, {"", pretty},
			{"", array}, {"", indent(array)}, {"", "[\n" + strings.Join(want, ",\n") + "\n]"},
			{"d.f", document}, {"d.f", indent(document)},
		} {
			feed := ft.DrawFeed(t, format.More, format.Later)
			if strings.HasPrefix(tc[1], "{}\n{") {
				feed.Rest = format.More // live, the first line decides for lines
			}
			items := ft.Read(t, records(tc[0]), tc[1], feed)
			ft.Expect(t, items, want...)
			ft.Replays(t, records(tc[0]), tc[1], items)
		}
	})
}

func TestEveryCutOfAnArrayIsAnError(t *testing.T) {
	elements := "[\n" + a + ",\n{\"x\":[\n" + b + "\n],\"y\":\"]\"},\n" + c + "\n]"
	for path, stream := range map[string]string{"": elements, "f": `{"f":` + elements + "}"} {
		for n := 1; n < len(stream); n++ {
			items := ft.Read(t, records(path), stream[:n], ft.Feed{})
			ft.Expect(t, items[len(items)-1:], "fatal: …cut short…")
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, tc := range readCases {
		f.Add(tc.path, tc.stream[:min(len(tc.stream), 200)], uint8(0))
	}
	f.Fuzz(func(t *testing.T, path, stream string, size uint8) {
		f, step := records(strings.ToValidUTF8(path, "")), int(size)+1
		ft.Same(t, ft.Read(t, f, stream, ft.Feed{Sizes: []int{step}, Resume: true}), ft.Read(t, f, stream, ft.Feed{}))
		// Once a first read has fixed the layout, a live stream is cut at every step.
		for _, head := range []string{a + "\n", "[" + a + ",", "{\n\"a\":1}"} {
			want := ft.Read(t, f, head+stream, ft.Feed{Sizes: []int{len(head), len(stream)}, Rest: format.Later})
			ft.Same(t, ft.Read(t, f, head+stream, ft.Feed{Sizes: []int{len(head), step, 1, step}, Rest: format.Later, Resume: true}), want)
			ft.Replays(t, f, head+stream, want)
		}
		var elements []map[string]any
		if stdjson.Unmarshal([]byte(stream), &elements) == nil && strings.Contains(stream, "[") {
			if items := ft.Read(t, records(""), stream, ft.Feed{}); len(items) != len(elements) {
				t.Fatalf("got %v, want %v", items, elements)
			}
		}
	})
}
