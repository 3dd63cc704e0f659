package monitor

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/status"
)

const (
	reach  = "See whether its server answers, and whether the address is right."
	passes = "Nothing is lost meanwhile. The pipeline goes on by itself once the cause is gone."
)

// title starts a sentence about a node.
func (s span) title(name string) string {
	n := nodeOf(s.last(), name)
	kind := "step"
	if n.Kind == status.SourceNode || n.Kind == status.SinkNode {
		kind = string(n.Kind)
	}
	title := "The " + kind
	if name != kind {
		title += " " + name
	}
	if n.Description != "" {
		title += " (" + n.Description + ")"
	}
	return title
}

func count[N int | int64](n N) string { return humanize.Comma(int64(n)) }
func percent(share float64) string    { return fmt.Sprintf("%.0f%%", 100*share) }

func perSecond(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.1f records a second", rate)
	}
	return count(int64(rate)) + " records a second"
}

// round keeps two or three digits.
func round(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d >= 100*unit {
		unit *= 10
	}
	return d.Round(unit)
}
