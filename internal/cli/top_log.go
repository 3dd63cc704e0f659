package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/broker/overview"
)

type logView struct{ overview.Log }

func askLog(ctx context.Context, w watched) (view, error) {
	log, err := ask[overview.Log](ctx, w, "log", url.Values{"last": {fmt.Sprint(charted)}})
	return logView{log}, err
}

func (v logView) draw(to io.Writer, width int) {
	writeWrapped(to, width, fmt.Sprintf("The log as node %d sees it: %s, %s, %s", v.Node,
		counted(v.TopicCount, "topic"), counted(v.Partitions, "partition"), counted(v.GroupCount, "group")))
	fmt.Fprintln(to)
	writeWrapped(to, width, map[string]string{"healthy": "Healthy", "degraded": "Degraded", "failing": "FAILING"}[v.Verdict.State]+": "+v.Verdict.Text)
	if v.Verdict.Advice != "" {
		writeWrapped(to, width, "  "+v.Verdict.Advice)
	}
	v.drawNodes(to)
	v.drawCharts(to)
	v.drawGroups(to)
	v.drawTopics(to)
}

func (v logView) drawNodes(to io.Writer) {
	rows := [][]string{{"NODE", "STATE", "ADDRESS", "LEADS", "KEEPS", "ON DISK", "RECORDS/S"}}
	for _, n := range v.Nodes {
		state, size, rate := n.State, "-", "-"
		if n.Controller {
			state += ", controller"
		}
		if n.Bytes != nil && n.Traffic != nil {
			size, rate = bytesText(float64(*n.Bytes)), rateText(n.Traffic.RecordsIn)
		}
		rows = append(rows, []string{fmt.Sprint(n.ID), state, n.Address, fmt.Sprint(n.Leads), fmt.Sprint(n.Keeps), size, rate})
	}
	writeColumns(to, rows)
}

func (v logView) drawCharts(to io.Writer) {
	if len(v.History) == 0 {
		return
	}
	writeColumns(to, [][]string{
		chart("records/s", v.History, rateText, func(p overview.Point) float64 { return p.RecordsIn }),
		chart("written/s", v.History, bytesText, func(p overview.Point) float64 { return p.BytesIn }),
		chart("fetched/s", v.History, bytesText, func(p overview.Point) float64 { return p.BytesOut }),
	})
	longest := func(seconds *float64) string {
		if seconds == nil {
			return "-"
		}
		return humanize.SIWithDigits(*seconds, 1, "s")
	}
	c := v.Controller
	fmt.Fprintf(to, "controller: %d queued, %s events/s, longest wait %s, longest processing %s\n", c.Depth, rateText(c.Events), longest(c.WaitMax), longest(c.ProcessingMax))
}

func (v logView) drawGroups(to io.Writer) {
	if len(v.Groups) == 0 {
		return
	}
	rows := [][]string{{"GROUP", "STATE", "MEMBERS", "LAG", "TOPICS"}}
	for _, g := range v.Groups {
		lag, topics := humanize.Comma(g.Lag), strings.Join(g.Topics, ", ")
		if g.Partial {
			lag = "at least " + lag
		}
		if g.TopicCount > len(g.Topics) {
			topics += ", …"
		}
		rows = append(rows, []string{g.Name, g.State, fmt.Sprint(g.Members), lag, topics})
	}
	writeColumns(to, rows)
	writeRest(to, v.GroupCount-len(v.Groups), "group")
}

func (v logView) drawTopics(to io.Writer) {
	rows := [][]string{{"TOPIC", "PARTITIONS", "REPLICAS", "SIZE", "OFFSETS/S", "STATE"}}
	for _, t := range v.Topics {
		rate, state := "-", "in sync"
		if t.Rate != nil {
			rate = rateText(*t.Rate)
		}
		switch {
		case t.Offline > 0:
			state = fmt.Sprint(t.Offline, " offline")
		case t.Refusing > 0:
			state = fmt.Sprint(t.Refusing, " refusing writes")
		case t.UnderReplicated > 0:
			state = fmt.Sprint(t.UnderReplicated, " under-replicated")
		}
		rows = append(rows, []string{t.Name, fmt.Sprint(t.Partitions), fmt.Sprint(t.Replicas), bytesText(float64(t.Bytes)), rate, state})
	}
	writeColumns(to, rows)
	writeRest(to, v.TopicCount-len(v.Topics), "topic")
}

func writeRest(to io.Writer, more int, kind string) {
	if more > 0 {
		fmt.Fprintf(to, "and %d more; see weir %s list\n", more, kind)
	}
}
