// Package formattest drives formats in tests as a file source does, and checks
// the contracts of package format on the way.
package formattest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir/format"
)

// Item is a record, a bad record, or the error that ended the stream.
type Item struct {
	// Text is the record as fmt prints it, or "bad: " or "fatal: " and the error.
	Text       string
	Start, End int // in the stream
	State      string
}

// Feed says how a stream reaches its splitter. The zero Feed gives it at once.
type Feed struct {
	Name string
	// Sizes are the sizes of the reads, over and over.
	Sizes []int
	// Rest is what follows each read but the last.
	Rest format.Rest
	// Resume starts a new splitter from the state after every Split.
	Resume bool
}

// DrawFeed draws reads of a few bytes, followed by one of rests.
func DrawFeed(t *rapid.T, rests ...format.Rest) Feed {
	return Feed{
		Sizes:  rapid.SliceOfN(rapid.IntRange(1, 40), 1, 8).Draw(t, "sizes"),
		Rest:   rapid.SampledFrom(rests).Draw(t, "rest"),
		Resume: rapid.Bool().Draw(t, "resume"),
	}
}

// Read returns all that f finds in stream.
func Read[T any](t rapid.TB, f format.Format[T], stream string, feed Feed) (items []Item) {
	t.Helper()
	data, taken, known := []byte(stream), 0, len(stream)
	if len(feed.Sizes) > 0 {
		known = 0
	}
	s, err := f.NewSplitter(feed.Name, nil)
	for reads := 0; err == nil; {
		rest := feed.Rest
		if known == len(data) {
			rest = format.End
		}
		var start, end int
		start, end, err = s.Split(data[taken:known:known], rest)
		if start < 0 || start > end || end > known-taken || !utf8.Valid(s.State()) {
			t.Fatalf("Split of %d bytes gave %d, %d and the state %q", known-taken, start, end, s.State())
		}
		items = decode(items, s, data[:taken+end:taken+end], taken+start)
		switch {
		case err != nil:
		case end > 0:
			taken += end
		case rest != format.End:
			known = min(len(data), known+feed.Sizes[reads%len(feed.Sizes)])
			reads++
		case taken < len(data):
			t.Fatalf("at the end, Split neither took %.100q nor failed", data[taken:])
		case string(data) != stream:
			t.Fatalf("the stream was changed to %.100q", data)
		default:
			return items
		}
		if feed.Resume && err == nil {
			s, err = f.NewSplitter(feed.Name, s.State())
		}
	}
	return append(items, Item{Text: "fatal: " + err.Error()})
}

func decode[T any](items []Item, s format.Splitter[T], data []byte, from int) []Item {
	d, state := s.Decode(data[from:]), string(s.State())
	defer d.Close()
	for {
		v, err := d.Next()
		if errors.Is(err, io.EOF) {
			return items
		}
		start, end := d.Span()
		item := Item{fmt.Sprint(v), from + start, from + end, state}
		if err != nil {
			item.Text = "bad: " + err.Error()
		}
		items = append(items, item)
	}
}

// Replay decodes raw by itself, as the replay of a dead letter does.
func Replay[T any](f format.Format[T], state, raw string) []Item {
	s, err := f.NewSplitter("", []byte(state))
	if err != nil {
		return []Item{{Text: "fatal: " + err.Error()}}
	}
	return decode(nil, s, []byte(raw), 0)
}

// Expect compares the items' texts. In a wanted text, … stands for anything.
func Expect(t rapid.TB, items []Item, want ...string) {
	t.Helper()
	if !slices.EqualFunc(items, want, func(item Item, want string) bool { return matches(item.Text, want) }) {
		var got strings.Builder
		for _, item := range items[:min(len(items), 20)] {
			fmt.Fprintf(&got, "\n\t%.300s", item.Text)
		}
		t.Fatalf("got %d:%s\nwant %d:\n\t%.2000s", len(items), &got, len(want), strings.Join(want, "\n\t"))
	}
}

func matches(text, pattern string) bool {
	literal, pattern, wild := strings.Cut(pattern, "…")
	text, ok := strings.CutPrefix(text, literal)
	for i := 0; ok && wild && i <= len(text); i++ {
		if matches(text[i:], pattern) {
			return true
		}
	}
	return ok && !wild && text == ""
}

// Same checks that two reads of a stream found the same, at the same places.
func Same(t rapid.TB, got, want []Item) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || got[i].Text != want[i].Text || got[i].Start != want[i].Start || got[i].End != want[i].End {
			t.Fatalf("from item %d on, got\n%v\nwant\n%v", i, got[i:min(len(got), i+3)], want[i:min(len(want), i+3)])
		}
	}
}

// Replays checks that every item's bytes, by themselves, give that item again.
func Replays[T any](t rapid.TB, f format.Format[T], stream string, items []Item) {
	t.Helper()
	for _, item := range items {
		if raw := stream[item.Start:item.End]; raw != "" {
			if again := Replay(f, item.State, raw); len(again) != 1 || again[0].Text != item.Text {
				t.Fatalf("%q gave %s, but by itself %v", raw, item.Text, again)
			}
		}
	}
}

// Write returns the file that e makes of values, with a line that starts with
// "bad: " for each that it refuses.
func Write[T any](t rapid.TB, e format.Encoder[T], values ...T) string {
	t.Helper()
	var out []byte
	appendValue, wrote := e.NewAppender(), false
	for _, v := range values {
		before := bytes.Clone(out)
		var err error
		if out, err = appendValue(out, v); err == nil {
			wrote = true
			continue
		}
		if !bytes.Equal(out, before) {
			t.Fatalf("a refused record changed %q to %q", before, out)
		}
		out = fmt.Appendf(out, "bad: %v\n", err)
	}
	if !wrote {
		return string(out)
	}
	return string(e.Header()) + string(out)
}

// Copier returns a function that splits, decodes and encodes chunk, as one of
// many in a stream that starts with head.
func Copier[T any](tb testing.TB, f format.Format[T], head, chunk string) func() {
	tb.Helper()
	s, err := f.NewSplitter("", nil)
	e, encoderErr := f.NewEncoder("", nil)
	if err == nil {
		_, _, err = s.Split([]byte(head+chunk), format.Later)
	}
	if err := errors.Join(err, encoderErr); err != nil {
		tb.Fatal(err)
	}
	data, appendValue := []byte(chunk), e.NewAppender()
	var out []byte
	return func() {
		start, end, err := s.Split(data, format.More)
		d := s.Decode(data[start:end])
		defer d.Close()
		for out = append(out[:0], s.State()...); err == nil; {
			var v T
			if v, err = d.Next(); err == nil {
				out, err = appendValue(out, v)
			}
		}
		if !errors.Is(err, io.EOF) || end != len(data) || len(out) == len(s.State()) {
			tb.Fatalf("took %d of %d bytes and wrote %d: %v", end, len(data), len(out), err)
		}
	}
}

// LeastAllocs returns how often run allocates at best. A pool may lose what it
// holds at any time, and under the race detector it does so on purpose.
func LeastAllocs(run func()) float64 {
	least := testing.AllocsPerRun(1, run)
	for range 30 {
		least = min(least, testing.AllocsPerRun(1, run))
	}
	return least
}
