package generate

import (
	"errors"
	"io"
	"math"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

func each(t *testing.T, records connector.Records[record.Record], do func(record.Record)) {
	t.Helper()
	for {
		r, err := records.Next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		do(r)
	}
}

func TestNexmarkHasTheBenchmarksFigures(t *testing.T) {
	const from, events = 10_000_000, 20_000
	sums := map[string]float64{}
	ids := map[string]int64{"person": 1000 + from/50 - 1, "auction": 1000 + from/50*3 - 1}
	var latest, behind int64
	each(t, kinds["nexmark"].make(0, from, from+events), func(r record.Record) {
		kind, ts := r.Get("kind").Text(), r.Get("ts").Int()
		sums[kind]++
		sums[kind+" bytes"] += float64(len(r.String()))
		latest = max(latest, ts)
		behind = max(behind, latest-ts)
		if kind != "bid" {
			if ids[kind]++; r.Get("id").Int() != ids[kind] {
				t.Fatalf("want the id %d: %s", ids[kind], r)
			}
		}
		for field, hot := range map[string]int64{
			"auction": ids["auction"] / 100 * 100, "seller": ids["person"] / 100 * 100, "bidder": ids["person"]/100*100 + 1,
		} {
			if v := r.Get(field); !v.IsNull() && v.Int() == hot {
				sums["hot "+field]++
			}
		}
	})
	if sums["person"] != 400 || sums["auction"] != 1200 || sums["bid"] != 18_400 {
		t.Errorf("the kinds are not 1:3:46: %v", sums)
	}
	for _, c := range []struct {
		sum, per string
		want     float64
	}{
		{"person bytes", "person", 200}, {"auction bytes", "auction", 500}, {"bid bytes", "bid", 100},
		{"hot auction", "bid", 0.5}, {"hot bidder", "bid", 0.75}, {"hot seller", "auction", 0.75},
	} {
		if got := sums[c.sum] / sums[c.per]; math.Abs(got/c.want-1) > 0.03 {
			t.Errorf("%s for each %s: got %.2f, want %v", c.sum, c.per, got, c.want)
		}
	}
	if elapsed := latest - firstEvent; elapsed != 1_001_999 || behind < 2900 || behind > 3000 {
		t.Errorf("the last event is at %d ms, and events are up to %d ms behind", elapsed, behind)
	}
}

func TestARecordDependsOnlyOnItsSeedAndNumber(t *testing.T) {
	for name, k := range kinds {
		text := func(seed, next, end int64) (all string) {
			each(t, k.make(seed, next, end), func(r record.Record) { all += r.String() })
			return all
		}
		var singly string
		for n := range int64(60) {
			singly += text(7, n, n+1)
		}
		if singly != text(7, 0, 60) {
			t.Errorf("%s differ when they are made one at a time", name)
		}
		if same := singly == text(8, 0, 60); same != (name == "sensors") {
			t.Errorf("%s of another seed are the same: %v", name, same)
		}
	}
}

func TestLanesResize(t *testing.T) {
	l, err := reader{Config{}, kinds["nexmark"], 100 * nexmarkSize}.open(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		bytes    int
		position string
	}{{10 * nexmarkSize, "1:10"}, {1, "1:11"}, {1000 * nexmarkSize, "1:1011"}} {
		l.(connector.Resizer).Resize(c.bytes)
		if batch, err := l.Poll(t.Context()); err != nil || string(batch.Position) != c.position {
			t.Errorf("a batch of %d bytes ends at %s, not %s: %v", c.bytes, batch.Position, c.position, err)
		}
	}
}
