package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/format/internal/slab"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// maxItems bounds the items of all lists and maps in a row, since a run of any
// length takes only a few bytes.
const maxItems = 1 << 22

var (
	errLevels = errors.New("its columns disagree on the shape of a row")
	errItems  = unsupported(fmt.Sprintf("a row of more than %d items", maxItems))
)

// cursor goes through the entries of one column of a block.
type cursor struct {
	segment
	leaf *leaf
	rest []segment
}

func (c *cursor) done() bool { return c.entry >= c.end }

// def and rep return the levels of the next entry, or 0 if there is none.
func (c *cursor) def() uint8 {
	if c.done() || c.defs == nil {
		return 0
	}
	return c.defs[c.entry]
}

func (c *cursor) rep() uint8 {
	if c.done() || c.reps == nil {
		return 0
	}
	return c.reps[c.entry]
}

func (c *cursor) advance() {
	if c.entry++; c.entry == c.end && len(c.rest) > 0 {
		c.segment, c.rest = c.rest[0], c.rest[1:]
	}
}

// assembler puts rows together, for one goroutine.
type assembler struct {
	cursors  []cursor
	repeated []*cursor
	slab     slab.Slab
	parser   record.Parser
	stack    []record.Value // the items of the lists and maps that are open
	items    int
	// broken says that no further row can be trusted, and bad that one value of this
	// row could not be used.
	broken, bad error
}

func newAssembler(leaves []leaf) *assembler {
	a := &assembler{cursors: make([]cursor, len(leaves))}
	for i := range leaves {
		if a.cursors[i].leaf = &leaves[i]; leaves[i].rep > 0 {
			a.repeated = append(a.repeated, &a.cursors[i])
		}
	}
	return a
}

func (a *assembler) row(root *node) record.Record {
	a.slab.Reset()
	a.items, a.bad = 0, nil
	r := a.value(root).Record()
	for _, c := range a.repeated {
		if c.rep() != 0 && a.broken == nil {
			a.broken = errLevels
		}
	}
	return r
}

// pass moves over the one entry that each column has for a null or an empty n.
func (a *assembler) pass(n *node, def uint8) {
	for i := n.first; i < n.end; i++ {
		c := &a.cursors[i]
		if c.done() || c.def() != def {
			a.broken = errLevels
			return
		}
		c.advance()
	}
}

func (a *assembler) value(n *node) (v record.Value) {
	c := &a.cursors[n.first]
	def := c.def()
	switch {
	case c.done():
		a.broken = errLevels
	case def < n.def:
		a.pass(n, def)
	case n.sort == leafSort:
		i := c.value
		if c.value++; c.indexes != nil {
			i = int(c.indexes[i])
		}
		var err error
		if v, err = c.leaf.convert(a, c.values.at(i)); err != nil && a.bad == nil {
			a.bad = fmt.Errorf("column %q: %w", c.leaf.path, err)
		}
		c.advance()
	case n.sort == structSort:
		values := a.slab.Values(len(n.inner))
		for i, field := range n.inner {
			values[i] = a.value(field)
		}
		return a.slab.Object(n.shape, values)
	default:
		return a.collection(n, c, def)
	}
	return v
}

func (a *assembler) collection(n *node, c *cursor, def uint8) (v record.Value) {
	base := len(a.stack)
	if def == n.def {
		a.pass(n, def)
	}
	for more := def > n.def; more && a.broken == nil; more = c.rep() >= n.rep {
		if a.items++; a.items > maxItems {
			a.broken = errItems
		}
		item := a.value(n.inner[0])
		if n.sort == mapSort {
			a.stack = append(a.stack, a.key(item))
			if item = (record.Value{}); len(n.inner) == 2 {
				item = a.value(n.inner[1])
			}
		}
		a.stack = append(a.stack, item)
	}
	if items := a.stack[base:]; n.sort == mapSort {
		v = a.slab.Map(items)
	} else {
		v = record.List(append(a.slab.Values(len(items))[:0], items...))
	}
	a.stack = a.stack[:base]
	return v
}

// key spells the key of a map's entry.
func (a *assembler) key(v record.Value) record.Value {
	// Old writers did not say that their keys are text.
	if v.Kind() == record.KindText || v.Kind() == record.KindBytes && utf8.ValidString(v.Text()) {
		return v
	}
	return record.BorrowText(v.AppendText(a.slab.Bytes(32)[:0]))
}

// decoder yields the rows of one block.
type decoder[T any] struct {
	*assembler
	pool  *sync.Pool
	root  *node
	fill  func(record.Record) (T, error)
	rows  int64
	group int
}

func (d *decoder[T]) reset(segments [][]segment, rows int64, group int) {
	for i, all := range segments {
		d.cursors[i].segment, d.cursors[i].rest = all[0], all[1:]
	}
	d.rows, d.group, d.broken = rows, group, nil
}

func (d *decoder[T]) Next() (none T, _ error) {
	if d.rows == 0 {
		return none, io.EOF
	}
	r := d.row(d.root)
	if d.rows--; d.rows == 0 && d.broken == nil && slices.ContainsFunc(d.cursors, func(c cursor) bool { return !c.done() }) {
		d.broken = errLevels
	}
	switch {
	case d.broken != nil:
		d.rows = 0
		return none, fault.Mark(damaged(fmt.Sprint("row group ", d.group), d.broken), fault.Fatal)
	case d.bad != nil:
		return none, d.bad
	}
	return d.fill(r)
}

func (*decoder[T]) Span() (start, end int) { return 0, 0 }

func (d *decoder[T]) Close() {
	for i := range d.cursors {
		d.cursors[i].segment, d.cursors[i].rest = segment{}, nil
	}
	d.pool.Put(d)
}
