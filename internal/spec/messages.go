package spec

import (
	"cmp"
	"os"
	"strings"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/confluent"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/format/raw"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

// messageFormats is the format keys of a connector that carries messages.
type messageFormats struct {
	Format     string            `yaml:"format" enum:"json,avro,raw,lines" doc:"The format of values; by default json."`
	KeyFormat  string            `yaml:"key_format" enum:"text,json,avro" doc:"The format of keys; by default they stay bytes."`
	Registry   registryKeys      `yaml:"registry" doc:"The schema registry: its URL, or url with credentials."`
	Schema     schemaText        `yaml:"schema" doc:"The schema of values, or its file; by default the writer's in a source, and the subject's latest in a sink."`
	KeySchema  schemaText        `yaml:"key_schema" doc:"The schema of keys, or its file."`
	Subject    string            `yaml:"subject" only:"sink" doc:"Where the registry keeps the schema of values; by default TOPIC-value."`
	KeySubject string            `yaml:"key_subject" only:"sink" doc:"Where the registry keeps the schema of keys; by default TOPIC-key."`
	Types      map[string]string `yaml:"types" only:"sink" doc:"Types by field, for an Avro schema that is made from the first record."`
}

// registryKeys is a URL, or a map.
type registryKeys struct{ format.Registry }

func (r *registryKeys) DecodeNode(n *config.Node) (err error) {
	if n.Kind == config.Scalar {
		err = config.Decode(n, &r.URL)
	} else if err = config.Decode(n, &r.Registry); r.CAFile != "" {
		r.CAFile = beside(n, r.CAFile)
	}
	if err != nil {
		return err
	}
	if err := (confluent.Options{Registry: r.Registry}).Check(); err != nil {
		return n.Errorf("%v", err)
	}
	return nil
}

func (*registryKeys) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Either, Choices: []config.Shape{{Form: config.Text}, config.ShapeOf[format.Registry]()}}
}

// schemaText is a schema, which is given as JSON or as the path of a file.
type schemaText string

func (s *schemaText) DecodeNode(n *config.Node) error {
	if n.Kind != config.Scalar {
		return n.Errorf("expected the path of a schema's file; for the schema itself, put | after the key and its JSON on the next lines")
	}
	text, err := n.Text()
	if text = strings.TrimSpace(text); err != nil || strings.IndexAny(text, `{["`) == 0 {
		*s = schemaText(text)
		return err
	}
	data, err := os.ReadFile(beside(n, text))
	if err != nil {
		return n.Errorf("cannot read the schema: %v", err)
	}
	if *s = schemaText(strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))); *s == "" {
		return n.Errorf("the schema's file is empty")
	}
	return nil
}

func (*schemaText) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Text}
}

// part is the keys for values, or those for keys.
type part struct {
	prefix, format string
	avro.Options
}

func (m *messageFormats) valuePart() part {
	return part{"", cmp.Or(m.Format, "json"), avro.Options{Registry: m.Registry.Registry, Schema: string(m.Schema), Subject: m.Subject, Types: m.Types}}
}

func (m *messageFormats) keyPart() part {
	p := part{"key_", m.KeyFormat, avro.Options{Registry: m.Registry.Registry, Schema: string(m.KeySchema), Subject: m.KeySubject}}
	// Beside values in Avro, keys in JSON are plain unless they have a schema or subject.
	if m.Format == "avro" && p.format == "json" && p.Schema == "" && p.Subject == "" {
		p.Registry = format.Registry{}
	}
	return p
}

func (p part) registered() bool {
	return p.Registry.URL != "" && (p.format == "avro" || p.format == "json")
}

func (p part) framing() confluent.Options {
	return confluent.Options{Registry: p.Registry, Schema: p.Schema, Subject: p.Subject}
}

// check refuses keys that would have no effect. side is "source" or "sink".
func (m *messageFormats) check(n *config.Node, side string) error {
	values, keys := m.valuePart(), m.keyPart()
	switch {
	case m.Registry.URL != "" && !values.registered() && !keys.registered():
		return n.Get("registry").Errorf("registry is for the formats avro and json, but the format here is %s; remove it", values.format)
	case m.Types != nil && (side != "sink" || values.format != "avro"):
		return n.Get("types").Errorf("types is a key of a sink with format: avro")
	}
	return cmp.Or(values.check(n, side), keys.check(n, side))
}

func (p part) check(n *config.Node, side string) (err error) {
	schema, subject := n.Get(p.prefix+"schema"), n.Get(p.prefix+"subject")
	switch {
	case subject != nil && (side != "sink" || !p.registered()):
		return subject.Errorf("%ssubject is a key of a sink with a registry, and %[1]sformat avro or json", p.prefix)
	case p.format == "avro" && schema == nil && !p.registered():
		return n.Get(p.prefix+"format").Errorf("avro needs registry, or %sschema for messages that carry no schema's id", p.prefix)
	case p.format == "avro":
		err = p.Check()
	case schema != nil && (side != "sink" || !p.registered()):
		return schema.Errorf("%sschema is for %[1]sformat: avro, or for json in a sink with a registry", p.prefix)
	case p.registered():
		err = p.framing().Check()
	}
	if err != nil {
		return cmp.Or(n.Get(p.prefix+"types"), schema, n).Errorf("%v", err)
	}
	return nil
}

func framedIfRegistered[T any](p part, inner format.Messages[T]) format.Messages[T] {
	if p.registered() {
		return confluent.JSON(inner, p.framing())
	}
	return inner
}

func (m *messageFormats) values() format.Messages[record.Record] {
	switch p := m.valuePart(); p.format {
	case "avro":
		return avro.Records(p.Options)
	case "raw":
		return raw.Records()
	case "lines":
		return lines.Records()
	default:
		return framedIfRegistered(p, json.Records(json.Options{}))
	}
}

// keys returns nil if keys stay bytes.
func (m *messageFormats) keys() format.Messages[record.Value] {
	switch p := m.keyPart(); p.format {
	case "avro":
		return avro.Values(p.Options)
	case "text":
		return raw.Text()
	case "json":
		return framedIfRegistered(p, json.Values())
	default:
		return nil
	}
}
