package request

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

// longestURL is what common servers take, in bytes.
const longestURL = 8 << 10

// Template is a URL with holes, each written {TEXT}, in its path and query.
type Template struct {
	Holes []Hole

	base   *url.URL // without a path
	origin string
	end    string // the text after the last hole
}

// Hole is a place for a value.
type Hole struct {
	// Text is what stands between the braces, from Offset of the template on.
	Text   string
	Offset int

	before string
	inPath bool
}

// Parse reads a template. Its errors do not show the text, which may hold a secret.
func Parse(text string) (*Template, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	start := len(text) - len(rest) + strings.IndexAny(rest+"/", "/?#")
	base, err := url.Parse(text[:start])
	switch scheme = strings.ToLower(scheme); {
	case scheme != "http" && scheme != "https":
		return nil, errors.New("url must start with http:// or https://")
	case strings.ContainsAny(text[:start], "{}"):
		return nil, errors.New("url can have {EXPRESSION} only after the host and a /, so that no record chooses the server")
	case err != nil || base.Hostname() == "":
		return nil, errors.New("url has no valid host; in a password, write / ? # @ and % with % escapes")
	}
	t := &Template{base: base, origin: scheme + "://" + base.Host}
	for inPath := true; ; {
		literal, _, more := strings.Cut(text[start:], "{")
		if _, err := url.PathUnescape(literal); err != nil || strings.ContainsAny(literal, "}#") {
			return nil, errors.New("url has a }, # or % that must be written %7D, %23 or %25")
		}
		start, inPath = start+len(literal)+1, inPath && !strings.Contains(literal, "?")
		if !more {
			t.end = escapeLiteral(literal)
			return t, nil
		}
		size := holeSize(text[start:])
		if size < 0 || strings.TrimSpace(text[start:start+size]) == "" {
			return nil, errors.New("url has a { that is empty or not closed; for the character itself, write %7B")
		}
		t.Holes = append(t.Holes, Hole{text[start : start+size], start, escapeLiteral(literal), inPath})
		start += size + 1
	}
}

// holeSize returns the index of the brace that closes an expression, or -1.
func holeSize(text string) int {
	var quote rune
	depth := 0
	for i, c := range text {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

// escapeLiteral escapes what no URL may hold. With any of that, net/url would
// write the path anew, and undo the values' escapes.
func escapeLiteral(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`|", c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// Origin returns the scheme and host, which is all that may be shown: the path of many
// a webhook is its secret.
func (t *Template) Origin() string { return t.origin }

// Append appends the path and query for one record. value gives that of a hole. An
// error is the record's fault.
func (t *Template) Append(dst []byte, value func(hole int) (record.Value, error)) ([]byte, error) {
	start := len(dst)
	for i, hole := range t.Holes {
		v, err := value(i)
		if err != nil {
			return dst[:start], fmt.Errorf("url: value %d: %w", i+1, err)
		}
		at := len(dst) + len(hole.before)
		if dst = v.AppendText(append(dst, hole.before...)); isWord(dst[at:]) {
			continue
		}
		text := string(dst[at:])
		if hole.inPath && leavesPath(text) {
			return dst[:start], fmt.Errorf("url: value %d is null or empty, or has a part that is only dots, so it would lead to another path", i+1)
		}
		dst = append(dst[:at], strings.ReplaceAll(url.QueryEscape(text), "+", "%20")...)
	}
	if dst = append(dst, t.end...); len(dst)-start > longestURL {
		return dst[:start], fmt.Errorf("url: with its values it is longer than %d KiB", longestURL>>10)
	}
	return dst, nil
}

// isWord reports whether text can stand anywhere in a URL as it is, as most ids can.
func isWord(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c-'0' > 9 && (c|0x20)-'a' > 'z'-'a' && c != '-' && c != '_' })
}

// leavesPath goes by what some servers and proxies do: they undo escapes, and drop
// what follows a semicolon, before they resolve dots.
func leavesPath(text string) bool {
	parts := strings.FieldsFunc(text, func(c rune) bool { return c == '/' || c == '\\' })
	return len(parts) == 0 || slices.ContainsFunc(parts, func(part string) bool {
		part, _, _ = strings.Cut(part, ";")
		return part == "." || part == ".."
	})
}

// words returns the template's own parts, any of which may be a secret.
func (t *Template) words() []string {
	literal := t.end
	for _, hole := range t.Holes {
		literal += "/" + hole.before
	}
	password, _ := t.base.User.Password()
	words := strings.FieldsFunc(literal, func(c rune) bool { return strings.ContainsRune("/?&=", c) })
	for _, word := range words {
		plain, _ := url.PathUnescape(word) // Parse has checked the escapes
		words = append(words, plain)
	}
	return append(words, t.base.User.Username(), password)
}
