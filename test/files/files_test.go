package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/parquet"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestRolledFilesHaveEachRecordOnceAfter30Kills(t *testing.T) {
	for _, name := range []string{"o.ndjson", "o.ndjson.gz", "o.parquet"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := t.TempDir()
			Kill(t, "{file: {path: "+filepath.Join(out, name)+", roll: {size: 64KiB, every: 200ms}, partition_by: {status: status}}}", Folder(out), nil)
			if hidden, _ := filepath.Glob(filepath.Join(out, ".*")); hidden != nil {
				t.Errorf("a clean stop left %q", hidden)
			}
		})
	}
}

func TestStructsInPartitionedParquetAreFollowedOnceWhole(t *testing.T) {
	dir, sent := t.TempDir(), []Order{{1, "a"}, {2, "b"}}
	p := weirtest.New(t)
	weir.To(weir.From(p, weirtest.SourceOf(sent...)),
		file.Sink(file.SinkConfig{Path: dir + "/o.parquet"}, parquet.Of[Order](parquet.Options{}), file.PartitionBy("s", func(o Order) string { return o.Status })))
	if err := p.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	second, _ := filepath.Glob(dir + "/s=b/o_*.parquet")
	whole, err := os.ReadFile(second[0])
	if err != nil {
		t.Fatal(err)
	}
	p, got := weirtest.New(t), new(weirtest.Sink[Order])
	p.UntilEnd = true
	weir.To(weir.From(p, file.Source(file.SourceConfig{Path: dir, Follow: true}, parquet.Of[Order](parquet.Options{}))), got)
	for i, data := range [][]byte{whole[:len(whole)-9], whole} {
		if err := errors.Join(os.WriteFile(second[0], data, 0o666), p.Run(t.Context())); err != nil || fmt.Sprint(got.Records()) != fmt.Sprint(sent[:i+1]) {
			t.Fatalf("got %v, %v", got.Records(), err)
		}
	}
}
