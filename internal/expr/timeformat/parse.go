package timeformat

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/cast"
)

const spaces = " \t\n\v\f\r"

var (
	halves   = []string{"AM", "PM"}
	weekdays = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	months   = strings.Fields("January February March April May June July August September October November December")
)

// CheckParsable returns an error if f can only write.
func (f *Format) CheckParsable() error {
	for _, it := range f.items {
		if it.get != nil && it.what == "" {
			return fmt.Errorf("%%%c can be written but not read", it.letter)
		}
	}
	return nil
}

// HasZone reports whether f reads an offset or a zone.
func (f *Format) HasZone() bool {
	return slices.ContainsFunc(f.items, func(it item) bool { return it.letter == 'z' || it.letter == 'Z' })
}

// Mismatch says where text left its format. The zero Mismatch means that it did not.
type Mismatch struct {
	Expected, Rest string
}

// fields is what has been read so far.
type fields struct {
	year, month, day, yearDay   int
	hour, minute, second, nanos int
	half                        int // 1 for AM, 2 for PM
	offset                      time.Duration
	zone                        *time.Location
}

// Parse reads a time. What the format leaves out is taken from 1900-01-01 00:00 UTC.
func (f *Format) Parse(text string) (time.Time, Mismatch) {
	v := fields{year: 1900, month: 1, day: 1, zone: time.UTC}
	s := strings.TrimLeft(text, spaces)
	for i := range f.items {
		rest, expected := v.read(&f.items[i], s)
		if expected != "" {
			return time.Time{}, Mismatch{expected, s}
		}
		s = rest
	}
	if strings.TrimLeft(s, spaces) != "" {
		return time.Time{}, Mismatch{"the end", s}
	}
	t, ok := v.time()
	if !ok {
		return t, Mismatch{"a date and time that exist", text}
	}
	return t, Mismatch{}
}

func (v *fields) read(it *item, s string) (rest, expected string) {
	var ok bool
	switch it.letter {
	case 0:
		rest, ok = cutLiteral(s, it.text)
		expected = it.text
	case 'a', 'A':
		_, rest, ok = cutName(s, weekdays, it.letter == 'a')
		expected = "a day's name"
	case 'b', 'B':
		v.month, rest, ok = cutName(s, months, it.letter == 'b')
		expected = "a month's name"
	case 'p':
		v.half, rest, ok = cutName(s, halves, false)
		expected = "AM or PM"
	case 'z':
		if rest, ok = strings.CutPrefix(s, "Z"); !ok {
			v.offset, rest, ok = cast.CutOffset(s)
		}
		expected = "an offset such as +01:00"
	case 'Z':
		rest = strings.TrimLeftFunc(s, func(r rune) bool {
			return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || strings.ContainsRune("/_+-", r)
		})
		var err error
		v.zone, err = cast.Zone(s[:len(s)-len(rest)])
		ok, expected = err == nil, "a time zone such as Europe/Berlin"
	default:
		rest, ok = v.readNumber(it, s)
		expected = it.what
	}
	if ok {
		return rest, ""
	}
	return s, expected
}

// cutLiteral lets white space in text stand for any run of it.
func cutLiteral(s, text string) (rest string, ok bool) {
	for text != "" {
		switch {
		case s == "":
			return s, false
		case strings.IndexByte(spaces, text[0]) >= 0 && strings.IndexByte(spaces, s[0]) >= 0:
			s, text = strings.TrimLeft(s, spaces), strings.TrimLeft(text, spaces)
		case s[0] == text[0]:
			s, text = s[1:], text[1:]
		default:
			return s, false
		}
	}
	return s, true
}

// cutName returns the number, from 1, of the name that starts s.
func cutName(s string, names []string, short bool) (n int, rest string, ok bool) {
	for i, name := range names {
		if short {
			name = name[:3]
		}
		if len(s) >= len(name) && strings.EqualFold(s[:len(name)], name) {
			return i + 1, s[len(name):], true
		}
	}
	return 0, s, false
}

func (v *fields) readNumber(it *item, s string) (rest string, ok bool) {
	n, digits := 0, 0
	for ; digits < min(it.digits, len(s)) && s[digits]-'0' <= 9; digits++ {
		n = n*10 + int(s[digits]-'0')
	}
	switch it.letter {
	case 'Y':
		v.year = n
	case 'y':
		v.year = 1969 + (n+31)%100
	case 'm':
		v.month = n
	case 'd':
		v.day = n
	case 'j':
		v.yearDay = n
	case 'H', 'I':
		v.hour = n
	case 'M':
		v.minute = n
	case 'S':
		v.second = n
	case 'g', 'f', 'n':
		v.nanos = n
		for range 9 - digits {
			v.nanos *= 10
		}
	}
	return s[digits:], digits > 0 && it.lowest <= n && n <= it.most
}

func (v *fields) time() (time.Time, bool) {
	if v.half > 0 {
		if v.hour < 1 || v.hour > 12 {
			return time.Time{}, false
		}
		v.hour = v.hour%12 + 12*(v.half-1)
	}
	if v.yearDay > 0 {
		v.month, v.day = 1, v.yearDay
	}
	wall := time.Date(v.year, time.Month(v.month), v.day, v.hour, v.minute, v.second, v.nanos, time.UTC)
	t := wall.Add(-v.offset)
	if v.zone != time.UTC {
		t = cast.FromWallClock(wall, v.zone)
	}
	return t, (wall.Day() == v.day || wall.YearDay() == v.yearDay) && cast.InRange(t.Unix())
}
