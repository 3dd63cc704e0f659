package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/format/internal/window"
	"github.com/weir/weir/internal/schema"
)

const (
	// A row group of up to wholeGroup bytes is read in one call, and small ones with
	// those that follow. The columns of a larger one share as much between them.
	// All three are for blocks of fullBlock bytes, and less for smaller ones.
	fullBlock  = 256 << 10
	wholeGroup = 16 << 20
	readAhead  = 4 << 20
	leastRead  = 256 << 10
	// mostStep is how many rows are taken before a block's size is looked at again.
	mostStep = 512
)

var errRows = errors.New("it does not have as many rows as its row group")

type position struct {
	Row int64 `json:"row"`
}

type unpacker[T any] struct {
	file   window.Window
	root   *node
	leaves []leaf
	groups []meta.RowGroup // from the current one on
	number int             // of the current one, from 1

	row, rows int64     // the next one, and how many the file has
	skip      int64     // rows of the first group that were read before
	left      int64     // rows of the current group
	columns   []*column // nil between groups
	decoders  sync.Pool
}

func (codec[T]) NewUnpacker(_ string, file io.ReaderAt, size int64, state []byte) (format.Unpacker[T], error) {
	var at position
	_, err := schema.Of[T]()
	if err := cmp.Or(err, saved.Decode(tag, state, &at)); err != nil {
		return nil, err
	}
	u := &unpacker[T]{file: window.Window{File: file, End: size}, row: at.Row, skip: at.Row, number: 1}
	footer, err := readFooter(&u.file)
	if err != nil {
		return nil, err
	}
	if u.root, u.leaves, err = readSchema(footer.Schema); err != nil {
		return nil, damaged("its schema", err)
	}
	for _, g := range footer.RowGroups {
		if u.rows += g.NumRows; g.NumRows < 0 || u.rows < 0 || len(g.Columns) != len(u.leaves) {
			return nil, damaged("its footer", errMetadata)
		}
	}
	// Some writers leave the file's own count at 0.
	if footer.NumRows != u.rows && footer.NumRows != 0 {
		return nil, damaged("its footer", errors.New("its row groups do not add up to its rows"))
	}
	if at.Row < 0 || at.Row > u.rows {
		return nil, fmt.Errorf("the file has %d rows, but %d were read before; it has been replaced", u.rows, at.Row)
	}
	if len(u.leaves) > 0 {
		u.groups = footer.RowGroups
	}
	return u, nil
}

// extent returns where a column's pages are.
func extent(c *meta.ColumnMetaData) (start, end int64) {
	start = c.DataPageOffset
	if at := c.DictionaryPageOffset; at > 0 && (at < start || start == 0) {
		start = at
	}
	return start, start + c.TotalCompressedSize
}

func (u *unpacker[T]) damaged(column int, err error) error {
	return damaged(fmt.Sprintf("column %q of row group %d", u.leaves[column].path, u.number), err)
}

// open starts on the first of groups, for blocks of about size bytes.
func (u *unpacker[T]) open(size int) error {
	scaled := func(bytes int64) int64 { return bytes * int64(min(size, fullBlock)) / fullBlock }
	u.file.Ahead = scaled(readAhead)
	g := &u.groups[0]
	first, last := u.file.End, int64(0)
	for i := range g.Columns {
		c := &g.Columns[i].MetaData
		start, end := extent(c)
		switch {
		case g.Columns[i].FilePath != "":
			return u.damaged(i, unsupported("its values in another file"))
		case start < 0 || end < start || end > u.file.End || c.Type != u.leaves[i].physical || c.NumValues < g.NumRows:
			return u.damaged(i, errMetadata)
		}
		first, last = min(first, start), max(last, end)
	}
	var shared window.Window
	if last-first <= scaled(wholeGroup) {
		if _, err := u.file.Bytes(first, last-first); err != nil {
			return u.damaged(0, err)
		}
		shared = u.file
	}
	u.left, u.columns = g.NumRows, make([]*column, len(g.Columns))
	for i := range g.Columns {
		c := &g.Columns[i].MetaData
		p := pages{leaf: &u.leaves[i], file: shared, codec: c.Codec, left: c.NumValues}
		p.at, p.file.End = extent(c)
		share := float64(c.TotalCompressedSize) / float64(max(last-first, 1))
		p.file.File, p.file.Ahead = u.file.File, scaled(max(int64(min(share, 1)*wholeGroup), leastRead))
		u.columns[i] = &column{pages: p}
	}
	for u.skip > 0 {
		step := min(u.skip, mostStep)
		if _, err := u.take(step, make([][]segment, len(u.columns))); err != nil {
			return err
		}
		u.skip -= step
	}
	return nil
}

// take adds the next rows of each column to its segments, and returns their size.
func (u *unpacker[T]) take(rows int64, segments [][]segment) (size int, err error) {
	u.left -= rows
	for i, c := range u.columns {
		n, err := c.take(int(rows), &segments[i])
		if err == nil && u.left == 0 && (c.left > 0 || c.page != nil && c.entry < c.page.entries) {
			err = errRows
		}
		if err != nil {
			return 0, u.damaged(i, err)
		}
		size += n
	}
	return size, nil
}

func (u *unpacker[T]) Next(size int) (out format.Block[T], _ error) {
	for u.columns == nil || u.left == 0 {
		switch {
		case len(u.groups) == 0:
			return out, io.EOF
		case u.columns != nil:
			u.groups, u.number, u.columns = u.groups[1:], u.number+1, nil
		case u.skip >= u.groups[0].NumRows:
			u.skip, u.groups, u.number = u.skip-u.groups[0].NumRows, u.groups[1:], u.number+1
		default:
			if err := u.open(size); err != nil {
				return out, err
			}
		}
	}
	out.First = u.row
	segments := make([][]segment, len(u.columns))
	for step := int64(1); u.left > 0 && (out.Size < size || u.row == out.First); {
		n, err := u.take(step, segments)
		if err != nil {
			return out, err
		}
		u.row, out.Size = u.row+step, out.Size+n
		step = min(int64(size-out.Size)/int64(n/int(step)+1)+1, 2*step, mostStep, u.left)
	}
	d, ok := u.decoders.Get().(*decoder[T])
	if !ok {
		d = &decoder[T]{pool: &u.decoders, root: u.root, fill: schema.NewFill[T](), assembler: newAssembler(u.leaves)}
	}
	d.reset(segments, u.row-out.First, u.number)
	out.Decoder, out.State = d, saved.Encode(tag, position{u.row})
	out.Left = int64(float64(u.file.End) * float64(u.rows-u.row) / float64(u.rows))
	return out, nil
}

func (u *unpacker[T]) Close() { u.columns, u.groups = nil, nil }

// segment is the entries of a page from entry up to end. value counts those before
// entry that are not null.
type segment struct {
	*page
	entry, end, value int
}

// column cuts pages into segments of whole rows.
type column struct {
	pages
	page         *page
	entry, value int
}

func (c *column) take(rows int, segments *[]segment) (size int, err error) {
	// With repetition, only the start of the next row shows that one has ended.
	for ended, items := false, 0; rows > 0 || c.rep > 0 && !ended; {
		if c.page == nil || c.entry == c.page.entries {
			if c.page, err = c.next(); err != nil {
				return 0, err
			} else if c.page == nil && rows > 0 {
				return 0, errRows
			} else if c.page == nil {
				break
			}
			c.entry, c.value = 0, 0
		}
		end := c.entry
		if c.rep == 0 {
			end = min(end+rows, c.page.entries)
			rows -= end - c.entry
		}
		for ; c.rep > 0 && end < c.page.entries; end++ {
			if c.page.reps[end] == 0 {
				if ended = rows == 0; ended {
					break
				}
				rows, items = rows-1, 0
			}
			// The assembler would notice only when all the row's pages are in memory.
			if items++; items > maxItems {
				return 0, errItems
			}
		}
		if last := len(*segments) - 1; last >= 0 && (*segments)[last].page == c.page {
			(*segments)[last].end = end
		} else if end > c.entry {
			*segments = append(*segments, segment{c.page, c.entry, end, c.value})
		}
		size += c.page.size * (end - c.entry) / c.page.entries
		c.entry, c.value = end, c.value+c.page.present(c.leaf, c.entry, end)
	}
	return size, nil
}
