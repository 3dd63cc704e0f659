package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/weir/weir/format/internal/squeeze"
	"github.com/weir/weir/format/internal/window"
)

const (
	maxPageHeader  = 16 << 20
	maxPageEntries = 1 << 27
)

// page is a decoded one. An entry is a value or a null. It never changes.
type page struct {
	entries    int
	reps, defs []uint8 // nil if the column has no such levels
	values     *values
	// indexes, if it is not nil, says which of values each entry that is not null has.
	indexes []uint32
	size    int
}

// pages reads those of one column in one row group.
type pages struct {
	*leaf
	file  window.Window
	at    int64
	codec meta.CompressionCodec
	left  int64 // entries

	dictionary *values
	count      int // of the dictionary
}

// next returns a page with some entries, or nil after the last.
func (p *pages) next() (*page, error) {
	for p.left > 0 {
		header, data, err := p.read()
		if err != nil {
			return nil, err
		}
		var out *page
		switch size := int(header.UncompressedPageSize); {
		case header.Type == meta.DictionaryPage && header.DictionaryPageHeader.Valid:
			err = p.readDictionary(int(header.DictionaryPageHeader.V.NumValues), data, size)
		case header.Type == meta.DataPage && header.DataPageHeader.Valid:
			out, err = p.readFirstVersion(&header.DataPageHeader.V, data, size)
		case header.Type == meta.DataPageV2 && header.DataPageHeaderV2.Valid:
			out, err = p.readSecondVersion(&header.DataPageHeaderV2.V, data, size)
		}
		if err != nil || out != nil && out.entries > 0 {
			return out, err
		}
	}
	return nil, nil
}

func (p *pages) read() (*meta.PageHeader, []byte, error) {
	// A header does not say how long it is.
	for want := int64(1 << 10); ; want *= 16 {
		data, err := p.file.Bytes(p.at, min(want, p.file.End-p.at))
		if err != nil {
			return nil, nil, err
		}
		header := new(meta.PageHeader)
		n, err := unmarshal(data, header)
		size := int64(header.CompressedPageSize)
		switch {
		case err != nil && want < min(maxPageHeader, p.file.End-p.at):
			continue
		case err != nil || header.UncompressedPageSize < 0:
			return nil, nil, errors.New("a page is missing, or its header makes no sense")
		case size > squeeze.MaxSize || header.UncompressedPageSize > squeeze.MaxSize:
			return nil, nil, errLarge
		}
		if data, err = p.file.Bytes(p.at+int64(n), size); err != nil {
			return nil, nil, err
		}
		if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(data[:size]) {
			return nil, nil, errors.New("a page's checksum is wrong")
		}
		p.at += int64(n) + size
		return header, data[:size], nil
	}
}

func (p *pages) readDictionary(count int, data []byte, size int) error {
	data, err := expand(p.codec, data, size)
	if err != nil {
		return err
	} else if count < 0 {
		return errCoding
	}
	v, err := decodeValues(p.leaf, meta.Plain, data, count)
	p.dictionary, p.count = &v, count
	return err
}

func (p *pages) readFirstVersion(h *meta.DataPageHeader, data []byte, size int) (*page, error) {
	data, err := expand(p.codec, data, size)
	if err != nil {
		return nil, err
	}
	var levels [2][]byte
	for i, encoding := range []meta.Encoding{h.RepetitionLevelEncoding, h.DefinitionLevelEncoding} {
		switch {
		case []uint8{p.rep, p.def}[i] == 0:
		case encoding != meta.RLE:
			return nil, unsupported("levels that are only bit-packed")
		case len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4:
			return nil, errValues
		default:
			end := 4 + binary.LittleEndian.Uint32(data)
			levels[i], data = data[4:end], data[end:]
		}
	}
	return p.decode(int(h.NumValues), levels[0], levels[1], h.Encoding, data)
}

func (p *pages) readSecondVersion(h *meta.DataPageHeaderV2, data []byte, size int) (_ *page, err error) {
	reps, defs := int(h.RepetitionLevelsByteLength), int(h.DefinitionLevelsByteLength)
	if reps < 0 || defs < 0 || reps+defs > min(len(data), size) {
		return nil, errValues
	}
	rest := data[reps+defs:]
	if (h.IsCompressed.V || !h.IsCompressed.Valid) && len(rest) > 0 {
		if rest, err = expand(p.codec, rest, size-reps-defs); err != nil {
			return nil, err
		}
	}
	return p.decode(int(h.NumValues), data[:reps], data[reps:][:defs], h.Encoding, rest)
}

func decodeLevels(data []byte, highest uint8, n int) ([]uint8, error) {
	if highest == 0 {
		return nil, nil
	}
	return decodeRuns[uint8](data, bits.Len8(highest), n, int(highest))
}

func (p *pages) decode(entries int, reps, defs []byte, encoding meta.Encoding, data []byte) (out *page, err error) {
	if entries < 0 || int64(entries) > p.left {
		return nil, errors.New("a page claims more values than its column has")
	} else if entries > maxPageEntries {
		return nil, errLarge
	}
	p.left -= int64(entries)
	out = &page{entries: entries}
	if out.reps, err = decodeLevels(reps, p.rep, entries); err != nil {
		return nil, err
	}
	if out.defs, err = decodeLevels(defs, p.def, entries); err != nil {
		return nil, err
	}
	n := out.present(p.leaf, 0, entries)
	switch {
	case n == 0 || encoding != meta.PlainDictionary && encoding != meta.RLEDictionary: //nolint:staticcheck // older files have it
		out.values = new(values)
		*out.values, err = decodeValues(p.leaf, encoding, data, n)
		out.size = out.values.size()
	case p.dictionary == nil || len(data) == 0:
		err = errCoding
	default:
		out.values = p.dictionary
		out.indexes, err = decodeRuns[uint32](data[1:], int(data[0]), n, p.count-1)
		// The dictionary is shared, but what is made of the values is not.
		out.size = n * max(4, p.dictionary.size()/max(p.count, 1))
	}
	out.size += entries + len(out.reps)
	return out, err
}

// present returns how many of some entries are not null.
func (p *page) present(l *leaf, from, to int) int {
	if p.defs == nil {
		return to - from
	}
	return bytes.Count(p.defs[from:to], []byte{l.def})
}

func expand(codec meta.CompressionCodec, data []byte, size int) (out []byte, err error) {
	switch codec {
	case meta.Uncompressed:
		return data, nil
	case meta.Snappy:
		out, err = squeeze.Snappy(data, size)
	case meta.Zstd:
		out, err = squeeze.Zstd(data, size)
	case meta.Gzip:
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			out, err = squeeze.Read(r, size, size)
		}
	case meta.Brotli:
		out, err = squeeze.Read(brotli.NewReader(bytes.NewReader(data)), size, size)
	case meta.Lz4, meta.Lz4Raw:
		const bestRatio = 256
		out = make([]byte, min(size, bestRatio*len(data)))
		if size > 0 && (codec == meta.Lz4Raw || !expandHadoop(data, out)) {
			var n int
			n, err = lz4.UncompressBlock(data, out)
			out = out[:max(n, 0)]
		}
	case meta.LZO:
		return nil, unsupported("the codec LZO")
	default:
		return nil, unsupported(fmt.Sprintf("the codec number %d", codec))
	}
	if err == nil && len(out) != size {
		err = errors.New("a page does not have the size that it claims")
	}
	return out, err
}

// expandHadoop reads LZ4 blocks that each follow their two sizes. Some writers
// meant a bare block by the same codec.
func expandHadoop(data, out []byte) bool {
	for len(data) >= 8 {
		size, packed := int(binary.BigEndian.Uint32(data)), int(binary.BigEndian.Uint32(data[4:]))
		if size > len(out) || packed > len(data)-8 {
			return false
		}
		if n, err := lz4.UncompressBlock(data[8:][:packed], out[:size]); err != nil || n != size {
			return false
		}
		data, out = data[8+packed:], out[size:]
	}
	return len(data) == 0 && len(out) == 0
}
