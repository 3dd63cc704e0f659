package file

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/stream"
)

// SinkConfig says which file a [Sink] writes.
type SinkConfig struct {
	// Path is a file, or "-" for standard output.
	Path string `yaml:"path" required:"true" doc:"The file to write, or - for standard output."`
	// Compression is "none", "gzip" or "zstd". By default the file's name decides.
	Compression string `yaml:"compression" enum:"none,gzip,zstd" doc:"How to compress the file; by default its name decides."`
	// Dir is where a relative Path starts, by default the working directory. The
	// file is named relative to it, so that it can be moved with the saved state.
	Dir string `yaml:"-"`
}

// Check reports what is wrong with c, without looking at any file.
func (c SinkConfig) Check() error {
	if strings.HasSuffix(c.Path, "/") {
		return fmt.Errorf("path %q is a folder; add a file's name", c.Path)
	}
	return cmp.Or(checkPath(c.Path), stream.CheckCompression(c.Compression))
}

// Sink writes the file that config names. After a crash the file is cut back to
// the last checkpoint, so it gets each record exactly once.
func Sink[T any](config SinkConfig, f format.Format[T]) connector.Sink[T] {
	return &sink[T]{config: config, format: f, root: newRoot(config.Dir, config.Path)}
}

type sink[T any] struct {
	config SinkConfig
	format format.Format[T]
	root   root
}

func (s *sink[T]) Info() connector.SinkInfo {
	info := connector.SinkInfo{Description: s.name(), Ephemeral: s.root.isPipe(s.config.Path)}
	if !info.Ephemeral {
		info.ExactlyOnce, info.Path = true, s.root.path(s.config.Path)
	}
	// Open reports the error.
	if encoder, err := s.newEncoder(""); err == nil {
		info.Learns = encoder.Learns()
	}
	return info
}

func (s *sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	if err := s.config.Check(); err != nil {
		return nil, err
	}
	env.Log = cmp.Or(env.Log, slog.New(slog.DiscardHandler))
	if s.root.isPipe(s.config.Path) {
		return openPipeWriter(ctx, s)
	}
	return openWriter(ctx, s, env)
}

func (s *sink[T]) name() string {
	if s.config.Path == standard {
		return "standard output"
	}
	return s.root.name(s.config.Path)
}

func (s *sink[T]) compression() string {
	return stream.CompressionOf(s.config.Path, s.config.Compression)
}

func (s *sink[T]) newEncoder(state string) (format.Encoder[T], error) {
	name := stream.FormatName(s.config.Path)
	if filepath.Ext(name) == "" && s.root.isPipe(s.config.Path) {
		name = ""
	}
	var saved []byte
	if state != "" {
		saved = []byte(state)
	}
	encoder, err := s.format.NewEncoder(name, saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name(), err)
	}
	return encoder, nil
}
