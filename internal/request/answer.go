package request

import (
	"bytes"
	"compress/flate"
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
	var body io.Reader = response.Body
	// The transport decompresses only what it has asked for itself.
	switch encoding := strings.ToLower(response.Header.Get("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(body)
	case "br", "zstd", "deflate", "compress":
		return connector.Fatal(fmt.Errorf("the answer is compressed with %s, and only gzip can be read; remove Accept-Encoding from headers", encoding))
	}
	if err == nil && response.ContentLength <= limit {
		_, err = r.text.ReadFrom(io.LimitReader(body, limit+1))
	}
	switch {
	case max(response.ContentLength, int64(r.text.Len())) > limit:
		return connector.BadRecord(fmt.Errorf("the answer is larger than %s; raise max_response", humanize.IBytes(uint64(limit))))
	case err == nil:
		return nil
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum), errors.As(err, new(flate.CorruptInputError)):
		return connector.BadRecord(fmt.Errorf("the answer does not decompress: %w", err))
	}
	return connector.Transient(fmt.Errorf("the answer was cut short: %w", err))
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
		// Without a length or chunks, a lost connection looks like the end.
		unframed := response.Close && response.ContentLength < 0 && len(response.TransferEncoding) == 0 && !response.Uncompressed
		switch {
		case err == nil && n == len(whole):
			return v, nil
		case !labelled:
		case unframed && endsEarly(whole):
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
