package expr

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/expr/timeformat"
	"github.com/weir/weir/record"
)

var timeFunctions = []*function{
	{names: "now current_timestamp get_current_timestamp", doc: "The time of evaluation, which differs when a record is read again", volatile: true, prepare: gives(zonedTime),
		run: func(*call) record.Value { return record.Timestamp(time.Now().Truncate(time.Microsecond)) }},
	{names: "today current_date", doc: "The date now, in UTC", volatile: true, prepare: gives(localTime),
		run: func(*call) record.Value { return record.Date(time.Now().UTC()) }},
	{names: "strptime", args: "text, format formats", doc: "The timestamp in the text, by a format or the first of a list that fits", run: strptime(false), prepare: parsedFlavor},
	{names: "try_strptime", args: "text, format formats", doc: "The same, or null if no format fits", run: strptime(true), prepare: parsedFlavor},
	{names: "strftime", args: "time, format", doc: "The time as text", run: strftime},
	{names: "timezone", args: "zone, time value", doc: "`time at time zone zone`", run: timezone, prepare: flipsTimeFlavor},
	{names: "to_timestamp", args: "seconds number", doc: "The timestamp of a Unix time", run: toTimestamp, prepare: gives(zonedTime)},
	{names: "epoch_ms", args: "x epochal", doc: "A time as Unix milliseconds, or those as a timestamp", run: epochMillis, prepare: gives(localTime)},
	{names: "epoch_us", args: "time temporal", doc: "A time as Unix microseconds", run: epochIn(1e3)},
	{names: "epoch_ns", args: "time temporal", doc: "A time as Unix nanoseconds", run: epochIn(1)},
	{names: "make_date", args: "year integer, month integer, day integer", doc: "That date", run: makeDate, prepare: gives(localTime)},
	{names: "make_timestamp", args: "year integer, [month integer], [day integer], [hour integer], [minute integer], [seconds number]",
		doc: "That timestamp or, with one argument, the timestamp of Unix microseconds", run: makeTimestamp, prepare: checkMakeTimestamp},
	{names: "date_add", args: "time, interval", doc: "`time + interval`", prepare: keepsTimeFlavor,
		run: func(c *call) record.Value { return c.arithmetic("+", c.args[0], c.args[1]) }},
	{names: "date_trunc datetrunc", args: "unit, time", doc: "The timestamp that starts the unit", run: dateTrunc, prepare: keepsTimeFlavor},
	{names: "date_diff datediff", args: "unit, start time, end time", doc: "How many boundaries of the unit lie between; for weeks, how many whole ones", run: dateDiff},
	{names: "time_bucket", args: "width interval, time, [origin temporal]", prepare: keepsTimeFlavor, run: timeBucket,
		doc: "The start of the time's bucket. Buckets count from Monday 2000-01-03, or 2000-01-01 for months; `origin` is another time, or an interval to shift by"},
	{names: "last_day", args: "time", doc: "The last date of the month", prepare: gives(localTime),
		run: func(c *call) record.Value { return record.Date(lastDay(c.time(0).Year(), c.time(0).Month())) }},
	{names: "dayname", args: "time", doc: "The day's name in English", run: func(c *call) record.Value { return record.Text(c.time(0).Weekday().String()) }},
	{names: "monthname", args: "time", doc: "The month's name in English", run: func(c *call) record.Value { return record.Text(c.time(0).Month().String()) }},
}

func parseTimeFormat(text, _ string) (*timeformat.Format, error) { return timeformat.Compile(text) }

func parseZone(name, _ string) (*time.Location, error) { return cast.Zone(name) }

// formatSeparator joins a list of formats into one key.
const formatSeparator = "\x00"

func parseTimeFormats(joined, _ string) ([]*timeformat.Format, error) {
	var formats []*timeformat.Format
	for text := range strings.SplitSeq(joined, formatSeparator) {
		f, err := timeformat.Compile(text)
		if err == nil {
			err = f.CheckParsable()
		}
		if err != nil {
			return nil, err
		}
		formats = append(formats, f)
	}
	return formats, nil
}

func (e *Evaluator) joinFormats(v record.Value) string {
	if v.Kind() == record.KindList {
		return e.join(v.List(), formatSeparator).Text()
	}
	return v.Text()
}

func checkTimeFormats(v record.Value) error {
	_, err := parseTimeFormats(new(Evaluator).joinFormats(v), "")
	return err
}

func parsedFlavor(n *node) {
	n.flavor = localTime
	formats, _ := parseTimeFormats(new(Evaluator).joinFormats(n.args[1].value), "") // none, unless they are constant
	for _, f := range formats {
		if f.HasZone() {
			n.flavor = zonedTime
		}
	}
}

func strptime(lenient bool) func(*call) record.Value {
	return func(c *call) record.Value {
		formats, ok := remembered(c, c.joinFormats(c.args[1]), "", parseTimeFormats)
		if !ok {
			return null
		}
		var mismatch timeformat.Mismatch
		for _, f := range formats {
			var t time.Time
			if t, mismatch = f.Parse(c.text(0)); mismatch.Expected == "" {
				return record.Timestamp(t)
			}
		}
		if lenient {
			return null
		}
		return c.failf("expected %s at %s", mismatch.Expected, cast.Show(record.Text(mismatch.Rest)))
	}
}

func strftime(c *call) record.Value {
	f, ok := remembered(c, c.text(1), "", parseTimeFormat)
	if !ok {
		return null
	}
	return c.newText(f.Append(c.bytes.free, c.time(0)))
}

func flipsTimeFlavor(n *node) {
	switch n.args[1].flavor {
	case localTime:
		n.flavor = zonedTime
	case zonedTime:
		n.flavor = localTime
	}
}

// timezone places a local time in a zone, or reads an instant off that zone's clocks.
func timezone(c *call) record.Value {
	loc, ok := remembered(c, c.text(0), "", parseZone)
	if !ok {
		return null
	}
	given := c.args[1]
	v, err := param{argType: argType{kinds: times, what: "a date or a timestamp"}}.convert(given)
	if err != nil {
		return c.fail(err)
	}
	local := c.node.args[1].flavor == localTime || v.Kind() == record.KindDate ||
		given.Kind() == record.KindText && !cast.HasZone(given.Text())
	if local {
		return c.result(timestampValue(cast.FromWallClock(v.Time(), loc)))
	}
	return c.result(timestampValue(cast.WallClock(v.Time(), loc)))
}

// micros returns a count of units that are each that many microseconds long.
func micros(count record.Value, each int64) (int64, bool) {
	if count.Kind() == record.KindInt {
		return multiplySmall(count.Int(), each)
	}
	f := math.RoundToEven(count.Float() * float64(each))
	return int64(f), math.Abs(f) < 1<<63
}

func toTimestamp(c *call) record.Value {
	if n, ok := micros(c.args[0], 1e6); ok && cast.InRange(time.UnixMicro(n).Unix()) {
		return record.Timestamp(time.UnixMicro(n))
	}
	return c.failf("%w; for milliseconds, use epoch_ms", errTimeRange)
}

func epochMillis(c *call) record.Value {
	if c.args[0].Kind() == record.KindInt {
		return c.result(timestampValue(time.UnixMilli(c.int(0))))
	}
	return epochIn(1e6)(c)
}

// epochIn counts units of that many nanoseconds. A month is 30 days.
func epochIn(nanos int64) func(*call) record.Value {
	return func(c *call) record.Value {
		seconds, rest := c.time(0).Unix(), int64(c.time(0).Nanosecond())
		if c.args[0].Kind() == record.KindInterval {
			p := c.args[0].Interval()
			seconds, rest = (30*int64(p.Months)+int64(p.Days))*daySeconds+p.Micros/1e6, p.Micros%1e6*1e3
		} else if seconds < 0 && rest > 0 { // so that the division rounds towards zero
			seconds, rest = seconds+1, rest-1e9
		}
		whole, fits := multiplySmall(seconds, 1e9/nanos)
		n, sumFits := addSmall(whole, rest/nanos)
		if !fits || !sumFits {
			return c.failf("the result is out of range for bigint")
		}
		return record.Int(n)
	}
}

var errNoSuchTime = errors.New("there is no such date or time")

func (c *call) day() (time.Time, error) {
	year, month, day := c.int(0), c.int(1), c.int(2)
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > int64(lastDay(int(year), time.Month(month)).Day()) {
		return time.Time{}, errNoSuchTime
	}
	return time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC), nil
}

func makeDate(c *call) record.Value {
	day, err := c.day()
	return c.result(record.Date(day), err)
}

func checkMakeTimestamp(n *node) {
	if n.flavor = localTime; len(n.args) != 1 && len(n.args) != 6 {
		refuse(n.offset, "write make_timestamp(year, month, day, hour, minute, seconds) or make_timestamp(microseconds)")
	}
}

func makeTimestamp(c *call) record.Value {
	if !c.has(1) {
		return c.result(timestampValue(time.UnixMicro(c.int(0))))
	}
	day, err := c.day()
	hour, minute := c.int(3), c.int(4)
	rest, ok := micros(c.args[5], 1e6)
	if err != nil || !ok || min(hour, minute, rest) < 0 || hour > 24 || minute > 59 || rest > 60e6 || hour == 24 && minute+rest > 0 {
		return c.fail(errNoSuchTime)
	}
	return c.result(timestampValue(day.Add(time.Duration((hour*60+minute)*60e6+rest) * time.Microsecond)))
}

func monthNumber(t time.Time) int64 {
	year, month, _ := t.Date()
	return int64(year)*12 + int64(month) - 1
}

func monthStart(number int64) time.Time {
	return time.Date(0, time.Month(number+1), 1, 0, 0, 0, 0, time.UTC)
}

// The times that buckets count from: a Monday, and the start of a year.
var firstMonday, firstMonth = time.Date(2000, 1, 3, 0, 0, 0, 0, time.UTC), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// bucket returns the index and the start of the bucket that holds t. width is
// either months, or at most the span of all times.
func bucket(t time.Time, width record.Period, origin time.Time) (int64, time.Time) {
	if width.Months != 0 {
		n, over := floorDivide(monthNumber(t)-monthNumber(origin), int64(width.Months))
		return n, monthStart(monthNumber(t) - over)
	}
	n, over := floorDivide(t.UnixMicro()-origin.UnixMicro(), int64(width.Days)*cast.DayMicros+width.Micros)
	return n, time.UnixMicro(t.UnixMicro() - over).UTC()
}

func unitBucket(t time.Time, u cast.Unit) (int64, time.Time) {
	if u.Length.Months != 0 {
		return bucket(t, u.Length, firstMonth)
	}
	return bucket(t, u.Length, firstMonday)
}

func dateTrunc(c *call) record.Value {
	u, ok := remembered(c, c.text(0), "", parseUnit)
	if !ok {
		return null
	}
	_, start := unitBucket(c.time(1), u)
	return c.result(timestampValue(start))
}

func dateDiff(c *call) record.Value {
	u, ok := remembered(c, c.text(0), "", parseUnit)
	if !ok {
		return null
	}
	each := int64(1)
	if u.Length.Days > 1 {
		each, u.Length.Days = int64(u.Length.Days), 1
	}
	start, _ := unitBucket(c.time(1), u)
	end, _ := unitBucket(c.time(2), u)
	return record.Int((end - start) / each)
}

func timeBucket(c *call) record.Value {
	const longest = 10_000 * 366 * cast.DayMicros
	width, origin, offset := c.args[0].Interval(), firstMonday, record.Period{}
	length := float64(width.Days)*cast.DayMicros + float64(width.Micros)
	switch {
	case width.Months > 0 && width.Days == 0 && width.Micros == 0:
		origin = firstMonth
	case width.Months != 0 || length <= 0 || length > longest:
		return c.failf("the width must be positive, at most 10,000 years, and either months or days and less")
	}
	if c.has(2) && times.has(c.args[2].Kind()) {
		origin = c.time(2)
	} else if c.has(2) {
		offset = c.args[2].Interval()
	}
	_, start := bucket(shift(c.time(1), offset, -1), width, origin)
	if start = shift(start, offset, 1); c.args[1].Kind() == record.KindDate {
		return c.result(dateValue(start))
	}
	return c.result(timestampValue(start))
}
