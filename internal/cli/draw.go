package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// This file has what the views of weir top are drawn with.

// oneLine keeps a user's text within its line and column.
func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(printable(text))
}

// writeWrapped writes a sentence with its later lines indented.
func writeWrapped(to io.Writer, width int, text string) {
	column := 0
	for i, word := range strings.Split(oneLine(text), " ") {
		length := len([]rune(word))
		if i > 0 && width > 0 && column+1+length >= width {
			word, column = "\n  "+word, 2
		} else if i > 0 {
			word, column = " "+word, column+1
		}
		fmt.Fprint(to, word)
		column += length
	}
	fmt.Fprintln(to)
}

// writeColumns writes rows under each other, after an empty line.
func writeColumns(to io.Writer, rows [][]string) {
	fmt.Fprintln(to)
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // as the other writes, which fail only when nobody reads
}

// charted is how many seconds the charts show.
const charted = 40

// chart returns the row for one figure of some points, of which there must be one.
func chart[P any](name string, points []P, text func(float64) string, value func(P) float64) []string {
	values := make([]float64, len(points))
	for i, p := range points {
		values[i] = value(p)
	}
	return []string{name, text(values[len(values)-1]), sparkline(values), "most " + text(slices.Max(values))}
}

// sparkline draws values from zero to the greatest.
func sparkline(values []float64) string {
	bars, most := []rune("▁▂▃▄▅▆▇█"), slices.Max(values)
	line := make([]rune, len(values))
	for i, value := range values {
		if line[i] = bars[0]; value > 0 {
			line[i] = bars[int(value/most*float64(len(bars)-1)+0.5)]
		}
	}
	return string(line)
}

func rateText(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return humanize.Comma(int64(rate))
}

func bytesText(n float64) string { return humanize.IBytes(uint64(n)) }
