package json

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/weir/weir/format/internal/line"
	"github.com/weir/weir/record"
)

type decoder struct {
	pool   *sync.Pool
	parser record.Parser

	chunk            []byte
	layout           layout
	start, end, next int
	// Up to here records end where their values do, and from here with their lines.
	linesFrom int
}

func (d *decoder) reset(chunk []byte, l layout) {
	d.chunk, d.layout, d.next, d.linesFrom = chunk, l, 0, len(chunk)
	if l == byLine {
		d.linesFrom = 0
	}
}

func (d *decoder) Next() (record.Record, error) {
	for d.next < len(d.chunk) {
		if d.next < d.linesFrom {
			if d.next = skipGap(d.chunk[:d.linesFrom], d.next); d.next < d.linesFrom {
				return d.value()
			}
			continue
		}
		d.start = d.next
		d.end, d.next = line.End(d.chunk, d.start)
		text := d.chunk[d.start:d.end]
		v, n, err := d.parser.Parse(text)
		switch {
		case err == nil && n == len(text) && v.Kind() == record.KindObject:
			return v.Record(), nil
		case skipSpace(text, 0) == len(text):
		case d.allObjects(text):
			d.next, d.linesFrom = d.start, d.next
		default:
			return record.Record{}, d.mistake()
		}
	}
	return record.Record{}, io.EOF
}

// value reads the record at d.next, wherever its lines end.
func (d *decoder) value() (record.Record, error) {
	d.start = d.next
	text := d.chunk[:d.linesFrom]
	v, n, err := d.parser.Parse(text[d.start:])
	good := err == nil && v.Kind() == record.KindObject
	if good {
		d.next += n
	} else if d.next = valueEnd(text, d.start, d.layout); d.next == unfinished {
		d.next = len(text)
	}
	d.end = len(bytes.TrimRight(text[:d.next], space))
	if !good {
		return record.Record{}, d.mistake()
	}
	return v.Record(), nil
}

// allObjects reports whether a line is several objects, as where files without a
// last newline were joined. A line is good or bad as a whole.
func (d *decoder) allObjects(text []byte) bool {
	for len(text) > 0 {
		v, n, err := d.parser.Parse(text)
		if err != nil || v.Kind() != record.KindObject {
			return false
		}
		text = text[n:]
	}
	return true
}

// mistake says why the current span is no record.
func (d *decoder) mistake() error { return mistake(&d.parser, d.chunk[d.start:d.end]) }

func mistake(parser *record.Parser, text []byte) error {
	v, n, err := parser.Parse(text)
	switch {
	case err != nil:
		return err
	case n < len(text):
		return fmt.Errorf("invalid JSON at %.20q: nothing may follow the %s", text[n:], v.Kind())
	default:
		return fmt.Errorf("a record must be a JSON object, but this is %.40s", bytes.TrimSpace(text))
	}
}

func (d *decoder) Span() (start, end int) { return d.start, d.end }

func (d *decoder) Close() {
	d.chunk = nil
	d.pool.Put(d)
}
