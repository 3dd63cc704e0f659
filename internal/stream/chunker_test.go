package stream

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/csv"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

var (
	jsonRecords = json.Records(json.Options{})
	csvRecords  = csv.Records(csv.Options{})
)

func readRecords(f format.Format[record.Record], text string, at Cursor, o Options) outcome {
	return read(strings.NewReader(text), f, at, o)
}

func TestLongLineIsOneBadRecord(t *testing.T) {
	for _, length := range []int{200, 3 << 20} {
		long := `{"a":"` + strings.Repeat("x", length) + `"}`
		got := readRecords(jsonRecords, "{\"a\":1}\n"+long+"\n{\"a\":3}\n", Cursor{}, Options{RecordSize: 100})
		want(t, got, `{"a":1}`, "bad: "+long[:100], `{"a":3}`)
		bad := got.items[1]
		wantError(t, bad.err, "limits.record_size", "100 B")
		if !errors.Is(bad.err, connector.ErrTruncated) || fault.KindOf(bad.err, fault.BadRecord) != fault.BadRecord {
			t.Errorf("wrong kind of error: %v", bad.err)
		}
		if bad.meta.Position() != "in:2" || got.items[2].meta.Position() != "in:3" {
			t.Errorf("positions: %+v, %+v", bad.meta, got.items[2].meta)
		}
	}
}

func TestRecordSizeIsExact(t *testing.T) {
	for _, limit := range []int{10, 2 << 20} {
		fits := strings.Repeat("x", limit)
		got := readLines([]byte(fits+"\r\n"+fits+"y\n"), Options{RecordSize: limit})
		want(t, got, fits, "bad: "+fits[:min(limit, 1024)])
	}
}

type endless struct{ given int }

func (e *endless) Read(p []byte) (int, error) {
	e.given += copy(p, bytes.Repeat([]byte{'x'}, len(p)))
	return len(p), nil
}

func TestEndlessRecordIsRefusedAtTheLimit(t *testing.T) {
	const limit = 2 << 20
	line := new(endless)
	c, err := NewChunker(NewText(line), lines.Text(), Cursor{}, Options{RecordSize: limit})
	if err != nil {
		t.Fatal(err)
	}
	batch, err := c.Next(false)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := batch.Records.Next(); !errors.Is(err, connector.ErrTruncated) || line.given > limit+framing {
		t.Errorf("after %d bytes: %v", line.given, err)
	}

	element := new(endless)
	got := read(io.MultiReader(strings.NewReader("[{\"a\":1},\n{\"a\":\""), element), jsonRecords, Cursor{}, Options{RecordSize: limit})
	wantError(t, got.err, "in:2: ", "limits.record_size")
	if len(got.items) != 1 || element.given > limit+framing {
		t.Errorf("%d records, after %d bytes", len(got.items), element.given)
	}
}

func TestLongElementInAWholeChunkIsFatalToo(t *testing.T) {
	got := readRecords(jsonRecords, `[{"a":1},{"a":"longer than the limit"}]`, Cursor{}, Options{RecordSize: 10})
	if fault.KindOf(got.items[1].err, fault.BadRecord) != fault.Fatal || got.items[1].meta.Position() != "in:1:10" {
		t.Errorf("got %+v", got.items)
	}
}

func TestLongDocumentNamesRecordsAt(t *testing.T) {
	for _, n := range []int{20, 200_000} {
		array := "[" + strings.Repeat(`{"a":1},`, n) + "{}]"
		for text, advised := range map[string]bool{`{"f":` + array + "}": true, "{\n\"f\":" + array + "\n}": true, `[{"f":` + array + "}]": false} {
			got := readRecords(jsonRecords, text, Cursor{}, Options{RecordSize: 100})
			if len(got.items) > 0 {
				got.err = got.items[0].err
			}
			if wantError(t, got.err, "limits.record_size"); strings.Contains(got.err.Error(), "records_at") != advised {
				t.Errorf("%.20q: %v", text, got.err)
			}
		}
	}
}

func TestFormatErrorNamesTheLine(t *testing.T) {
	got := readRecords(jsonRecords, "[\n{\"a\":1},\n  {\"a\":", Cursor{}, Options{})
	wantError(t, got.err, "in:3:3: ", "cut short")
	if !slices.Equal(got.texts(), []string{`{"a":1}`}) {
		t.Errorf("got %q", got.texts())
	}
}

func TestLastLineThatGrows(t *testing.T) {
	for _, c := range []struct {
		format      format.Format[record.Record]
		first, then string
		want        []string
	}{
		{lines.Records(), "a\nb", "\nc\n", []string{`{"line":"c"}`}},
		{lines.Records(), "a\nb", "\r\nc\n", []string{`{"line":"c"}`}},
		{lines.Records(), "a\nb", "c\nd", []string{`{"line":"bc"}`, `{"line":"d"}`}},
		{lines.Records(), "\ufeffb", "c\n", []string{`{"line":"bc"}`}},
		{lines.Records(), "a\nb", "", nil},
		{jsonRecords, "{\"a\":1}\n{\"a\":", "2}\n", []string{`{"a":2}`}},
		{jsonRecords, `{"a":1}`, "\n{\"a\":2}", []string{`{"a":2}`}},
		{jsonRecords, `[{"a":1}]`, "\n", nil},
		{csvRecords, "a,b\n1,2\n3,4", "5\n", []string{`{"a":3,"b":45}`}},
		{csvRecords, "a,b\n1,2\n3,4", "\n5,6\n", []string{`{"a":5,"b":6}`}},
		{csvRecords, "a,b", "\n5,6\n", []string{`{"a":5,"b":6}`}},
		{csvRecords, "a,b\n1,x\n2,\"y\nz", "z\"\n", []string{`{"a":2,"b":"y\nzz"}`}},
	} {
		t.Run(c.first+"|"+c.then, func(t *testing.T) {
			before := readRecords(c.format, c.first, Cursor{}, Options{})
			after := readRecords(c.format, c.first+c.then, before.last(), Options{})
			want(t, after, c.want...)
			want(t, readRecords(c.format, c.first+c.then, after.last(), Options{}))
		})
	}
}

// repeated is a long text with one byte that differs.
type repeated struct{ odd int64 }

func (r repeated) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	for i := 999 - int(offset%1000); i < len(p); i += 1000 {
		p[i] = '\n'
	}
	if i := r.odd - offset; i >= 0 && i < int64(len(p)) {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestVerifyChecksHeadAndTail(t *testing.T) {
	const size = headSize + 1<<20
	var at Cursor
	var tail Tail
	block := make([]byte, 1<<20)
	for at.Offset < size {
		_, _ = repeated{-1}.ReadAt(block, at.Offset)
		at.advance(&tail, block)
	}
	for _, c := range []struct {
		odd, size int64
		want      error
	}{
		{-1, size, nil}, {size, size + 1, nil}, {-1, size - 1, ErrChanged},
		{20, size, ErrChanged}, {headSize - 1, size, ErrChanged}, {size - TailSize, size, ErrChanged},
	} {
		text, err := OpenText(io.NewSectionReader(repeated{c.odd}, 0, c.size), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := text.Verify(at); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// checkResumes reads data in one go, and then from each cursor on the way.
func checkResumes(t interface{ Fatalf(string, ...any) }, f format.Format[record.Record], data []byte, o Options) outcome {
	whole := read(bytes.NewReader(data), f, Cursor{}, o)
	for i, at := range whole.cursors {
		saved, err := stdjson.Marshal(at)
		var loaded Cursor
		if err != nil || stdjson.Unmarshal(saved, &loaded) != nil || !loaded.Valid() {
			t.Fatalf("cursor %s: %v", saved, err)
		}
		rest := read(iotest.HalfReader(bytes.NewReader(data)), f, loaded, o)
		if (rest.err == nil) != (whole.err == nil) || fmt.Sprint(rest.items) != fmt.Sprint(whole.items[whole.counts[i]:]) {
			t.Fatalf("from %s:\n got %v, %v\nwant %v, %v", saved, rest.items, rest.err, whole.items[whole.counts[i]:], whole.err)
		}
		if whole.err == nil && i+1 < len(whole.cursors) && !reflect.DeepEqual(rest.cursors, whole.cursors[i+1:]) {
			t.Fatalf("from %s the batches differ:\n got %v\nwant %v", saved, rest.cursors, whole.cursors[i+1:])
		}
	}
	return whole
}

func TestResumeFromAnyCursor(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`v[a-zé]{0,40}`), 1, 30).Draw(rt, "values")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(rt, "newline")
		f, head, each, between, foot := format.Format[record.Record](jsonRecords), "", `{"line":"%s"}`, newline, ""
		switch rapid.IntRange(0, 3).Draw(rt, "layout") {
		case 1:
			head, between, foot = "[", ","+rapid.SampledFrom([]string{"", newline}).Draw(rt, "gap"), "]"
		case 2:
			f, each = lines.Records(), "%s"
		case 3:
			f, head, each = csvRecords, "line"+newline, `"%s"`
		}
		var parts, expected []string
		for _, v := range values {
			parts, expected = append(parts, fmt.Sprintf(each, v)), append(expected, `{"line":"`+v+`"}`)
		}
		text := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(rt, "mark") + head + strings.Join(parts, between) + foot +
			rapid.SampledFrom([]string{"", newline}).Draw(rt, "end")
		cut := rapid.IntRange(0, len(text)).Draw(rt, "cut")
		data := pack(t, rapid.SampledFrom([]string{None, Gzip, Zstd}).Draw(rt, "compression"), text[:cut], text[cut:])

		got := checkResumes(rt, f, data, Options{BatchSize: rapid.IntRange(1, 200).Draw(rt, "batch")})
		if got.err != nil || !slices.Equal(got.texts(), expected) {
			rt.Fatalf("got %q, %v", got.texts(), got.err)
		}
		for i, it := range got.items {
			before := strings.TrimPrefix(text[:it.meta.Offset], byteOrderMark)
			if !strings.HasPrefix(text[it.meta.Offset:], parts[i]) || int(it.meta.Line) != 1+strings.Count(before, "\n") ||
				int(it.meta.Column) != len(before)-strings.LastIndex(before, "\n") {
				rt.Fatalf("record %d is not at %+v", i, it.meta)
			}
			if v, err := Redecode(f, "in", []byte(parts[i]), it.meta); err != nil || v.String() != expected[i] {
				rt.Fatalf("record %d decodes again as %v, %v", i, v, err)
			}
		}
	})
}

func TestResumeInsideALongLine(t *testing.T) {
	data := []byte("a\n" + strings.Repeat("x", 2<<20) + "\nb\n")
	got := checkResumes(t, lines.Records(), data, Options{RecordSize: 4})
	want(t, got, `{"line":"a"}`, "bad: xxxx", `{"line":"b"}`)
}

func FuzzChunker(f *testing.F) {
	for i, text := range []string{"a\r\n\nb", "{\"a\":1}\n{\n{\"b\":2}", "a;b\n1;\"x\ny\"\n", "\xff\xfea\x00\n\x00", `[{"a":1},{"a":[]}] x`} {
		f.Add([]byte(text), uint8(i), uint8(3))
		f.Add(pack(f, Gzip, text), uint8(i), uint8(9))
		f.Add(pack(f, Zstd, text), uint8(i), uint8(1))
	}
	formats := []format.Format[record.Record]{lines.Records(), jsonRecords, csvRecords}
	f.Fuzz(func(t *testing.T, data []byte, kind, batch uint8) {
		chosen, o := formats[int(kind)%len(formats)], Options{BatchSize: int(batch) + 1, RecordSize: 64}
		if all := read(bytes.NewReader(data), chosen, Cursor{}, Options{}); len(all.cursors) > 0 && all.last().Offset > 2048 {
			return // resuming from everywhere is quadratic
		}
		checkResumes(t, chosen, data, o)
	})
}
