// Package http takes records from webhooks, and sends records as requests.
//
// [Source] answers a request only once its records are safe. [Sink] sends each record,
// or each batch of them, at least once.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/request"
	"github.com/weir/weir/record"
)

// Requests is what a [Sink] has in common with the http step of pipeline files.
type Requests struct {
	// URL may have {NAME} in its path and query, for each [Param].
	URL string `yaml:"url" required:"true" doc:"Where requests go; {EXPRESSION} in the path or query is filled in from each record."`
	// Headers go with every request.
	Headers map[string]string `yaml:"headers" doc:"Headers for every request, as literal text."`
	// Timeout bounds each attempt: by default 30 s.
	Timeout time.Duration `yaml:"timeout" min:"1ms" doc:"How long one attempt may take; by default 30s."`
	// Rate is the most requests in a second; 0 is no limit.
	Rate float64 `yaml:"rate" doc:"The most requests to make, such as 100/s or 500/m; by default there is no limit."`
	// Retries is how often a request is tried again before its records are bad ones.
	// By default that goes on without end.
	Retries *int `yaml:"retries" min:"0" doc:"How often to try a request again before its records are bad; by default without end."`
}

// SinkConfig says what requests a [Sink] makes.
type SinkConfig struct {
	Requests
	// Method is by default POST.
	Method string `yaml:"method" enum:"POST,PUT,PATCH,DELETE,GET" doc:"The requests' method; by default POST."`
	// Concurrency is how many requests are under way at once: by default 1, which keeps
	// the records' order, or with an [OrderKey] 16.
	Concurrency int `yaml:"concurrency" min:"1" doc:"How many requests are under way at once; by default 1, or 16 with order_key."`
	// Batch, if set, is the most records in a request, whose body is then a JSON array.
	Batch int `yaml:"batch" min:"1" doc:"The most records in a request; by default each has its own."`
	// Format is "json", the default, or "ndjson" for a record on each line.
	Format string `yaml:"format" enum:"json,ndjson" doc:"With json, the default, a batch is an array; with ndjson each record is a line."`
}

const (
	mostConcurrency = 1024
	// largestBatch is how many bytes the body of several records may have.
	largestBatch = 1 << 20
)

// Check reports what is wrong with c, without reaching the server.
func (c SinkConfig) Check() error {
	_, err := c.options()
	return err
}

func (c SinkConfig) options() (o request.Options, err error) {
	o = request.Options{
		Method: cmp.Or(c.Method, http.MethodPost), Headers: c.Headers, Timeout: c.Timeout, Rate: c.Rate, Retries: c.Retries,
		ContentType: map[string]string{"": "application/json", "json": "application/json", "ndjson": "application/x-ndjson"}[c.Format],
	}
	switch o.URL, err = request.Parse(c.URL); {
	case err != nil:
		return o, err
	case !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet}, o.Method):
		return o, fmt.Errorf("method must be POST, PUT, PATCH, DELETE or GET, not %q", o.Method)
	case o.ContentType == "":
		return o, fmt.Errorf("format must be json or ndjson, not %q", c.Format)
	case c.Batch < 0 || c.Concurrency < 0 || c.Concurrency > mostConcurrency:
		return o, fmt.Errorf("batch cannot be negative, and concurrency must be from 1 to %d", mostConcurrency)
	}
	return o, o.Check()
}

// Option computes a part of each record's request.
type Option[T any] func(*sink[T])

// Param gives the value for {name} in the URL. It is escaped for its place.
func Param[T any](name string, value connector.Derive[T, record.Value]) Option[T] {
	return func(s *sink[T]) { s.params[name] = value }
}

// Body gives what is sent, as JSON, in place of the record.
func Body[T any](value connector.Derive[T, record.Value]) Option[T] {
	return func(s *sink[T]) { s.body = value }
}

// OrderKey keeps the order of the records that have the same key, while others are
// sent side by side.
func OrderKey[T any](key connector.Derive[T, record.Value]) Option[T] {
	return func(s *sink[T]) { s.key = key }
}

// Sink sends records as JSON, by the rules of [encoding/json]. With GET and DELETE a
// request has no body unless [Body] gives one.
func Sink[T any](config SinkConfig, options ...Option[T]) connector.Sink[T] {
	s := &sink[T]{config: config, params: map[string]connector.Derive[T, record.Value]{}}
	for _, apply := range options {
		apply(s)
	}
	s.options, s.invalid = config.options()
	if s.options.Connections = cmp.Or(config.Concurrency, 1); s.key != nil {
		s.options.Connections = cmp.Or(config.Concurrency, 16)
	}
	return s
}

type sink[T any] struct {
	config    SinkConfig
	options   request.Options
	invalid   error
	params    map[string]connector.Derive[T, record.Value]
	body, key connector.Derive[T, record.Value]
}

func (s *sink[T]) hasBody() bool {
	return s.body != nil || s.options.Method != http.MethodGet && s.options.Method != http.MethodDelete
}

// Check reports what is wrong with the sink as a whole.
func (s *sink[T]) Check() error {
	if s.invalid != nil {
		return s.invalid
	}
	for _, hole := range s.options.URL.Holes {
		if s.params[strings.TrimSpace(hole.Text)] == nil {
			return fmt.Errorf("url has {%s}, but no Param of that name is given", hole.Text)
		}
	}
	if s.config.Batch > 0 && !s.hasBody() {
		return errors.New("batch needs a body, and " + s.options.Method + " has none unless body is set")
	}
	return nil
}

func (s *sink[T]) Info() connector.SinkInfo {
	if s.options.URL == nil {
		return connector.SinkInfo{Description: "HTTP requests"}
	}
	return connector.SinkInfo{Description: s.options.Method + " to " + s.options.URL.Origin()}
}

func (s *sink[T]) Rehearse(ctx context.Context, _ connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) ([]string, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	b := newBuffer(ctx, s, nil)
	for i, sample := range samples {
		if err := b.Add(sample.Value, sample); err != nil && !errors.Is(err, connector.ErrSkip) {
			reject(i, err)
		}
	}
	return []string{"no request was sent, so whether the server takes them is not known"}, nil
}

func (s *sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	return writer[T]{s, newSender(ctx, s.config, s.options, s.key != nil, s.hasBody(), env.Host)}, nil
}

type writer[T any] struct {
	sink *sink[T]
	*sender
}

func (w writer[T]) NewBuffer() connector.Buffer[T] { return newBuffer(w.ctx, w.sink, w.sender) }
