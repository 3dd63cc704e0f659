package csv_test

import (
	stdcsv "encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/csv"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

var (
	abc = record.NewShape("a", "b", "c")
	// A first row that fixes the head, so that a live stream can be cut anywhere.
	head    = "a,b,c\nx,x,x\n"
	drawRow = rapid.SliceOfN(rapid.StringMatching("[xé1,;\"\n ]{0,5}"), 3, 3)
)

func toRecord(cells []string) record.Record {
	return record.New(abc, []record.Value{record.Text(cells[0]), record.Text(cells[1]), record.Text(cells[2])})
}

// sameAsStandard compares with encoding/csv, which has no null.
func sameAsStandard(t rapid.TB, items []ft.Item, table [][]string) {
	t.Helper()
	var want []string
	for _, cells := range table[1:] {
		want = append(want, toRecord(cells).String())
	}
	got := make([]string, len(items))
	for i, item := range items {
		var r record.Record
		if err := r.UnmarshalJSON([]byte(item.Text)); err != nil {
			t.Fatal(item.Text)
		}
		got[i] = toRecord([]string{r.Get("a").Text(), r.Get("b").Text(), r.Get("c").Text()}).String()
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestReadsWhatTheStandardLibraryWrites(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		table := append([][]string{abc.Names(), {"x", "x", "x"}}, rapid.SliceOfN(drawRow, 0, 8).Draw(t, "rows")...)
		var stream strings.Builder
		w := stdcsv.NewWriter(&stream)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "delimiter")
		if err := w.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		sameAsStandard(t, ft.Read(t, csv.Records(opts{}), stream.String(), ft.DrawFeed(t, format.More, format.Later)), table)
	})
}

func TestWritesWhatBothReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		table := append([][]string{abc.Names(), {"x", "x", "x"}}, rapid.SliceOfN(drawRow, 0, 8).Draw(t, "rows")...)
		var records []record.Record
		var want []string
		for _, cells := range table[1:] {
			r := toRecord(cells)
			if cells[1] == "" && rapid.Bool().Draw(t, "null") {
				r = r.With("b", record.Value{})
			}
			records, want = append(records, r), append(want, r.String())
		}
		e, _ := csv.Records(opts{}).NewEncoder("", nil)
		stream := ft.Write(t, e, records...)
		if got, err := stdcsv.NewReader(strings.NewReader(stream)).ReadAll(); err != nil || !slices.EqualFunc(got, table, slices.Equal) {
			t.Fatalf("encoding/csv reads %q as %q, %v", stream, got, err)
		}
		ft.Expect(t, ft.Read(t, csv.Records(opts{}), stream, ft.Feed{}), want...)
	})
}

// checkCuts takes any bytes for the rows below head.
func checkCuts(t rapid.TB, body string, feed ft.Feed) []ft.Item {
	t.Helper()
	f, stream := csv.Records(opts{}), head+body
	want := ft.Read(t, f, stream, ft.Feed{Sizes: []int{len(head), len(body)}, Rest: format.Later})
	feed.Sizes = append([]int{len(head)}, feed.Sizes...)
	ft.Same(t, ft.Read(t, f, stream, feed), want)
	ft.Replays(t, f, stream, want)
	return want
}

func TestCutsDoNotMatterToBrokenRows(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom(rows{"x", ",", ",", `"`, `""`, "\n", "\r\n", " ", "x,x,x\n"}), 0, 40).Draw(t, "pieces")
		checkCuts(t, strings.Join(pieces, ""), ft.DrawFeed(t, format.Later))
	})
}

func FuzzRead(f *testing.F) {
	for _, tc := range readCases {
		f.Add(tc.stream, uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		for _, o := range []opts{{}, {Header: no, DecimalComma: yes}, {Columns: rows{"a", "b"}, SkipRows: 1, Quotes: no}} {
			f := csv.Records(o)
			want := ft.Read(t, f, stream, ft.Feed{})
			ft.Same(t, ft.Read(t, f, stream, ft.Feed{Sizes: []int{int(size) + 1}, Resume: true}), want)
			ft.Replays(t, f, stream, want)
		}
		items := checkCuts(t, stream, ft.Feed{Sizes: []int{int(size) + 1, 1}, Rest: format.Later, Resume: true})
		// encoding/csv drops a CR inside quotes.
		if table, err := stdcsv.NewReader(strings.NewReader(head + stream)).ReadAll(); err == nil && utf8.ValidString(stream) && !strings.Contains(stream, "\r") {
			sameAsStandard(t, items, table)
		}
	})
}
