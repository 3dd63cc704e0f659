package csv

import (
	"fmt"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/record"
)

type splitter struct {
	codec  *codec
	layout layout
	table  *table
	state  []byte
	row    row
}

func (c *codec) NewSplitter(name string, state []byte) (format.Splitter[record.Record], error) {
	if err := c.options.Check(); err != nil {
		return nil, err
	}
	var l layout
	if err := saved.Decode(tag, state, &l); err != nil {
		return nil, err
	}
	if !l.valid() {
		return nil, saved.Damaged(tag)
	}
	delimiter, _ := c.options.delimiter(name) // checked above
	if l.Names == nil {
		l.Delimiter = delimiter
	} else if c.options.Delimiter != "" && delimiter != l.Delimiter {
		return nil, fmt.Errorf("the header was read with the delimiter %q; to change that, start over with --fresh", string(l.Delimiter))
	}
	l.noQuotes = !valueOr(c.options.Quotes, true)
	s := &splitter{codec: c}
	return s, s.adopt(l)
}

func (s *splitter) adopt(l layout) error {
	t, err := newTable(l, s.codec.options)
	if err == nil {
		s.layout, s.table, s.state = l, t, saved.Encode(tag, l)
	}
	return err
}

func (s *splitter) State() []byte { return s.state }
func (s *splitter) ByLine() bool  { return s.layout.Kinds != "" && s.layout.noQuotes && !s.layout.CR }

// Divisible says that the layout is the same for all rows.
func (*splitter) Divisible() {}

// Warnings names each spoiled column once, however many files have it.
func (s *splitter) Warnings() (warnings []string) {
	for _, c := range s.layout.spoiled {
		if _, again := s.codec.warned.LoadOrStore(c.column, true); !again {
			warnings = append(warnings, fmt.Sprintf("column %q is mostly numbers, but is read as text because of %.40q; "+
				"add that to null_values, or set the column's type in types", c.column, c.cell))
		}
	}
	s.layout.spoiled = nil
	return warnings
}

func (s *splitter) Split(data []byte, rest format.Rest) (start, end int, err error) {
	if s.layout.Kinds == "" {
		h, ready := newHead(data, rest)
		if !ready || len(data) == 0 {
			return 0, 0, nil
		}
		if err := s.learn(&h); err != nil {
			return 0, 0, err
		}
		if start = h.start; s.layout.Kinds == "" {
			if rest == format.End && len(data) < headSize {
				start = len(data)
			}
			return start, start, nil
		}
	}
	if rest == format.End {
		return start, len(data), nil
	}
	return start, s.layout.whole(&s.row, data, start), nil
}

// learn takes from h what it can, and leaves h.start after what it is done with.
// A file that ends after its header is typed if it grows.
func (s *splitter) learn(h *head) error {
	l, o := s.layout, s.codec.options
	h.dialect = l.dialect
	if l.Names != nil {
		if err := l.learnKinds(*h, o); err != nil {
			return err
		}
		return s.adopt(l)
	}
	err := h.learnDialect(o.SkipRows)
	rows := h.sample()
	if len(rows) == 0 && len(h.text) == headSize {
		return fmt.Errorf("there is no whole row in the first %d MiB; look for a quote that is not closed, and check skip_rows", headSize>>20)
	}
	if len(rows) == 0 || len(rows) == 1 && !h.final && valueOr(o.Header, len(o.Columns) == 0) {
		h.start = 0
		return nil
	}
	if err != nil {
		return err
	}
	l.dialect = h.dialect
	if err := l.learnColumns(h, rows, o); err != nil {
		return err
	}
	if err := l.learnKinds(*h, o); err != nil {
		return err
	}
	if o.Header == nil && len(o.Columns) == 0 {
		if err := l.checkHeader(rows[0]); err != nil {
			return err
		}
	}
	return s.adopt(l)
}
