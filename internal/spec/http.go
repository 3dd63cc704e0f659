package spec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/http"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/request"
	"github.com/weir/weir/record"
)

type httpSource struct {
	config.Located
	http.SourceConfig
	formats

	deaf bool
}

func (h *httpSource) Check() error {
	return cmp.Or(checkNotEmpty(h.Node, "token", "path"), h.check(h.Node, "source", "-"), checkWhole(h.connector("")))
}

func (h *httpSource) connector(dir string) recordSource {
	h.Dir = dir
	from := http.Source(h.SourceConfig, h.byName())
	if h.deaf {
		return endsAtOnce{from}
	}
	return from
}

// deafen says whether the sources that are built from now on take no webhooks. A
// rehearsal must not tell a sender that its records are safe.
func (f *File) deafen(deaf bool) {
	for _, s := range named("source", f.Source, f.Sources) {
		if h := s.value.HTTP; h != nil {
			h.deaf = deaf
		}
	}
}

type endsAtOnce struct{ recordSource }

func (s endsAtOnce) Open(ctx context.Context, env connector.SourceEnv) (connector.Reader[record.Record], error) {
	env.UntilEnd = true
	return s.recordSource.Open(ctx, env)
}

type httpSink struct {
	config.Located
	http.SinkConfig
	Body     *expression `yaml:"body" doc:"What to send, as JSON; by default the record."`
	OrderKey key         `yaml:"order_key" doc:"Records with the same key keep their order, and others are sent side by side."`

	url urlTemplate
}

// urlTemplate is a URL, and the expression in each of its holes.
type urlTemplate struct {
	*request.Template
	params []expression
}

func parseURL(node *config.Node, text string) (u urlTemplate, err error) {
	if u.Template, err = request.Parse(text); err != nil {
		return u, node.Errorf("%v", err)
	}
	for _, hole := range u.Holes {
		e := expression{node: node}
		e.Expr, err = expr.Parse(hole.Text)
		if syntax, ok := errors.AsType[*expr.Error](err); ok {
			return u, node.At(hole.Offset+syntax.Offset).Errorf("%s", node.Redact(syntax.Message))
		} else if err != nil {
			return u, err
		}
		u.params = append(u.params, e)
	}
	return u, nil
}

func (h *httpSink) Check() (err error) {
	if h.url, err = parseURL(h.Node.Get("url"), h.URL); err != nil {
		return err
	}
	return checkWhole(h.connector(""))
}

func (h *httpSink) connector(string) recordSink {
	var options []http.Option[record.Record]
	for i, e := range h.url.params {
		options = append(options, http.Param(strings.TrimSpace(h.url.Holes[i].Text), e.value()))
	}
	if h.Body != nil {
		options = append(options, http.Body(h.Body.value()))
	}
	if len(h.OrderKey) > 0 {
		options = append(options, http.OrderKey(h.OrderKey.value()))
	}
	return http.Sink(h.SinkConfig, options...)
}

func (h *httpSink) expressions() []expression {
	all := slices.Concat(h.url.params, h.OrderKey)
	if h.Body != nil {
		all = append(all, *h.Body)
	}
	return all
}
