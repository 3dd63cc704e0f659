package cast

import (
	"strings"
	"time"

	"github.com/weir/weir/record"
)

// The Unix times that start the years 1 and 10000, which bound what RFC 3339 can write.
const firstSecond, endSecond = -62135596800, 253402300800

// InRange reports whether a Unix time is in the years 1 to 9999.
func InRange(seconds int64) bool { return firstSecond <= seconds && seconds < endSecond }

// cursor reads the fields of a time. After a mismatch it stays bad.
type cursor struct {
	rest string
	bad  bool
}

func (c *cursor) skip(b byte) bool {
	if c.rest == "" || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(b byte) { c.bad = !c.skip(b) || c.bad }

func (c *cursor) atDigit() bool { return c.rest != "" && isDigit(c.rest[0]) }

func (c *cursor) number(fewest, most, largest int) (n int) {
	i := 0
	for ; i < most && i < len(c.rest) && isDigit(c.rest[i]); i++ {
		n = n*10 + int(c.rest[i]-'0')
	}
	c.rest, c.bad = c.rest[i:], c.bad || i < fewest || n > largest
	return n
}

// fraction reads what follows a whole number, in billionths.
func (c *cursor) fraction() (nanos int) {
	if !c.skip('.') {
		return 0
	}
	for unit := 100_000_000; c.atDigit(); unit /= 10 {
		nanos += unit * c.number(1, 1, 9)
	}
	return nanos
}

func (c *cursor) date() time.Time {
	// DuckDB also takes shorter years, and so reads 01/02/03 as a day in the year 1.
	year := c.number(4, 4, 9999)
	if c.bad || c.rest == "" || c.rest[0] != '-' && c.rest[0] != '/' && c.rest[0] != ' ' {
		c.bad = true
		return time.Time{}
	}
	separator := c.rest[0]
	c.expect(separator)
	month := c.number(1, 2, 12)
	c.expect(separator)
	day := c.number(1, 2, 31)
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	c.bad = c.bad || year == 0 || month == 0 || day == 0 || day > 28 && t.Day() != day
	return t
}

// clock reads H:M[:S[.fraction]], and returns the time after the full hour apart.
func (c *cursor) clock(hourDigits int) (hours int, rest time.Duration) {
	hours = c.number(1, hourDigits, 1e9)
	c.expect(':')
	rest = time.Duration(c.number(1, 2, 59)) * time.Minute
	if c.skip(':') {
		rest += time.Duration(c.number(1, 2, 59))*time.Second + time.Duration(c.fraction())
	}
	return hours, rest
}

// instant reads the time of day and the zone that may follow a date.
func (c *cursor) instant(day time.Time) time.Time {
	if c.rest == "" || c.bad {
		return day
	}
	c.bad = !c.skip('T') && !c.skip(' ') && !c.skip('t')
	c.rest = trim(c.rest)
	hours, rest := c.clock(2)
	c.bad = c.bad || hours > 24 || hours == 24 && rest > 0
	t := day.Add(time.Duration(hours)*time.Hour + rest)
	zone := trim(c.rest)
	if c.bad || zone == "" || zone == "Z" || zone == "z" {
		return t
	}
	if offset, after, ok := CutOffset(zone); ok && after == "" {
		return t.Add(-offset)
	}
	loc, err := Zone(zone)
	if c.bad = err != nil || !isSpace(c.rest[0]); c.bad {
		return t
	}
	return FromWallClock(t, loc)
}

// CutOffset reads the ±HH[[:]MM[:SS]] that starts s.
func CutOffset(s string) (offset time.Duration, rest string, ok bool) {
	negative, rest := cutSign(s)
	c := cursor{rest: rest, bad: len(rest) == len(s)}
	seconds := 3600 * c.number(2, 2, 23)
	if colon := c.skip(':'); colon || c.atDigit() {
		seconds += 60 * c.number(2, 2, 59)
		if colon && c.skip(':') {
			seconds += c.number(2, 2, 59)
		}
	}
	if negative {
		seconds = -seconds
	}
	return time.Duration(seconds) * time.Second, c.rest, !c.bad
}

func parseDate(s string, cell bool) (record.Value, problem) {
	c := cursor{rest: s}
	day := c.date()
	if t := c.instant(day); c.bad || cell && !t.Equal(day) {
		return record.Value{}, malformed
	}
	return record.Date(day), none
}

func parseTimestamp(s string) (record.Value, problem) {
	c := cursor{rest: s}
	switch t := c.instant(c.date()); {
	case c.bad:
		return record.Value{}, malformed
	case !InRange(t.Unix()):
		return record.Value{}, outOfRange
	default:
		return record.Timestamp(t), none
	}
}

// HasClock reports whether the text of a time is more than a date.
func HasClock(s string) bool { return strings.Contains(s, ":") }

// HasZone reports whether the valid text of a time has an offset or a zone.
func HasZone(s string) bool {
	_, clock, _ := strings.Cut(trim(s), ":")
	return strings.Trim(clock, "0123456789:.") != ""
}
