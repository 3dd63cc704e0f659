package csv

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/weir/weir/format"
)

// This file finds a file's dialect.

const (
	headSize   = 1 << 20 // how much of a file decides how it is read
	sampleRows = 100     // how much of the head decides all but the types
)

// head is the first bytes of a file.
type head struct {
	dialect
	text  []byte
	start int  // where the table starts in text
	atEnd bool // nothing follows text
	final bool // waiting will not make text longer
}

// newHead reports false if more of the head can be had at once.
func newHead(data []byte, rest format.Rest) (head, bool) {
	if len(data) >= headSize {
		return head{text: data[:headSize], final: true}, true
	}
	return head{text: data, atEnd: rest == format.End, final: rest == format.End}, rest != format.More
}

// rows yields the whole rows that are not blank. Each is valid until the next.
func (h head) rows() iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for r := (row{next: h.start}); r.next < len(h.text); {
			h.scan(&r, h.text, r.next, h.atEnd)
			if r.flaw == unfinished || !r.blank() && !yield(&r) {
				return
			}
		}
	}
}

// sample is the first rows of a table.
type sample []row

func (h head) sample() sample {
	var s sample
	for r := range h.rows() {
		kept := *r
		kept.cells = slices.Clone(r.cells)
		if s = append(s, kept); len(s) == sampleRows {
			break
		}
	}
	return s
}

// usualWidth returns the most frequent number of cells, from least up, and how
// many rows have it. Of equally frequent ones it takes the earliest.
func (s sample) usualWidth(least int) (width, rows int) {
	counts := map[int]int{}
	for _, r := range s {
		if r.flaw == sound && len(r.cells) >= least {
			counts[len(r.cells)]++
		}
	}
	for _, r := range s {
		if n := len(r.cells); counts[n] > rows {
			width, rows = n, counts[n]
		}
	}
	return width, rows
}

// learnDialect fills in h, but for a delimiter that is set already.
func (h *head) learnDialect(skipRows int) error {
	h.CR = endsLinesInCR(h.text)
	// Excel reads and writes a first line such as sep=;
	end, _, _ := h.line(h.text, 0)
	if sep, ok := bytes.CutPrefix(bytes.Trim(h.text[:end], `"`), []byte("sep=")); ok && len(sep) == 1 && canDelimit(sep[0]) {
		if skipRows = max(skipRows, 1); h.Delimiter == 0 {
			h.Delimiter = sep[0]
		}
	}
	for n := 0; n < skipRows && h.start < len(h.text); n++ {
		_, h.start, _ = h.line(h.text, h.start)
	}
	if h.Delimiter == 0 {
		var err error
		if h.Delimiter, err = h.guessDelimiter(); err != nil {
			return err
		}
	}
	h.Padded = h.isPadded()
	return nil
}

func endsLinesInCR(text []byte) bool {
	quoted := false
	for i, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\n':
			return false
		case c == '\r' && !quoted:
			rest := bytes.TrimLeft(text[i:], "\r")
			return len(rest) > 0 && rest[0] != '\n'
		}
	}
	return false
}

// isPadded reports whether a space follows every delimiter in the first row.
func (h head) isPadded() bool {
	h.Padded = true
	for r := range h.rows() {
		return h.spaced(*r)
	}
	return false
}

func (h head) spaced(r row) bool {
	spaces := bytes.Count(h.text[r.start:r.end], []byte{h.Delimiter, ' '})
	return h.Delimiter != ' ' && len(r.cells) > 1 && spaces >= len(r.cells)-1
}

// guessDelimiter returns the one that gives the largest share of rows the same width.
func (h head) guessDelimiter() (byte, error) {
	best, rival, bestScore := byte(','), byte(0), 0
	for _, h.Delimiter = range []byte("\t,;|") {
		h.Padded = h.isPadded()
		s := h.sample()
		width, rows := s.usualWidth(2)
		if rows == 0 {
			continue
		}
		// A share and not a count: the wrong one takes the lines of a quoted cell for rows.
		score := 2 * (sampleRows * rows / len(s))
		switch {
		case len(s[0].cells) == width:
			score++
		case len(s[0].cells) < 2 && !s.mostly(rows):
			continue // a single column, in which some texts have this character
		}
		if score > bestScore {
			best, rival, bestScore = h.Delimiter, 0, score
		} else if score == bestScore && best != '\t' { // tabs are rare in text
			rival = h.Delimiter
		}
	}
	if rival != 0 {
		return 0, fmt.Errorf("both %q and %q could be the delimiter; set delimiter", string(best), string(rival))
	}
	return best, nil
}

// mostly reports whether that many rows are enough to outweigh the first.
func (s sample) mostly(rows int) bool { return rows >= 2 && 2*rows >= len(s) }
