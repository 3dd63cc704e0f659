package parquet_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	library "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/format/parquet"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/record"
)

var plain = parquet.Records(parquet.Options{})

func records(t *testing.T, lines string) (all []record.Record) {
	for line := range strings.FieldsSeq(lines) {
		all = append(all, formattest.Record(t, line))
	}
	return all
}

func TestColumnsWiden(t *testing.T) {
	for _, c := range []struct{ in, want string }{
		{`{"b":1,"a":null} {"b":2.5,"a":7} {}`, `{"b":1.0,"a":null} {"b":2.5,"a":7} {"b":null,"a":null}`},
		{`{"v":[]} {"v":[null,{"k":1}]} {"v":[{"l":[[],[true]]}]}`, `{"v":[]} {"v":[null,{"k":1,"l":null}]} {"v":[{"k":null,"l":[[],[true]]}]}`},
		{`{"v":null} {"v":{"k":[1,"x"]}} {"v":"x"} {"v":[{}]}`, ``},
		{`{"v":{}} {"v":{}}`, ``},
		{`{} {"v":1}`, `{"v":null} {"v":1}`},
		{`{"v":[1,"a"]} {"v":[{"k":2}]}`, ``},
		{`{"v":1} {"v":18446744073709551615}`, ``},
		{`{"v":-1} {"v":18446744073709551615}`, ``},
		{`{"v":"2026-01-01"} {"v":"2026-01-01T01:00:00+01:00"}`, `{"v":"2026-01-01T00:00:00Z"} {"v":"2026-01-01T00:00:00Z"}`},
		{`{"v":"2026-01-01T01:00:00+01:00"} {"v":"soon"}`, ``},
		{`{"v":""} {"v":"x","unknown":null}`, `{"v":""} {"v":"x"}`},
	} {
		want := cmp.Or(c.want, c.in)
		if got := formattest.Lines(t, plain, formattest.Pack(t, plain, records(t, c.in)...)); got != strings.ReplaceAll(want, " ", "\n") {
			t.Errorf("%s became\n%s", c.in, got)
		}
	}
	if got := formattest.Lines(t, plain, formattest.Pack(t, plain)); got != "" {
		t.Error(got)
	}
}

func TestTypes(t *testing.T) {
	f := parquet.Records(parquet.Options{Types: map[string]string{
		"id": "text", "price": "decimal(6,2)", "at.kg": "float", "l.n": "utinyint", "free": "json", "a.b": "date", "more": "double[][]",
	}})
	in := `{"id":7,"at":{"x":1,"kg":0.1},"price":"1.5","l":[{"n":"255"}],"free":{"a":1},"a.b":"2026-01-02"} {"free":{"b":[2]},"price":1.005,"more":[[1]]}`
	want := `{"id":"7","at":{"x":1,"kg":0.1},"price":1.50,"l":[{"n":255}],"free":{"a":1},"a.b":"2026-01-02","more":null}
{"id":null,"at":null,"price":1.01,"l":null,"free":{"b":[2]},"a.b":null,"more":[[1.0]]}`
	if got := formattest.Lines(t, plain, formattest.Pack(t, f, records(t, in)...)); got != want {
		t.Error(got)
	}
	e, _ := f.NewEncoder("", nil)
	add := e.NewAppender()
	draft, _ := add(nil, records(t, in)[0])
	state := e.State()
	for text, field := range map[string]string{
		`{"new":1}`: "new", `{"at":{"x":1.5,"y":1}}`: "at.y", `{"at":{"x":"one"}}`: "at.x", `{"at":1}`: "at", `{"price":10000}`: "price",
		`{"l":[{"n":256}]}`: "l.n", `{"l":[{"n":-1}]}`: "l.n", `{"l":[{"n":1.5}]}`: "l.n", `{"a.b":"2026-01-02T03:04:05Z"}`: "a.b",
	} {
		out, err := add(draft, formattest.Record(t, text))
		if err == nil || !strings.Contains(err.Error(), "types: {"+field+":") || !bytes.Equal(out, draft) || !bytes.Equal(e.State(), state) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTypesCanBeCorrectedBetweenRuns(t *testing.T) {
	e, _ := plain.NewEncoder("", nil)
	draft, _ := e.NewAppender()(nil, formattest.Record(t, `{"id":1,"o":{"k":[1]},"s":"x"}`))
	if _, err := parquet.Records(parquet.Options{Types: map[string]string{"s": "bigint"}}).NewEncoder("", e.State()); err == nil || !strings.Contains(err.Error(), "written as text") {
		t.Error(err)
	}
	e, err := parquet.Records(parquet.Options{Types: map[string]string{"id": "text", "o": "json", "new": "boolean"}}).NewEncoder("", e.State())
	if err != nil {
		t.Fatal(err)
	}
	if draft, err = e.NewAppender()(draft, formattest.Record(t, `{"id":"a","o":2,"new":true}`)); err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := e.(format.Packer).Pack(&file, bytes.NewReader(draft)); err != nil {
		t.Fatal(err)
	}
	if got := formattest.Lines(t, plain, file.Bytes()); got != `{"id":"1","o":{"k":[1]},"s":"x","new":null}`+"\n"+`{"id":"a","o":2,"s":null,"new":true}` {
		t.Error(got)
	}
	for damaged := range formattest.Damage(draft, 200) {
		if err := e.(format.Packer).Pack(new(bytes.Buffer), bytes.NewReader(damaged)); err == nil && !bytes.Equal(damaged, draft) {
			t.Fatalf("packed %q", damaged)
		}
	}
	if err := e.(format.Packer).Pack(new(bytes.Buffer), bytes.NewReader(draft[:len(draft)-1])); err == nil {
		t.Error("packed a draft that is cut short")
	}
}

func TestStructs(t *testing.T) {
	type line struct {
		SKU   string
		Count uint32
	}
	type order struct {
		ID     uint64
		Paid   bool
		Small  int8
		Ratio  float32
		At     time.Time
		Took   time.Duration
		Price  record.Fixed
		Note   *string
		Blob   []byte
		Lines  []*line
		Labels map[string][]int
		Any    any
	}
	want := []order{
		{
			1 << 63, true, -3, 0.1, time.UnixMicro(-5).UTC(), 1500 * time.Microsecond, record.Fixed{Small: -12_340_000_000, Scale: 9}, new("n"),
			[]byte{0xff}, []*line{{"a", 1 << 31}, nil}, map[string][]int{"k": {1}, "": {}}, map[string]any{"a": "b"},
		},
		{Price: record.Fixed{Scale: 9}, Blob: []byte{}, Lines: []*line{}, Labels: map[string][]int{}},
	}
	f := parquet.Of[order](parquet.Options{Codec: "snappy"})
	file := formattest.Pack(t, f, want...)
	if got := formattest.Unpack(f, bytes.NewReader(file), len(file), nil, 1); !reflect.DeepEqual(got.Values, want) {
		t.Errorf("%+v", got)
	}
	if e, _ := f.NewEncoder("", nil); e.Learns() {
		t.Error("a struct has its columns from the start")
	}
}

type nested struct {
	ID    int64            `parquet:"id,delta"`
	Name  string           `parquet:"name,delta"`
	Kind  *string          `parquet:"kind,dict"`
	Flag  bool             `parquet:"flag"`
	Ratio float64          `parquet:"ratio,split"`
	Bare  []int32          `parquet:"bare"`
	Lists [][]string       `parquet:"lists,list"`
	Map   map[string]int32 `parquet:"map"`
}

// smallPages returns a file of the library's, with several row groups and pages.
func smallPages(t *testing.T, n int, options ...library.WriterOption) ([]byte, []nested) {
	var file bytes.Buffer
	w := library.NewGenericWriter[nested](&file, append(options, library.PageBufferSize(100), library.MaxRowsPerRowGroup(int64(n/3+1)))...)
	rows := make([]nested, n)
	for i := range rows {
		rows[i] = nested{int64(i * i), fmt.Sprint("name-", i), nil, i%3 == 0, float64(i) / 2, make([]int32, i%4), [][]string{{}, {"a", fmt.Sprint(i)}}[:i%3], map[string]int32{}}
		if i%2 == 0 {
			rows[i].Kind, rows[i].Map[fmt.Sprint(i%5)] = new(fmt.Sprint(i%7)), int32(i)
		}
		if _, err := w.Write(rows[i : i+1]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), rows
}

func TestReadsTheLibrarysFilesAndResumesAtAnyRow(t *testing.T) {
	for version := 1; version <= 2; version++ {
		file, want := smallPages(t, 90, library.DataPageVersion(version), library.Compression(&library.Snappy))
		if got := formattest.Unpack(parquet.Of[nested](parquet.Options{}), bytes.NewReader(file), len(file), nil, 500); !reflect.DeepEqual(got.Values, want) {
			t.Fatalf("%v %v\n%v\n%v", got.Err, got.Bad, got.Values, want)
		}
		formattest.Resumes(t, plain, file, 1)
	}
}

func TestCutAndDamagedFiles(t *testing.T) {
	file, _ := smallPages(t, 12)
	for n := range file {
		if got := formattest.Unpack(plain, bytes.NewReader(file[:n]), n, nil, 100); got.Err == nil {
			t.Fatalf("cut at %d: no error", n)
		}
	}
	for damaged := range formattest.Damage(file, 3000) {
		got := formattest.Unpack(plain, bytes.NewReader(damaged), len(damaged), nil, 100)
		if got.Err == nil && len(got.Values)+len(got.Bad) != 12 {
			t.Fatalf("%d rows and no error", len(got.Values))
		}
	}
}

func TestLargeFilesTakeFewReadsAndSmallBlocks(t *testing.T) {
	type row struct {
		ID   int
		Blob []byte
	}
	random, rows := rand.NewChaCha8([32]byte{}), make([]row, 7000)
	for i := range rows {
		rows[i] = row{i, make([]byte, 10<<10)}
		_, _ = random.Read(rows[i].Blob)
	}
	file := formattest.Pack(t, parquet.Of[row](parquet.Options{Codec: "none"}), rows...)
	if opened, err := library.OpenFile(bytes.NewReader(file), int64(len(file))); err != nil || len(opened.RowGroups()) != 2 {
		t.Fatal("want two row groups", err)
	} else if columns := opened.Metadata().RowGroups[0].Columns; columns[0].MetaData.Statistics.MaxValue == nil || columns[1].MetaData.Statistics.MaxValue != nil {
		t.Error("want bounds for the short column only")
	}
	counted := &formattest.Counted{Data: file}
	got := formattest.Unpack(parquet.Of[row](parquet.Options{}), counted, len(file), nil, 1<<20)
	if !reflect.DeepEqual(got.Values, rows) || counted.Reads > 10 {
		t.Errorf("%d rows in %d reads, %v", len(got.Values), counted.Reads, got.Err)
	}
	for _, b := range got.Blocks {
		if b.Size > 1<<20+64<<10 {
			t.Errorf("a block of %d bytes", b.Size)
		}
	}
	small := formattest.Pack(t, parquet.Of[row](parquet.Options{}), rows[:100]...)
	formattest.ReadsLittle(t, plain, small, 2)
}

func BenchmarkSensors(b *testing.B) {
	batches := make([]record.Record, 2000)
	for i := range batches {
		batches[i] = sensors.New()(int64(i))
	}
	file := formattest.Pack(b, plain, batches...)
	perEvent := func(b *testing.B) { b.ReportMetric(float64(b.Elapsed())/float64(100*len(batches)*b.N), "ns/event") }
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			formattest.Pack(b, plain, batches...)
		}
		perEvent(b)
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			u, _ := plain.NewUnpacker("", bytes.NewReader(file), int64(len(file)), nil)
			for block, err := u.Next(256 << 10); err == nil; block, err = u.Next(256 << 10) {
				for ; err == nil; _, err = block.Decoder.Next() {
					continue
				}
				block.Decoder.Close()
			}
		}
		perEvent(b)
	})
}
