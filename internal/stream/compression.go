package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/suggest"
)

// The values of the compression key.
const (
	None = "none"
	Gzip = "gzip"
	Zstd = "zstd"
)

// largestWindow bounds a zstd decoder's memory, as the zstd command does.
const largestWindow = 128 << 20

var suffixes = map[string]string{".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd}

var magics = []struct{ bytes, compression string }{
	{"\x1f\x8b", Gzip},
	{"\x28\xb5\x2f\xfd", Zstd},
	{"\x50\x2a\x4d\x18", Zstd}, // a skippable frame, with which pzstd starts
	{"PK\x03\x04", "zip"},
	{"\xfd7zXZ\x00", "xz"},
	{"\x04\x22\x4d\x18", "lz4"},
	{"BZh91AY&", "bzip2"},
}

// CheckCompression refuses a value that the compression key cannot have.
func CheckCompression(key string) error {
	known := []string{None, Gzip, Zstd}
	if key == "" || slices.Contains(known, key) {
		return nil
	}
	return fmt.Errorf("compression must be none, gzip or zstd, not %q%s", key, suggest.Hint(key, known))
}

// CompressionOf returns key or, if that is empty, what the name's suffix says.
func CompressionOf(name, key string) string {
	if key != "" {
		return key
	}
	if compression, ok := suffixes[strings.ToLower(path.Ext(name))]; ok {
		return compression
	}
	return None
}

// TrimCompression returns name without its compression suffix.
func TrimCompression(name string) string {
	if CompressionOf(name, "") == None {
		return name
	}
	return strings.TrimSuffix(name, path.Ext(name))
}

func detectCompression(start []byte, o Options) string {
	for _, magic := range magics {
		if o.Compression == "" && bytes.HasPrefix(start, []byte(magic.bytes)) {
			return magic.compression
		}
	}
	return CompressionOf(o.Name, o.Compression)
}

// decompressor reads concatenated members or frames, and explains its errors.
type decompressor struct {
	compression string
	text        io.Reader
	close       func()
	weight      int
}

func decompress(compression string, raw io.Reader, batchSize int) (*decompressor, error) {
	d := &decompressor{compression: compression, close: func() {}}
	switch compression {
	case Gzip:
		const windowAndTables = 44 << 10
		ahead := min(max(cmp.Or(batchSize, defaultBatchSize)/4, 4<<10), 64<<10)
		text, err := gzip.NewReader(bufio.NewReaderSize(ending{raw}, ahead))
		if err != nil {
			return nil, d.explain(err)
		}
		d.text, d.weight = text, windowAndTables+ahead
	case Zstd:
		// Without goroutines of its own, the decoder reads only within Read.
		text, err := zstd.NewReader(ending{raw}, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return nil, err
		}
		d.text, d.close, d.weight = text, text.Close, Heavy
	default:
		return nil, fmt.Errorf("this is %s data, and only gzip and zstd can be read; unpack it first", compression)
	}
	return d, nil
}

func (d *decompressor) Read(p []byte) (int, error) {
	n, err := d.text.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, d.explain(err)
}

func (d *decompressor) explain(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: %w; get the whole file and run again", d.compression, ErrCutShort)
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrMagicMismatch):
		return fmt.Errorf("these bytes are not %s; if the file is not compressed, set compression: none", d.compression)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("zstd: the window is larger than %d MiB; compress the file without --long", largestWindow>>20)
	}
	return fmt.Errorf("reading %s data: %w", d.compression, err)
}

// ending ends a growing stream at its present end, since a decompressor cannot
// go on after any error.
type ending struct{ io.Reader }

func (e ending) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, ErrLater) {
		err = io.EOF
	}
	return n, err
}

type gzipper struct {
	writer *gzip.Writer
	out    []byte
}

func (g *gzipper) Write(p []byte) (int, error) {
	g.out = append(g.out, p...)
	return len(p), nil
}

var gzippers = sync.Pool{New: func() any { return &gzipper{writer: gzip.NewWriter(nil)} }}

// One encoder serves all workers: it keeps a compressor for each core.
var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithZeroFrames(true), zstd.WithWindowSize(1<<20))
})

// Compress appends text to dst, as one gzip member or zstd frame unless
// compression is [None]. It is safe for concurrent use.
func Compress(dst, text []byte, compression string) ([]byte, error) {
	switch compression {
	case Gzip:
		g := gzippers.Get().(*gzipper)
		defer gzippers.Put(g)
		g.out = dst
		g.writer.Reset(g)
		_, err := g.writer.Write(text)
		err = errors.Join(err, g.writer.Close())
		dst, g.out = g.out, nil
		return dst, err
	case Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return dst, err
		}
		return encoder.EncodeAll(text, dst), nil
	}
	return append(dst, text...), nil
}
