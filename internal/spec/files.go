package spec

import (
	"cmp"
	"path/filepath"

	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/internal/config"
)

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
	rolling
}

func (f *fileSink) Check() error {
	if rolls := f.RollKeys != nil || f.PartitionBy != nil; rolls && formatName(f.Path) != "" && len(filepath.Ext(f.Path)) < 2 {
		f.Path = partIn(f.Path, f.Format, f.Compression)
	}
	if err := cmp.Or(f.SinkConfig.Check(), f.check(f.Node, "sink", f.Path)); err != nil {
		return err
	}
	return checkWhole(f.connector(""))
}

func (f *fileSink) connector(dir string) recordSink {
	f.Dir, f.Roll = dir, f.roll()
	return file.Sink(f.SinkConfig, f.byName(), f.partitions()...)
}
