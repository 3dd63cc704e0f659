package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

// timePart is a number that date_part reads.
type timePart struct {
	names, doc string
	ofTime     func(time.Time) int
	ofInterval func(record.Period) int64 // nil if intervals lack the part
}

func microsOfMinute(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }

var timeParts = []timePart{
	{"millennium", "The millennium; 2001 starts the third", func(t time.Time) int { return (t.Year() + 999) / 1000 }, func(p record.Period) int64 { return int64(p.Months / 12_000) }},
	{"century", "The century; 2001 starts the 21st", func(t time.Time) int { return (t.Year() + 99) / 100 }, func(p record.Period) int64 { return int64(p.Months / 1200) }},
	{"decade", "The year divided by 10", func(t time.Time) int { return t.Year() / 10 }, func(p record.Period) int64 { return int64(p.Months / 120) }},
	{"year", "The year", time.Time.Year, func(p record.Period) int64 { return int64(p.Months / 12) }},
	{"quarter", "1 to 4", func(t time.Time) int { return (int(t.Month()) + 2) / 3 }, func(p record.Period) int64 { return int64(p.Months%12/3 + 1) }},
	{"month", "1 to 12", func(t time.Time) int { return int(t.Month()) }, func(p record.Period) int64 { return int64(p.Months % 12) }},
	{"day dayofmonth", "1 to 31", time.Time.Day, func(p record.Period) int64 { return int64(p.Days) }},
	{"hour", "0 to 23", time.Time.Hour, func(p record.Period) int64 { return p.Micros / 3600e6 }},
	{"minute", "0 to 59", time.Time.Minute, func(p record.Period) int64 { return p.Micros / 60e6 % 60 }},
	{"second", "0 to 59", time.Time.Second, func(p record.Period) int64 { return p.Micros / 1e6 % 60 }},
	{"millisecond", "Milliseconds of the minute", func(t time.Time) int { return microsOfMinute(t) / 1e3 }, func(p record.Period) int64 { return p.Micros % 60e6 / 1e3 }},
	{"microsecond", "Microseconds of the minute", microsOfMinute, func(p record.Period) int64 { return p.Micros % 60e6 }},
	{"week weekofyear", "The ISO week", func(t time.Time) int { _, week := t.ISOWeek(); return week }, nil},
	{"isoyear", "The year of the ISO week", func(t time.Time) int { year, _ := t.ISOWeek(); return year }, nil},
	{"dayofweek weekday dow", "0 for Sunday to 6", func(t time.Time) int { return int(t.Weekday()) }, nil},
	{"isodow", "1 for Monday to 7", func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }, nil},
	{"dayofyear doy", "1 to 366", time.Time.YearDay, nil},
	{"epoch", "Unix seconds, or an interval's seconds, as a double", nil, nil},
}

// timePartFunctions declares date_part, a function for each part, and one for each unit of an interval.
func timePartFunctions() []*function {
	all := []*function{{names: "date_part datepart", args: "part, time temporal", doc: "The part named like one of the functions below; also `extract(part from time)`",
		run: func(c *call) record.Value {
			part, ok := remembered(c, c.text(0), "", parsePart)
			if !ok {
				return null
			}
			return part.of(c, c.args[1])
		}}}
	for _, part := range timeParts {
		all = append(all, &function{names: part.names, args: "time temporal", doc: part.doc,
			run: func(c *call) record.Value { return part.of(c, c.args[0]) }})
	}
	for _, name := range unitNames[3:] {
		u, _ := cast.ParseUnit(name)
		fn := &function{names: "to_" + name + "s", args: "n integer", doc: "`interval (n) " + name + "`",
			run: func(c *call) record.Value {
				return c.result(intervalValue(cast.AddPeriods(record.Period{}, u.Length, c.int(0))))
			}}
		if name == "second" || name == "millisecond" {
			fn.args, fn.run = "n number", func(c *call) record.Value {
				n, ok := micros(c.args[0], u.Length.Micros)
				return c.result(intervalValue(record.Period{Micros: n}, ok))
			}
		}
		all = append(all, fn)
	}
	return all
}

var unitNames = strings.Fields("millennium century decade year quarter month week day hour minute second millisecond microsecond")

func parseUnit(name, _ string) (cast.Unit, error) {
	u, ok := cast.ParseUnit(name)
	if !ok {
		return u, unknownName("unit", name, unitNames)
	}
	return u, nil
}

func parsePart(name, _ string) (*timePart, error) {
	byName := map[string]*timePart{}
	for i, part := range timeParts {
		for alias := range strings.FieldsSeq(part.names) {
			byName[alias] = &timeParts[i]
		}
	}
	if u, ok := cast.ParseUnit(name); ok {
		name = u.Name
	}
	if part := byName[strings.ToLower(name)]; part != nil {
		return part, nil
	}
	return nil, unknownName("part", name, slices.Sorted(maps.Keys(byName)))
}

func unknownName(what, name string, known []string) error {
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = "; use one of " + strings.Join(known, ", ")
	}
	return fmt.Errorf("unknown %s %s%s", what, cast.Show(record.Text(name)), hint)
}

func (part *timePart) of(c *call, v record.Value) record.Value {
	switch p, isTime := v.Interval(), times.has(v.Kind()); {
	case part.ofTime == nil && isTime:
		return record.Float(float64(v.Time().UnixMicro()) / 1e6)
	case part.ofTime == nil:
		days := float64(p.Months/12)*365.25 + float64(p.Months%12)*30 + float64(p.Days)
		return record.Float(days*daySeconds + float64(p.Micros)/1e6)
	case isTime:
		return record.Int(int64(part.ofTime(v.Time())))
	case part.ofInterval == nil:
		return c.failf("an interval has no such part")
	default:
		return record.Int(part.ofInterval(p))
	}
}
