package spec

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

// letterSink lets any sink of records take dead letters.
type letterSink struct {
	connector.Sink[record.Record]
	table bool // every letter must have the same fields, each of one type
}

func (s letterSink) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[connector.DeadLetter], error) {
	w, err := s.Sink.Open(ctx, env)
	return letterWriter{w, s.table}, err
}

type letterWriter struct {
	connector.Writer[record.Record]
	table bool
}

func (w letterWriter) NewBuffer() connector.Buffer[connector.DeadLetter] {
	return &letterBuffer{Buffer: w.Writer.NewBuffer(), table: w.table, fields: map[string]*reshape.Field{}}
}

type letterBuffer struct {
	connector.Buffer[record.Record]
	table          bool
	parser, nested record.Parser
	draft          reshape.Draft
	fields         map[string]*reshape.Field
}

func (b *letterBuffer) Add(letter connector.DeadLetter, from connector.Origin) error {
	// The record is parsed alone, since inside the letter it might nest too deep.
	inner := letter.Record
	letter.Record = nil
	text, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	v, _, err := b.parser.Parse(text)
	if err != nil {
		return err
	}
	b.draft.Load(v.Record())
	if inner != nil {
		if v, _, err = b.nested.Parse(inner); err != nil || b.table { // the steps may have nested it past the limit
			v = record.BorrowText(inner)
		}
		b.set("record", v)
	}
	if b.table {
		b.set("meta", record.BorrowText(b.draft.Record().Get("meta").AppendJSON(nil)))
		for _, name := range []string{"record", "raw", "raw_base64"} {
			b.set(name, b.draft.Record().Get(name))
		}
		b.set("truncated", record.Bool(letter.Truncated))
	}
	return b.Buffer.Add(b.draft.Record(), from)
}

func (b *letterBuffer) set(name string, v record.Value) {
	if b.fields[name] == nil {
		b.fields[name] = reshape.NewField([]string{name})
	}
	_ = b.fields[name].Set(&b.draft, v) // only a nested field can fail
}

func (b *letterBuffer) Write(ctx context.Context, reject func(connector.DeadLetter, connector.Meta, error)) error {
	return b.Buffer.Write(ctx, func(_ record.Record, meta connector.Meta, err error) { reject(connector.DeadLetter{}, meta, err) })
}
