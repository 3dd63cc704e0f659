package timeformat

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/cast"
)

var readings = []struct{ format, text, want string }{
	{"%d", "5", "1900-01-05T00:00:00Z"},
	{"%y %S.%f", " 69   1.5 ", "1969-01-01T00:00:01.5Z"},
	{"%y%j", "68366", "2068-12-31T00:00:00Z"},
	{"%a %h %-d %I%p", "sun JAN 5 12am", "1900-01-05T00:00:00Z"},
	{"%FT%T.%n%z", "2024-01-02T03:04:05.123456789+01:30", "2024-01-02T01:34:05.123456789Z"},
	{"%c %Z", "2025-10-26 02:30:00 Europe/Berlin", "2025-10-26T01:30:00Z"},
	{"%Y %j", "2023 366", "a date and time that exist"},
	{"%H %p", "13 pm", "a date and time that exist"},
	{"%H", "24", "an hour from 0 to 23"},
	{"%b", "January", "the end"},
	{"%Y-%m", "2024/01", "-"},
}

func TestParse(t *testing.T) {
	for _, c := range readings {
		f, err := Compile(c.format)
		if err != nil {
			t.Fatal(err)
		}
		at, mismatch := f.Parse(c.text)
		got := mismatch.Expected
		if got == "" {
			got = at.Format(time.RFC3339Nano)
		}
		if got != c.want {
			t.Errorf("%q as %s: got %s, want %s", c.text, c.format, got, c.want)
		}
	}
}

// FuzzFormat checks that any time that is read can be written, and read back
// by a format that loses nothing.
func FuzzFormat(f *testing.F) {
	for _, c := range readings {
		f.Add(c.format, c.text)
	}
	whole, err := Compile("%A %B %-d %Y %I:%M:%S.%n %p %z")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, format, text string) {
		compiled, err := Compile(format)
		if err != nil {
			return
		}
		compiled.Append(nil, time.Unix(0, 0).UTC())
		at, mismatch := compiled.Parse(text)
		if compiled.CheckParsable() != nil || mismatch.Expected != "" {
			return
		}
		if back, _ := whole.Parse(string(whole.Append(nil, at))); !back.Equal(at) || !cast.InRange(at.Unix()) {
			t.Fatalf("%s reads back as %s", at, back)
		}
	})
}
