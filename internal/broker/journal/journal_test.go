package journal_test

import (
	"testing"

	"github.com/weir/weir/internal/broker/journal"
)

func TestPartitionForIsKafkas(t *testing.T) {
	for key, want := range map[string]int32{
		"":                   0,
		"hello":              99162322 % 50,
		"Hello World":        862545276 % 50,            // a negative hash
		"polygenelubricants": 0,                         // the hash that has no absolute value
		"😀":                  (31*0xd83d + 0xde00) % 50, // two UTF-16 units
	} {
		if got := journal.PartitionFor(key, 50); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}
