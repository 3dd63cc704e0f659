package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/monitor"
)

type pipelineView struct{ monitor.Report }

func askReport(ctx context.Context, w watched) (monitor.Report, error) {
	return ask[monitor.Report](ctx, w, "pipeline", url.Values{"last": {fmt.Sprint(charted)}})
}

func askPipeline(ctx context.Context, w watched) (view, error) {
	r, err := askReport(ctx, w)
	return pipelineView{r}, err
}

func (v pipelineView) draw(to io.Writer, width int) {
	counts := summary{Read: v.Read, Written: v.Written, Filtered: v.Filtered, Rejected: v.Rejected, Late: v.Late}.counts()
	writeWrapped(to, width, fmt.Sprintf("%s: %s for %v; %s", v.Name, v.Phase, v.Time.Sub(v.Started).Round(time.Second), counts))
	fmt.Fprintln(to)
	v.drawBottleneck(to, width)
	v.drawNodes(to)
	v.drawCharts(to)
	if len(v.BadRecords) > 0 {
		rows := [][]string{{"BAD RECORD", "AT", "STEP", "ERROR"}}
		for _, bad := range v.BadRecords[:min(len(v.BadRecords), 5)] {
			rows = append(rows, []string{bad.Time.Local().Format(time.TimeOnly), bad.Position, bad.Step, bad.Error})
		}
		writeColumns(to, rows)
	}
}

func (v pipelineView) drawBottleneck(to io.Writer, width int) {
	b, verdict := v.Bottleneck, "Held back"
	switch {
	case b.Stuck:
		verdict = "STUCK"
	case b.Cause == monitor.None:
		verdict = "Fine"
	case b.Cause == monitor.Starting:
		verdict = "Starting"
	}
	writeWrapped(to, width, fmt.Sprintf("%s since %s (%v): %s", verdict, b.Since.Local().Format(time.TimeOnly), v.Time.Sub(b.Since).Round(time.Second), b.Text))
	if b.Advice != "" {
		writeWrapped(to, width, "  "+b.Advice)
	}
}

func (v pipelineView) drawNodes(to io.Writer) {
	rows := [][]string{{"  NAME", "KIND", "RECORDS/S", "RECORDS", "BUSY", "WAITING", "BAD", "RETRIES", "FROM"}}
	for _, n := range v.Nodes {
		mark, busy, waiting := "  ", "", ""
		if n.Name == v.Bottleneck.Node {
			mark = "> "
		}
		if n.Busy != nil {
			busy = fmt.Sprintf("%.0f%%", 100**n.Busy)
		}
		if n.Lag != nil {
			waiting = humanize.Comma(*n.Lag)
		} else if n.Unfinished != nil {
			waiting = humanize.Comma(int64(*n.Unfinished))
		}
		rows = append(rows, []string{
			mark + n.Name, n.Kind, rateText(n.Rate), humanize.Comma(n.Records), busy, waiting, humanize.Comma(n.Bad), humanize.Comma(n.Retries), strings.Join(n.From, ", "),
		})
	}
	writeColumns(to, rows)
}

func (v pipelineView) drawCharts(to io.Writer) {
	var rows [][]string
	if len(v.History) > 0 {
		rows = [][]string{
			chart("read/s", v.History, rateText, func(p monitor.Point) float64 { return p.Read }),
			chart("written/s", v.History, rateText, func(p monitor.Point) float64 { return p.Written }),
			chart("lag", v.History, func(lag float64) string { return humanize.Comma(int64(lag)) }, wholeLag),
			chart("latency p99", v.History, latencyText, func(p monitor.Point) float64 { return *cmp.Or(p.LatencyP99, new(0.0)) }),
		}
	}
	writeColumns(to, rows)
	line := fmt.Sprintf("memory %s of %s, checkpoint %.1f s ago", humanize.IBytes(uint64(max(v.BudgetUsed, 0))), humanize.IBytes(uint64(v.BudgetLimit)), v.CheckpointAge)
	if !v.Watermark.IsZero() {
		line += ", watermark " + v.Watermark.Format(time.RFC3339)
	}
	if v.Processes > 0 {
		line += fmt.Sprintf(", %d of %d partitions among %d processes", v.Partitions, v.AllPartitions, v.Processes)
	}
	fmt.Fprintln(to, line)
}

func wholeLag(p monitor.Point) (all float64) {
	for _, lag := range p.Lag {
		all += float64(lag)
	}
	return all
}

func latencyText(seconds float64) string {
	if seconds == 0 {
		return "-"
	}
	return humanize.SIWithDigits(seconds, 1, "s")
}
