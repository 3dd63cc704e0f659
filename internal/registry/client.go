// Package registry talks to a schema registry with Confluent's API, and frames
// messages with the ids of its schemas. Its errors carry their kind.
package registry

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/trust"
)

const (
	timeout       = 10 * time.Second
	maxAnswer     = 16 << 20
	maxReferences = 1000
)

// Client is safe for concurrent use.
type Client struct {
	api   *sr.Client
	where string // the addresses, without credentials
}

// New checks config, and makes no request.
func New(config format.Registry) (*Client, error) {
	var addresses []string
	for address := range strings.SplitSeq(config.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(address))
		// The text is not shown, since it may hold a password.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, errors.New("the registry's URL is not like http://HOST:8081 or https://HOST; give credentials as user and password")
		}
		if u.User != nil && config.User == "" {
			config.User = u.User.Username()
			config.Password, _ = u.User.Password()
		}
		u.User = nil
		addresses = append(addresses, u.String())
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: timeout}
	trusted, err := trust.Config(config.CAFile)
	if transport.TLSClientConfig = trusted; err != nil {
		return nil, fmt.Errorf("the registry's ca_file: %w", err)
	}
	options := []sr.ClientOpt{sr.URLs(addresses...), sr.UserAgent("weir"), sr.HTTPClient(&http.Client{Transport: bounded{transport}, Timeout: timeout})}
	switch {
	case config.User != "" && config.Token != "":
		return nil, errors.New("the registry has both a user and a token; remove one")
	case config.User != "":
		options = append(options, sr.BasicAuth(config.User, config.Password))
	case config.Password != "":
		return nil, errors.New("the registry has a password but no user")
	case config.Token != "":
		options = append(options, sr.BearerToken(config.Token))
	}
	api, err := sr.NewClient(options...)
	return &Client{api, strings.Join(addresses, ", ")}, err
}

type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// Kind is the language of a schema.
type Kind = sr.SchemaType

// The kinds that Weir writes.
const (
	Avro = sr.TypeAvro
	JSON = sr.TypeJSON
)

// Schema is a registered schema.
type Schema struct {
	ID   uint32
	Kind Kind
	Text string
	// References are the schemas that it needs, each after those that it needs.
	References []string
}

// The registry's codes for what it does not have. A 404 without one is from a wrong URL.
const noSubject, noVersion, noSchema = 40401, 40402, 40403

func lacks(err error, codes ...int) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	for _, code := range codes {
		if ok && answer.ErrorCode == code {
			return true
		}
	}
	return false
}

var errUnknown = errors.New("has no schema")

func (c *Client) byID(ctx context.Context, id uint32) (Schema, error) {
	found, err := c.api.SchemaByID(ctx, int(id))
	if lacks(err, noSchema) {
		return Schema{}, fmt.Errorf("the registry at %s %w with the id %d; was the message written with another registry?", c.where, errUnknown, id)
	} else if err != nil {
		return Schema{}, c.explain(fmt.Sprintf("get schema %d", id), err)
	}
	return c.complete(ctx, id, found)
}

func (c *Client) complete(ctx context.Context, id uint32, found sr.Schema) (Schema, error) {
	s, seen := Schema{ID: id, Kind: found.Type, Text: found.Schema}, map[sr.SubjectVersion]bool{}
	var follow func([]sr.SchemaReference) error
	follow = func(references []sr.SchemaReference) error {
		for _, r := range references {
			key := sr.SubjectVersion{Subject: r.Subject, Version: r.Version}
			if seen[key] {
				continue
			}
			if seen[key] = true; len(seen) > maxReferences {
				return fault.Mark(fmt.Errorf("schema %d refers to more than %d others", id, maxReferences), fault.Fatal)
			}
			// Old messages still need what has been deleted softly.
			other, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), r.Subject, r.Version)
			if err != nil {
				return c.explain(fmt.Sprintf("get version %d of %q, which schema %d refers to", r.Version, r.Subject, id), err)
			}
			if err := follow(other.References); err != nil {
				return err
			}
			s.References = append(s.References, other.Schema.Schema)
		}
		return nil
	}
	err := follow(found.References)
	return s, err
}

// Latest returns a subject's newest schema, which must be of the given kind. It
// reports false if there is none.
func (c *Client) Latest(ctx context.Context, subject string, kind Kind) (Schema, bool, error) {
	if err := checkSubject(subject); err != nil {
		return Schema{}, false, err
	}
	found, err := c.api.SchemaByVersion(ctx, subject, -1)
	switch {
	case lacks(err, noSubject, noVersion):
		return Schema{}, false, nil
	case err != nil:
		return Schema{}, false, c.explain(fmt.Sprintf("get the latest schema of %q", subject), err)
	case found.Type != kind:
		return Schema{}, false, fault.Mark(fmt.Errorf("the subject %q holds a schema of type %v, not %v; change format or subject", subject, found.Type, kind), fault.Fatal)
	}
	s, err := c.complete(ctx, uint32(found.ID), found.Schema)
	return s, true, err
}

type readOnly struct{}

// ReadOnly marks the context of a format whose output goes nowhere, so that it registers no schema.
func ReadOnly(ctx context.Context) context.Context { return context.WithValue(ctx, readOnly{}, true) }

// Register returns the id of a schema, and adds it to the subject unless it is
// there. So a client that may only read can use one that is.
func (c *Client) Register(ctx context.Context, subject string, kind Kind, text string) (uint32, error) {
	if err := checkSubject(subject); err != nil {
		return 0, err
	}
	s := sr.Schema{Schema: text, Type: kind}
	found, err := c.api.LookupSchema(ctx, subject, s)
	if lacks(err, noSubject, noSchema) && ctx.Value(readOnly{}) != nil {
		return 0, nil
	} else if lacks(err, noSubject, noSchema) {
		found.ID, err = c.api.RegisterSchema(ctx, subject, s, -1, -1)
	}
	if err != nil {
		return 0, c.explain(fmt.Sprintf("register the schema under %q", subject), err)
	}
	return uint32(found.ID), nil
}

func checkSubject(subject string) error {
	if subject == "" || subject == "." || subject == ".." {
		return fault.Mark(fmt.Errorf("%q cannot be a subject; set subject", subject), fault.Fatal)
	}
	return nil
}

func (c *Client) explain(action string, err error) error {
	kind := fault.Fatal
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		if !is[*tls.CertificateVerificationError](err) && !is[*http.MaxBytesError](err) && !is[*json.SyntaxError](err) &&
			!is[*json.UnmarshalTypeError](err) && !errors.Is(err, http.ErrSchemeMismatch) {
			kind = fault.Transient
		}
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		// The answer is not shown, since a proxy may repeat the credentials in it.
		err = fmt.Errorf("%d %s; check its user and password, or token, and their rights", answer.StatusCode, http.StatusText(answer.StatusCode))
	default:
		if answer.StatusCode >= 500 || answer.StatusCode == http.StatusTooManyRequests || answer.StatusCode == http.StatusRequestTimeout {
			kind = fault.Transient
		}
		err = fmt.Errorf("%d %s: %.1000s", answer.StatusCode, http.StatusText(answer.StatusCode), strings.Join(strings.Fields(answer.Error()), " "))
	}
	return fault.Mark(fmt.Errorf("the registry at %s: cannot %s: %w", c.where, action, err), kind)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
