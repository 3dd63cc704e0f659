package spec

import (
	"cmp"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/connector/generate"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

type source struct {
	File     *fileSource      `yaml:"file" oneof:"connector" doc:"Read files or standard input."`
	Generate *generate.Config `yaml:"generate" oneof:"connector" doc:"Make up records."`
	Steps    []step           `yaml:"steps" doc:"Steps for this source alone, before the pipeline's."`
}

func (s *source) connector(dir string) connector.Source[record.Record] {
	if s.Generate != nil {
		return generate.Source(*s.Generate)
	}
	s.File.Dir = dir
	return file.Source(s.File.SourceConfig, s.File.byName())
}

// target is the connector of a sink.
type target struct {
	File *fileSink `yaml:"file" oneof:"connector" doc:"Write a file or standard output."`
}

func (t *target) connector(dir string) connector.Sink[record.Record] {
	t.File.Dir = dir
	return file.Sink(t.File.SinkConfig, t.File.byName())
}

type sink struct {
	target
	When  *expression `yaml:"when" doc:"Which records the sink gets; by default all."`
	Steps []step      `yaml:"steps" doc:"Steps for this sink alone, after when."`
}

func standardOutput() *sink {
	return &sink{target: target{File: &fileSink{SinkConfig: file.SinkConfig{Path: "-"}}}}
}

type fileSource struct {
	config.Located
	file.SourceConfig
	formats
}

func (f *fileSource) Check() error {
	return cmp.Or(f.SourceConfig.Check(), f.check(f.Node, "source", f.Path))
}

type fileSink struct {
	config.Located
	file.SinkConfig
	formats
}

func (f *fileSink) Check() error {
	return cmp.Or(f.SinkConfig.Check(), f.check(f.Node, "sink", f.Path))
}
