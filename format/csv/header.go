package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file finds a table's columns.

// learnColumns sets the names in l, and moves h past the header.
func (l *layout) learnColumns(h *head, s sample, o Options) error {
	first := s[0]
	names := cellTexts(first.cells)
	header := valueOr(o.Header, len(o.Columns) == 0 || slices.Equal(names, o.Columns))
	line := h.text[first.start:first.end]
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("the first row has zero bytes; if the file is text, set the source's encoding, such as encoding: utf-16le")
	case header && !utf8.Valid(line):
		return fmt.Errorf("the header is not UTF-8; %s", setEncoding)
	}
	if o.Header == nil && header {
		if n := cmp.Or(s.titleRows(), s.proseRows(*h)); n > 0 {
			return fmt.Errorf("%.40q looks like a title above the table; set skip_rows: %d, or, if it is the header, header: true and the delimiter",
				line, bytes.Count(h.text[:s[n].start], []byte{h.newline()}))
		}
	}
	if first.flaw != sound && (header || len(o.Columns) == 0) {
		return fmt.Errorf("the first row: %w", first.explain())
	}
	if header {
		h.start, s = first.next, s[1:]
	} else {
		clear(names)
	}
	if len(o.Columns) > 0 {
		names = o.Columns
	}
	if header || len(o.Columns) > 0 {
		names, l.Spare = s.dropSpare(names)
	}
	l.Names = distinct(names)
	return nil
}

func cellTexts(cells []cell) []string {
	texts := make([]string, len(cells))
	for i, c := range cells {
		texts[i] = strings.TrimSpace(string(c.appendText(nil)))
	}
	return texts
}

// filled returns how many cells are left without the empty ones at the end.
func filled(cells []cell) int {
	n := len(cells)
	for n > 0 && len(cells[n-1].text) == 0 {
		n--
	}
	return n
}

// titleRows returns how many rows seem to lie above the header.
func (s sample) titleRows() int {
	width, rows := s.usualWidth(2)
	if !s.mostly(rows) {
		return 0
	}
	most := 0
	for _, r := range s {
		if len(r.cells) == width {
			most = max(most, inUse(r))
		}
	}
	// A spreadsheet pads a title with empty cells to the width of the table.
	n := slices.IndexFunc(s, func(r row) bool { return len(r.cells) == width && inUse(r) > max(1, most/2) })
	switch {
	case n <= 0:
		return 0
	case filled(s[0].cells) <= 1, n+1 < len(s) && !hasNumber(s[n]) && hasNumber(s[n+1]):
		return n
	default:
		return 0
	}
}

// proseRows is titleRows for a title such as "Sales, May", which has cells too.
// Its spaces set it apart from a header that has none.
func (s sample) proseRows(h head) int {
	n := slices.IndexFunc(s, func(r row) bool { return !h.spaced(r) })
	width, _ := s.usualWidth(2)
	if n <= 0 || n+1 == len(s) || inUse(s[n]) != width || hasNumber(s[n]) {
		return 0
	}
	if len(s[0].cells) != width || hasNumber(s[n+1]) {
		return n
	}
	return 0
}

func inUse(r row) (cells int) {
	for _, c := range r.cells {
		if len(c.text) > 0 {
			cells++
		}
	}
	return cells
}

func hasNumber(r row) bool {
	var point cellReader
	comma := cellReader{decimalComma: true}
	return slices.ContainsFunc(cellTexts(r.cells), func(s string) bool {
		return point.kind(s).numeric() || comma.kind(s).numeric()
	})
}

// dropSpare handles delimiters at the end of every row. It returns the names of
// the columns that are left, and how many empty cells follow those in a row.
func (s sample) dropSpare(names []string) (kept []string, spare int) {
	width, _ := s.usualWidth(1)
	if width == 0 || slices.ContainsFunc(s, func(r row) bool { return len(r.cells) == len(names) }) {
		width = len(names)
	}
	used := len(names)
	for used > 1 && names[used-1] == "" {
		used--
	}
	for _, r := range s {
		if len(r.cells) == width {
			used = max(used, filled(r.cells))
		}
	}
	if used > min(width, len(names)) {
		return names, 0
	}
	return names[:used], width - used
}

// distinct calls the nameless third column column3, and a second id id_2. A name
// that is made up gives way to one that the file has.
func distinct(names []string) []string {
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	out, uses := slices.Clone(names), map[string]int{}
	for i, name := range names {
		if uses[name]++; name == "" {
			out[i] = "column" + strconv.Itoa(i+1)
		} else if uses[name] > 1 {
			out[i] += "_" + strconv.Itoa(uses[name])
		}
		for out[i] != name && taken[out[i]] {
			out[i] += "_"
		}
		taken[out[i]] = true
	}
	return out
}
