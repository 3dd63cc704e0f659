package engine

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// ledger numbers a pipeline's dead letters and knows which were replayed, so that
// none is replayed twice however their file is edited or copied.
type ledger struct {
	Issued int64 `json:"issued"`
	// Replayed holds ranges of numbers, first and last, in order and apart.
	Replayed [][2]int64 `json:"replayed"`
}

var ledgerKey = checkpoint.Key{Kind: checkpoint.Pipeline, Name: "letters"}

// find returns the index of the first range that does not end before number.
func (l *ledger) find(number int64) int {
	i, _ := slices.BinarySearchFunc(l.Replayed, number, func(r [2]int64, n int64) int { return cmp.Compare(r[1], n) })
	return i
}

func (l *ledger) wasReplayed(number int64) bool {
	i := l.find(number)
	return i < len(l.Replayed) && l.Replayed[i][0] <= number
}

// replayed ignores numbers that were never issued, which would hide later letters.
func (l *ledger) replayed(number int64) {
	if number < 1 || number > l.Issued {
		return
	}
	joined, from := [2]int64{number, number}, l.find(number-1)
	to := from
	for ; to < len(l.Replayed) && l.Replayed[to][0] <= number+1; to++ {
		joined = [2]int64{min(joined[0], l.Replayed[to][0]), max(joined[1], l.Replayed[to][1])}
	}
	l.Replayed = slices.Replace(l.Replayed, from, to, joined)
}
