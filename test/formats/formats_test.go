//go:build integration

// Package formats compares Weir's binary formats with other programs'.
package formats

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/confluent"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/registry"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
)

func TestMain(m *testing.M) { rig.Main(m) }

// python runs a script of testdata in dir, and returns what it printed.
func python(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	var problems bytes.Buffer
	cmd := servers.Python(append([]string{path}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %.20q: %v\n%s", script, args, err, &problems)
	}
	return string(out)
}

// convert runs a pipeline from one file to another, whose sink has further keys.
func convert(t *testing.T, dir, from, to, keys string) {
	t.Helper()
	pipeline := fmt.Sprintf("source: {file: {path: %q}}\nsink: {file: {path: %q, %s}}\n", from, to, keys)
	if err := os.WriteFile(filepath.Join(dir, to+".yaml"), []byte(pipeline), 0o666); err != nil {
		t.Fatal(err)
	}
	rig.Run(t, dir, 0, "run", to+".yaml")
}

func TestParquetWithDuckDB(t *testing.T) {
	dir := t.TempDir()
	for file := range strings.FieldsSeq(python(t, dir, "duck.py", "write")) {
		convert(t, dir, file, file+".json", "")
	}
	for _, codec := range []string{"zstd", "snappy", "gzip", "none"} {
		convert(t, dir, "duck-snappy-v1.parquet", "weir-"+codec+".parquet", "codec: "+codec)
	}
	convert(t, dir, "duck-snappy-v1.parquet", "typed.parquet", `types: {i8: tinyint, i16: smallint, i32: integer, u8: utinyint, u16: usmallint,
  u32: uinteger, f32: float, d4: "decimal(4,2)", d18: "decimal(18,6)", ints: "integer[]", s.a: smallint, j: json, m: json}`)
	python(t, dir, "duck.py", "check")
}

func TestParquetWithArrow(t *testing.T) {
	dir := t.TempDir()
	for file := range strings.FieldsSeq(python(t, dir, "arrow.py", "write")) {
		convert(t, dir, file, file+".json", "")
	}
	convert(t, dir, "arrow-plain.parquet", "weir.parquet", "")
	python(t, dir, "arrow.py", "check")
}

func TestAvroFilesWithFastavro(t *testing.T) {
	dir := t.TempDir()
	for file := range strings.FieldsSeq(python(t, dir, "peer.py", "write")) {
		convert(t, dir, file, file+".json", "")
	}
	for _, codec := range []string{"zstd", "snappy", "deflate", "none"} {
		convert(t, dir, "peer-null.avro", "weir-"+codec+".avro", "schema: all.avsc, codec: "+codec)
	}
	convert(t, dir, "peer-null.avro", "inferred.avro", "types: {tags: json, either: json, next: json}")
	python(t, dir, "peer.py", "check")
}

func TestFramingWithConfluentsSerializers(t *testing.T) {
	server := registry.Start()
	defer server.Close()
	at := format.Registry{URL: server.URL}
	messages := strings.Fields(python(t, t.TempDir(), "peer.py", "serialize", server.URL))
	answers := []string{"deserialize", server.URL}
	for i, f := range []format.Messages[record.Record]{
		avro.Records(avro.Options{Registry: at}),
		confluent.JSON(json.Records(json.Options{}), confluent.Options{Registry: at}),
	} {
		message, _ := hex.DecodeString(messages[i])
		r, err := f.NewUnmarshaler(t.Context())(message)
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, r.String())
		// The first subject has Confluent's schema, and the second gets one of Weir's.
		for _, subject := range []string{"theirs", "ours"} {
			out, err := f.NewMarshaler(t.Context(), fmt.Sprintf("%s%d-value", subject, i))(nil, r)
			if err != nil {
				t.Fatal(err)
			}
			answers = append(answers, hex.EncodeToString(out))
		}
	}
	python(t, t.TempDir(), "peer.py", answers...)
}
