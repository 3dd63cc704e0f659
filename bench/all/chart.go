package main

import (
	"fmt"
	"html"
	"math"

	"github.com/weir/weir/bench/internal/measure"
)

// chart draws a bar from 1 to each ratio, on a scale of logarithms, and a mark at its target.
func chart(ratios []measure.Ratio) (svg []byte) {
	const width, top, row, labels, doubling, least, most = 900, 56, 24, 430, 84, 0.5, 16
	x := func(ratio float64) float64 { return labels + doubling*math.Log2(min(max(ratio, least), most)/least) }
	add := func(format string, args ...any) { svg = fmt.Appendf(svg, format+"\n", args...) }
	bottom := top + row*len(ratios)
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`, width, bottom+12)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="12" y="22" font-weight="bold">How many times better Weir is. A black mark is the target; orange bars miss it.</text>`)
	for ratio := least; ratio <= most; ratio *= 2 {
		add(`<path d="M%.0f %dV%d" stroke="#ccc"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%g×</text>`, x(ratio), top-4, bottom, top-10, ratio)
	}
	for i, r := range ratios {
		y, colour := top+row*i, "#2166ac"
		if r.Value < r.Target {
			colour = "#e08214"
		}
		add(`<text x="12" y="%d">%s</text>`, y+16, html.EscapeString(r.Name))
		add(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="14"/>`, x(1), y+12, x(r.Value), colour)
		add(`<path d="M%.1f %dv20" stroke="black" stroke-width="2"/>`, x(r.Target), y+2)
		add(`<text x="%.0f" y="%d">%.2f×</text>`, x(max(r.Value, r.Target, 1))+8, y+16, r.Value)
	}
	add(`</svg>`)
	return svg
}
