package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/weir/weir/internal/stream"
)

// errMoved says that a name leads to another file than it did, or to none.
var errMoved = errors.New("the file was moved or removed before it could be read; run again")

// input reads an open file up to a limit.
type input struct {
	file *os.File // nil while its lane rests
	// ctx is that of the call in progress. It ends the long reads that check or
	// skip a file's start.
	ctx    context.Context
	offset int64
	limit  int64
	// atLimit is io.EOF, or [stream.ErrLater] if the limit may be raised.
	atLimit error
	// watched says that the file may be truncated and written again between two
	// reads. tail is then what came before offset.
	watched     bool
	tail, again stream.Tail
}

// openInput opens the file that a listing found, and returns it as it is now.
// If another file has taken the name, that comes with errMoved.
func openInput(ctx context.Context, root root, f found) (*input, found, error) {
	file, err := os.Open(root.path(f.name))
	if isGone(err) {
		return nil, f, errMoved
	} else if err != nil {
		return nil, f, err
	}
	in := &input{file: file, ctx: ctx, limit: f.Size, atLimit: io.EOF}
	now, err := in.stat(f.name)
	if err == nil && now.id != f.id {
		err = errMoved
	}
	if err != nil {
		in.close()
		return nil, now, err
	}
	return in, now, nil
}

func (in *input) stat(name string) (found, error) {
	info, err := in.file.Stat()
	if err != nil {
		return found{}, err
	}
	return newFound(name, info), nil
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := in.file.ReadAt(p[:min(int64(len(p)), max(0, in.limit-in.offset))], in.offset)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return 0, pathErr.Err
	}
	// The check follows the read, so that no truncation can fall between them.
	if err != nil || in.watched && !in.intact() {
		return 0, stream.ErrChanged
	}
	if n == 0 {
		return 0, in.atLimit
	}
	if in.offset += int64(n); in.watched {
		in.tail.Add(p[:n])
	}
	return n, nil
}

func (in *input) intact() bool {
	in.again = append(in.again[:0], in.tail...)
	_, err := in.file.ReadAt(in.again, in.offset-int64(len(in.tail)))
	return err == nil && bytes.Equal(in.again, in.tail)
}

// Seek counts from the start, whatever whence says.
func (in *input) Seek(offset int64, _ int) (int64, error) {
	in.rewind(offset)
	return offset, nil
}

func (in *input) rewind(offset int64) { in.offset, in.tail = offset, in.tail[:0] }

// close has no error to report, since nothing was written.
func (in *input) close() { _ = in.file.Close() }

// readTail returns the [stream.Tail] of a file's first length bytes.
func readTail(file io.ReaderAt, length int64) (stream.Tail, error) {
	tail := make(stream.Tail, min(length, stream.TailSize))
	if len(tail) == 0 {
		return nil, nil
	}
	_, err := file.ReadAt(tail, length-int64(len(tail)))
	return tail, err
}

// hasTail reports whether a file's first length bytes end as they once did.
func hasTail(file io.ReaderAt, length int64, checksum uint32) bool {
	tail, err := readTail(file, length)
	return err == nil && stream.Checksum(tail) == checksum
}
