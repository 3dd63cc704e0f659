// Package suggest finds the name that somebody probably meant.
package suggest

import (
	"fmt"
	"strings"
)

// longest bounds the quadratic work for names that come from data.
const longest = 100

// Nearest returns the candidate that is fewest edits away from name, ignoring
// case, or "" if none is close.
func Nearest(name string, candidates []string) string {
	if len(name) > longest {
		return ""
	}
	best, limit := "", (len(name)+2)/4+1
	for _, c := range candidates {
		if len(c) > longest {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(c)); d < limit && d < max(len(name), len(c)) {
			best, limit = c, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the nearest candidate, or "".
func Hint(name string, candidates []string) string {
	if near := Nearest(name, candidates); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(old[j], row[j-1], old[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], old[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
