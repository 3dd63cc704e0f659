package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/suggest"
)

const (
	byteOrderMark = "\ufeff"
	replacement   = "\ufffd"
)

// The decoders keep the mark, so that the chunker drops it in one place.
var marks = []struct {
	bytes    string
	encoding encoding.Encoding
}{
	{byteOrderMark, unicode.UTF8},
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// CheckEncoding refuses a value that the encoding key cannot have.
func CheckEncoding(key string) error {
	if key == "" {
		return nil
	}
	_, err := namedEncoding(key)
	return err
}

func namedEncoding(key string) (encoding.Encoding, error) {
	for _, label := range []string{key, strings.ReplaceAll(key, "-", "")} {
		// Labels of encodings that browsers ban lead to one that decodes nothing.
		if e, err := htmlindex.Get(label); err == nil && e != encoding.Replacement {
			return e, nil
		}
	}
	common := []string{"utf-8", "utf-16le", "utf-16be", "windows-1252", "iso-8859-1", "shift_jis", "gbk"}
	return nil, fmt.Errorf("unknown encoding %q (the usual ones are %s)%s",
		key, strings.Join(common, ", "), suggest.Hint(key, common))
}

// detectEncoding trusts a byte order mark over the key, which may be meant for
// other files of the same source.
func detectEncoding(start []byte, key string) (encoding.Encoding, error) {
	for _, mark := range marks {
		if bytes.HasPrefix(start, []byte(mark.bytes)) {
			return mark.encoding, nil
		}
	}
	const unmarked = "this looks like UTF-16 without a byte order mark; set encoding: %s"
	switch {
	case key != "":
		return namedEncoding(key)
	case len(start) < 4:
	case start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
		return nil, fmt.Errorf(unmarked, "utf-16le")
	case start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		return nil, fmt.Errorf(unmarked, "utf-16be")
	}
	return unicode.UTF8, nil
}

// transcoder is a [transform.Reader] that can go on after [ErrLater].
type transcoder struct {
	raw     io.Reader
	decoder transform.Transformer
	in, out []byte // read but not decoded; decoded but not handed on
	space   []byte // what out is cut from
	err     error  // from raw, to be returned once in is used up
	// strict says that the encoding has no U+FFFD, so that one stands for bytes
	// that it lacks. Those become invalid UTF-8, which makes a bad record.
	strict bool
}

const transcoderWeight = 40 << 10

func transcode(raw io.Reader, e encoding.Encoding) *transcoder {
	const size = transcoderWeight / 5
	_, err := e.NewEncoder().String(replacement)
	return &transcoder{raw: raw, decoder: e.NewDecoder(), in: make([]byte, 0, size), space: make([]byte, 4*size), strict: err != nil}
}

func (t *transcoder) Read(p []byte) (int, error) {
	for len(t.out) == 0 {
		if t.err == nil {
			var n int
			n, t.err = t.raw.Read(t.in[len(t.in):cap(t.in)])
			t.in = t.in[:len(t.in)+n]
		}
		made, used, err := t.decoder.Transform(t.space, t.in, errors.Is(t.err, io.EOF))
		if err != nil && !errors.Is(err, transform.ErrShortSrc) && !errors.Is(err, transform.ErrShortDst) {
			return 0, err
		}
		t.in, t.out = t.in[:copy(t.in, t.in[used:])], t.space[:made]
		if t.strict && bytes.Contains(t.out, []byte(replacement)) {
			t.out = bytes.ReplaceAll(t.out, []byte(replacement), []byte{0xff})
		}
		if made == 0 && t.err != nil {
			err, t.err = t.err, nil
			return 0, err
		}
	}
	n := copy(p, t.out)
	t.out = t.out[n:]
	return n, nil
}
