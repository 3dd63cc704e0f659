package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// Text is a stream as UTF-8, without its compression. The text of a compressed
// stream ends where the stream ends now, even if that may grow.
type Text struct {
	io.Reader
	// Plain says that the text is the stream's own bytes.
	Plain bool

	seeker io.ReadSeeker
	weight int // about what its decoders hold
	pinned bool
	close  func()
}

// NewText returns a Text for what is UTF-8 already.
func NewText(r io.Reader) *Text { return &Text{Reader: r, close: func() {}} }

// OpenText looks at the first bytes of raw to see how it must be read. After
// [ErrLater] there were too few, and raw must be given again from its start.
func OpenText(raw io.Reader, o Options) (_ *Text, err error) {
	t := NewText(raw)
	t.pinned = o.Pinned
	defer func() {
		if err != nil {
			t.Close()
			err = fmt.Errorf("%s: %w", o.Name, err)
		}
	}()
	start, err := t.peek(raw)
	if err != nil {
		return nil, err
	}
	compression := detectCompression(start, o)
	if compression != None {
		if len(start) == 0 {
			return nil, fmt.Errorf("%s: %w: there is none", compression, ErrCutShort)
		}
		d, err := decompress(compression, t.Reader, o.BatchSize)
		if err != nil {
			return nil, err
		}
		t.close, t.weight = d.close, d.weight
		// Damage this early is reported after the records that come before it.
		start, _ = t.peek(d)
	}
	e, err := detectEncoding(start, o.Encoding)
	switch {
	case err != nil:
		return nil, err
	case e != unicode.UTF8:
		t.Reader, t.weight = transcode(t.Reader, e), min(t.weight, Heavy-transcoderWeight)+transcoderWeight
	case compression == None:
		t.Plain = true
		t.seeker, _ = raw.(io.ReadSeeker)
	}
	return t, nil
}

// peek makes t read r, and returns r's first bytes. It stops at a newline,
// which no magic number holds, so that a short first line need not wait.
func (t *Text) peek(r io.Reader) (start []byte, err error) {
	start = make([]byte, 0, 8)
	for err == nil && len(start) < cap(start) && bytes.IndexByte(start, '\n') < 0 {
		var n int
		n, err = r.Read(start[len(start):cap(start)])
		start = start[:len(start)+n]
	}
	p := &peeked{start: start, rest: r}
	t.Reader = p
	if errors.Is(err, ErrLater) {
		if len(start) == cap(start) || bytes.IndexByte(start, '\n') >= 0 {
			err = nil
		}
		return start, err
	}
	if p.err = err; errors.Is(err, io.EOF) {
		err = nil
	}
	return start, err
}

// peeked gives back what peek took: some bytes, and perhaps an error.
type peeked struct {
	start []byte
	err   error
	rest  io.Reader
}

func (r *peeked) Read(p []byte) (int, error) {
	switch {
	case len(r.start) > 0:
		n := copy(p, r.start)
		r.start = r.start[n:]
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.rest.Read(p)
}

// Close frees the decompressor. It does not close the stream.
func (t *Text) Close() { t.close() }
