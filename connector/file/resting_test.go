package file

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/csv"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

// only takes a source's one lane, and is its host.
type only[T any] struct {
	connector.Lanes[T]
	connector.Host
	spec connector.LaneSpec[T]
	held int
}

func (o *only[T]) Add(spec connector.LaneSpec[T]) { o.spec = spec }
func (o *only[T]) Listed()                        {}
func (o *only[T]) Hold(bytes int)                 { o.held += bytes }

func orderedLane[T any](t *testing.T, p *project[T], size int) *lane[T] {
	o := new(only[T])
	p.env = connector.SourceEnv{Ordered: true, Memory: 1 << 20, BatchSize: 256 << 10, Host: o}
	reader, err := p.open()
	must(t, err)
	must(t, reader.Run(t.Context(), o))
	opened, err := o.spec.Open(t.Context(), nil)
	must(t, err)
	t.Cleanup(func() {
		if must(t, opened.Close()); o.held != 0 {
			t.Errorf("%d bytes are still held", o.held)
		}
	})
	l := opened.(*lane[T])
	l.Resize(size)
	return l
}

// pollAndRest reports false at the lane's end.
func pollAndRest[T any](t *testing.T, p *project[T], l *lane[T]) bool {
	batch, err := l.Poll(t.Context())
	if errors.Is(err, io.EOF) {
		return false
	}
	must(t, err)
	if p.commit("", batch); batch.Size > l.batchSize+100 || len(p.got) == 0 {
		t.Fatalf("a batch has %d bytes, and there are %d records", batch.Size, len(p.got))
	}
	if l.Rest(); l.in != nil && l.in.file != nil {
		t.Fatal("the file is open")
	}
	return true
}

func TestSmallBatchesWithRestsGiveTheSameRecordsAndOffsets(t *testing.T) {
	var objects, rows []string
	for n := range 500 {
		objects, rows = append(objects, fmt.Sprintf(`{"n":%d}`, n)), append(rows, fmt.Sprintf("%d,\"a\nb\"\r", n))
	}
	for name, text := range map[string]string{
		"lines.json":  strings.Join(objects, "\n"),
		"series.json": strings.Join(objects, " "),
		"array.json":  "[" + strings.Join(objects, ",") + "]",
		"rows.csv":    "\ufeffn,text\r\n" + strings.Join(rows, "\n") + "\n",
	} {
		for _, compression := range []string{stream.None, stream.Gzip, stream.Zstd} {
			t.Run(name+" "+compression, func(t *testing.T) {
				var f format.Format[record.Record] = json.Records(json.Options{})
				if name == "rows.csv" {
					f = csv.Records(csv.Options{})
				}
				p := projectOf(t, t.TempDir(), SourceConfig{Path: name}, f)
				p.write(name, pack(t, compression, text))
				p.env.BatchSize = 1 << 20
				must(t, p.run())
				want, metas := p.take(), p.metas
				p.metas, p.saved = nil, map[string][]byte{}
				for l := orderedLane(t, p, 300); pollAndRest(t, p, l); {
					continue
				}
				same := func(a, b connector.Meta) bool { return a.Offset == b.Offset && a.Line == b.Line }
				if len(want) != 500 || !slices.Equal(p.take(), want) || !slices.EqualFunc(p.metas, metas, same) {
					t.Fatalf("%d records differ from %d", len(p.metas), len(want))
				}
				for i := 1; i < len(metas); i++ {
					if metas[i].Offset <= metas[i-1].Offset {
						t.Fatalf("offset %d follows %d", metas[i].Offset, metas[i-1].Offset)
					}
				}
			})
		}
	}
}

func TestProbeOfJSONLinesReadsNoMoreThanItsSize(t *testing.T) {
	p := projectOf(t, t.TempDir(), SourceConfig{Path: "a.json"}, format.Format[record.Record](json.Records(json.Options{})))
	p.write("a.json", strings.Repeat(`{"n":1}`+"\n", 2000))
	l := orderedLane(t, p, 4<<10)
	// Reading any further would show that the file has been cut.
	must(t, l.open(t.Context()))
	p.write("a.json", strings.Repeat(`{"n":1}`+"\n", 512))
	pollAndRest(t, p, l)
	if p.wantWarnings(); len(p.take()) != 512 {
		t.Error("the probe is not full")
	}
}

func TestFileThatChangesDuringARest(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		want     []string
		warnings []string
	}{
		"rewritten": {"x\ny\nz\nw\n", []string{"a", "b", "x", "y", "z", "w"}, []string{replacedWarning}},
		"truncated": {"x\n", []string{"a", "b", "x"}, []string{replacedWarning}},
		"grown":     {"a\nb\nc\nd\ne\n", []string{"a", "b", "c", "d"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
			p.write("a.txt", "a\nb\nc\nd\n")
			l := orderedLane(t, p, 4)
			pollAndRest(t, p, l)
			for p.write("a.txt", c.text); pollAndRest(t, p, l); {
				continue
			}
			if p.wantWarnings(c.warnings...); !slices.Equal(p.got, c.want) {
				t.Errorf("got %q", p.got)
			}
		})
	}
}
