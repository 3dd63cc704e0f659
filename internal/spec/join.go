package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

type join struct {
	config.Located
	With   string         `yaml:"with" required:"true" doc:"The name of the other source. It feeds only the joins that name it."`
	Match  match          `yaml:"match" required:"true" doc:"FIELD: EXPRESSION for each field of the record that must equal an expression of the other's."`
	Into   *field         `yaml:"into" doc:"The field that gets the other's record; by default that source's name."`
	Type   string         `yaml:"type" enum:"inner,left" doc:"Whether a record without a match is dropped, as it is by default, or goes on with null."`
	Within *time.Duration `yaml:"within" min:"0s" doc:"Join two streams, whose records match if their times are at most this far apart. Without it, the other source is a table."`

	other stream // set for each build
	name  string
}

// match is the two sides' keys.
type match struct{ own, other key }

func (m *match) DecodeNode(n *config.Node) error {
	var entries config.Ordered[expression]
	if err := entries.DecodeNode(n); err != nil {
		return err
	}
	for _, entry := range entries {
		var own field
		if err := own.DecodeNode(entry.Key); err != nil {
			return err
		}
		m.own, m.other = append(m.own, own.value), append(m.other, entry.Value)
	}
	return nil
}

func (*match) NodeShape(string) config.Shape {
	return config.ShapeOf[assignments]()
}

func (j *join) needsTime() bool { return j.Within != nil }

func (j *join) expressions() []expression { return slices.Concat(j.Match.own, j.Match.other) }

// joinsWith returns the steps that name a source.
func (f *File) joinsWith(name string) []step {
	return slices.DeleteFunc(slices.Clone(f.allSteps()), func(s step) bool { return s.Join == nil || s.Join.With != name })
}

// checkJoins sees to it that each names a source, and that some source is left to feed the steps.
func (f *File) checkJoins() error {
	sources, names := map[string]*source{}, []string(nil)
	for _, s := range named("source", f.Source, f.Sources) {
		sources[s.name], names = s.value, append(names, s.name)
	}
	var check func(steps []step, around []string) error
	check = func(steps []step, around []string) error {
		for _, s := range steps {
			if s.Join == nil {
				continue
			}
			with, at := s.Join.With, s.Join.Node.Get("with")
			joins := f.joinsWith(with)
			switch {
			case sources[with] == nil:
				return at.Errorf("there is no source called %q%s", at.Raw, suggest.Hint(with, names))
			case slices.Contains(around, with):
				return at.Errorf("the source %q would be joined with itself; add it again under another name", with)
			case !slices.ContainsFunc(names, func(name string) bool { return len(f.joinsWith(name)) == 0 }):
				return at.Errorf(`a source that a join names feeds nothing else, so none is left for the steps; put two under "sources"`)
			case (s.Join.Within == nil) != (joins[0].Join.Within == nil):
				return at.Errorf("the source %q cannot be both a table and a stream; add it again under another name", with)
			}
			if err := check(sources[with].Steps, append(slices.Clip(around), with)); err != nil {
				return err
			}
		}
		return nil
	}
	return check(f.allSteps(), nil)
}

func (j *join) add(in stream, redact redactor, opts ...weir.Option) stream {
	into := []string{j.With}
	if j.Into != nil {
		into = j.Into.path
	}
	if opts = append(opts, stateVersion("join", slices.Concat(j.Match.own, j.Match.other), j.With)); j.Type == "left" {
		opts = append(opts, weir.LeftJoin())
	}
	own := weir.KeyFrom(in, j.Match.own.joinKey(into, redact))
	var joined weir.Stream[weir.Joined[record.Record, record.Record]]
	if j.Within != nil {
		joined = weir.JoinWithin(own, weir.KeyFrom(j.other, j.Match.other.joinKey(nil, redact)), *j.Within, opts...)
	} else {
		rows := weir.Apply(j.other, j.Match.fillTombstones, weir.Name(j.name+".tombstones"), weir.PartOf(j.name))
		joined = weir.JoinTable(own, weir.KeyFrom(rows, j.Match.other.joinKey(nil, redact)), opts...)
	}
	return weir.Apply(joined, func(_ connector.Origin, emit func(record.Record)) func(weir.Joined[record.Record, record.Record]) error {
		field := reshape.NewField(into)
		var draft reshape.Draft
		var other record.Record
		return func(pair weir.Joined[record.Record, record.Record]) error {
			var v record.Value
			if other = pair.Right; pair.Matched {
				v = record.Object(&other)
			}
			draft.Load(pair.Left)
			err := field.Set(&draft, v)
			if err == nil {
				emit(draft.Record())
			}
			return err
		}
	}, weir.Name(j.name+".into"), weir.PartOf(j.name))
}

// joinKey is null if any part is, since that equals nothing. It fails for a record that has no place at into.
func (k key) joinKey(into []string, redact redactor) connector.Derive[record.Record, record.Value] {
	return func() func(record.Record, connector.Origin) (record.Value, error) {
		value, field := k.value()(), reshape.NewField(into)
		var draft reshape.Draft
		return func(r record.Record, from connector.Origin) (record.Value, error) {
			if len(into) > 1 {
				draft.Load(r)
				if err := field.Set(&draft, record.Value{}); err != nil {
					return record.Value{}, fmt.Errorf("%s: %w", strings.Join(into, "."), err)
				}
			}
			v, err := value(r, from)
			if err != nil {
				return v, redact.error(fmt.Errorf("match: %w", err))
			}
			if len(k) > 1 && slices.ContainsFunc(v.List(), record.Value.IsNull) {
				return record.Value{}, nil
			}
			return v, nil
		}
	}
}

// fillTombstones gives a tombstone the fields that say which row it removes, from its message's key.
func (m *match) fillTombstones(from connector.Origin, emit func(record.Record)) func(record.Record) error {
	var field *reshape.Field
	if path, lone := m.other[0].Path(); lone && len(m.other) == 1 {
		field = reshape.NewField(path)
	}
	var draft reshape.Draft
	as := func(v record.Value) {
		draft.Load(record.Record{})
		_ = field.Set(&draft, v) // an empty record has room for any path
		emit(draft.Record())
	}
	return func(r record.Record) error {
		if len(r.Values()) > 0 {
			emit(r)
			return nil
		}
		switch message := from.Meta().Message; {
		case message == nil || !message.Tombstone:
			emit(r)
		case message.DecodedKey.Kind() == record.KindObject:
			emit(message.DecodedKey.Record())
		case field == nil || message.Key == nil:
			emit(r)
		case !message.DecodedKey.IsNull():
			as(message.DecodedKey)
		default: // nothing says whether the rows have it as text or as a number
			as(record.Text(string(message.Key)))
			if n, err := strconv.ParseInt(string(message.Key), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(message.Key) {
				as(record.Int(n))
			}
		}
		return nil
	}
}
