package http

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/stream"
)

// requestCost is about what a request holds besides its body: a goroutine and buffers.
const requestCost = 16 << 10

// hook answers a source's requests.
type hook[T any] struct {
	*source[T]
	recordSize int
	inbox      *inbox[T]
	origins    http.CrossOriginProtection
}

// answer is a status and its body.
type answer struct {
	status   int
	Records  *int     `json:"records,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
}

func refusal(status int, message string) *answer { return &answer{status: status, Error: message} }

var (
	full     = refusal(http.StatusTooManyRequests, "the pipeline is behind; send this again")
	stopping = refusal(http.StatusServiceUnavailable, "the pipeline is stopping; send this again")
)

func (h *hook[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := h.admit(r)
	if a == nil {
		a = h.deliver(w, r)
	}
	switch a.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header()["Www-Authenticate"] = []string{"Bearer", `Basic realm="weir"`}
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "POST, PUT")
	}
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout)) // the client may have left
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a)
}

// admit returns the refusal that the request's head earns, if any.
func (h *hook[T]) admit(r *http.Request) *answer {
	switch c := h.config; {
	case c.Token != "" && !hasToken(r, c.Token):
		return refusal(http.StatusUnauthorized, "send the token, as in Authorization: Bearer TOKEN")
	case c.Path != "" && !sameSecret(r.URL.Path, c.Path):
		return refusal(http.StatusNotFound, "nothing takes records at this path")
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		return refusal(http.StatusMethodNotAllowed, "send records with POST")
	case c.Token == "" && h.origins.Check(r) != nil:
		return refusal(http.StatusForbidden, "another site's pages may not send records")
	case r.ContentLength > h.maxBody():
		return h.tooLarge()
	case h.inbox.isDraining():
		return stopping
	}
	return nil
}

func hasToken(r *http.Request, token string) bool {
	if _, password, ok := r.BasicAuth(); ok {
		return sameSecret(password, token)
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && sameSecret(strings.TrimSpace(given), token)
}

func sameSecret(a, b string) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}

func (h *hook[T]) maxBody() int64 { return cmp.Or(h.config.MaxBody, defaultMaxBody) }

func (h *hook[T]) tooLarge() *answer {
	return refusal(http.StatusRequestEntityTooLarge, "the body is larger than max_body ("+humanize.IBytes(uint64(h.maxBody()))+"); send it in parts")
}

// deliver hands a body to the pipeline, and waits until it is safe.
func (h *hook[T]) deliver(w http.ResponseWriter, r *http.Request) *answer {
	d, queued := &delivery[T]{message: h.message(r), safe: make(chan struct{})}, false
	defer func() {
		if !queued {
			h.inbox.release(d)
		}
	}()
	body, refused := h.read(w, r, d)
	if refused == nil {
		refused = h.decode(body, d)
	}
	taken := &answer{status: http.StatusOK, Records: &d.records, Warnings: d.warnings}
	if refused != nil || d.records == 0 {
		return cmp.Or(refused, taken)
	}
	if queued = h.inbox.put(d); !queued {
		return stopping
	}
	select {
	case <-d.safe:
	case <-h.inbox.closed:
	}
	select {
	case <-d.safe:
		return taken
	default:
		return stopping
	}
}

func (h *hook[T]) message(r *http.Request) *connector.Message {
	m := &connector.Message{Timestamp: time.Now().UTC()}
	for _, name := range h.config.Headers {
		for _, value := range r.Header.Values(name) {
			m.Headers = append(m.Headers, connector.Header{Name: name, Value: []byte(value)})
		}
	}
	return m
}

// read returns the body as UTF-8. It takes memory as the bytes come, and not for what
// the request says that it will send.
func (h *hook[T]) read(w http.ResponseWriter, r *http.Request, d *delivery[T]) (body []byte, refused *answer) {
	options := stream.Options{Name: "the body", Encoding: h.config.Encoding}
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
		options.Compression = stream.None
	case "gzip", "x-gzip":
		options.Compression = stream.Gzip
	default:
		return nil, refusal(http.StatusUnsupportedMediaType, "Content-Encoding must be gzip, or left out")
	}
	if !h.inbox.reserve(d, requestCost) {
		return nil, full
	}
	text, err := stream.OpenText(http.MaxBytesReader(w, r.Body, h.maxBody()), options)
	if err == nil {
		defer text.Close()
	}
	for err == nil && int64(len(body)) <= h.maxBody() {
		if len(body) == cap(body) {
			size := min(max(2*int64(len(body)), 32<<10), h.maxBody()+1)
			if int64(len(body)) <= r.ContentLength && text.Plain {
				size = min(size, r.ContentLength+1)
			}
			if !h.inbox.reserve(d, size-int64(len(body))) {
				return nil, full
			}
			body = append(make([]byte, 0, size), body...)
		}
		var n int
		n, err = text.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	switch {
	case int64(len(body)) > h.maxBody() || errors.As(err, new(*http.MaxBytesError)):
		return nil, h.tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refusal(http.StatusRequestTimeout, fmt.Sprintf("the body did not come within %v", readTimeout))
	case !fault.IsEnd(err) && options.Compression == stream.Gzip:
		return nil, refusal(http.StatusBadRequest, "the body is not whole gzip data of text")
	case !fault.IsEnd(err):
		return nil, refusal(http.StatusBadRequest, err.Error())
	case bytes.HasPrefix(body, []byte("\x1f\x8b")):
		return nil, refusal(http.StatusBadRequest, "the body is gzip data; add Content-Encoding: gzip")
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// decode tries every record, and leaves d the decoders that will yield them again.
func (h *hook[T]) decode(body []byte, d *delivery[T]) *answer {
	refuse := func(status, offset int, err error) *answer {
		return refusal(status, fmt.Sprintf("line %d: %v; no record of this body was taken", 1+bytes.Count(body[:offset], []byte{'\n'}), err))
	}
	splitter, err := stream.NewSplitter(h.format, "", "")
	if err != nil {
		return refusal(http.StatusInternalServerError, err.Error())
	}
	for offset := 0; ; {
		start, end, err := splitter.Split(body[offset:], format.End)
		d.warnings = append(d.warnings, stream.Warnings(splitter)...)
		if start < end {
			chunk := body[offset+start : offset+end]
			if at, status, err := h.try(splitter.Decode(chunk), d); err != nil {
				return refuse(status, offset+start+at, err)
			}
			d.decoders = append(d.decoders, splitter.Decode(chunk))
		}
		switch {
		case err != nil:
			return refuse(http.StatusBadRequest, offset+end, err)
		case offset == len(body):
			return nil
		case end == 0:
			return refuse(http.StatusBadRequest, offset, io.ErrUnexpectedEOF)
		}
		offset += end
	}
}

// try counts a chunk's records, or says where in it the first bad one starts.
func (h *hook[T]) try(decoder format.Decoder[T], d *delivery[T]) (offset, status int, err error) {
	defer decoder.Close()
	for ; ; d.records++ {
		_, err := decoder.Next()
		if fault.IsEnd(err) {
			return 0, 0, nil
		}
		switch start, end := decoder.Span(); {
		case end-start > h.recordSize:
			return start, http.StatusRequestEntityTooLarge, fmt.Errorf("the record is longer than limits.record_size (%s)", humanize.IBytes(uint64(h.recordSize)))
		case err != nil:
			return start, http.StatusBadRequest, err
		}
	}
}
