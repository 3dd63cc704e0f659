package clickhouse

import (
	"os"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

func shardsAt(t *testing.T, hosts ...string) []*shard {
	var c Config
	for _, host := range hosts {
		c.Shards = append(c.Shards, []string{"http://" + host + ".test"})
	}
	shards, err := newShards(c)
	if err != nil {
		t.Fatal(err)
	}
	return shards
}

func TestSavedBatchesComeBackToTheirShard(t *testing.T) {
	e, b := encoderFor[record.Record](t, "a Int8"), &batch{token: "token", shard: 1, columns: "`a`"}
	if err := e.add(parsed(t, `{"a":5}`).Record(), 0, &connector.Meta{File: "in", Line: 9}); err != nil {
		t.Fatal(err)
	}
	chunks, _ := e.finish(nil)
	b.add(chunks[0])
	state, err := save("journal", []*batch{b}, shardsAt(t, "a", "b"))
	if err != nil {
		t.Fatal(err)
	}
	for want, shards := range [][]*shard{shardsAt(t, "b"), shardsAt(t, "moved", "too"), shardsAt(t, "c", "a", "b")} {
		got, err := restore(state, shards)
		if err != nil {
			t.Fatal(err)
		}
		row, meta, err := got[0].row(0)
		if err != nil || got[0].shard != want || got[0].token != "token" || row.String() != `{"a":5}` || meta.Position() != "in:9" {
			t.Errorf("got %+v with %s from %s: %v", got[0], row, meta.Position(), err)
		}
	}
	for _, shards := range [][]*shard{shardsAt(t, "a"), shardsAt(t, "a", "c", "d")} {
		if _, err := restore(state, shards); err == nil {
			t.Error("the rows of a shard that is gone pass")
		}
	}
	for size := 1; size < len(state); size++ {
		if _, err := restore(state[:size], shardsAt(t, "a", "b")); err == nil {
			t.Errorf("%d of %d bytes pass", size, len(state))
		}
	}
}

func TestAJournalLineThatIsCutShortSaysNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/j", []byte("\ninserted t-1;\ninserted t-2"), 0o600); err != nil {
		t.Fatal(err)
	}
	j, _ := openJournal(dir, "j")
	if err := j.note(split, "t-3"); err != nil || j.close() != nil {
		t.Fatal(err)
	}
	if j, _ = openJournal(dir, "j"); !j.has(inserted, "t-1") || j.has(inserted, "t-2") || !j.has(split, "t-3") || j.has(inserted, "t-3") {
		t.Errorf("got %v", j.lines)
	}
}
