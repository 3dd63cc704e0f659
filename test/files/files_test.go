package files

import (
	"path/filepath"
	"testing"

	"github.com/weir/weir/test/rig"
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
