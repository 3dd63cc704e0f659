package storage

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// writeAll writes the buffers one behind the other. It may change the slice.
func writeAll(f vfs.File, buffers [][]byte, position int64) error {
	const maxVectors = 1024
	fd := f.Fd()
	if fd == vfs.InvalidFd {
		return writeJoined(f, buffers, position)
	}
	for len(buffers) > 0 {
		n, err := unix.Pwritev(int(fd), buffers[:min(len(buffers), maxVectors)], position)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return os.NewSyscallError("pwritev", err)
		case n == 0:
			return io.ErrShortWrite
		}
		position += int64(n)
		for len(buffers) > 0 && n >= len(buffers[0]) {
			n, buffers = n-len(buffers[0]), buffers[1:]
		}
		if n > 0 {
			buffers[0] = buffers[0][n:]
		}
	}
	return nil
}

// sendFile sends up to size bytes without copying them. Where that cannot be
// done it sends fewer, with no error.
func sendFile(w io.Writer, f vfs.File, position, size int64) (sent int64, err error) {
	conn, ok := w.(syscall.Conn)
	if !ok || f.Fd() == vfs.InvalidFd {
		return 0, nil
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Write(func(out uintptr) bool {
		for sent < size {
			at := position + sent
			n, failed := unix.Sendfile(int(out), int(f.Fd()), &at, int(min(size-sent, 1<<30)))
			switch {
			case n > 0:
				sent += int64(n)
			case errors.Is(failed, unix.EAGAIN):
				return false
			case failed == nil, errors.Is(failed, unix.EINVAL), errors.Is(failed, unix.ENOSYS), errors.Is(failed, unix.EOPNOTSUPP):
				return true
			case !errors.Is(failed, unix.EINTR):
				err = os.NewSyscallError("sendfile", failed)
				return true
			}
		}
		return true
	})
	return sent, errors.Join(err, waitErr)
}
