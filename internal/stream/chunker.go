package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
)

const (
	defaultBatchSize  = 256 << 10
	defaultRecordSize = 16 << 20
	// lookahead is what a splitter may ask for whatever the size of its records.
	lookahead = 1 << 20
	// framing allows for what stands between two records.
	framing = 4 << 10
)

// Chunker cuts a [Text] into batches. Where a batch ends depends only on the
// text and on where the batch began, unless the text runs dry in between.
type Chunker[T any] struct {
	o        Options
	text     *Text
	format   format.Format[T]
	splitter format.Splitter[T]

	at   Cursor
	tail Tail
	// unfinished holds the bytes of at.Unfinished, after a Tail of their own.
	unfinished []byte

	buffer *buffer // what data lies in, if that is pooled
	data   []byte  // read, and not yet passed by at
	window int     // how much of data the splitter gets to see
	strict bool    // see Resize
	ended  error   // why text has no more to give, for good
	failed error   // what Next returns from now on
}

// NewChunker reads a new Text from at, which it checks as [Text.Verify] does.
func NewChunker[T any](text *Text, f format.Format[T], at Cursor, o Options) (*Chunker[T], error) {
	o.BatchSize = max(cmp.Or(o.BatchSize, defaultBatchSize), len(byteOrderMark))
	o.RecordSize = min(cmp.Or(o.RecordSize, defaultRecordSize), 1<<30)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	c := &Chunker[T]{o: o, text: text, format: f, at: at, window: o.BatchSize}
	last, err := text.reach(at)
	if err == nil {
		c.splitter, err = NewSplitter(f, o.FormatName, at.State)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Name, err)
	}
	c.tail.Add(last)
	if at.Unfinished != nil {
		c.unfinished = last
	}
	return c, nil
}

// Cursor returns the place after all that Next has returned.
func (c *Chunker[T]) Cursor() Cursor { return c.at }

// Next returns a batch that moves the cursor and may have no records; the
// caller adds its Position and Lag. Without one it returns [ErrLater], [io.EOF]
// or an error that names the stream and the line. With full set, a text that
// has run dry gives ErrLater instead of a short batch.
func (c *Chunker[T]) Next(full bool) (connector.Batch[T], error) {
	head := 0 // bytes before the first record, which go with its batch
	for c.failed == nil {
		data, rest := c.fill()
		if full && rest == format.Later && c.ended == nil {
			return connector.Batch[T]{}, ErrLater
		}
		from := c.at.Offset
		var records connector.Records[T]
		switch {
		case from == 0 && bytes.HasPrefix(data, []byte(byteOrderMark)):
			c.pass(len(byteOrderMark))
			if c.at.Column = 0; c.strict { // a batch without records would pass for the probe
				head += len(byteOrderMark)
				continue
			}
		case c.at.Unfinished != nil && len(data) > 0:
			if string(data) == "\r" && rest == format.Later {
				break
			}
			c.finishRecord(data)
			continue
		case c.at.Skipping && len(data) > 0:
			c.skipLine(data)
		case len(data) > 0 || rest == format.End:
			start, end, err := c.splitter.Split(data, rest)
			for _, warning := range Warnings(c.splitter) {
				c.o.Log.Warn(c.o.Name + ": " + warning)
			}
			if err == nil && c.narrow(start, end) {
				head += start
				continue
			}
			records = c.cut(data, rest, start, end, err)
		}
		switch widest := max(c.o.RecordSize, lookahead) + framing; {
		case c.at.Offset > from, c.failed != nil:
		case rest == format.More && c.window < widest:
			c.window = min(2*c.window, widest)
			continue
		case rest == format.More:
			records = c.refuse(data)
		case c.ended != nil:
			c.fail(c.ended)
		default:
			c.shrink()
			return connector.Batch[T]{}, ErrLater
		}
		if c.at.Offset > from {
			c.window = c.o.BatchSize
			return connector.Batch[T]{Records: records, Size: head + int(c.at.Offset-from)}, nil
		}
	}
	c.shrink()
	return connector.Batch[T]{}, c.failed
}

// fill reads until the window is full, and returns what it shows.
func (c *Chunker[T]) fill() ([]byte, format.Rest) {
	if len(c.data) < c.window && cap(c.data) < c.window && c.ended == nil {
		old := c.buffer
		c.buffer = newBuffer(c.window)
		c.data = append(c.buffer.bytes[:0], c.data...)
		old.free()
	}
	for len(c.data) < c.window && c.ended == nil {
		n, err := c.text.Read(c.data[len(c.data):c.window])
		c.data = c.data[:len(c.data)+n]
		if errors.Is(err, ErrLater) {
			break
		}
		c.ended = err
	}
	switch {
	case len(c.data) >= c.window:
		return c.data[:c.window], format.More
	case errors.Is(c.ended, io.EOF):
		return c.data, format.End
	}
	return c.data, format.Later
}

// shrink gives up the buffer, so that a lane that waits holds next to nothing.
func (c *Chunker[T]) shrink() {
	if c.buffer != nil && len(c.data) < cap(c.buffer.bytes)/2 {
		c.data = bytes.Clone(c.data)
		c.buffer.free()
		c.buffer = nil
	}
}

func (c *Chunker[T]) pass(n int) {
	c.at.advance(&c.tail, c.data[:n])
	c.data = c.data[n:]
}

func (c *Chunker[T]) fail(err error) {
	c.failed = fmt.Errorf("%s: %w", c.place().Position(), err)
}

func (c *Chunker[T]) place() connector.Meta {
	return connector.Meta{
		File: c.o.Name, Line: c.at.Lines + 1, Column: c.at.Column + 1, Offset: c.at.Offset, Decoding: c.at.State,
	}
}

// narrow keeps only what the splitter has learned from a chunk that is too large, and
// reports whether that is to be split again.
func (c *Chunker[T]) narrow(start, end int) bool {
	if !c.strict || end-start <= c.o.BatchSize || string(c.splitter.State()) == c.at.State {
		return false
	}
	if _, ok := c.splitter.(interface{ Divisible() }); !ok {
		return false
	}
	c.at.State, c.window = string(c.splitter.State()), c.o.BatchSize
	c.pass(start)
	return true
}

// cut passes what the splitter has taken of data, and returns the records in it.
func (c *Chunker[T]) cut(data []byte, rest format.Rest, start, end int, err error) connector.Records[T] {
	if err == nil && rest == format.End && start < end && end == len(data) && data[end-1] != '\n' {
		c.at.Unfinished = c.lastRecord(data)
	}
	// At an end of 0 the splitter will be shown the same bytes again.
	if state := c.splitter.State(); end > 0 && string(state) != c.at.State {
		c.at.State = string(state)
	}
	var batch connector.Records[T]
	if start = min(start, end); start > 0 {
		c.pass(start)
	}
	if start < end {
		r := &records[T]{meta: c.place(), limit: c.limit()}
		r.chunk = c.data[: end-start : end-start]
		c.pass(end - start)
		c.detach(r)
		r.decoder = c.splitter.Decode(r.chunk)
		batch = r
	}
	switch {
	case err != nil:
		c.fail(err)
	case rest == format.End && len(data) == 0:
		c.failed = io.EOF
	case rest == format.End && end == 0:
		c.fail(errors.New("the format cannot read the last bytes"))
	}
	return batch
}

// detach gives r's chunk memory that the chunker no longer uses. A small chunk
// is copied, because it would hold far more than the budget counts for it.
func (c *Chunker[T]) detach(r *records[T]) {
	if c.buffer == nil || len(r.chunk) < cap(c.buffer.bytes)/4 {
		r.chunk = bytes.Clone(r.chunk)
		return
	}
	r.buffer, c.buffer = c.buffer, newBuffer(max(c.o.BatchSize, len(c.data)))
	c.data = append(c.buffer.bytes[:0], c.data...)
}

func (c *Chunker[T]) skipLine(data []byte) {
	line, _, found := bytes.Cut(data, []byte{'\n'})
	c.pass(min(len(line)+1, len(data)))
	c.at.Skipping = !found
}

func (c *Chunker[T]) limit() limit {
	l := limit{size: c.o.RecordSize, byLine: c.splitter.ByLine()}
	if s, ok := c.splitter.(interface{ TooLongAdvice() string }); ok {
		l.advice = s.TooLongAdvice()
	}
	return l
}

// refuse deals with a record that does not end within the widest window.
func (c *Chunker[T]) refuse(data []byte) connector.Records[T] {
	limit := c.limit()
	if !limit.byLine {
		c.fail(limit.exceeded())
		return nil
	}
	c.at.State = string(c.splitter.State())
	r := &refused[T]{meta: c.place(), start: bytes.Clone(startOf(data, c.o.RecordSize)), err: limit.exceeded()}
	c.skipLine(data)
	c.shrink()
	return r
}
