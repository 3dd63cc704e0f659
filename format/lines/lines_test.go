package lines_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/format"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

func TestEveryLineIsRead(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	ft.Expect(t, ft.Read(t, lines.Text(), "a\r\n\n\r\n"+long+"\n b\rc \nlast", ft.Feed{}), "a", "", "", long, " b\rc ", "last")
	ft.Expect(t, ft.Read(t, lines.Text(), "", ft.Feed{}))
	ft.Expect(t, ft.Read(t, lines.Records(), "é\"\ncaf\xe9\n\n", ft.Feed{}), `{"line":"é\""}`, "bad: …not UTF-8…encoding: …", `{"line":""}`)
}

func TestTextIsSafeToKeep(t *testing.T) {
	s, _ := lines.Text().NewSplitter("", nil)
	chunk := []byte("one\ntwo\n")
	d := s.Decode(chunk)
	one, _ := d.Next()
	two, _ := d.Next()
	d.Close()
	copy(chunk, "1111111")
	if next, _ := s.Decode(chunk).Next(); one != "one" || two != "two" || next != "1111111" {
		t.Fatalf("got %q, %q and %q", one, two, next)
	}
}

func TestWrite(t *testing.T) {
	var none record.Record
	e, _ := lines.Records().NewEncoder("", nil)
	got := ft.Write(t, e,
		none.With("id", record.Int(1)).With("line", record.Text(`a "b"`)),
		none.With("only", record.Float(1.5)),
		none.With("line", record.Value{}),
		none.With("a", record.Int(1)).With("b", record.Int(2)),
		none.With("line", record.Text("a\nb")))
	ft.Expect(t, []ft.Item{{Text: got}}, "a \"b\"\n1.5\n\nbad: …2 fields…\"line\"…\nbad: …newline…\n")

	text, _ := lines.Text().NewEncoder("", e.State())
	ft.Expect(t, []ft.Item{{Text: ft.Write(t, text, "a", "b\n", "")}}, "a\nbad: …newline…csv\n\n")
}

func TestStateOfAnotherFormatIsRefused(t *testing.T) {
	ft.Expect(t, ft.Replay(lines.Text(), "csv/1 {}", "a"), `fatal: …"csv/1", not "lines/1"…--fresh`)
}

func TestCutsDoNotMatter(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.StringMatching(`[aé ]{0,5}(\rb)?`)).Draw(t, "lines")
		stream := ""
		for _, line := range want {
			stream += line + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "terminator")
		}
		ft.Expect(t, ft.Read(t, lines.Text(), stream, ft.DrawFeed(t, format.More, format.Later)), want...)
	})
}

func TestRecordsDoNotAllocate(t *testing.T) {
	if n := ft.LeastAllocs(ft.Copier(t, lines.Records(), "", strings.Repeat("a line\n", 1000))); n > 0 {
		t.Fatalf("%v allocations for a chunk", n)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a\r\n\n\xff\r\r\nlast\r", uint8(2))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		want := ft.Read(t, lines.Records(), stream, ft.Feed{})
		ft.Same(t, ft.Read(t, lines.Records(), stream, ft.Feed{Sizes: []int{int(size) + 1}, Rest: format.Later, Resume: true}), want)
		ft.Replays(t, lines.Records(), stream, want)
	})
}
