package file

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/stream"
)

// This file is the half of a lane that reads the file of a [format.Container].

// unreadable is a format's objection to a file, which may be one that is not whole yet.
// It hides its cause, which may be an end of file that is not the lane's.
type unreadable struct{ error }

func (l *lane[T]) readBinary() (batch connector.Batch[T], err error) {
	if l.blocks == nil {
		if err := l.startBinary(); err != nil {
			return batch, err
		}
	}
	l.blocks.Resize(l.options().BatchSize)
	batch, err = l.blocks.Next()
	if err != nil && !fault.IsEnd(err) {
		return batch, l.blame(err)
	}
	// Batches in flight have encoded their positions, but the entry shares this one.
	at := *l.at.Binary
	at.State, l.at.Binary = l.blocks.State(), &at
	return batch, err
}

func (l *lane[T]) startBinary() error {
	file, size := l.in.file, l.in.limit
	err := verifyBinary(file, &l.at)
	if errors.Is(err, stream.ErrChanged) && !l.reader.live {
		l.reader.env.Log.Warn(l.file.name + replacedWarning)
		l.at, err = newPosition(l.file), nil
	}
	l.at.Born = born(file)
	at := binaryCursor{Size: size}
	if err == nil {
		at.Checksum, err = checksumEnds(file, size)
	}
	if err != nil {
		return disk.Explain(l.file.name, "read", err)
	}
	options := l.options()
	if l.at.Binary != nil {
		at.State = l.at.Binary.State
	} else if l.at.Skip > 0 {
		at.State = l.skipBinary(options)
	}
	options.Edition = fmt.Sprint(size, at.Checksum)
	if l.blocks, err = stream.NewBlocks(file, size, l.reader.format, at.State, options); err != nil {
		return l.blame(err)
	}
	l.at.Binary, l.at.Skip, l.at.SkipTail = &at, 0, 0
	return nil
}

// skipBinary returns the state after the blocks that are whole within the position's Skip.
func (l *lane[T]) skipBinary(options stream.Options) string {
	blocks, err := stream.NewBlocks(l.in.file, l.at.Skip, l.reader.format, "", options)
	if err != nil {
		return ""
	}
	defer blocks.Close()
	for {
		batch, err := blocks.Next()
		if err != nil {
			return blocks.State()
		}
		batch.Records.Close()
	}
}

// blame tells an error of the format from one of the system, and from a file that was
// written anew while it was being read.
func (l *lane[T]) blame(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); system {
		return err
	}
	if changed := verifyBinary(l.in.file, &l.at); changed != nil {
		return disk.Explain(l.file.name, "read", changed)
	}
	return unreadable{err}
}

// verifyBinary returns nil if file starts with the bytes that at was made from.
func verifyBinary(file io.ReaderAt, at *position) error {
	if at.Skip > 0 && !hasTail(file, at.Skip, at.SkipTail) {
		return stream.ErrChanged
	}
	if at.Binary == nil {
		return nil
	}
	checksum, err := checksumEnds(file, at.Binary.Size)
	if err == nil && checksum != at.Binary.Checksum {
		return stream.ErrChanged
	}
	return err
}

// checksumEnds covers the places where binary files keep their headers and footers.
func checksumEnds(file io.ReaderAt, size int64) (uint32, error) {
	end := min(size, 64<<10)
	ends := make([]byte, 2*end)
	for i, offset := range []int64{0, size - end} {
		if n, err := file.ReadAt(ends[int64(i)*end:][:end], offset); errors.Is(err, io.EOF) && int64(n) < end {
			return 0, stream.ErrChanged
		} else if int64(n) < end {
			return 0, err
		}
	}
	return stream.Checksum(ends), nil
}
