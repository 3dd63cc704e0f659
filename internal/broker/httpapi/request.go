package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/kafka"
	"github.com/weir/weir/internal/suggest"
)

// request reads parameters. It keeps the first mistake in them for check, which a
// handler calls once it has asked for all that it knows.
type request struct {
	*http.Request
	w     http.ResponseWriter
	query url.Values
	known []string
	err   error
}

func newRequest(w http.ResponseWriter, r *http.Request) *request {
	query, err := url.ParseQuery(r.URL.RawQuery)
	q := &request{Request: r, w: w, query: query}
	if err != nil {
		q.mistake("the query cannot be read: %v", err)
	}
	return q
}

func (r *request) mistake(format string, args ...any) {
	r.err = cmp.Or(r.err, badRequest(format, args...))
}

func (r *request) check() error {
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if !slices.Contains(r.known, name) {
			name = name[:min(len(name), 100)]
			return badRequest("unknown parameter %q%s", name, suggest.Hint(name, r.known))
		}
	}
	return r.err
}

func (r *request) list(name string) []string {
	r.known = append(r.known, name)
	return r.query[name]
}

// text tells a parameter that is empty from one that is not given.
func (r *request) text(name string) (text string, given bool) {
	values := r.list(name)
	if len(values) > 1 {
		r.mistake("%s is given more than once", name)
	}
	return r.query.Get(name), len(values) > 0
}

func (r *request) number(name string, usual, least, most int64) int64 {
	text, _ := r.text(name)
	if text == "" {
		return usual
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		r.mistake("%s must be a whole number from %d to %d", name, least, most)
	}
	return n
}

func (r *request) duration(name string, usual, least, most time.Duration) time.Duration {
	text, _ := r.text(name)
	if text == "" {
		return usual
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < least || d > most {
		r.mistake("%s must be a duration from %v to %v, with a unit, as in 5s or 500ms", name, least, most)
	}
	return d
}

// spacedZone finds a time zone whose + was not escaped, and so came as a space.
var spacedZone = regexp.MustCompile(`(:[\d.]+) (\d\d:\d\d)$`)

func (r *request) position(name string) kafka.Position {
	text, _ := r.text(name)
	position, err := kafka.ParsePosition(cmp.Or(spacedZone.ReplaceAllString(text, "$1+$2"), "earliest"), time.Now())
	if err != nil {
		r.mistake("%s: %v", name, err)
	}
	return position
}
