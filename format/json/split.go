package json

import (
	"errors"
	"fmt"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/line"
	"github.com/weir/weir/format/internal/saved"
)

// place is where a splitter is in its stream.
type place struct {
	Layout layout `json:"layout,omitempty"`
	document
}

type splitter struct {
	recordsAt string
	at        place
	stateOf   place // what state spells
	state     []byte
}

func (s *splitter) restore(recordsAt string, state []byte) error {
	s.recordsAt = recordsAt
	if err := saved.Decode(tag, state, &s.at); err != nil {
		return err
	}
	switch s.at.Layout {
	case undecided, byLine, inSeries, inArray:
		if s.at.valid() {
			return nil
		}
	}
	return saved.Damaged(tag)
}

func (s *splitter) State() []byte {
	if s.state == nil || s.at != s.stateOf {
		s.state, s.stateOf = saved.Encode(tag, s.at), s.at
	}
	return s.state
}

func (s *splitter) ByLine() bool { return s.at.Layout == byLine }

// Divisible says that the place is the same for all records of a chunk.
func (*splitter) Divisible() {}

// TooLongAdvice is added to the error for a record that is past the size limit.
func (s *splitter) TooLongAdvice() string {
	if s.at.Layout == inArray {
		return ""
	}
	return "if this is a document with an array of records in it, set records_at to that array's path"
}

func (s *splitter) Split(data []byte, rest format.Rest) (start, end int, err error) {
	if s.at.Depth == 0 && s.recordsAt != "" {
		s.at.Layout = inArray
	}
	if s.at.Layout == undecided {
		if n := skipSpace(data, 0); n > 0 || len(data) == 0 {
			return n, n, nil
		}
		s.at.Layout = detect(data, rest)
	}
	switch s.at.Layout {
	case byLine:
		return 0, line.Whole(data, rest), nil
	case inSeries:
		if rest == format.End {
			return 0, len(data), nil
		}
		return 0, valuesEnd(data, 0, inSeries), nil
	case inArray:
		return s.splitArray(data, rest)
	default:
		return 0, 0, nil
	}
}

// valuesEnd returns the index after the whole values from data[i] on, and after
// the gap that follows them.
func valuesEnd(data []byte, i int, in layout) int {
	for {
		if i = skipGap(data, i); i == len(data) || in == inArray && data[i] == ']' {
			return i
		}
		end := valueEnd(data, i, in)
		if end == unfinished {
			return i
		}
		i = end
	}
}

func (s *splitter) splitArray(data []byte, rest format.Rest) (start, end int, err error) {
	doc := s.at.document
	if doc.Depth == 0 {
		doc.Path = s.recordsAt
	} else if doc.Path != s.recordsAt {
		return 0, 0, fmt.Errorf("records_at was %q when reading of this file began; start over with --fresh", doc.Path)
	}
	start, err = doc.seek(data)
	end = start
	if err == nil && doc.InArray {
		end = valuesEnd(data, start, inArray)
	}
	if err != nil && !doc.Read {
		// Nothing is taken, so a run with a corrected path meets these keys again.
		return 0, 0, err
	}
	if end == 0 && err == nil && rest == format.End {
		if doc.InArray {
			return 0, 0, errors.New("the file is cut short inside a JSON array, or a bracket or quote from here on is never closed")
		}
		if doc.Depth > 0 {
			return 0, 0, errors.New("the file is cut short: its JSON document is never closed")
		}
	}
	s.at.document = doc
	return start, end, err
}
