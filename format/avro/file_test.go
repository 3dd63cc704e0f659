package avro_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	oracle "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/record"
)

func sensorFile(t *testing.T, options avro.Options, n int) (file []byte, lines string) {
	records, texts := make([]record.Record, n), make([]string, n)
	for i := range records {
		records[i] = sensors.New()(int64(i))
		texts[i] = records[i].String()
	}
	return formattest.Pack(t, avro.Records(options), records...), strings.Join(texts, "\n")
}

func TestFilesInEveryCodec(t *testing.T) {
	for i, codec := range []string{"", "deflate", "zstd", "none"} {
		options := avro.Options{Codec: codec}
		if i%2 == 0 {
			options.Schema = sensors.Schema
		}
		file, want := sensorFile(t, options, 150)
		if formattest.Lines(t, avro.Records(avro.Options{}), file) != want {
			t.Errorf("%q: the records differ", codec)
		}
		library, err := ocf.NewReader(bytes.NewReader(file))
		n := 0
		for ; err == nil; n++ {
			var v sensorBatch
			if err = library.Decode(&v); err == nil && v.BatchID != int64(n) {
				t.Fatal(v.BatchID)
			}
		}
		if !fault.IsEnd(err) || n != 151 {
			t.Errorf("%q: the library read %d, %v", codec, n-1, err)
		}
		if got := formattest.Unpack(avro.Of[sensorBatch](avro.Options{}), bytes.NewReader(file), len(file), nil, 1); len(got.Values) != 150 || got.Values[149].Sensor != "sensor-149" {
			t.Error(got.Err)
		}
	}
	if got := formattest.Lines(t, avro.Records(avro.Options{}), formattest.Pack(t, avro.Records(avro.Options{}))); got != "" {
		t.Error(got)
	}
}

// smallBlocks returns a file that the library wrote, and where its blocks end.
func smallBlocks(t *testing.T, options ...ocf.WriterOpt) ([]byte, map[int]bool) {
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, oracle.MustParse(recordOf(`{"name":"v","type":"long"},{"name":"s","type":{"type":"array","items":"string"}}`)), options...)
	ends := map[int]bool{file.Len(): true}
	for i := 0; i < 30 && err == nil; i++ {
		if err = w.Encode(map[string]any{"v": i * 10, "s": []string{fmt.Sprint(i)}}); i%5 == 4 && err == nil {
			err = w.Flush()
			ends[file.Len()] = true
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), ends
}

func TestResuming(t *testing.T) {
	file, _ := smallBlocks(t)
	formattest.Resumes(t, avro.Records(avro.Options{}), file, 1)
	file, _ = sensorFile(t, avro.Options{Schema: sensors.Schema, Codec: "none"}, 1100)
	formattest.ReadsLittle(t, avro.Records(avro.Options{}), file, 4)
}

func TestCutAndDamagedFiles(t *testing.T) {
	for _, options := range [][]ocf.WriterOpt{nil, {ocf.WithCodec(ocf.SnappyCodec())}, {ocf.WithCodec(ocf.DeflateCodec(1))}} {
		file, ends := smallBlocks(t, options...)
		f := avro.Records(avro.Options{})
		for n := range file {
			// Nothing in the format tells a file that is cut between blocks from a whole one.
			if got := formattest.Unpack(f, bytes.NewReader(file[:n]), n, nil, 1<<20); (got.Err == nil) != ends[n] {
				t.Fatalf("cut at %d: %v", n, got.Err)
			}
			if got := formattest.Unpack(f, bytes.NewReader(file[:n]), len(file), nil, 1<<20); got.Err == nil {
				t.Fatalf("shrunk to %d: no error", n)
			}
		}
		for damaged := range formattest.Damage(file, 1000) {
			if got := formattest.Unpack(f, bytes.NewReader(damaged), len(damaged), nil, 1<<20); got.Err == nil && len(got.Values)+len(got.Bad) != 30 {
				t.Fatalf("%d records and no error in %q", len(got.Values), damaged)
			}
		}
	}
}

func TestOneBadValueLeavesItsBlockReadable(t *testing.T) {
	file, _ := smallBlocks(t)
	got := formattest.Unpack(avro.Of[struct{ V int8 }](avro.Options{}), bytes.NewReader(file), len(file), nil, 1)
	if got.Err != nil || len(got.Values) != 13 || len(got.Bad) != 17 {
		t.Error(got.Err, got.Values, got.Bad)
	}
}

func TestAnotherSchemaCannotPackADraft(t *testing.T) {
	e, _ := avro.Records(avro.Options{Schema: oneField(`"int"`)}).NewEncoder("", nil)
	_, err := avro.Records(avro.Options{Schema: oneField(`"string"`)}).NewEncoder("", e.State())
	fails(t, err, fault.BadRecord, "--fresh")
	if _, err := avro.Records(avro.Options{Schema: " " + oneField(` "int"`)}).NewEncoder("", e.State()); err != nil {
		t.Error(err)
	}
}

func TestStagedRowsKeepTheirLogicalTypes(t *testing.T) {
	const cents, millis = `{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}`, `{"type":"long","logicalType":"timestamp-millis"}`
	for _, c := range []struct {
		before, after string
		passes        bool
	}{
		{cents, `{"type":"bytes","logicalType":"decimal","precision":6,"scale":4}`, false},
		{millis, `{"type":"long","logicalType":"timestamp-micros"}`, false},
		{millis, millis + `,"doc":"When it was"`, true},
	} {
		e, _ := avro.Records(avro.Options{Schema: oneField(c.before)}).NewEncoder("", nil)
		if _, err := avro.Records(avro.Options{Schema: oneField(c.after)}).NewEncoder("", e.State()); (err == nil) != c.passes {
			t.Errorf("from %s to %s: %v", c.before, c.after, err)
		}
	}
}
