// Package avro reads and writes Avro: messages with Confluent's framing and a schema
// registry, messages without either, and container files.
//
// Data is read by the schema that it was written with. A union gives its plain
// value, and a logical type the value that it stands for.
package avro

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/table"
	"github.com/weir/weir/internal/registry"
	"github.com/weir/weir/record"
)

// Options says which schemas are used. Files need none of it; messages need
// Registry or Schema.
type Options struct {
	// Registry has the schemas of messages, each of which then starts with an id.
	Registry format.Registry
	// Schema is the text of a schema. Data is written with it, and read as it by
	// Avro's rules of resolution. Without it, messages are written with the
	// subject's latest schema, and failing that with one made from Types and the Go
	// type or the first record.
	Schema string
	// Subject replaces the subject that the connector gives.
	Subject string
	// Types gives fields their types by name, such as "decimal(10,2)", in a schema
	// that is made.
	Types map[string]string
	// Codec compresses a file: "snappy" (the default), "deflate", "zstd" or "none".
	Codec string
}

// Check reports what is wrong with o.
func (o Options) Check() error { return newCodec[record.Record](o).err }

// Codec is Avro for both messages and files.
type Codec[T any] interface {
	format.Messages[T]
	format.Container[T]
}

// Records reads and writes dynamic records.
func Records(options Options) Codec[record.Record] { return newCodec[record.Record](options) }

// Values reads and writes messages, such as keys, whose schema need not be a record.
func Values(options Options) format.Messages[record.Value] { return newCodec[record.Value](options) }

// Of reads and writes values of T, which are safe to keep. A field of a struct goes
// by its weir tag, its json tag or its own name, whatever the case and underscores.
// One that the data lacks stays zero. The strings of a value share one copy of
// their message, so clone a small one that is kept for long.
func Of[T any](options Options) Codec[T] { return newCodec[T](options) }

type codec[T any] struct {
	Options
	err    error   // what is wrong with the options
	given  *parsed // Schema
	client *registry.Client

	plans    *registry.Cache[planned]
	subjects registry.Memo[string, *outlet]
	direct   planned // for messages without a frame
}

var codecs = []string{"", "snappy", "deflate", "zstd", "none"}

func newCodec[T any](o Options) *codec[T] {
	c := &codec[T]{Options: o}
	c.err = c.prepare()
	return c
}

func (c *codec[T]) prepare() (err error) {
	switch {
	case !slices.Contains(codecs, c.Codec):
		return fmt.Errorf("codec: Avro files take snappy, deflate, zstd or none, not %q", c.Codec)
	case c.Schema != "" && len(c.Types) > 0:
		return errors.New("types: the schema says what the types are; remove one of them")
	case c.Schema != "":
		if c.given, err = parse(c.Schema); err != nil {
			return err
		}
		c.direct.plan, c.direct.err = newPlan(c.given, nil)
	}
	if c.Registry != (format.Registry{}) {
		if c.client, err = registry.New(c.Registry); err != nil {
			return err
		}
		c.plans = registry.NewCache(c.client, c.compile)
	}
	return table.CheckTypes(c.Types)
}

func (c *codec[T]) tableOptions() table.Options {
	return table.Options{Tag: tag, Types: c.Types, CheckName: checkName}
}
