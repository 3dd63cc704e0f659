package stream

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/format"
)

// This file deals with a last line that has no newline, and may yet grow.

// Unended reports, after [ErrLater], whether a line waits for its newline, and which.
func (c *Chunker[T]) Unended() (line int64, ok bool) {
	last := bytes.LastIndexByte(c.data, '\n') + 1
	return c.at.Lines + 1 + int64(bytes.Count(c.data, []byte{'\n'})), len(bytes.TrimSpace(c.data[last:])) > 0
}

// Abandon warns if bytes were read that made no whole record.
func (c *Chunker[T]) Abandon() {
	if n := len(bytes.TrimSpace(c.data)); n > 0 {
		c.o.Log.Warn(fmt.Sprintf("%s: reading stopped inside a record, whose first %d bytes are not kept; send it again", c.place().Position(), n))
	}
}

// lastRecord returns where the splitter would have stopped in data if the
// stream might still grow, or nil if that makes no difference.
func (c *Chunker[T]) lastRecord(data []byte) *Cursor {
	probe, err := NewSplitter(c.format, c.o.FormatName, c.at.State)
	if err != nil {
		return nil
	}
	at, tail := c.at, slices.Clone(c.tail)
	for len(data) > 0 {
		_, end, err := probe.Split(data, format.Later)
		if err != nil {
			return nil
		}
		if end == 0 {
			return &at
		}
		at.advance(&tail, data[:end])
		at.State, data = string(probe.State()), data[end:]
	}
	return nil
}

// finishRecord deals with data that has come after a record which the end of
// the stream had ended. Unless it is just the missing terminator, the record is
// read again: its second half alone would be a record that nobody wrote.
func (c *Chunker[T]) finishRecord(data []byte) {
	began, last := *c.at.Unfinished, c.unfinished
	c.at.Unfinished, c.unfinished = nil, nil
	if bytes.HasPrefix(bytes.TrimPrefix(data, []byte{'\r'}), []byte{'\n'}) {
		c.at.Skipping = true
		return
	}
	splitter, err := NewSplitter(c.format, c.o.FormatName, began.State)
	if err != nil {
		c.fail(err)
		return
	}
	record := len(last) - int(c.at.Offset-began.Offset)
	c.at, c.splitter, c.tail = began, splitter, slices.Clone(last[:record])
	c.data = slices.Concat(last[record:], c.data)
	c.o.Log.Warn(c.place().Position() + ": this line was read before it had its newline, and has grown since; " +
		"reading it again as a whole (with follow: true, such a line waits)")
}
