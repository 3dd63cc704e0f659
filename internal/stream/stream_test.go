package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/lines"
)

type item struct {
	text string
	meta connector.Meta
	err  error
}

func (it item) String() string { return fmt.Sprintf("%q %+v %v", it.text, it.meta, it.err) }

// outcome is all that a chunker gave: cursors[i] comes after items[:counts[i]].
type outcome struct {
	items   []item
	cursors []Cursor
	counts  []int
	err     error // nil at a clean end
}

func (o outcome) texts() []string {
	var texts []string
	for _, it := range o.items {
		texts = append(texts, it.text)
	}
	return texts
}

func (o outcome) last() Cursor { return o.cursors[len(o.cursors)-1] }

func read[T any](raw io.Reader, f format.Format[T], at Cursor, o Options) outcome {
	if o.Name == "" {
		o.Name = "in"
	}
	text, err := OpenText(raw, o)
	if err != nil {
		return outcome{err: err}
	}
	defer text.Close()
	c, err := NewChunker(text, f, at, o)
	if err != nil {
		return outcome{err: err}
	}
	return drain(c)
}

func drain[T any](c *Chunker[T]) (out outcome) {
	for {
		batch, err := c.Next(false)
		for batch.Records != nil {
			v, err := batch.Records.Next()
			if errors.Is(err, io.EOF) {
				batch.Records.Close()
				break
			}
			it := item{fmt.Sprint(v), batch.Records.Meta(), err}
			if err != nil {
				it.text = "bad: " + string(batch.Records.Raw())
			}
			out.items = append(out.items, it)
		}
		out.cursors, out.counts = append(out.cursors, c.Cursor()), append(out.counts, len(out.items))
		if err != nil {
			if !errors.Is(err, io.EOF) {
				out.err = err
			}
			return out
		}
	}
}

func readLines(data []byte, o Options) outcome {
	return read(bytes.NewReader(data), lines.Text(), Cursor{}, o)
}

func want(t *testing.T, got outcome, texts ...string) {
	t.Helper()
	if got.err != nil || !slices.Equal(got.texts(), texts) {
		t.Fatalf("got %.300q, %v; want %.300q", got.texts(), got.err, texts)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v; want one with %q", err, part)
		}
	}
}

func pack(t testing.TB, compression string, members ...string) (data []byte) {
	t.Helper()
	for _, member := range members {
		var err error
		if data, err = Compress(data, []byte(member), compression); err != nil {
			t.Fatal(err)
		}
	}
	return data
}

func encoded(t *testing.T, e encoding.Encoding, text string) []byte {
	t.Helper()
	data, err := e.NewEncoder().Bytes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// growing is a stream to which a test adds.
type growing struct{ bytes.Buffer }

func (g *growing) Read(p []byte) (int, error) {
	if g.Len() == 0 {
		return 0, ErrLater
	}
	return g.Buffer.Read(p)
}

func TestLinesAreAllRead(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	for _, size := range []int{1, 7, 4096, 0} {
		got := readLines([]byte("\ufeffa\r\n\n"+long+"\nlast"), Options{BatchSize: size})
		want(t, got, "a", "", long, "last")
		for i, offset := range []int64{3, 6, 7, 70_008} {
			if m := got.items[i].meta; m.File != "in" || m.Line != int64(i+1) || m.Column != 1 || m.Offset != offset {
				t.Errorf("batch size %d: record %d is at %+v", size, i, m)
			}
		}
	}
	want(t, readLines(nil, Options{}))
	want(t, readLines([]byte("\ufeff"), Options{}))
}

func TestCompressionIsDetected(t *testing.T) {
	for compression, suffix := range map[string]string{Gzip: ".GZ", Zstd: ".zst"} {
		data := pack(t, compression, "\ufeffa\nb", "", "c\nd\n")
		for _, o := range []Options{{Name: "x" + suffix}, {Name: "x.txt"}, {Compression: compression}} {
			want(t, read(iotest.OneByteReader(bytes.NewReader(data)), lines.Text(), Cursor{}, o), "a", "bc", "d")
		}
		want(t, readLines(pack(t, compression, ""), Options{}))
		wantError(t, readLines([]byte("only plain text\n"), Options{Name: "x" + suffix}).err, "x"+suffix, "compression: none")
		want(t, readLines([]byte("plain\n"), Options{Name: "x" + suffix, Compression: None}), "plain")
	}
	wantError(t, readLines([]byte("PK\x03\x04....."), Options{}).err, "zip", "unpack")
}

func TestCutShortIsNeverAQuietEnd(t *testing.T) {
	for _, compression := range []string{Gzip, Zstd} {
		first := len(pack(t, compression, "one\ntwo\nthr"))
		data := pack(t, compression, "one\ntwo\nthr", "ee\nfour\n")
		for n := range data {
			got := readLines(data[:n], Options{Name: "x", Compression: compression})
			if n == first {
				continue // a whole file
			}
			texts := got.texts()
			if !errors.Is(got.err, ErrCutShort) || !slices.Equal(texts, []string{"one", "two", "three", "four"}[:len(texts)]) || n > first && len(texts) < 2 {
				t.Errorf("%s cut at %d of %d: %q, %v", compression, n, len(data), texts, got.err)
			}
		}
		wantError(t, readLines(data[:first+5], Options{Name: "x"}).err, "x:3: "+compression)
	}
}

func TestZstdWindowIsBounded(t *testing.T) {
	const gibibyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00a"
	wantError(t, readLines([]byte(gibibyteWindow), Options{}).err, "128 MiB")
}

func TestEncodings(t *testing.T) {
	little, big := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	long := strings.Repeat("é😀", 9000)
	for _, e := range []encoding.Encoding{little, big, utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)} {
		data := encoded(t, e, "\ufeffcafé\r\n"+long)
		want(t, readLines(data, Options{}), "café", long)
		want(t, readLines(pack(t, Gzip, string(data)), Options{Encoding: "latin1"}), "café", long)
	}
	wantError(t, readLines(encoded(t, little, "name\n"), Options{}).err, "encoding: utf-16le")
	wantError(t, readLines(encoded(t, big, "name\n"), Options{}).err, "encoding: utf-16be")
	want(t, readLines(encoded(t, big, "name\n"), Options{Encoding: "UTF-16BE"}), "name")
	want(t, readLines(encoded(t, charmap.Windows1252, "5 €\n"), Options{Encoding: "cp1252"}), "5 €")
	want(t, readLines(encoded(t, japanese.ShiftJIS, "東京"), Options{Encoding: "shift_jis"}), "東京")
	for _, name := range []string{"shift_jis", "windows-1252"} {
		want(t, readLines([]byte("a\nb\x81\nc\n"), Options{Encoding: name}), "a", "bad: b\xff", "c")
	}
	want(t, readLines(encoded(t, big, "a\ufffd"), Options{Encoding: "utf-16be"}), "a\ufffd")
	wantError(t, CheckEncoding("windows1252"), `did you mean "windows-1252"`)
	wantError(t, CheckEncoding("iso-2022-kr"), "unknown encoding")
}

func TestGrowingTextGivesWholeLines(t *testing.T) {
	const text = "\ufeffone\né😀\r\nhalf"
	for _, data := range [][]byte{[]byte(text), encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text)} {
		var raw growing
		raw.Write(data[:8])
		opened, err := OpenText(&raw, Options{})
		if err != nil {
			t.Fatal(err)
		}
		c, err := NewChunker(opened, lines.Text(), Cursor{}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, b := range data[8:] {
			raw.WriteByte(b)
			out := drain(c)
			if got = append(got, out.texts()...); !errors.Is(out.err, ErrLater) {
				t.Fatal(out.err)
			}
		}
		if !slices.Equal(got, []string{"one", "é😀"}) {
			t.Errorf("got %q", got)
		}
	}
}

// Checkpoints save fingerprints. With another hash, a later version would take a file for replaced, and repeat records.
func TestFingerprintsNeverChange(t *testing.T) {
	text := []byte(strings.Repeat("a record ", 12))
	splitter, _ := lines.Text().NewSplitter("", nil)
	r := &records[string]{decoder: splitter.Decode(text), chunk: text, limit: limit{size: len(text)}}
	if _, err := r.Next(); err != nil || r.Fingerprint() != 0x76c695f07c70f1d6 {
		t.Errorf("%#x, %v", r.Fingerprint(), err)
	}
}
