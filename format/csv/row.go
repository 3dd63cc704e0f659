package csv

import "bytes"

// maxColumns is a spreadsheet's limit too. It bounds the memory that one row takes.
const maxColumns = 16384

// dialect is how a file spells its rows.
type dialect struct {
	Delimiter byte `json:"delimiter"`
	CR        bool `json:"cr,omitempty"`     // lines end in a lone CR
	Padded    bool `json:"padded,omitempty"` // spaces around a cell are no part of it
	noQuotes  bool
}

type cell struct {
	text    []byte // without the enclosing quotes
	quoted  bool
	escaped bool // text has doubled quotes
}

// appendText appends what c stands for.
func (c cell) appendText(dst []byte) []byte {
	text := c.text
	for c.escaped {
		i := bytes.IndexByte(text, '"')
		if i < 0 {
			break
		}
		dst, text = append(dst, text[:i+1]...), text[i+2:]
	}
	return append(dst, text...)
}

type flaw uint8

const (
	sound      flaw = iota
	unfinished      // more bytes are needed
	unclosed        // a quote is not closed at the end of any cell
	strayText       // text follows a closing quote, on the line of the opening one
	tooWide
)

// row is the result of a scan. After a flaw it holds the cells before that.
type row struct {
	cells            []cell
	start, end, next int // end is before the terminator, and next after it
	flaw             flaw
}

func (r *row) blank() bool {
	return r.flaw == sound && len(r.cells) == 1 && !r.cells[0].quoted && len(trimSpaces(r.cells[0].text)) == 0
}

func trimSpaces[T string | []byte](text T) T {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func (d dialect) newline() byte {
	if d.CR {
		return '\r'
	}
	return '\n'
}

// line returns where the line around data[i] ends and the next starts, and
// whether it has a terminator. Some Windows programs write CR CR LF.
func (d dialect) line(data []byte, i int) (end, next int, terminated bool) {
	end, next = len(data), len(data)
	if n := bytes.IndexByte(data[i:], d.newline()); n >= 0 {
		end, next, terminated = i+n, i+n+1, true
	}
	for end > i && data[end-1] == '\r' {
		end--
	}
	return end, next, terminated
}

// scan reads the row at data[i] into r. atEnd says that nothing follows data.
//
// A row with a flawed quote ends with the line on which that quote opens, so
// that it does not swallow the rows below.
func (d dialect) scan(r *row, data []byte, i int, atEnd bool) {
	var terminated bool
	r.cells, r.start, r.flaw = r.cells[:0], i, sound
	if r.end, r.next, terminated = d.line(data, i); !terminated && !atEnd {
		r.flaw = unfinished
		return
	}
	for {
		if d.Padded {
			i = d.skipSpaces(data, i)
		}
		var c cell
		if i < r.end && data[i] == '"' && !d.noQuotes {
			var f flaw
			if c, i, f = d.quoted(r, data, i, atEnd); f != sound {
				r.flaw = f
				return
			}
		} else {
			c.text = data[i:r.end]
			if n := bytes.IndexByte(c.text, d.Delimiter); n >= 0 {
				c.text = c.text[:n]
			}
			if i += len(c.text); d.Padded {
				c.text = trimSpaces(c.text)
			}
		}
		if len(r.cells) < maxColumns {
			r.cells = append(r.cells, c)
		} else {
			r.flaw = tooWide
		}
		if i == r.end {
			return
		}
		i++
	}
}

// quoted reads the cell that opens at data[open], and extends r over its lines.
// It returns the index of the delimiter that follows, or r.end.
func (d dialect) quoted(r *row, data []byte, open int, atEnd bool) (c cell, i int, f flaw) {
	for i = open + 1; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 && atEnd {
			return c, i, unclosed
		} else if n < 0 {
			return c, i, unfinished
		}
		if i += n + 1; i == len(data) || data[i] != '"' {
			break
		}
		c.escaped = true
	}
	c.text, c.quoted = data[open+1:i-1], true
	end, next, f := r.end, r.next, strayText
	if i > r.end {
		var terminated bool
		if end, next, terminated = d.line(data, i); !terminated && !atEnd {
			return c, i, unfinished
		}
		f = unclosed
	}
	if i = d.skipSpaces(data, i); i < end && data[i] != d.Delimiter {
		return c, i, f
	}
	r.end, r.next = end, next
	return c, i, sound
}

func (d dialect) skipSpaces(data []byte, i int) int {
	for i < len(data) && data[i] == ' ' && d.Delimiter != ' ' {
		i++
	}
	return i
}

// whole returns the index after the whole rows from data[i] on, when more may
// follow. Only lines with a quote need a closer look.
func (d dialect) whole(r *row, data []byte, i int) int {
	for {
		quote := bytes.IndexByte(data[i:], '"')
		if quote < 0 || d.noQuotes {
			return i + bytes.LastIndexByte(data[i:], d.newline()) + 1
		}
		i += bytes.LastIndexByte(data[i:i+quote], d.newline()) + 1
		if d.scan(r, data, i, false); r.flaw == unfinished {
			return i
		}
		i = r.next
	}
}
