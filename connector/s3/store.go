package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/roll"
)

const (
	// partSize is that of the parts of a larger object, of which S3 takes mostParts.
	partSize    = 16 << 20
	mostParts   = 10_000
	partsAtOnce = 4
)

// store is a prefix as a [roll.Store]. It needs no conditional writes, since a rolled
// name is nobody else's.
type store struct {
	*client
	prefix string
	files  disk.FS
	env    connector.SinkEnv
	warned sync.Once
}

func (s *store) Publish(ctx context.Context, local, name string, again bool) error {
	key := s.prefix + name
	file, err := s.files.Open(local)
	if err != nil {
		return disk.Explain(local, "read", err)
	}
	defer func() { _ = file.Close() }() // nothing was written
	info, err := file.Stat()
	if err != nil {
		return disk.Explain(local, "read", err)
	}
	whole := io.NewSectionReader(file, 0, info.Size())
	if again && whole.Size() > partSize {
		if err := s.abort(ctx, key, func(other string) bool { return other == key }); err != nil {
			return err
		}
	}
	if again {
		// Writing it twice is harmless, but tells those who watch the bucket twice.
		if found, _ := s.stat(ctx, key); found != nil && found.Size == whole.Size() {
			return nil
		}
	}
	if whole.Size() > partSize {
		return s.putParts(ctx, key, whole)
	}
	sum, err := digest(whole)
	if err != nil {
		return disk.Explain(local, "read", err)
	}
	_, err = s.PutObject(ctx, s.bucket, key, whole, whole.Size(), sum, "", minio.PutObjectOptions{DisableContentSha256: true})
	return s.explain("write", key, err)
}

// digest lets the store check a body, which a bucket with Object Lock insists on.
func digest(body *io.SectionReader) (string, error) {
	sum := md5.New()
	_, err := io.Copy(sum, io.NewSectionReader(body, 0, body.Size()))
	return base64.StdEncoding.EncodeToString(sum.Sum(nil)), err
}

// putParts reads the parts from the disk as it sends them, where the library would
// hold them in memory for their checksums. What a failure leaves, the next attempt aborts.
func (s *store) putParts(ctx context.Context, key string, whole *io.SectionReader) error {
	upload, err := s.NewMultipartUpload(ctx, s.bucket, key, minio.PutObjectOptions{})
	if err != nil {
		return s.explain("write", key, err)
	}
	size := max(partSize, whole.Size()/mostParts+1)
	parts := make([]minio.CompletePart, (whole.Size()+size-1)/size)
	for i := range parts {
		parts[i].PartNumber = i + 1
	}
	err = roll.Each(slices.Clone(parts), partsAtOnce, func(part minio.CompletePart) error {
		start := int64(part.PartNumber-1) * size
		length := min(size, whole.Size()-start)
		sum, err := digest(io.NewSectionReader(whole, start, length))
		if err != nil {
			return disk.Explain(s.url(key), "read its draft", err)
		}
		return s.env.Host.Retry(ctx, func() error {
			sent, err := s.PutObjectPart(ctx, s.bucket, key, upload, part.PartNumber, io.NewSectionReader(whole, start, length), length,
				minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
			parts[part.PartNumber-1].ETag = sent.ETag
			return s.explain("write", key, err)
		})
	})
	if err == nil {
		_, err = s.CompleteMultipartUpload(ctx, s.bucket, key, upload, parts, minio.PutObjectOptions{})
		err = s.explain("write", key, err)
	}
	if code(err) == minio.NoSuchUpload || code(err) == "InvalidPart" { // the store has lost or expired it
		return connector.Transient(err)
	}
	return err
}

// abort ends the unfinished uploads, under a prefix, whose keys match.
func (s *store) abort(ctx context.Context, prefix string, match func(key string) bool) (err error) {
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated && err == nil; {
		page, err = s.ListMultipartUploads(ctx, s.bucket, prefix, page.NextKeyMarker, page.NextUploadIDMarker, "", 1000)
		for _, upload := range page.Uploads {
			if err == nil && match(upload.Key) {
				if err = s.AbortMultipartUpload(ctx, s.bucket, upload.Key, upload.UploadID); code(err) == minio.NoSuchUpload {
					err = nil
				}
			}
		}
	}
	if err = s.explain("abort unfinished uploads", prefix, err); err != nil && fault.KindOf(err, fault.Fatal) == fault.Fatal {
		s.warned.Do(func() {
			s.env.Log.Warn(fmt.Sprintf("%v; or give the bucket a lifecycle rule that aborts them", err))
		})
		return nil
	}
	return err
}

func (s *store) Stamp(ctx context.Context, name string) (*roll.Stamp, error) {
	found, err := s.stat(ctx, s.prefix+name)
	if found == nil {
		return nil, err
	}
	return &roll.Stamp{Size: found.Size}, nil
}

func (s *store) Remove(ctx context.Context, match func(string) bool) error {
	own := func(key string) bool {
		name, below := strings.CutPrefix(key, s.prefix)
		folders := strings.Split(name, "/")
		return below && match(name) && !slices.ContainsFunc(folders[:len(folders)-1], func(f string) bool { return !roll.IsPartition(f) })
	}
	var keys []string
	if err := s.list(ctx, s.prefix, func(info minio.ObjectInfo) {
		if own(info.Key) {
			keys = append(keys, info.Key)
		}
	}); err != nil {
		return err
	}
	// Not every store can remove several objects with one request.
	const atOnce = 16
	if err := roll.Each(keys, atOnce, func(key string) error {
		return s.explain("remove", key, s.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{}))
	}); err != nil {
		return err
	}
	return s.abort(ctx, s.prefix, own)
}
