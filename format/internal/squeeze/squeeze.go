// Package squeeze expands the blocks of binary files, to no more than a given size.
package squeeze

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// MaxSize is the most that a block or page may hold.
const MaxSize = 256 << 20

func tooLarge(limit int) error { return fmt.Errorf("it expands to more than %d bytes", limit) }

// Read returns all of a stream, of which size bytes are expected.
func Read(r io.Reader, size, limit int) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, min(size, limit, 4<<20)+bytes.MinRead))
	if _, err := out.ReadFrom(io.LimitReader(r, int64(limit)+1)); err != nil {
		// Not wrapped: an io.EOF in it is not the file's end.
		return nil, fmt.Errorf("it cannot be decompressed: %v", err) //nolint:errorlint // see above
	}
	if out.Len() > limit {
		return nil, tooLarge(limit)
	}
	return out.Bytes(), nil
}

// Snappy expands a block without framing.
func Snappy(src []byte, limit int) ([]byte, error) {
	const bestRatio = 32 // a copy of 64 bytes takes 3
	if n, err := snappy.DecodedLen(src); err == nil && n > min(limit, bestRatio*len(src)) {
		return nil, tooLarge(min(limit, bestRatio*len(src)))
	}
	return snappy.Decode(nil, src)
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxSize)) // the option is valid
	return d
})

// Zstd expands frames to at most [MaxSize], of which size bytes are expected.
func Zstd(src []byte, size int) ([]byte, error) {
	return zstdDecoder().DecodeAll(src, make([]byte, 0, min(size, 4<<20)))
}
