package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Compression is the codec of a batch's records.
type Compression int8

// The codecs, by Kafka's numbers.
const (
	None Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// maxDecompressed is the most bytes that a batch's records may decompress to.
const maxDecompressed = 128 << 20

// maxPooled keeps one huge batch from pinning its buffer.
const maxPooled = 8 << 20

var errTooLarge = fmt.Errorf("%w: the batch decompresses to more than %d MiB; send smaller batches", kerr.MessageTooLarge, maxDecompressed>>20)

// The Java client frames snappy: this prefix, two versions of four bytes, and
// blocks that each start with their length.
var xerial = []byte("\x82SNAPPY\x00")

const xerialHeaderSize = 16

var (
	unpackers   = sync.Pool{New: func() any { return new(unpacker) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxDecompressed))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	})
)

// unpacker is the state that decompression reuses.
type unpacker struct {
	in   bytes.Reader
	out  []byte
	gzip gzip.Reader
	lz4  *lz4.Reader
}

func (u *unpacker) release() {
	u.in.Reset(nil)
	if cap(u.out) > maxPooled {
		u.out = nil
	}
	unpackers.Put(u)
}

func (u *unpacker) unpack(c Compression, data []byte) ([]byte, error) {
	u.in.Reset(data)
	u.out = u.out[:0]
	var err error
	switch c {
	case Gzip:
		if err = u.gzip.Reset(&u.in); err == nil {
			err = u.drain(&u.gzip)
		}
	case Snappy:
		err = u.snappy(data)
	case LZ4:
		if u.lz4 == nil {
			u.lz4 = lz4.NewReader(nil)
		}
		u.lz4.Reset(&u.in)
		err = u.drain(u.lz4)
	case Zstd:
		var d *zstd.Decoder
		if d, err = zstdDecoder(); err == nil {
			u.out, err = d.DecodeAll(data, u.out)
		}
	default:
		return nil, unknown(c)
	}
	switch {
	case errors.Is(err, errTooLarge), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, errTooLarge
	case err != nil:
		return nil, fmt.Errorf("%w: the records do not decompress: %w", kerr.InvalidRecord, err)
	}
	return u.out, nil
}

func unknown(c Compression) error {
	return fmt.Errorf("%w: there is no codec %d", kerr.UnsupportedCompressionType, c)
}

func (u *unpacker) drain(r io.Reader) error {
	for {
		if len(u.out) == cap(u.out) {
			u.out = slices.Grow(u.out, min(max(len(u.out), 64<<10), maxDecompressed+1-len(u.out)))
		}
		n, err := r.Read(u.out[len(u.out):cap(u.out)])
		u.out = u.out[:len(u.out)+n]
		switch {
		case len(u.out) > maxDecompressed:
			return errTooLarge
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

func (u *unpacker) snappy(data []byte) error {
	if len(data) < xerialHeaderSize || !bytes.HasPrefix(data, xerial) {
		return u.snappyBlock(data)
	}
	for data = data[xerialHeaderSize:]; len(data) > 0; {
		if len(data) < 4 || int64(be.Uint32(data)) > int64(len(data)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(data))
		if err := u.snappyBlock(data[4:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (u *unpacker) snappyBlock(block []byte) error {
	n, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return err
	case n > maxDecompressed-len(u.out):
		return errTooLarge
	case n/32 > len(block): // Three bytes stand for at most 64, so do not allocate for this claim.
		return snappy.ErrCorrupt
	}
	at := len(u.out)
	u.out = slices.Grow(u.out, n)[:at+n]
	// The lenient decoder also takes S2, which consumers cannot read.
	_, err = snappy.DecodeStrict(u.out[at:], block)
	return err
}

// Compress returns a copy of b, which must not be compressed, that is.
func (b Batch) Compress(c Compression) (Batch, error) {
	out, data := slices.Clone(b[:HeaderSize]), b[HeaderSize:]
	out[attributesAt+1] = out[attributesAt+1]&^compressionBits | byte(c)
	var err error
	switch c {
	case None:
		out = append(out, data...)
	case Gzip:
		w := gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(w)
		out, err = appendStream(out, w, data)
	case Snappy:
		out = append(out, snappy.Encode(nil, data)...)
	case LZ4:
		w := lz4.NewWriter(nil)
		if err = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err == nil {
			out, err = appendStream(out, w, data)
		}
	case Zstd:
		var e *zstd.Encoder
		if e, err = zstdEncoder(); err == nil {
			out = e.EncodeAll(data, out)
		}
	default:
		err = unknown(c)
	}
	if err != nil {
		return nil, err
	}
	return out.seal(), nil
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func appendStream(out []byte, w streamWriter, data []byte) ([]byte, error) {
	to := bytes.NewBuffer(out)
	w.Reset(to)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return to.Bytes(), err
}
