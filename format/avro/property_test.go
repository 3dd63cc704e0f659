package avro_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	oracle "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

// sample is a writer's type, a reader's that can read it, and values of the first.
type sample struct {
	writer, reader string
	value          func() any
}

type sampler struct {
	t     *rapid.T
	names int
}

func (s *sampler) pick(of ...string) string { return rapid.SampledFrom(of).Draw(s.t, "") }
func (s *sampler) upTo(n int) int           { return rapid.IntRange(0, n).Draw(s.t, "") }

func drawn[V any](s *sampler, g *rapid.Generator[V]) func() any {
	return func() any { return g.Draw(s.t, "") }
}

func (s *sampler) scalar() sample {
	same := func(of string, value func() any) sample { return sample{of, of, value} }
	s.names++
	switch s.upTo(9) {
	case 0:
		return same(`"boolean"`, drawn(s, rapid.Bool()))
	case 1:
		return sample{`"int"`, s.pick(`"int"`, `"long"`, `"double"`), drawn(s, rapid.Int32())}
	case 2:
		return sample{`"long"`, s.pick(`"long"`, `"double"`), drawn(s, rapid.Int64())}
	case 3:
		return same(`"double"`, drawn(s, rapid.Float64()))
	case 4:
		return sample{`"string"`, s.pick(`"string"`, `"bytes"`), drawn(s, rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z]{0,18}é?`)))}
	case 5:
		return same(`"bytes"`, drawn(s, rapid.SliceOf(rapid.Byte())))
	case 6:
		enum := fmt.Sprintf(`{"type":"enum","name":"E%d","symbols":%%s}`, s.names)
		return sample{fmt.Sprintf(enum, `["A","B"]`), fmt.Sprintf(enum, `["C","B"],"default":"C"`), func() any { return s.pick("A", "B") }}
	case 7:
		return same(`{"type":"long","logicalType":"timestamp-micros"}`, drawn(s, rapid.Int64Range(-1e17, 1e17)))
	case 8:
		return same(`{"type":"bytes","logicalType":"decimal","precision":38,"scale":3}`, func() any {
			n := new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(s.t, "")), uint(s.upTo(60)))
			return new(big.Rat).SetFrac(n, big.NewInt(1000))
		})
	default:
		return sample{`"float"`, s.pick(`"float"`, `"double"`), drawn(s, rapid.Float32())}
	}
}

func (s *sampler) any(depth int, union bool) sample {
	if depth == 0 {
		return s.scalar()
	}
	wrap := func(form string, inner sample, value func() any) sample {
		return sample{fmt.Sprintf(form, inner.writer), fmt.Sprintf(form, inner.reader), value}
	}
	switch choice := s.upTo(4); {
	case choice == 0:
		item := s.any(depth-1, true)
		return wrap(`{"type":"array","items":%s}`, item, func() any {
			items := make([]any, s.upTo(3))
			for i := range items {
				items[i] = item.value()
			}
			return items
		})
	case choice == 1:
		item := s.any(depth-1, true)
		return wrap(`{"type":"map","values":%s}`, item, func() any {
			entries := map[string]any{}
			for range s.upTo(3) {
				entries[s.pick("", "a", "é", "b.c")] = item.value()
			}
			return entries
		})
	case choice == 2:
		return s.record(depth - 1)
	case choice == 3 && union:
		inner := s.any(depth-1, false)
		return wrap(s.pick(`["null",%s]`, `[%s,"null"]`), inner, func() any {
			if s.upTo(2) == 0 {
				return nil
			}
			return inner.value()
		})
	}
	return s.scalar()
}

func (s *sampler) record(depth int) sample {
	s.names++
	form := fmt.Sprintf(`{"type":"record","name":"n.R%d","fields":[%%s]}`, s.names)
	var fields []sample
	var written, read []string
	for i := range s.upTo(4) {
		f := s.any(depth, true)
		fields, written = append(fields, f), append(written, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, f.writer))
		switch s.upTo(4) {
		case 0:
			read = append(read, fmt.Sprintf(`{"name":"d%d","type":{"type":"array","items":"string"},"default":["d"]}`, i))
		case 1:
			read = append([]string{fmt.Sprintf(`{"name":"g%d","aliases":["f%[1]d"],"type":%s}`, i, f.reader)}, read...)
		default:
			read = append(read, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, f.reader))
		}
	}
	return sample{fmt.Sprintf(form, strings.Join(written, ",")), fmt.Sprintf(form, strings.Join(read, ",")), func() any {
		values := map[string]any{}
		for i, f := range fields {
			values[fmt.Sprint("f", i)] = f.value()
		}
		return values
	}}
}

// equal compares a value with what the oracle decoded.
func equal(v record.Value, want any) bool {
	switch want := want.(type) {
	case nil:
		return v.IsNull()
	case bool:
		return v.Kind() == record.KindBool && v.Bool() == want
	case int32, int64:
		return v.Kind() == record.KindInt && v.Int() == reflect.ValueOf(want).Int()
	case float32:
		return v.Kind() == record.KindFloat && float32(v.Float()) == want
	case float64:
		return v.Kind() == record.KindFloat && math.Float64bits(v.Float()) == math.Float64bits(want)
	case string:
		return v.Kind() == record.KindText && v.Text() == want
	case []byte:
		return v.Kind() == record.KindBytes && v.Text() == string(want)
	case time.Time:
		return v.Kind() == record.KindTimestamp && v.Time().Equal(want)
	case *big.Rat:
		return v.Decimal().Scale == 3 && new(big.Rat).SetFrac(cast.Big(v.Decimal()), big.NewInt(1000)).Cmp(want) == 0
	case []any:
		same := v.Kind() == record.KindList && len(v.List()) == len(want)
		for i := range want {
			same = same && equal(v.List()[i], want[i])
		}
		return same
	case map[string]any:
		same := v.Kind() == record.KindObject && len(v.Record().Values()) == len(want)
		for name := range want {
			same = same && v.Record().Shape().Index(name) >= 0 && equal(v.Record().Get(name), want[name])
		}
		return same
	}
	return false
}

func TestAgreesWithTheOracle(outer *testing.T) {
	server, registered := start(outer)
	seeded.Check(outer, func(t *rapid.T) {
		s := (&sampler{t: t}).record(3)
		writer := oracle.MustParse(s.writer)
		resolved, err := oracle.Resolve(writer, oracle.MustParse(s.reader))
		if err != nil {
			t.Fatal(err)
		}
		id, options := server.Add("s", s.writer), registered
		options.Schema = s.reader
		plain := avro.Records(avro.Options{Schema: s.writer})
		asWritten, asRead := plain.NewUnmarshaler(t.Context()), avro.Records(options).NewUnmarshaler(t.Context())
		for range 5 {
			data, err := writer.Encode(s.value())
			if err != nil {
				t.Fatal(err)
			}
			var want, wantResolved any
			_, _ = writer.Decode(data, &want)
			_, _ = resolved.Decode(data, &wantResolved)
			if r, err := asRead(frame(id, data)); err != nil || !equal(record.Object(&r), wantResolved) {
				t.Fatalf("%s as %s: got %v, %v; want %v", s.writer, s.reader, r, err, wantResolved)
			}
			r, err := asWritten(data)
			if err != nil || !equal(record.Object(&r), want) {
				t.Fatalf("%s: got %v, %v; want %v", s.writer, r, err, want)
			}
			if again, err := plain.NewMarshaler(t.Context(), "")(nil, r); !bytes.Equal(again, data) {
				t.Fatalf("%s: wrote %q, %v; want %q", s.writer, again, err, data)
			}
			for n := range data {
				if _, err := asWritten(data[:n]); err == nil {
					t.Fatalf("%s: %q was read though cut at %d", s.writer, data, n)
				}
			}
			for damaged := range formattest.Damage(data, 20) {
				if r, err := asRead(frame(id, damaged)); err == nil {
					_ = r.String()
				}
			}
		}
	})
}

func TestStructsAndRecordsAgreeOnDamagedMessages(t *testing.T) {
	structs, records := avro.Of[sensorBatch](sensorOptions).NewUnmarshaler(t.Context()), avro.Records(sensorOptions).NewUnmarshaler(t.Context())
	good := 0
	for data := range formattest.Damage(sensorMessages(t)[1], 3000) {
		r, err := records(data)
		v, typedErr := structs(data)
		if (err == nil) != (typedErr == nil) {
			t.Fatalf("%v, but for a struct %v", err, typedErr)
		}
		for i, e := range r.Get("events").List() {
			if good++; e.Record().Get("value").Int() != v.Events[i].Value || e.Record().Get("name").Text() != v.Events[i].Name {
				t.Fatalf("%v, but for a struct %v", e, v.Events[i])
			}
		}
	}
	if good == 0 {
		t.Error("no damaged message was still valid")
	}
}
