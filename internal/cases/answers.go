package cases

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

// This file is the answers that a case has for its lookups.

type route struct {
	config.Located
	Method      string `yaml:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE" doc:"The request's method; by default any."`
	URL         string `yaml:"url" required:"true" doc:"The request's whole URL, with or without % escapes, and without a user and password."`
	RequestBody *value `yaml:"request_body" doc:"The JSON that the request must have; by default any."`
	reply
	Replies []reply `yaml:"replies" doc:"In place of status, headers and body: a reply for each request in turn. The last one repeats."`
	Calls   *int    `yaml:"calls" min:"0" doc:"How many requests it must have answered at the end; by default any number."`

	calls int
}

type reply struct {
	Status  int               `yaml:"status" min:"200" doc:"By default 200."`
	Headers map[string]string `yaml:"headers" doc:"The reply's headers, such as Retry-After."`
	Body    *value            `yaml:"body" doc:"It is sent as JSON, or text as it is if headers has a Content-Type; by default nothing."`
}

// Check reports what is wrong between r's keys.
func (r *route) Check() error {
	switch {
	case !strings.HasPrefix(r.URL, "http://") && !strings.HasPrefix(r.URL, "https://"):
		return r.Node.Get("url").Errorf("url must start with http:// or https://; a test file has no variables")
	case len(r.Replies) == 0:
		r.Replies = []reply{r.reply}
	case r.Status != 0 || r.Headers != nil || r.Body != nil:
		return r.Node.Get("replies").Errorf("with replies, each has its own status, headers and body; move them there")
	}
	return nil
}

func (r *route) fits(request *http.Request, body []byte) bool {
	unescaped, _ := url.PathUnescape(request.URL.String())
	if r.Method != "" && r.Method != request.Method || r.URL != request.URL.String() && r.URL != unescaped {
		return false
	}
	sent, err := parseJSON(body)
	return r.RequestBody == nil || err == nil && canonical(sent) == canonical(r.RequestBody.Value)
}

func (r *route) hides(later *route) error {
	if r.URL != later.URL || r.Method != "" && r.Method != later.Method ||
		r.RequestBody != nil && (later.RequestBody == nil || canonical(r.RequestBody.Value) != canonical(later.RequestBody.Value)) {
		return nil
	}
	return later.Node.Errorf("the entry at %s answers all that this one would; put this one first, or for one reply after another, write replies", lineOf(r.Node))
}

func (r reply) response(to *http.Request) *http.Response {
	header := http.Header{}
	for name, text := range r.Headers {
		header.Set(name, text)
	}
	var body []byte
	switch label := header.Get("Content-Type"); {
	case r.Body == nil:
	case label != "" && r.Body.Kind() == record.KindText:
		body = []byte(r.Body.Text())
	default:
		body = r.Body.AppendJSON(nil)
		header.Set("Content-Type", cmp.Or(label, "application/json"))
	}
	return &http.Response{
		StatusCode: cmp.Or(r.Status, http.StatusOK), Header: header, Request: to,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

type query struct {
	config.Located
	Step   string  `yaml:"step" doc:"The name of the step that asks; it is needed if there are several."`
	Params []value `yaml:"params" doc:"The values of $1, $2 and so on; by default any."`
	Rows   records `yaml:"rows" required:"true" doc:"What the query gives; [] is no row."`
	Calls  *int    `yaml:"calls" min:"0" doc:"How many queries it must have answered at the end; by default any number."`

	calls int
}

func (q *query) params() record.Value {
	wanted := make([]record.Value, len(q.Params))
	for i, param := range q.Params {
		wanted[i] = param.Value
	}
	return record.List(wanted)
}

func (q *query) fits(step string, params record.Value) bool {
	return (q.Step == "" || q.Step == step) && (q.Node.Get("params") == nil || canonical(params) == canonical(q.params()))
}

func (q *query) hides(later *query) error {
	if !q.fits(later.Step, later.params()) || q.Node.Get("params") != nil && later.Node.Get("params") == nil {
		return nil
	}
	return later.Node.Errorf("the entry at %s answers all that this one would; put this one first, or remove it", lineOf(q.Node))
}

// checkReached refuses an entry that can never answer, since the case would seem to try it.
func checkReached[T any](entries []T, hides func(earlier, later T) error) error {
	for i, later := range entries {
		for _, earlier := range entries[:i] {
			if err := hides(earlier, later); err != nil {
				return err
			}
		}
	}
	return nil
}
