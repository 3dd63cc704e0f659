package spec

import (
	"cmp"

	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/internal/config"
)

type fileSources struct {
	File *fileSource `yaml:"file" oneof:"connector" doc:"Read files or standard input."`
}

type fileTargets struct {
	File *fileSink `yaml:"file" oneof:"connector" doc:"Write a file or standard output."`
}

func standardOutput() *sink {
	s := new(sink)
	s.File = &fileSink{SinkConfig: file.SinkConfig{Path: "-"}}
	return s
}

type fileSource struct {
	config.Located
	file.SourceConfig
	formats
}

func (f *fileSource) Check() error {
	return cmp.Or(f.SourceConfig.Check(), f.check(f.Node, "source", f.Path))
}

func (f *fileSource) connector(dir string) recordSource {
	f.Dir = dir
	return file.Source(f.SourceConfig, f.byName())
}

type fileSink struct {
	config.Located
	file.SinkConfig
	formats
}

func (f *fileSink) Check() error {
	return cmp.Or(f.SinkConfig.Check(), f.check(f.Node, "sink", f.Path))
}

func (f *fileSink) connector(dir string) recordSink {
	f.Dir = dir
	return file.Sink(f.SinkConfig, f.byName())
}
