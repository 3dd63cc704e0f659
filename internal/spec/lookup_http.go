package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/http"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/request"
	"github.com/weir/weir/record"
)

type httpStep struct {
	http.Requests
	Method      string      `yaml:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE" doc:"The requests' method; by default GET, or POST with a body."`
	Body        *expression `yaml:"body" doc:"What to send, as JSON; by default nothing."`
	Concurrency int         `yaml:"concurrency" min:"1" doc:"How many requests are under way at once; by default 64, and at most 16384."`
	MaxResponse int64       `yaml:"max_response" unit:"bytes" min:"1" doc:"The most bytes in an answer, once it is decompressed; by default 4MiB, and at most 1GiB."`
	lookup

	url urlTemplate
}

func (h *httpStep) Check() (err error) {
	const mostConcurrency = 16384
	switch h.url, err = parseURL(h.Node.Get("url"), h.URL); {
	case err != nil:
		return err
	case h.Concurrency > mostConcurrency:
		return h.Node.Get("concurrency").Errorf("concurrency can be at most %d", mostConcurrency)
	case h.MaxResponse > 1<<30:
		return h.Node.Get("max_response").Errorf("max_response can be at most 1GiB")
	case h.Method == "HEAD" && h.Into != nil:
		return h.Node.Get("into").Errorf("the answer to HEAD is empty; remove into, or use GET")
	}
	return cmp.Or(h.check(), h.options().Check())
}

func (h *httpStep) options() request.Options {
	o := request.Options{
		URL: h.url.Template, Method: cmp.Or(h.Method, "GET"), Headers: h.Headers, ContentType: "application/json",
		Timeout: h.Timeout, Rate: h.Rate, Connections: cmp.Or(h.Concurrency, 64),
	}
	if h.Body != nil {
		o.Method = cmp.Or(h.Method, "POST")
	}
	if h.Into != nil {
		o.LargestAnswer = cmp.Or(h.MaxResponse, 4<<20)
	}
	return o
}

func (h *httpStep) description() string {
	o := h.options()
	return h.outline(o.Method+" "+o.URL.Origin(), o.Connections)
}

func (h *httpStep) within(trial *lookupTrial) stepBody {
	tried := *h
	tried.trial = trial
	return &tried
}

// parts returns the expressions of a request: those of its URL, and then its body.
func (h *httpStep) parts() []expression {
	if h.Body == nil {
		return h.url.params
	}
	return append(slices.Clip(h.url.params), *h.Body)
}

func (h *httpStep) expressions() []expression { return slices.Concat(h.parts(), h.OrderKey) }

func (h *httpStep) add(in stream, redact redactor, opts ...weir.Option) stream {
	o := h.options()
	if h.stand != nil {
		o.Transport = h.stand.HTTP
	}
	client, pool := request.New(o), evaluators(h.parts())
	s := service{concurrency: o.Connections, retries: h.Retries, rate: o.Rate}
	if o.Method != "GET" && o.Method != "HEAD" {
		s.unsafe = "a " + o.Method
	}
	s.start = func(context.Context) (func(), error) { return client.Close, nil }
	s.question = func(r record.Record, c *recordCall) (question, error) {
		parts := pool.Get().(*[]*expr.Evaluator)
		defer pool.Put(parts)
		text, err := h.url.Append(make([]byte, 0, 64), func(hole int) (record.Value, error) { return (*parts)[hole].Eval(r, c) })
		if err != nil {
			return question{}, err
		}
		path := string(text)
		q, body := question{key: path}, []byte(nil)
		if h.Body != nil {
			v, err := (*parts)[len(h.url.params)].Eval(r, c)
			if err != nil {
				return question{}, fmt.Errorf("body: %w", err)
			}
			if body = v.AppendJSON(nil); h.Cache > 0 {
				q.key += " " + string(body) // a path has no space
			}
		}
		q.ask = func(ctx context.Context) (record.Value, error) {
			answer, err := client.Fetch(ctx, path, body, weir.IdempotencyKey(c.Context()))
			if _, missing := errors.AsType[request.NotFoundError](err); missing {
				return h.notFound(err)
			}
			return answer, err
		}
		return q, nil
	}
	return h.addFor(s, in, redact, opts)
}
