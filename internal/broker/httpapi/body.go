package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/kafka"
)

// meteredBody counts what has come of a body towards the total of all bodies.
type meteredBody struct {
	io.Reader
	total *atomic.Int64
	n     int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.n += int64(n); b.total.Add(int64(n)) > mostPostedBytes {
		return n, busy("more than %d MiB of posts are waiting to be written; try again", mostPostedBytes>>20)
	}
	return n, err
}

// readBody counts the body in s.posted until release is called, also after an error.
func (s *Server) readBody(ctx context.Context, r *request) (body []byte, release func(), err error) {
	metered := &meteredBody{Reader: http.MaxBytesReader(r.w, r.Body, mostBodyBytes), total: &s.posted}
	release = func() { s.posted.Add(-metered.n) }
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return nil, release, refuse(http.StatusUnsupportedMediaType, "unsupported_encoding", "send the body uncompressed")
	}
	if r.ContentLength <= mostBodyBytes {
		control := http.NewResponseController(r.w)
		_ = control.SetReadDeadline(time.Now().Add(patience)) // not every connection has one
		stop := context.AfterFunc(ctx, func() { _ = control.SetReadDeadline(time.Now()) })
		body, err = io.ReadAll(metered)
		if stop() && err == nil {
			_ = control.SetReadDeadline(time.Time{})
		}
	}
	switch {
	case r.ContentLength > mostBodyBytes, errors.As(err, new(*http.MaxBytesError)):
		err = tooLarge("the body is over %d MiB; send it in parts", mostBodyBytes>>20)
	case err != nil && ctx.Err() == nil && !errors.As(err, new(problem)):
		err = badRequest("the body did not arrive whole: %v", err)
	}
	return body, release, err
}

// splitValues returns the JSON values of a body, each on one line. In the body a
// value may span lines, but may not share one.
func splitValues(body []byte) ([][]byte, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	lineAt := func(offset int) int { return 1 + bytes.Count(body[:offset], []byte("\n")) }
	var values [][]byte
	decoder := json.NewDecoder(bytes.NewReader(body))
	for end := 0; ; {
		start := len(body) - len(bytes.TrimLeft(body[end:], " \t\r\n"))
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF) && end == 0:
			return nil, badRequest("the body is empty; send one JSON value, or one on each line")
		case errors.Is(err, io.EOF):
			return values, nil
		case err != nil:
			return nil, badRequest("line %d: the value that starts here is not JSON: %v; nothing was written", lineAt(start), err)
		case !utf8.Valid(value):
			return nil, badRequest("line %d: the value that starts here is not UTF-8; nothing was written", lineAt(start))
		case end > 0 && !bytes.ContainsAny(body[end:start], "\r\n"):
			return nil, badRequest("line %d has more than one value (curl -d drops line breaks; use --data-binary); nothing was written", lineAt(start))
		case len(values) == mostRecords:
			return nil, tooLarge("the body has more than %d records; send it in parts", mostRecords)
		}
		values, end = append(values, kafka.OneLine(value)), start+len(value)
	}
}
