package request

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// reader is the memory for reading one answer.
type reader struct {
	text   bytes.Buffer
	parser record.Parser
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// readAnswer returns a response's body as a value that borrows nothing.
func (c *Client) readAnswer(response *http.Response) (record.Value, error) {
	r := readers.Get().(*reader)
	defer func() {
		if r.text.Cap() <= 1<<20 {
			readers.Put(r)
		}
	}()
	if err := r.fill(response, c.o.LargestAnswer); err != nil {
		return record.Value{}, err
	}
	v, err := r.value(response, c.quote)
	return v.Clone(), err
}

func (r *reader) fill(response *http.Response, limit int64) (err error) {
	if r.text.Reset(); response.Body == http.NoBody || response.Request.Method == http.MethodHead {
		return nil
	}
	switch encoding := encodingOf(response); encoding {
	case "br", "zstd", "deflate", "compress":
		return connector.Fatal(fmt.Errorf("the answer is compressed with %s, and only gzip can be read; remove Accept-Encoding from headers", encoding))
	}
	var cut bool
	if response.ContentLength <= limit {
		cut, err = readBody(&r.text, response, limit+1)
	}
	switch {
	case max(response.ContentLength, int64(r.text.Len())) > limit:
		return connector.BadRecord(fmt.Errorf("the answer is larger than %s; raise max_response", humanize.IBytes(uint64(limit))))
	case err == nil:
		return nil
	case cut:
		return connector.Transient(fmt.Errorf("the answer was cut short: %w", err))
	}
	return connector.BadRecord(fmt.Errorf("the answer does not decompress: %w", err))
}

func encodingOf(response *http.Response) string {
	return strings.ToLower(response.Header.Get("Content-Encoding"))
}

// readBody reads up to limit bytes, counted after gzip. With an error, cut says that not all of
// the body came; otherwise it is broken as the server sent it.
func readBody(to *bytes.Buffer, response *http.Response, limit int64) (cut bool, err error) {
	sent := &wire{Reader: response.Body}
	var body io.Reader = sent
	if encoding := encodingOf(response); encoding == "gzip" || encoding == "x-gzip" {
		body, err = gzip.NewReader(sent)
	}
	if err == nil {
		_, err = to.ReadFrom(io.LimitReader(body, limit))
	} else if errors.Is(err, io.EOF) && !sent.failed { // it is empty
		return false, nil
	}
	return sent.failed || isUnframed(response) && errors.Is(err, io.ErrUnexpectedEOF), err
}

// wire is a body that remembers whether reading it has failed.
type wire struct {
	io.Reader
	failed bool
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.failed = w.failed || err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// isUnframed reports whether a response has neither a length nor chunks, so that a lost
// connection looks like its end.
func isUnframed(response *http.Response) bool {
	return response.Close && response.ContentLength < 0 && len(response.TransferEncoding) == 0
}

// value takes a list or object for JSON whatever its label, since many servers give none.
func (r *reader) value(response *http.Response, quote func([]byte) string) (record.Value, error) {
	whole := bytes.TrimPrefix(r.text.Bytes(), []byte("\ufeff"))
	text := bytes.TrimLeft(whole, " \t\r\n")
	if len(text) == 0 {
		return record.Value{}, nil
	}
	if labelled := isJSON(response.Header.Get("Content-Type")); labelled || text[0] == '{' || text[0] == '[' {
		v, n, err := r.parser.Parse(whole)
		switch {
		case err == nil && n == len(whole):
			return v, nil
		case !labelled:
		case isUnframed(response) && encodingOf(response) == "" && endsEarly(whole):
			return record.Value{}, connector.Transient(errors.New("the answer was cut short within its JSON"))
		default: // the parser's error may quote a part of a secret
			return record.Value{}, connector.BadRecord(fmt.Errorf("the answer is labelled as JSON, but goes wrong at byte %d%s", n+1, quote(whole)))
		}
	}
	if utf8.Valid(whole) {
		return record.BorrowText(whole), nil
	}
	return record.Bytes(r.text.Bytes()), nil
}

// endsEarly reports whether text is the start of a JSON value.
func endsEarly(text []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

func isJSON(contentType string) bool {
	name, _, _ := strings.Cut(contentType, ";")
	name = strings.ToLower(strings.TrimSpace(name))
	return strings.HasSuffix(name, "/json") || strings.HasSuffix(name, "+json")
}
