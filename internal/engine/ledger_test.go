package engine

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
)

func TestLedgerIsASetInFewestRanges(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		l, want := ledger{Issued: 20}, map[int64]bool{}
		for _, n := range rapid.SliceOf(rapid.Int64Range(0, 22)).Draw(t, "numbers") {
			l.replayed(n)
			want[n] = n >= 1 && n <= l.Issued
		}
		ranges := 0
		for n := range int64(24) {
			if l.wasReplayed(n) != want[n] {
				t.Fatalf("wasReplayed(%d) = %v in %v", n, !want[n], l)
			}
			if want[n] && !want[n-1] {
				ranges++
			}
		}
		if len(l.Replayed) != ranges {
			t.Fatalf("%v should be %d ranges", l, ranges)
		}
	})
}
