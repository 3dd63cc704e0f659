// Package timeformat writes and reads times by DuckDB's strftime formats.
package timeformat

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Format is a compiled format. It is safe for concurrent use.
type Format struct {
	items []item
}

// item is literal text, or a specifier.
type item struct {
	text     string
	letter   byte
	unpadded bool
	number   // for the specifiers that are one
}

// number is a field that is written in digits.
type number struct {
	what         string
	digits       int
	lowest, most int
	get          func(time.Time) int
}

// weekOfYear counts weeks from the year's first day with the given name.
func weekOfYear(first time.Weekday) func(time.Time) int {
	return func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday()+7-first)%7) / 7 }
}

var numbers = map[byte]number{
	'Y': {"a year", 4, 1, 9999, time.Time.Year},
	'y': {"a year of two digits", 2, 0, 99, func(t time.Time) int { return t.Year() % 100 }},
	'm': {"a month from 1 to 12", 2, 1, 12, func(t time.Time) int { return int(t.Month()) }},
	'd': {"a day from 1 to 31", 2, 1, 31, time.Time.Day},
	'j': {"a day from 1 to 366", 3, 1, 366, time.Time.YearDay},
	'H': {"an hour from 0 to 23", 2, 0, 23, time.Time.Hour},
	'I': {"an hour from 1 to 12", 2, 1, 12, func(t time.Time) int { return (t.Hour()+11)%12 + 1 }},
	'M': {"minutes from 0 to 59", 2, 0, 59, time.Time.Minute},
	'S': {"seconds from 0 to 59", 2, 0, 59, time.Time.Second},
	'g': {"milliseconds", 3, 0, 999, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	'f': {"microseconds", 6, 0, 999_999, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
	'n': {"nanoseconds", 9, 0, 999_999_999, time.Time.Nanosecond},
	'w': {"a weekday from 0 to 6", 1, 0, 6, func(t time.Time) int { return int(t.Weekday()) }},
	'u': {"a weekday from 1 to 7", 1, 1, 7, func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }},
	'G': {digits: 4, get: func(t time.Time) int { year, _ := t.ISOWeek(); return year }},
	'V': {digits: 2, get: func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	'U': {digits: 2, get: weekOfYear(time.Sunday)},
	'W': {digits: 2, get: weekOfYear(time.Monday)},
}

var shorthands = map[byte]string{'c': "%Y-%m-%d %H:%M:%S", 'x': "%Y-%m-%d", 'F': "%Y-%m-%d", 'X': "%H:%M:%S", 'T': "%H:%M:%S", 'h': "%b"}

// Compile reads a format such as %Y-%m-%d.
func Compile(format string) (*Format, error) {
	if !strings.Contains(format, "%") && (strings.Contains(strings.ToLower(format), "yy") || strings.Contains(format, "2006")) {
		return nil, errors.New("the format has no specifier; write it like %Y-%m-%d %H:%M:%S")
	}
	f := new(Format)
	return f, f.add(format)
}

func (f *Format) add(format string) error {
	for format != "" {
		text, rest, found := strings.Cut(format, "%")
		if text != "" {
			f.items = append(f.items, item{text: text})
		}
		if !found {
			break
		}
		rest, unpadded := strings.CutPrefix(rest, "-")
		if rest == "" {
			return errors.New("the format ends in %; write %% for a percent sign")
		}
		letter := rest[0]
		switch n, isNumber := numbers[letter]; {
		case isNumber || strings.IndexByte("aAbBpzZ", letter) >= 0:
			f.items = append(f.items, item{letter: letter, unpadded: unpadded, number: n})
		case letter == '%':
			f.items = append(f.items, item{text: "%"})
		case shorthands[letter] != "":
			if err := f.add(shorthands[letter]); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unknown specifier %%%.1s in the format; the usual ones are %%Y-%%m-%%d %%H:%%M:%%S.%%f%%z", rest)
		}
		format = rest[1:]
	}
	return nil
}

// Append appends t, which must be in UTC.
func (f *Format) Append(dst []byte, t time.Time) []byte {
	for i := range f.items {
		switch it := &f.items[i]; it.letter {
		case 0:
			dst = append(dst, it.text...)
		case 'a':
			dst = append(dst, t.Weekday().String()[:3]...)
		case 'A':
			dst = append(dst, t.Weekday().String()...)
		case 'b':
			dst = append(dst, t.Month().String()[:3]...)
		case 'B':
			dst = append(dst, t.Month().String()...)
		case 'p':
			dst = append(dst, halves[t.Hour()/12]...)
		case 'z':
			dst = append(dst, "+00"...)
		case 'Z':
			dst = append(dst, "UTC"...)
		default:
			var buf [20]byte
			digits := strconv.AppendInt(buf[:0], int64(it.get(t)), 10)
			for n := len(digits); n < it.digits && !it.unpadded; n++ {
				dst = append(dst, '0')
			}
			dst = append(dst, digits...)
		}
	}
	return dst
}
