package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/connector"
)

// errReplaced says that a key no longer has the version that is being read.
var errReplaced = errors.New("the object was replaced or removed")

// object reads one version of an object, in order or by position. It outlasts broken
// connections by itself, since a decompressor cannot go on after an error.
type object struct {
	client *client
	version
	ctx   context.Context
	host  connector.Host
	whole []byte // if it was fetched ahead

	offset int64 // of the next Read
	body   io.ReadCloser
	until  int64 // where body ends
	// stride, if it is not 0, is how much the next request asks for. A connection whose
	// answer is not read to its end is lost, so it grows only as the reading goes on.
	stride int64

	mu     sync.Mutex
	failed error // why a read gave up, whatever a format makes of that
}

// get asks for the bytes from start up to end.
func (o *object) get(start, end int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if o.etag != "" {
		options.Set("If-Match", `"`+o.etag+`"`)
	}
	if end-start < o.size {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", start, end-1))
	}
	body, info, header, err := o.client.GetObject(o.ctx, o.client.bucket, o.key, options)
	switch {
	case code(err) == minio.PreconditionFailed, code(err) == minio.NoSuchKey, code(err) == "InvalidRange":
		return nil, errReplaced
	case err != nil:
		return nil, o.client.explain("read", o.key, err)
	case info.ETag != o.etag && o.etag != "":
		err = errReplaced
	case start > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", start)):
		err = fmt.Errorf("%s: the store does not give parts of objects", o.client.url(o.key))
	default:
		return body, nil
	}
	_ = body.Close()
	return nil, err
}

// fetch fills p with one request, or as far as that goes.
func (o *object) fetch(p []byte, start int64) (int, error) {
	body, err := o.get(start, start+int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	n, err := io.ReadFull(body, p)
	return n, o.broken(err)
}

// fetchOnce returns the whole object, or nil at any failure.
func (o *object) fetchOnce() []byte {
	whole := make([]byte, o.size)
	if _, err := o.fetch(whole, 0); err != nil {
		return nil
	}
	return whole
}

// broken does not wrap the cause, which could pass for the object's end.
func (o *object) broken(cause error) error {
	if cause == nil {
		return nil
	}
	return connector.Transient(fmt.Errorf("%s: the connection broke: %s", o.client.url(o.key), cause.Error()))
}

func (o *object) retry(call func() error) error {
	err := o.host.Retry(o.ctx, call)
	if err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.failed = err
	}
	return err
}

func (o *object) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failed
}

func (o *object) Read(p []byte) (n int, err error) {
	switch p = p[:min(int64(len(p)), max(0, o.size-o.offset))]; {
	case o.offset >= o.size:
		return 0, io.EOF
	case o.whole != nil:
		n = copy(p, o.whole[o.offset:])
	default:
		err = o.retry(func() (err error) {
			if o.body == nil {
				if o.until = o.size; o.stride > 0 {
					o.until = min(o.offset+max(o.stride, int64(len(p))), o.size)
				}
				if o.body, err = o.get(o.offset, o.until); err != nil {
					return err
				}
				o.stride = min(4*o.stride, o.size)
			}
			if n, err = o.body.Read(p); err != nil || o.offset+int64(n) == o.until {
				o.hangUp()
			}
			if n > 0 {
				return nil
			}
			return o.broken(err)
		})
	}
	o.offset += int64(n)
	return n, err
}

// Seek counts from the start, whatever whence says.
func (o *object) Seek(offset int64, _ int) (int64, error) {
	o.hangUp()
	o.offset = offset
	return offset, nil
}

func (o *object) hangUp() {
	if o.body != nil {
		_ = o.body.Close() // nothing was written
		o.body = nil
	}
}

// ReadAt makes a request for each call, since the binary formats read ahead by themselves.
func (o *object) ReadAt(p []byte, start int64) (n int, err error) {
	switch wanted := p[:min(int64(len(p)), max(0, o.size-start))]; {
	case start < 0:
		return 0, errors.New("reading before the start of the object")
	case len(wanted) == 0:
	case o.whole != nil:
		n = copy(wanted, o.whole[start:])
	default:
		err = o.retry(func() error {
			got, err := o.fetch(wanted[n:], start+int64(n))
			n += got
			return err
		})
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}
