package format

import "io"

// Container is a [Format] with binary files, such as Parquet, that are read by
// position and written whole. They bring their own compression.
type Container[T any] interface {
	Format[T]
	// Contains reports whether the named file is such a one. If so, it is read by
	// NewUnpacker and not by NewSplitter, and its [Encoder] is a [Packer].
	Contains(name string) bool
	// NewUnpacker reads a file from its start, or from a [Block.State]. An error of
	// file is returned wrapped, here and by the unpacker, so that it keeps its kind.
	NewUnpacker(name string, file io.ReaderAt, size int64, state []byte) (Unpacker[T], error)
}

// Unpacker cuts one binary file into blocks.
type Unpacker[T any] interface {
	// Next returns the records that follow, of about size bytes, or io.EOF. After
	// any other error, only a new Unpacker can go on.
	Next(size int) (Block[T], error)
	// Close leaves the blocks usable.
	Close()
}

// Block is some records of a binary file.
type Block[T any] struct {
	// Decoder may run on another goroutine, and reads no more of the file. Its
	// Span means nothing.
	Decoder Decoder[T]
	// First is how many records of the file come before the block.
	First int64
	// Size is about how much memory the block holds, and Left how many bytes of
	// the file follow it.
	Size int
	Left int64
	// State says where the next block starts: a short UTF-8 text with its version.
	State []byte
}

// Packer is an [Encoder] whose appenders write a draft, which can be cut and
// added to after any record. It has no header.
type Packer interface {
	// Pack makes a whole file of a draft, which may be empty. It may be called on
	// an encoder that was made from a State taken after the draft's last record.
	Pack(file io.Writer, draft io.Reader) error
}
