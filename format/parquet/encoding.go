package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/format/internal/squeeze"
)

var (
	errValues = errors.New("a page has fewer values than it claims")
	errCoding = errors.New("a page's values are not encoded as it claims")
	errLarge  = unsupported("a page of more than 256 MiB")
)

// values are those of a page, each in its plain encoding.
type values struct {
	data  []byte
	width int
	// If width is 0, value i is from bounds[i]+gap up to bounds[i+1].
	bounds []uint32
	gap    uint32
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width:][:v.width]
	}
	return v.data[v.bounds[i]+v.gap : v.bounds[i+1]]
}

func (v *values) size() int { return len(v.data) + 4*len(v.bounds) }

// decodeValues reads n values in any encoding without a dictionary.
func decodeValues(l *leaf, encoding meta.Encoding, data []byte, n int) (v values, err error) {
	v.width = l.width
	bytes := l.physical == meta.ByteArray || l.physical == meta.FixedLenByteArray
	switch {
	case n == 0:
	case n*max(l.width, 4) > squeeze.MaxSize:
		err = errLarge
	case l.physical == meta.Boolean:
		v.data, err = decodeBooleans(encoding, data, n)
	case encoding == meta.Plain && l.width == 0:
		return decodePlainBytes(data, n)
	case (encoding == meta.Plain || encoding == meta.ByteStreamSplit) && (l.width == 0 || len(data) < n*l.width):
		err = errValues
	case encoding == meta.Plain:
		v.data = data
	case encoding == meta.ByteStreamSplit:
		v.data = make([]byte, n*l.width)
		for k := range l.width {
			for i, b := range data[k*n:][:n] {
				v.data[i*l.width+k] = b
			}
		}
	case encoding == meta.DeltaBinaryPacked && (l.physical == meta.Int32 || l.physical == meta.Int64):
		_, err = decodeDeltas(data, n, func(x int64) { v.data = binary.LittleEndian.AppendUint64(v.data, uint64(x))[:len(v.data)+l.width] })
	case encoding == meta.DeltaLengthByteArray && l.physical == meta.ByteArray:
		return decodeDeltaLengths(data, n)
	case encoding == meta.DeltaByteArray && bytes:
		return decodeDeltaBytes(data, n, l.width)
	default:
		err = unsupported(fmt.Sprintf("the encoding number %d for %v", encoding, l.physical))
	}
	return v, err
}

func decodeBooleans(encoding meta.Encoding, data []byte, n int) ([]byte, error) {
	switch {
	case encoding == meta.RLE && len(data) >= 4:
		return decodeRuns[byte](data[4:], 1, n, 1)
	case encoding != meta.Plain || len(data) < (n+7)/8:
		return nil, errCoding
	}
	out := make([]byte, n)
	for i := range out {
		out[i] = data[i/8] >> (i % 8) & 1
	}
	return out, nil
}

func decodePlainBytes(data []byte, n int) (values, error) {
	if n > len(data)/4 {
		return values{}, errValues
	}
	v, at := values{data: data, bounds: make([]uint32, n+1), gap: 4}, 0
	for i := range n {
		if at+4 > len(data) {
			return v, errValues
		}
		if at += 4 + int(binary.LittleEndian.Uint32(data[at:])); at > len(data) {
			return v, errValues
		}
		v.bounds[i+1] = uint32(at)
	}
	return v, nil
}

// bitsAt returns width bits of data, from the lowest. Those past its end are zero.
func bitsAt(data []byte, bit, width int) uint64 {
	at, shift := bit>>3, uint(bit&7)
	if at+9 > len(data) {
		var padded [9]byte
		copy(padded[:], data[min(at, len(data)):])
		data, at = padded[:], 0
	}
	word := binary.LittleEndian.Uint64(data[at:])>>shift | uint64(data[at+8])<<(64-shift)
	return word & (1<<uint(width) - 1)
}

// decodeRuns reads n numbers, none above most, that are repeated or bit-packed by turns.
func decodeRuns[N uint8 | uint32](data []byte, width, n, most int) ([]N, error) {
	if width > 32 {
		return nil, errCoding
	}
	// Only runs that are there are allocated for.
	out := make([]N, 0, min(n, 1<<17))
	var highest uint64
	for len(out) < n {
		header, size := binary.Uvarint(data)
		if size <= 0 {
			return nil, errValues
		}
		data = data[size:]
		count := int(min(header>>1, 1<<32))
		if header&1 == 0 {
			if size = (width + 7) / 8; size > len(data) {
				return nil, errValues
			}
			x := bitsAt(data, 0, 8*size)
			for range min(count, n-len(out)) {
				out = append(out, N(x))
			}
			highest = max(highest, x)
		} else {
			size, count = min(count*width, len(data)), min(8*count, n-len(out))
			if count*width > 8*size {
				return nil, errValues
			}
			for i := range count {
				x := bitsAt(data, i*width, width)
				out, highest = append(out, N(x)), max(highest, x)
			}
		}
		data = data[size:]
	}
	if n > 0 && int64(highest) > int64(most) {
		return nil, errCoding
	}
	return out, nil
}

// decodeDeltas passes n numbers to each, and returns the data that follows them.
func decodeDeltas(data []byte, n int, each func(int64)) ([]byte, error) {
	short := false
	next := func() uint64 {
		x, size := binary.Uvarint(data)
		data, short = data[max(size, 0):], short || size <= 0
		return x
	}
	signed := func() int64 {
		x := next()
		return int64(x>>1) ^ -int64(x&1)
	}
	block, parts, total, x := next(), next(), next(), signed()
	if short || total != uint64(n) || parts == 0 || block < parts || block > 1<<24 || block/parts%8 != 0 {
		return nil, errCoding
	}
	each(x)
	for per, left := int(block/parts), n-1; left > 0; {
		least := signed()
		if short || parts > uint64(len(data)) {
			return nil, errValues
		}
		widths := data[:parts]
		data = data[parts:]
		for ; len(widths) > 0 && left > 0; widths = widths[1:] {
			width, count := int(widths[0]), min(per, left)
			if width > 64 || count*width > 8*len(data) {
				return nil, errValues
			}
			for i := range count {
				x += least + int64(bitsAt(data, i*width, width))
				each(x)
			}
			data, left = data[min(per*width/8, len(data)):], left-count
		}
	}
	return data, nil
}

func decodeDeltaLengths(data []byte, n int) (v values, err error) {
	var end uint64
	v.bounds = []uint32{0}
	v.data, err = decodeDeltas(data, n, func(length int64) {
		end += uint64(uint32(length))
		v.bounds = append(v.bounds, uint32(end))
	})
	if err == nil && end > uint64(len(v.data)) {
		err = errValues
	}
	return v, err
}

// decodeDeltaBytes reads values that each start with some of the one before.
func decodeDeltaBytes(data []byte, n, width int) (v values, err error) {
	var shared []uint32
	if data, err = decodeDeltas(data, n, func(length int64) { shared = append(shared, uint32(length)) }); err != nil {
		return v, err
	}
	rests, err := decodeDeltaLengths(data, n)
	if err != nil {
		return v, err
	}
	v.bounds = make([]uint32, n+1)
	var last []byte
	for i, prefix := range shared {
		if int(prefix) > len(last) {
			return v, errCoding
		}
		v.data = append(append(v.data, last[:prefix]...), rests.at(i)...)
		last, v.bounds[i+1] = v.data[v.bounds[i]:], uint32(len(v.data))
		if width > 0 && len(last) != width {
			return v, errCoding
		} else if len(v.data) > squeeze.MaxSize {
			return v, errLarge
		}
	}
	return v, nil
}
