package spec

import (
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/format/raw"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

// messageFormats is the format keys of a connector that carries messages.
type messageFormats struct {
	Format    string       `yaml:"format" enum:"json,avro,raw,lines" doc:"The format of values; by default json."`
	KeyFormat string       `yaml:"key_format" enum:"text,json,avro" doc:"The format of keys; by default they stay bytes."`
	Registry  registryKeys `yaml:"registry" doc:"The schema registry: its URL, or url with credentials."`
}

// registryKeys is a URL, or a map.
type registryKeys struct{ format.Registry }

func (r *registryKeys) DecodeNode(n *config.Node) error {
	if n.Kind == config.Scalar {
		return config.Decode(n, &r.URL)
	}
	return config.Decode(n, &r.Registry)
}

// check refuses keys that would have no effect. side is "source" or "sink". It
// comes before values and keys.
func (m *messageFormats) check(n *config.Node, side string) error {
	if m.Format == "avro" || m.KeyFormat == "avro" {
		return n.Errorf("this %s cannot use avro yet", side)
	}
	return nil
}

func (m *messageFormats) values() format.Messages[record.Record] {
	switch m.Format {
	case "raw":
		return raw.Records()
	case "lines":
		return lines.Records()
	default:
		return json.Records(json.Options{})
	}
}

// keys returns nil if keys stay bytes.
func (m *messageFormats) keys() format.Messages[record.Value] {
	switch m.KeyFormat {
	case "text":
		return raw.Text()
	case "json":
		return json.Values(json.Options{})
	default:
		return nil
	}
}
