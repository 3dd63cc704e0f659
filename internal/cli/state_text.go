package cli

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/record"
)

// reportLines writes lines, in which no saved text can start another.
type reportLines struct{ *strings.Builder }

func (l reportLines) add(depth int, parts ...string) {
	l.WriteString(strings.Repeat("  ", depth) + strings.ReplaceAll(strings.Join(parts, ""), "\n", `\n`) + "\n")
}

func (l reportLines) addMore(depth int, more bool) {
	if more {
		l.add(depth, "and more; --limit 0 shows all")
	}
}

func writeReport(b *strings.Builder, r engine.Report, keysOnly bool) {
	l := reportLines{b}
	for _, s := range r.Sources {
		l.add(0, "source ", s.Name, ": ", s.Description, ", ", quantity(s.LaneCount, "lane"))
		for _, lane := range s.Lanes {
			l.add(1, describeLane(lane))
		}
		l.addMore(1, s.LaneCount > len(s.Lanes))
	}
	for _, s := range r.Steps {
		if !keysOnly {
			l.add(0, "step ", s.Name, ": ", describeStep(s))
		}
		for _, key := range s.Keys {
			l.add(0, "step ", s.Name, ", key ", key.Key.String())
			l.addKey(key)
		}
	}
	for _, s := range r.Sinks {
		if l.add(0, "sink ", s.Name, ": ", s.Description); s.Holds {
			l.add(1, "the last run was cut short; the next writes any records that this sink still holds")
		}
	}
}

func (l reportLines) addKey(key engine.KeyReport) {
	for _, s := range key.States {
		switch s.Kind {
		case "timer":
			l.add(1, "timer ", s.Name, ": ", s.At.Format(time.RFC3339Nano))
		case "value":
			l.add(1, "value ", s.Name, ": ", describeMember(s.Members[0]))
		default:
			l.add(1, s.Kind, " ", s.Name, ":")
			for _, m := range s.Members {
				l.add(2, describeMember(m))
			}
			l.addMore(2, s.More)
		}
	}
	if key.UnfinishedCount > 0 {
		l.add(1, quantity(key.UnfinishedCount, "unfinished record"), ":")
	}
	for _, input := range key.Unfinished {
		l.add(2, input.Position, ": ", input.Record.String())
	}
	l.addMore(2, key.UnfinishedCount > len(key.Unfinished))
}

// describeLane leaves out what a position holds only to recognise its input.
func describeLane(lane engine.LaneReport) string {
	name, fields := lane.ID, lane.Position.Record()
	if file := fields.Get("name"); file.Kind() == record.KindText {
		name = file.Text()
	}
	var parts []string
	for _, field := range []string{"at", "records", "offset", "size", "lines", "done"} {
		if v := fields.Get(field); !v.IsNull() {
			parts = append(parts, field+" "+v.String())
		}
	}
	if len(parts) == 0 {
		return name + ": " + lane.Position.String()
	}
	return name + ": " + strings.Join(parts, ", ")
}

func describeStep(s engine.StepReport) string {
	text := "about " + humanize.IBytes(uint64(s.Bytes))
	if s.Unfinished > 0 {
		text += ", " + quantity(s.Unfinished, "unfinished record")
	}
	if !s.NextTimer.IsZero() {
		text += ", next timer at " + s.NextTimer.Format(time.RFC3339Nano)
	}
	if s.OrLater {
		text += " or later"
	}
	if s.Gone {
		text += "; the last run did not have this step"
	}
	return text
}

func describeMember(m engine.MemberReport) string {
	text := m.Value.String()
	if m.Key != nil {
		text = m.Key.String() + ": " + text
	}
	if !m.Expires.IsZero() {
		text += " (expires " + m.Expires.Format(time.RFC3339) + ")"
	}
	return text
}

func quantity(n int, what string) string {
	if n != 1 {
		what += "s"
	}
	return humanize.Comma(int64(n)) + " " + what
}
