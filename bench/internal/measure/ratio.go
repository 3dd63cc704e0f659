package measure

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Ratio is a headline of a benchmark: how many times better Weir is than a peer, and what the project aims for.
type Ratio struct {
	Name          string
	Value, Target float64
}

const ratioMark = "ratio "

// Print adds r to a benchmark's output.
func (r Ratio) Print() {
	text, _ := json.Marshal(r) // the benchmarks divide by no zero, and Ratios would refuse the line
	fmt.Printf("%s%s\n", ratioMark, text)
}

// Ratios returns those in a benchmark's output.
func Ratios(output string) (all []Ratio, err error) {
	for line := range strings.Lines(output) {
		if text, ok := strings.CutPrefix(line, ratioMark); ok {
			var r Ratio
			if err := json.Unmarshal([]byte(text), &r); err != nil {
				return nil, fmt.Errorf("%q: %w", line, err)
			}
			all = append(all, r)
		}
	}
	return all, nil
}
