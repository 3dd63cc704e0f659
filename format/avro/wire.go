package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/format/internal/slab"
)

const (
	// maxDepth bounds how deep records nest.
	maxDepth = 1000
	// A message may have two values for each of its bytes and spareValues more,
	// since a record, a null or a default takes none, but no more than maxValues.
	spareValues = 1 << 20
	maxValues   = 1 << 24
)

var (
	errShort  = errors.New("the data ends too soon")
	errNumber = errors.New("a number is too long for its type")
	errBranch = errors.New("the union has no such branch")
	errDepth  = fmt.Errorf("records nest more than %d deep", maxDepth)
	errValues = fmt.Errorf("the data claims more values than the limit, two for each byte and %d more, up to %d", spareValues, maxValues)
)

// decoder reads values for one goroutine. Its methods take a position in data, and
// return the one after the value. After a failure that is the end of data, and the
// budget is spent, so that all callers come to an end without checking.
type decoder struct {
	data   []byte
	slab   slab.Slab
	budget int
	depth  int
	// broken says that the data does not follow its schema. bad says that one value
	// could not be used, but its end was found.
	broken, bad error
}

func (d *decoder) reset(data []byte) {
	d.data, d.budget, d.depth, d.broken, d.bad = data, min(2*len(data)+spareValues, maxValues), 0, nil, nil
	d.slab.Reset()
}

func located(path string, err error) error {
	if path == "" {
		return err
	}
	return fmt.Errorf("field %q: %w", path, err)
}

//go:noinline
func (d *decoder) fail(p *plan, err error) int {
	if d.budget = -1; d.broken == nil {
		d.broken = located(p.path, err)
	}
	return len(d.data)
}

//go:noinline
func (d *decoder) reject(p *plan, err error) {
	if d.bad == nil {
		d.bad = located(p.path, err)
	}
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

const highBits = 0x8080808080808080

func (d *decoder) long(p *plan, i int) (int64, int) {
	data := d.data
	if i+8 <= len(data) {
		word := binary.LittleEndian.Uint64(data[i:])
		if word&0x80 == 0 {
			return unzigzag(word & 0x7f), i + 1
		}
		if stops := ^word & highBits; stops != 0 {
			// Keep the bytes up to the first without its high bit, and close their gaps.
			word &= (stops ^ (stops - 1)) &^ highBits
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return unzigzag(word), i + bits.TrailingZeros64(stops)>>3 + 1
		}
	}
	n, size := binary.Varint(data[i:])
	switch {
	case size == 0:
		return 0, d.fail(p, errShort)
	case size < 0:
		return 0, d.fail(p, errNumber)
	}
	return n, i + size
}

func (d *decoder) int(p *plan, i int) (int64, int) {
	n, i := d.long(p, i)
	if n != int64(int32(n)) {
		return 0, d.fail(p, errNumber)
	}
	return n, i
}

func (d *decoder) double(p *plan, i int) (float64, int) {
	if i+8 > len(d.data) {
		return 0, d.fail(p, errShort)
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(d.data[i:])), i + 8
}

func (d *decoder) float(p *plan, i int) (float32, int) {
	if i+4 > len(d.data) {
		return 0, d.fail(p, errShort)
	}
	return math.Float32frombits(binary.LittleEndian.Uint32(d.data[i:])), i + 4
}

func (d *decoder) boolean(p *plan, i int) (bool, int) {
	switch {
	case i >= len(d.data):
		return false, d.fail(p, errShort)
	case d.data[i] > 1:
		return false, d.fail(p, errors.New("a boolean is neither 0 nor 1"))
	}
	return d.data[i] == 1, i + 1
}

func (d *decoder) fixed(p *plan, i int, n int64) ([]byte, int) {
	if uint64(n) > uint64(len(d.data)-i) {
		return nil, d.fail(p, errShort)
	}
	return d.data[i : i+int(n)], i + int(n)
}

func (d *decoder) bytes(p *plan, i int) ([]byte, int) {
	n, i := d.long(p, i)
	return d.fixed(p, i, n)
}

// shortMasks has, for each length of text below 16, the high bits of its bytes.
var shortMasks = func() (masks [16][2]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0x80 << (i % 8 * 8)
		}
	}
	return masks
}()

// short returns the length of the text at the start of data, if that is short and
// ASCII. It is small enough to be inlined.
func short(data *[17]byte) (int, bool) {
	mask := &shortMasks[data[0]>>1&15]
	return int(data[0] >> 1), uint64(data[0]&0xe1)|binary.LittleEndian.Uint64(data[1:])&mask[0]|binary.LittleEndian.Uint64(data[9:])&mask[1] == 0
}

func (d *decoder) text(p *plan, i int) ([]byte, int) {
	if data := d.data; i+17 <= len(data) {
		if n, ok := short((*[17]byte)(data[i:])); ok {
			return data[i+1 : i+1+n], i + 1 + n
		}
	}
	b, i := d.bytes(p, i)
	if !utf8.Valid(b) {
		d.reject(p, scalar.ErrEncoding)
	}
	return b, i
}

// branch returns the branch of a union that follows, or -1.
func (d *decoder) branch(p *plan, i int) (int, int) {
	n, i := d.long(p, i)
	if uint64(n) >= uint64(len(p.branches)) || d.broken != nil {
		return -1, d.fail(p, errBranch)
	}
	return int(n), i
}

// block returns how many items of an array or map follow, or 0 at its end.
func (d *decoder) block(p *plan, i int) (int, int) {
	n, i := d.long(p, i)
	if n < 0 { // their size follows
		_, i = d.long(p, i)
		n = -n
	}
	least := int64(p.item.least)
	if p.kind == mapKind {
		least++
	}
	switch {
	case min(n, math.MaxInt32)*least > int64(len(d.data)-i):
		return 0, d.fail(p, errShort)
	case n < 0 || n > int64(d.budget):
		return 0, d.fail(p, errValues)
	}
	d.budget -= int(n)
	return int(n), i
}

// enter accounts for n records of p's, one level down, and reports whether they
// are within the limits. If so, the caller lowers depth afterwards.
func (d *decoder) enter(p *plan, n int) bool {
	if d.budget -= n * len(p.steps); d.budget < 0 {
		d.fail(p, errValues)
		return false
	}
	if d.depth >= maxDepth {
		d.fail(p, errDepth)
		return false
	}
	d.depth++
	return true
}
