package storage

import (
	"errors"
	"io"
	"sync"

	"github.com/weir/weir/internal/broker/batch"
)

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// scan calls f with each batch of a file from a boundary to a position, once it
// has checked the batch's CRC and that offsets ascend. A batch is valid only
// during the call. If the bytes are bad, the error is a [*Damage].
func scan(r io.ReaderAt, name string, at boundary, end int64, gaps bool, f func(batch.Batch) error) error {
	pooled := buffers.Get().(*buffer)
	defer buffers.Put(pooled)
	space, held := pooled[:], []byte(nil)
	damage := func(why string) error { return &Damage{name, at.position, at.offset, why} }
	fill := func(size int64) error {
		if size > end-at.position {
			return damage("a batch is cut short, or has a wrong length")
		}
		if size <= int64(len(held)) {
			return nil
		}
		if size > int64(len(space)) {
			space = make([]byte, size)
		}
		have := copy(space, held)
		n, err := r.ReadAt(space[have:min(int64(len(space)), end-at.position)], at.position+int64(have))
		switch held = space[:have+n]; {
		case size <= int64(len(held)):
			return nil
		case errors.Is(err, io.EOF):
			return damage("the file is cut short")
		}
		return err
	}
	for at.position < end {
		if err := fill(batch.HeaderSize); err != nil {
			return err
		}
		b := batch.Batch(held)
		switch {
		case !b.Plausible():
			return damage("no batch starts here")
		case b.BaseOffset() < at.offset, b.BaseOffset() > at.offset && !gaps, b.LastOffset()+1 <= b.BaseOffset():
			return damage("a batch has the wrong offset")
		}
		size := b.Size()
		if err := fill(size); err != nil {
			return err
		}
		if b, held = held[:size:size], held[size:]; !b.Intact() {
			return damage("a batch does not match its CRC")
		}
		next := boundary{at.position + size, b.LastOffset() + 1}
		if err := f(b); err != nil {
			return err
		}
		at = next
	}
	return nil
}

const wrongChain = "a batch from here on has the wrong offset or leader epoch"
