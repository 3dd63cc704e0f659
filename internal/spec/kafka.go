package spec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

type kafkaSource struct {
	config.Located
	kafka.SourceConfig
	messageFormats
}

func (k *kafkaSource) Check() error {
	return cmp.Or(k.SourceConfig.Check(), k.check(k.Node, "source"))
}

func (k *kafkaSource) connector(dir string) recordSource {
	c := k.SourceConfig
	c.TLS, c.KeyFormat = tlsIn(dir, c.TLS), k.keys()
	return kafka.Source(c, k.values())
}

// checkGroups is for a pipeline whose progress is kept in consumer groups.
func (f *File) checkGroups() error {
	sources := named("source", f.Source, f.Sources)
	for i, s := range sources {
		k := s.value.Kafka
		if k.Group == "" && f.Node.Get("name") == nil { // a file's name is too easily changed, or had by another pipeline
			return k.Node.Errorf("progress is kept in a consumer group, which needs a name; give the pipeline a name, or set group")
		}
		for _, earlier := range sources[:i] {
			other := earlier.value.Kafka
			overlap := k.Pattern != "" || other.Pattern != "" || slices.ContainsFunc(k.Topics, func(t string) bool { return slices.Contains(other.Topics, t) })
			if overlap && cmp.Or(k.Group, f.Name) == cmp.Or(other.Group, f.Name) {
				return k.Node.Errorf("%q is in the same group and may read the same topic, so each would get only a part; give this source a group of its own", earlier.name)
			}
		}
	}
	return nil
}

func tlsIn(dir string, files *kafka.TLS) *kafka.TLS {
	if files == nil {
		return nil
	}
	return &kafka.TLS{CAFile: within(dir, files.CAFile), CertFile: within(dir, files.CertFile), KeyFile: within(dir, files.KeyFile)}
}

type kafkaSink struct {
	config.Located
	kafka.SinkConfig[record.Record]
	messageFormats
	Key         key                        `yaml:"key" doc:"An expression for the key, or a list of them; by default a record keeps the key it came with."`
	Headers     config.Ordered[expression] `yaml:"headers" doc:"NAME: EXPRESSION for each header to set; null removes one."`
	KeepHeaders *bool                      `yaml:"keep_headers" doc:"Whether a record keeps the headers it came with, as it does by default."`
	DeleteWhen  *expression                `yaml:"delete_when" doc:"Which records are written as tombstones; by default those that came as such."`
}

func (k *kafkaSink) Check() error {
	return cmp.Or(k.SinkConfig.Check(), k.check(k.Node, "sink"))
}

func (k *kafkaSink) connector(dir string) recordSink {
	c := k.SinkConfig
	if c.TLS, c.KeyFormat = tlsIn(dir, c.TLS), k.keys(); len(k.Key) > 0 {
		c.Key = k.Key.value()
	}
	if k.DeleteWhen != nil {
		c.DeleteWhen = k.DeleteWhen.condition()
	}
	if k.Headers != nil || k.KeepHeaders != nil {
		c.Headers = k.newHeaders
	}
	return kafka.Sink(c, k.values())
}

func (k *kafkaSink) expressions() []expression {
	all := slices.Clone(k.Key)
	for _, header := range k.Headers {
		all = append(all, header.Value)
	}
	if k.DeleteWhen != nil {
		all = append(all, *k.DeleteWhen)
	}
	return all
}

// newHeaders puts the headers that are set behind those that are kept.
func (k *kafkaSink) newHeaders() func(record.Record, connector.Origin) ([]connector.Header, error) {
	var names []string
	var values []func(record.Record, connector.Origin) (record.Value, error)
	for _, header := range k.Headers {
		names, values = append(names, header.Key.Raw), append(values, header.Value.value()())
	}
	var headers []connector.Header
	text := make([]byte, 0, 64) // never nil, which is no value
	return func(r record.Record, from connector.Origin) ([]connector.Header, error) {
		headers, text = headers[:0], text[:0]
		if came := from.Meta().Message; came != nil && (k.KeepHeaders == nil || *k.KeepHeaders) {
			headers = slices.DeleteFunc(append(headers, came.Headers...), func(h connector.Header) bool { return slices.Contains(names, h.Name) })
		}
		for i, name := range names {
			v, err := values[i](r, from)
			start := len(text)
			switch {
			case err != nil:
				return nil, fmt.Errorf("%s: %w", name, err)
			case v.IsNull():
				continue
			case v.Kind() == record.KindBytes:
				text = append(text, v.Text()...)
			default:
				text = v.AppendText(text)
			}
			headers = append(headers, connector.Header{Name: name, Value: text[start:]})
		}
		return headers, nil
	}
}
