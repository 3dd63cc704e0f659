package cast

import (
	"math"
	"strings"

	"github.com/weir/weir/record"
)

// DayMicros is the length of a day, where an interval's days must be weighed
// against its time.
const DayMicros = 86_400_000_000

// Unit is a unit of time. Just one field of its Length is set.
type Unit struct {
	Name   string
	Length record.Period
}

var units = func() map[string]Unit {
	all := map[string]Unit{}
	for names, length := range map[string]record.Period{
		"millennium millennia millenniums mil mils": {Months: 12_000},
		"century centuries cent c":                  {Months: 1200},
		"decade decades dec decs":                   {Months: 120},
		"year years y yr yrs":                       {Months: 12},
		"quarter quarters":                          {Months: 3},
		"month months mon mons":                     {Months: 1},
		"week weeks w weekofyear":                   {Days: 7},
		"day days d dayofmonth":                     {Days: 1},
		"hour hours h hr hrs":                       {Micros: 3600e6},
		"minute minutes m min mins":                 {Micros: 60e6},
		"second seconds s sec secs":                 {Micros: 1e6},
		"millisecond milliseconds ms msec msecs":    {Micros: 1e3},
		"microsecond microseconds us usec usecs":    {Micros: 1},
	} {
		list := strings.Fields(names)
		for _, name := range list {
			all[name] = Unit{list[0], length}
		}
	}
	return all
}()

// ParseUnit finds a unit by any of its spellings.
func ParseUnit(name string) (Unit, bool) {
	u, ok := units[strings.ToLower(name)]
	return u, ok
}

// AddPeriods returns a + n*b, and reports whether an interval can hold that.
func AddPeriods(a, b record.Period, n int64) (record.Period, bool) {
	ok := true
	add := func(a, b, limit int64) int64 {
		product := b * n
		sum := a + product
		overflow := b != 0 && (product/b != n || product == math.MinInt64) || (sum < a) != (product < 0)
		ok = ok && !overflow && -limit <= sum && sum <= limit
		return sum
	}
	sum := record.Period{
		Months: int32(add(int64(a.Months), int64(b.Months), record.MaxMonths)),
		Days:   int32(add(int64(a.Days), int64(b.Days), math.MaxInt32)),
		Micros: add(a.Micros, b.Micros, math.MaxInt64),
	}
	return sum, ok
}

// part returns that many billionths of u. As in DuckDB, a part of a year is cut
// to months, and a part of a month to days.
func (u Unit) part(nanos int64) record.Period {
	switch l := u.Length; {
	case l.Months >= 12:
		return record.Period{Months: int32(nanos * int64(l.Months) / 1e9)}
	case l.Months > 0:
		months := nanos * int64(l.Months)
		return record.Period{Months: int32(months / 1e9), Days: int32(months % 1e9 * 30 / 1e9)}
	case l.Days > 0:
		days := nanos * int64(l.Days)
		return record.Period{Days: int32(days / 1e9), Micros: days % 1e9 * (DayMicros / 1e8) / 10}
	case l.Micros == 1:
		return record.Period{Micros: (nanos + 5e8) / 1e9}
	default:
		return record.Period{Micros: nanos * l.Micros / 1e9}
	}
}

// parseInterval reads "1 day 2.5 hours", "1 day 02:30:00", "1h30m ago", or a count of seconds.
func parseInterval(s string) (record.Value, problem) {
	c := cursor{rest: trim(strings.TrimPrefix(s, "@"))}
	var total record.Period
	fits := true
	add := func(p record.Period, n int64) {
		var ok bool
		total, ok = AddPeriods(total, p, n)
		fits = fits && ok
	}
	for first := true; !c.bad && (first || c.rest != ""); first, c.rest = false, trim(c.rest) {
		if !first && strings.EqualFold(c.rest, "ago") {
			total = record.Period{Months: -total.Months, Days: -total.Days, Micros: -total.Micros}
			break
		}
		sign := int64(1)
		if c.skip('-') {
			sign = -1
		}
		if _, after := cutDigits(c.rest, true); strings.HasPrefix(after, ":") {
			hours, rest := c.clock(9)
			add(record.Period{Micros: int64(hours)*3600e6 + rest.Microseconds()}, sign)
			c.bad = c.bad || c.rest != ""
			continue
		}
		whole, nanos := c.number(1, smallDigits, math.MaxInt), c.fraction()
		c.rest = trim(c.rest)
		after := strings.TrimLeftFunc(c.rest, func(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' })
		name := c.rest[:len(c.rest)-len(after)]
		if first && c.rest == "" {
			name = "second"
		}
		u, known := ParseUnit(name)
		c.rest, c.bad = after, c.bad || !known
		add(u.Length, sign*int64(whole))
		add(u.part(int64(nanos)), sign)
	}
	switch {
	case c.bad:
		return record.Value{}, malformed
	case !fits:
		return record.Value{}, outOfRange
	default:
		return record.Interval(total), none
	}
}
