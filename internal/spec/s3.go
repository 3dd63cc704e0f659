package spec

import (
	"cmp"
	"path"
	"strings"

	"github.com/weir/weir/connector/s3"
	"github.com/weir/weir/internal/config"
)

type s3Source struct {
	config.Located
	s3.SourceConfig
	formats
}

func (s *s3Source) Check() error {
	if s.ListEvery != 0 && !s.Follow {
		return s.Node.Get("list_every").Errorf("list_every needs follow: true")
	}
	return cmp.Or(s.SourceConfig.Check(), checkStoreKeys(s.Node), s.check(s.Node, "source", s.URL))
}

func (s *s3Source) connector(string) recordSource { return s3.Source(s.SourceConfig, s.byName()) }

type s3Sink struct {
	config.Located
	s3.SinkConfig
	formats
	rolling
}

func (s *s3Sink) Check() error {
	if _, key, _ := strings.Cut(strings.TrimPrefix(s.URL, "s3://"), "/"); path.Ext(key) == "" || (formats{}).family(key) == "" {
		s.URL = partIn(s.URL, s.Format, s.Compression)
	}
	if err := cmp.Or(s.SinkConfig.Check(), checkStoreKeys(s.Node)); err != nil {
		return err
	}
	if err := s.check(s.Node, "sink", s.URL); err != nil {
		return err
	}
	return checkWhole(s.connector(""))
}

func (s *s3Sink) connector(string) recordSink {
	s.Roll = s.roll()
	return s3.Sink(s.SinkConfig, s.byName(), s.partitions()...)
}

// checkStoreKeys keeps an empty variable from sending a pipeline to another store, or
// with other credentials, than its file names.
func checkStoreKeys(n *config.Node) error { return checkNotEmpty(n, "endpoint", "access_key_id") }
