// Package trail remembers where the rows of a sink's buffer came from, for sinks
// that learn only later which of them the output refuses.
package trail

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"unsafe"

	"github.com/weir/weir/connector"
)

// Cursor asks an origin about each source record once, however many rows come of
// it. The zero Cursor is ready to use.
type Cursor struct {
	from    ordered
	ordinal int64
	meta    connector.Meta
}

// ordered is the engine's origin.
type ordered interface{ Ordinal() int64 }

// Meta returns from's, which is valid until the next call.
func (c *Cursor) Meta(from connector.Origin) *connector.Meta {
	o, _ := from.(ordered)
	if o == nil {
		c.from, c.meta = nil, from.Meta()
	} else if ordinal := o.Ordinal(); ordinal != c.ordinal || o != c.from {
		c.from, c.ordinal, c.meta = o, ordinal, from.Meta()
	}
	return &c.meta
}

// Weight returns about how much memory a sink holds if it keeps m.
func Weight(m *connector.Message) (bytes int) {
	if m == nil {
		return 0
	}
	for _, h := range m.Headers {
		bytes += int(unsafe.Sizeof(h)) + len(h.Name) + len(h.Value)
	}
	return bytes + int(unsafe.Sizeof(*m)) + 2*len(m.Key) // it may be decoded too
}

// Trail is the positions of a run of rows. It leaves out their messages. The zero
// Trail is empty.
type Trail struct {
	lanes []lane
	steps []step
	rows  int
}

type lane struct{ Source, Lane, File string }

// step is the position of the rows from first up to the next step's.
type step struct {
	first, lane          int32
	line, column, offset int64
}

// Add notes the next row.
func (t *Trail) Add(m *connector.Meta) {
	if l, n := (lane{m.Source, m.Lane, m.File}), len(t.lanes); n == 0 || t.lanes[n-1] != l {
		t.lanes = append(t.lanes, l)
	}
	s := step{0, int32(len(t.lanes) - 1), m.Line, m.Column, m.Offset}
	if n := len(t.steps); n > 0 {
		s.first = t.steps[n-1].first
	}
	if len(t.steps) == 0 || s != t.steps[len(t.steps)-1] {
		s.first = int32(t.rows)
		t.steps = append(t.steps, s)
	}
	t.rows++
}

// Extend adds the rows of another trail.
func (t *Trail) Extend(more *Trail) {
	if cap(t.steps)-len(t.steps) < len(more.steps) {
		t.steps = slices.Grow(t.steps, len(t.steps)+len(more.steps)) // append would copy a long one more often
	}
	for _, s := range more.steps {
		s.first, s.lane = s.first+int32(t.rows), s.lane+int32(len(t.lanes))
		t.steps = append(t.steps, s)
	}
	t.lanes, t.rows = append(t.lanes, more.lanes...), t.rows+more.rows
}

// Rows returns how many rows t has.
func (t *Trail) Rows() int { return t.rows }

// Size returns about how much memory t uses.
func (t *Trail) Size() int {
	return len(t.steps)*int(unsafe.Sizeof(step{})) + len(t.lanes)*int(unsafe.Sizeof(lane{}))
}

// Reset empties t.
func (t *Trail) Reset() { *t = Trail{lanes: t.lanes[:0], steps: t.steps[:0]} }

// At returns where a row came from.
func (t *Trail) At(row int) connector.Meta {
	s := t.steps[sort.Search(len(t.steps), func(i int) bool { return int(t.steps[i].first) > row })-1]
	l := t.lanes[s.lane]
	return connector.Meta{Source: l.Source, Lane: l.Lane, File: l.File, Line: s.line, Column: s.column, Offset: s.offset}
}

// AppendBinary implements [encoding.BinaryAppender]. The form is stored, under
// the version of whatever holds it.
func (t *Trail) AppendBinary(dst []byte) ([]byte, error) {
	lanes, err := json.Marshal(t.lanes)
	dst = binary.AppendUvarint(append(binary.AppendUvarint(dst, uint64(len(lanes))), lanes...), uint64(t.rows))
	var last step
	for _, s := range t.steps {
		for _, n := range [...]int64{int64(s.first - last.first), int64(s.lane - last.lane), s.line - last.line, s.column, s.offset - last.offset} {
			dst = binary.AppendVarint(dst, n)
		}
		last = s
	}
	return dst, err
}

var errDamaged = errors.New("the saved positions of rows are damaged")

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (t *Trail) UnmarshalBinary(data []byte) error {
	*t = Trail{}
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) || json.Unmarshal(data[n:n+int(size)], &t.lanes) != nil {
		return errDamaged
	}
	data = data[n+int(size):]
	rows, n := binary.Uvarint(data)
	if n <= 0 {
		return errDamaged
	}
	var s step
	t.steps = make([]step, 0, len(data)/5) // each has five numbers
	for data = data[n:]; len(data) > 0; {
		var d [5]int64
		for i := range d {
			if d[i], n = binary.Varint(data); n <= 0 {
				return errDamaged
			}
			data = data[n:]
		}
		s = step{s.first + int32(d[0]), s.lane + int32(d[1]), s.line + d[2], d[3], s.offset + d[4]}
		t.steps = append(t.steps, s)
	}
	if t.rows = int(rows); rows > 0 && (len(t.steps) == 0 || t.steps[0].first != 0) ||
		slices.ContainsFunc(t.steps, func(s step) bool { return s.lane < 0 || int(s.lane) >= len(t.lanes) }) {
		return errDamaged
	}
	return nil
}
