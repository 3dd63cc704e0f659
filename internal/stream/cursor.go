package stream

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
)

const (
	edgeSize  = 1 << 10
	headSize  = 64 << 20
	blockSize = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Cursor is a place in a stream's [Text], with enough about what came before to
// tell that text from another. The zero Cursor is the start. Its JSON form is a
// stored format.
type Cursor struct {
	Offset int64 `json:"offset"`
	// Lines counts the newlines before Offset, and Column the bytes after them.
	Lines  int64 `json:"lines"`
	Column int64 `json:"column,omitempty"`
	// Lead, Head and Tail are checksums of the text before Offset: of its first
	// KiB, its first 64 MiB and its last KiB.
	Lead uint32 `json:"lead"`
	Head uint32 `json:"head"`
	Tail uint32 `json:"tail"`
	// State is the splitter's.
	State string `json:"state,omitempty"`
	// Skipping says that the rest of the line is not to be read.
	Skipping bool `json:"skipping,omitempty"`
	// Unfinished is where the last record began, if only the stream's end ended it.
	Unfinished *Cursor `json:"unfinished,omitempty"`
}

// Valid reports whether a chunker could have made c.
func (c Cursor) Valid() bool {
	if u := c.Unfinished; u != nil && (u.Unfinished != nil || !u.Valid() || u.Offset >= c.Offset) {
		return false
	}
	return c.Offset >= 0 && c.Lines >= 0 && c.Column >= 0
}

// CoversAll reports whether c's checksums cover every byte before it.
func (c Cursor) CoversAll() bool { return c.Offset <= headSize }

// Checksum is the one that cursors use.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Tail is the last KiB of what has passed.
type Tail []byte

// TailSize is how long a [Tail] gets.
const TailSize = edgeSize

// Add moves t past data.
func (t *Tail) Add(data []byte) {
	data = data[max(0, len(data)-TailSize):]
	kept := copy(*t, (*t)[max(0, len(*t)+len(data)-TailSize):])
	*t = append((*t)[:kept], data...)
}

// advance moves c, and the tail that goes with it, past data.
func (c *Cursor) advance(tail *Tail, data []byte) {
	if lines := bytes.Count(data, []byte{'\n'}); lines > 0 {
		c.Lines += int64(lines)
		c.Column = int64(len(data) - 1 - bytes.LastIndexByte(data, '\n'))
	} else {
		c.Column += int64(len(data))
	}
	c.Lead = crc32.Update(c.Lead, castagnoli, below(data, c.Offset, edgeSize))
	c.Head = crc32.Update(c.Head, castagnoli, below(data, c.Offset, headSize))
	tail.Add(data)
	c.Tail = Checksum(*tail)
	c.Offset += int64(len(data))
}

// below returns the part of data, which starts at offset, that is below limit.
func below(data []byte, offset, limit int64) []byte {
	return data[:min(int64(len(data)), max(0, limit-offset))]
}

// Verify reads a new Text up to c. It returns [ErrChanged] unless c was made
// from text that starts the same way.
func (t *Text) Verify(c Cursor) error {
	_, err := t.reach(c)
	return err
}

// EndBefore returns the end of a new Text that starts with the same KiB as c's
// text, but stops before c. For any other, it returns [ErrChanged].
func (t *Text) EndBefore(c Cursor) (Cursor, error) {
	end, tail, block := Cursor{State: c.State}, Tail{}, make([]byte, blockSize)
	for {
		n, err := t.Read(block)
		end.advance(&tail, block[:n])
		alike := end.Offset >= edgeSize && end.Lead == c.Lead
		switch {
		case end.Offset >= c.Offset, !alike && (end.Offset >= edgeSize || errors.Is(err, io.EOF)):
			return c, ErrChanged
		case errors.Is(err, io.EOF):
			return end, nil
		case err != nil:
			return c, err
		}
	}
}

// reach is Verify that returns the last bytes: an unfinished record, if there
// is one, and a Tail before it.
func (t *Text) reach(c Cursor) (last []byte, err error) {
	if c.Offset == 0 {
		return nil, nil
	}
	keepFrom := c.Offset - TailSize
	if c.Unfinished != nil {
		keepFrom = c.Unfinished.Offset - TailSize
	}
	head, checked, want := uint32(0), int64(headSize), c.Head
	if t.pinned {
		checked, want = edgeSize, c.Lead
	}
	block := make([]byte, min(c.Offset, blockSize))
	for offset := int64(0); offset < c.Offset; {
		if t.seeker != nil && offset >= checked && offset < keepFrom {
			if offset, err = t.seeker.Seek(keepFrom, io.SeekStart); err != nil {
				return nil, err
			}
		}
		n, err := t.Read(below(block, offset, c.Offset))
		head = crc32.Update(head, castagnoli, below(block[:n], offset, checked))
		last = append(last, block[len(below(block[:n], offset, keepFrom)):n]...)
		offset += int64(n)
		switch {
		case offset >= min(c.Offset, checked) && head != want:
			return nil, ErrChanged
		case err == nil || offset == c.Offset:
		case errors.Is(err, io.EOF), errors.Is(err, ErrLater):
			return nil, ErrChanged
		default:
			return nil, err
		}
	}
	if Checksum(last[max(0, len(last)-TailSize):]) != c.Tail {
		return nil, ErrChanged
	}
	return last, nil
}
