package s3

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/roll"
	"github.com/weir/weir/internal/stream"
)

// SinkConfig says which objects a [Sink] writes.
type SinkConfig struct {
	// URL is as in "s3://bucket/orders/part.parquet". Each object's key adds a time
	// and a number before the extension.
	URL string `yaml:"url" required:"true" doc:"The prefix to write under, as in s3://bucket/orders, perhaps with a name and extension for the objects."`
	Connection
	// Compression is "none", "gzip" or "zstd". By default the name decides.
	Compression string `yaml:"compression" enum:"none,gzip,zstd" doc:"How to compress the objects; by default their name decides."`
	// Roll is by default 128 MiB or 5 minutes.
	Roll file.Roll `yaml:"-"`
}

// Check reports what is wrong with c, without reaching the store.
func (c SinkConfig) Check() error {
	at, err := parseURL(c.URL)
	switch {
	case err != nil:
		return err
	case at.key == "" || strings.HasSuffix(at.key, "/") || path.Ext(at.key) == "":
		return errors.New("url needs a name and extension for the objects, as in s3://bucket/orders/part.ndjson")
	case path.Clean("/"+at.key) != "/"+at.key:
		return errors.New("url has an empty, . or .. part, which stores treat in different ways; remove it")
	case strings.Contains(at.key, "*"):
		return errors.New("a sink's url cannot be a glob; each object gets a time and a number by itself")
	}
	return cmp.Or(c.check(), stream.CheckCompression(c.Compression))
}

// Sink writes a series of objects, which get each record exactly once. Until an
// object is rolled, its records wait in the pipeline's state.
func Sink[T any](config SinkConfig, f format.Format[T], partitions ...file.Partition[T]) connector.Sink[T] {
	s := &sink[T]{config: config}
	s.at, _ = parseURL(config.URL) // Open reports the error
	prefix, name := path.Split(s.at.key)
	s.prefix, s.output = prefix, roll.Output[T]{
		Description: s.at.String(), Name: name, Format: f, Compression: config.Compression,
		Policy: roll.Policy(config.Roll).OrDefault(), LongestName: longestKey - len(prefix),
	}
	for _, p := range partitions {
		s.output.Partitions = append(s.output.Partitions, roll.Partition[T](p))
	}
	return s
}

type sink[T any] struct {
	config SinkConfig
	at     location
	prefix string
	output roll.Output[T]
}

// Check reports what is wrong with the sink as a whole.
func (s *sink[T]) Check() error { return cmp.Or(s.config.Check(), s.output.Check()) }

func (s *sink[T]) Info() connector.SinkInfo {
	info := s.output.Info()
	info.Path = s.config.address(s.at.bucket) + s.at.key
	return info
}

// connect fails on a missing bucket and on wrong credentials, before any record waits
// for them. Credentials that may write need not be allowed to list.
func (s *sink[T]) connect(ctx context.Context) (_ *client, listable bool, err error) {
	if err := s.Check(); err != nil {
		return nil, false, err
	}
	c, err := s.config.open(s.at)
	if err != nil {
		return nil, false, err
	}
	for info := range c.ListObjectsIter(ctx, c.bucket, minio.ListObjectsOptions{Prefix: s.at.key, MaxKeys: 1, FetchOwner: new(false)}) {
		err = info.Err
		break
	}
	if err = cmp.Or(err, ctx.Err()); err != nil && code(err) != minio.AccessDenied {
		c.close()
		return nil, false, c.explain("write", s.prefix, err)
	}
	return c, err == nil, nil
}

func (s *sink[T]) Rehearse(ctx context.Context, _ connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) ([]string, error) {
	c, listable, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	c.close()
	notes, err := s.output.Rehearse(samples, reject)
	if !listable {
		notes = append(notes, "the credentials may not list the bucket; writing does not need that, but --fresh does")
	}
	return append(notes, "nothing was written, so whether the credentials may write is not known"), err
}

func (s *sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	c, _, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	to := &store{client: c, prefix: s.prefix, files: disk.From(ctx), env: env}
	w, err := s.output.Open(ctx, env, to, roll.Place{Dir: cmp.Or(env.Dir, os.TempDir()), Private: env.Dir == ""})
	if err != nil {
		c.close()
		return nil, err
	}
	return writer[T]{w, c}, nil
}

type writer[T any] struct {
	connector.Writer[T]
	client *client
}

func (w writer[T]) Close() error {
	w.client.close()
	return w.Writer.Close()
}
