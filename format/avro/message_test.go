package avro_test

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	oracle "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/registry"
)

func start(t *testing.T) (*registry.Server, avro.Options) {
	server := registry.Start()
	t.Cleanup(server.Close)
	return server, avro.Options{Registry: format.Registry{URL: server.URL}}
}

func recordOf(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }
func oneField(of string) string     { return recordOf(`{"name":"v","type":` + of + `}`) }

func frame(id uint32, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), payload...)
}

func encode(t *testing.T, schema string, v map[string]any) []byte {
	t.Helper()
	data, err := oracle.MustParse(schema).Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fails(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if err == nil || fault.KindOf(err, fault.BadRecord) != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("want an error of kind %d with %q, got one of kind %d: %v", kind, words, fault.KindOf(err, fault.BadRecord), err)
	}
}

func TestValuesAreReadAndWrittenAsSpecified(t *testing.T) {
	logical := func(of, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, of, name) }
	for _, c := range []struct{ of, data, want string }{
		{`["null","string"]`, "\x02\x04hi", `"hi"`},
		{`["string","null"]`, "\x02", `null`},
		{`["string","long","double"]`, "\x02\x0e", `7`},
		{`{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}`, "\x04\x04\xd2", `12.34`},
		{`{"type":"fixed","name":"F","size":10,"logicalType":"decimal","precision":22,"scale":1}`, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00", `-472236648286964521369.6`},
		{logical("bytes", "big-decimal"), "\x08\x04\x04\xd2\x06", `1.234`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{`{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`, "\x0e\x00\x00\x00\x03\x00\x00\x00\xdc\x05\x00\x00", `"1 year 2 months 3 days 00:00:01.5"`},
		{logical("int", "date"), "\x01", `"1969-12-31"`},
		{logical("int", "time-millis"), "\xd2\x0f", `"00:00:01.001"`},
		{logical("long", "time-micros"), "\x02", `"00:00:00.000001"`},
		{logical("long", "timestamp-millis"), "\x01", `"1969-12-31T23:59:59.999Z"`},
		{logical("long", "local-timestamp-micros"), "\x02", `"1970-01-01T00:00:00.000001Z"`},
		{logical("long", "timestamp-nanos"), "\x02", `"1970-01-01T00:00:00.000000001Z"`},
		{logical("long", "furlongs"), "\x02", `1`},
		{logical("string", "date"), "\x02x", `"x"`},
		{`"float"`, "\xcd\xcc\xcc\x3d", `0.1`},
		{`"long"`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", `-9223372036854775808`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", `"B"`},
		{`{"type":"map","values":"int"}`, "\x04\x02b\x02\x02a\x04\x00", `{"b":1,"a":2}`},
	} {
		codec := avro.Records(avro.Options{Schema: oneField(c.of)})
		r, err := codec.NewUnmarshaler(t.Context())([]byte(c.data))
		if err != nil || r.Get("v").String() != c.want {
			t.Errorf("%s: got %v, %v; want %s", c.of, r, err, c.want)
		}
		// The value fits as it is, and as JSON spells it.
		for _, r := range []record.Record{r, formattest.Record(t, r.String())} {
			if data, err := codec.NewMarshaler(t.Context(), "")(nil, r); err != nil || string(data) != c.data {
				t.Errorf("%s: wrote %q, %v; want %q", c.of, data, err, c.data)
			}
		}
	}
}

func TestArraysInSeveralBlocks(t *testing.T) {
	options := avro.Options{Schema: oneField(`{"type":"array","items":"string"}`)}
	data := []byte("\x02\x02a\x03\x08\x02b\x02c\x02\x02d\x00")
	r, err := avro.Records(options).NewUnmarshaler(t.Context())(data)
	v, typedErr := avro.Of[struct{ V []string }](options).NewUnmarshaler(t.Context())(data)
	if r.String() != `{"v":["a","b","c","d"]}` || strings.Join(v.V, "") != "abcd" {
		t.Error(r, err, v, typedErr)
	}
}

func TestBadMessages(t *testing.T) {
	huge := "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"
	for _, c := range []struct{ of, data, want string }{
		{`"string"`, "\x0ahi", `field "v": the data ends too soon`},
		{`"string"`, huge, "ends too soon"},
		{`"string"`, "\x01", "ends too soon"},
		{`"string"`, "\x02\xff", "not UTF-8"},
		{`"string"`, "\x02\xff" + strings.Repeat("\x00", 20), "not UTF-8"},
		{`"int"`, "\x80\x80\x80\x80\x10", "too long"},
		{`"int"`, "\x02\x02", "1 bytes follow"},
		{`"boolean"`, "\x02", "neither 0 nor 1"},
		{`["null","int"]`, "\x04", "no such branch"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, "\x02", "no such symbol"},
		{`{"type":"array","items":"long"}`, huge, "ends too soon"},
		{`{"type":"array","items":{"type":"record","name":"I","fields":[{"name":"d","type":"double"}]}}`, "\x04123456789\x00", `field "v": the data ends`},
		{`{"type":"map","values":"null"}`, huge, "ends too soon"},
		{`{"type":"array","items":"null"}`, huge, "more values than the limit"},
		{`{"type":"array","items":"null"}`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x00", "field"},
		{`["null","R"]`, strings.Repeat("\x02", 1000) + "\x00", "more than 1000 deep"},
	} {
		options := avro.Options{Schema: oneField(c.of)}
		_, err := avro.Records(options).NewUnmarshaler(t.Context())([]byte(c.data))
		fails(t, err, fault.BadRecord, c.want)
		_, err = avro.Of[struct{ V record.Value }](options).NewUnmarshaler(t.Context())([]byte(c.data))
		fails(t, err, fault.BadRecord, c.want)
	}
}

type chain struct{ V *chain }

func TestRecursion(t *testing.T) {
	options, data := avro.Options{Schema: oneField(`["null","R"]`)}, []byte(strings.Repeat("\x02", 999)+"\x00")
	r, err := avro.Records(options).NewUnmarshaler(t.Context())(data)
	if err != nil || strings.Count(r.String(), "{") != 1000 {
		t.Fatal(err)
	}
	if again, err := avro.Records(options).NewMarshaler(t.Context(), "")(nil, r); !bytes.Equal(again, data) {
		t.Error(err)
	}
	v, err := avro.Of[chain](options).NewUnmarshaler(t.Context())(data)
	depth := 0
	for at := &v; at != nil; at = at.V {
		depth++
	}
	if depth != 1000 {
		t.Error(depth, err)
	}
}

func TestRegistryFaults(t *testing.T) {
	server, options := start(t)
	message := frame(server.Add("t-value", oneField(`"int"`)), []byte{14})
	codec := avro.Records(options)
	unmarshal, marshal := codec.NewUnmarshaler(t.Context()), codec.NewMarshaler(t.Context(), "t-value")
	for status, kind := range map[int]fault.Kind{503: fault.Transient, 429: fault.Transient, 401: fault.Fatal, 403: fault.Fatal, 404: fault.Fatal} {
		server.Fail(status)
		_, err := unmarshal(message)
		fails(t, err, kind, http.StatusText(status))
		_, err = marshal(nil, formattest.Record(t, `{"v":7}`))
		fails(t, err, kind, http.StatusText(status))
	}
	server.Fail(0)
	r, err := unmarshal(message)
	if r.String() != `{"v":7}` {
		t.Fatal(r, err)
	}
	if out, err := marshal(nil, r); !bytes.Equal(out, message) {
		t.Error(out, err)
	}
	before := server.Requests()
	for range 100 {
		_, err = codec.NewUnmarshaler(t.Context())(frame(99, nil))
		fails(t, err, fault.BadRecord, "no schema with the id 99")
		if _, err := codec.NewUnmarshaler(t.Context())(message); err != nil {
			t.Fatal(err)
		}
	}
	if n := server.Requests() - before; n > 3 {
		t.Errorf("%d requests", n)
	}
	_, err = unmarshal([]byte(`{"v":7}`))
	fails(t, err, fault.BadRecord, "framing")
	_, err = unmarshal(message[:5])
	fails(t, err, fault.BadRecord, "ends too soon")
	server.Close()
	_, err = unmarshal(frame(98, nil))
	fails(t, err, fault.Transient, "cannot get schema 98")
}

func TestReferences(t *testing.T) {
	server, options := start(t)
	ref := func(name string) sr.SchemaReference {
		return sr.SchemaReference{Name: "x." + name, Subject: name, Version: 1}
	}
	server.Add("Unit", `{"type":"enum","name":"Unit","namespace":"x","symbols":["KG","LB"]}`)
	server.Add("Mass", `{"type":"record","name":"x.Mass","fields":[{"name":"unit","type":"Unit"}]}`, ref("Unit"))
	id := server.Add("t-value", recordOf(`{"name":"m","type":"x.Mass"},{"name":"u","type":"x.Unit"}`), ref("Mass"), ref("Unit"))
	message := frame(id, []byte{2, 0})
	r, err := avro.Records(options).NewUnmarshaler(t.Context())(message)
	if r.String() != `{"m":{"unit":"LB"},"u":"KG"}` {
		t.Fatal(r, err)
	}
	if out, err := avro.Records(options).NewMarshaler(t.Context(), "t-value")(nil, r); !bytes.Equal(out, message) {
		t.Error(out, err)
	}
}

func TestEvolution(t *testing.T) {
	server, options := start(t)
	v1 := recordOf(`{"name":"gone","type":{"type":"map","values":"string"}},{"name":"n","type":"int"},{"name":"old","type":"string"},
		{"name":"e","type":{"type":"enum","name":"E","symbols":["A","B"]}},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}`)
	v2 := recordOf(`{"name":"new","aliases":["old"],"type":["null","string"]},{"name":"n","type":"double"},
		{"name":"e","type":{"type":"enum","name":"E","symbols":["A","OTHER"],"default":"OTHER"}},
		{"name":"day","type":{"type":"int","logicalType":"date"},"default":1},
		{"name":"in","type":{"type":"record","name":"In","fields":[{"name":"l","type":{"type":"array","items":"long"},"default":[1,2]}]},"default":{}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}`)
	message := frame(server.Add("s", v1), encode(t, v1, map[string]any{"gone": map[string]any{"k": "v"}, "n": 3, "old": "x", "e": "B", "at": 1000}))
	other := frame(server.Add("s", oneField(`"int"`)), []byte{2})

	unmarshal := avro.Records(options).NewUnmarshaler(t.Context())
	for range 2 {
		if r, err := unmarshal(message); r.String() != `{"gone":{"k":"v"},"n":3,"old":"x","e":"B","at":"1970-01-01T00:00:01Z"}` {
			t.Error(r, err)
		}
		if r, err := unmarshal(other); r.String() != `{"v":1}` {
			t.Error(r, err)
		}
	}
	type current struct {
		New     string
		N       float64
		E       string
		Day, At time.Time
		In      *struct{ L []int }
	}
	if v, err := avro.Of[current](options).NewUnmarshaler(t.Context())(message); !reflect.DeepEqual(v, current{N: 3, E: "B", At: time.Unix(1, 0).UTC()}) {
		t.Error(v, err)
	}
	_, err := avro.Of[current](options).NewUnmarshaler(t.Context())(other)
	fails(t, err, fault.BadRecord, "none of the fields")

	options.Schema = v2
	unmarshal = avro.Records(options).NewUnmarshaler(t.Context())
	if r, err := unmarshal(message); r.String() != `{"new":"x","n":3.0,"e":"OTHER","day":"1970-01-02","in":{"l":[1,2]},"at":"1970-01-01T00:00:01Z"}` {
		t.Error(r, err)
	}
	want := current{"x", 3, "OTHER", time.Unix(86400, 0).UTC(), time.Unix(1, 0).UTC(), &struct{ L []int }{[]int{1, 2}}}
	if v, err := avro.Of[current](options).NewUnmarshaler(t.Context())(message); !reflect.DeepEqual(v, want) {
		t.Error(v, err)
	}
	_, err = unmarshal(other)
	fails(t, err, fault.BadRecord, "cannot read it")
}

func TestAWritersWrongDefaultIsLetThrough(t *testing.T) {
	server, options := start(t)
	id := server.Add("s", recordOf(`{"name":"v","type":"string","default":null}`))
	if r, err := avro.Records(options).NewUnmarshaler(t.Context())(frame(id, []byte("\x02x"))); r.String() != `{"v":"x"}` {
		t.Error(r, err)
	}
}

func TestWritingChoosesASchema(t *testing.T) {
	server, options := start(t)
	write := func(o avro.Options, subject, text string) (string, error) {
		data, err := avro.Records(o).NewMarshaler(t.Context(), subject)([]byte("x"), formattest.Record(t, text))
		if err != nil {
			if string(data) != "x" {
				t.Errorf("left %q", data)
			}
			return "", err
		}
		r, err := avro.Records(options).NewUnmarshaler(t.Context())(data[1:])
		return r.String(), err
	}
	typed := options
	typed.Types = map[string]string{"price": "decimal(6,2)", "later": "bigint[]", "at.kg": "double"}
	got, err := write(typed, "a", `{"id":1,"price":12.3,"none":null,"at":{"kg":1,"when":"2026-01-01T01:00:00+01:00"}}`)
	if got != `{"id":1,"price":12.30,"none":null,"at":{"kg":1.0,"when":"2026-01-01T00:00:00Z"},"later":null}` {
		t.Error(got, err)
	}
	if got, err := write(options, "a", `{"later":[1],"unknown":null}`); got != `{"id":null,"price":null,"none":null,"at":null,"later":[1]}` {
		t.Error(got, err)
	}
	for text, want := range map[string]string{
		`{"id":1.5}`: `field "id": 1.5 does not fit long`, `{"prise":1}`: `did you mean "price"`,
		`{"at":{"kg":"x"}}`: `field "at.kg"`, `{"price":10000}`: "decimal(6,2)", `{"price":"1.234"}`: "decimal(6,2)",
	} {
		_, err := write(options, "a", text)
		fails(t, err, fault.BadRecord, want)
	}
	_, err = write(options, "b", `{"order id":1}`)
	fails(t, err, fault.BadRecord, "rename it")

	given := options
	given.Schema, given.Subject = recordOf(`{"name":"v","type":"int"},{"name":"w","type":"int","default":5}`), "c"
	if got, err := write(given, "ignored", `{"v":1}`); got != `{"v":1,"w":5}` || !server.Store.SubjectExists("c") {
		t.Error(got, err)
	}
	_, err = write(given, "", `{"w":1}`)
	fails(t, err, fault.BadRecord, "missing")
	given.Schema = oneField(`"string"`)
	_, err = write(given, "", `{"v":"x"}`)
	fails(t, err, fault.Fatal, "incompatible with an earlier one")
}

func TestKeys(t *testing.T) {
	server, options := start(t)
	for i, text := range []string{`"k"`, `7`, `{"id":7}`} {
		key := formattest.Record(t, `{"v":`+text+`}`).Get("v")
		data, err := avro.Values(options).NewMarshaler(t.Context(), fmt.Sprint("k", i))(nil, key)
		if err != nil {
			t.Fatal(err)
		}
		if v, err := avro.Values(options).NewUnmarshaler(t.Context())(data); v.String() != text {
			t.Error(v, err)
		}
	}
	if s, _ := server.Store.GetSchema("k0", 1); s.Schema.Schema != `"string"` {
		t.Error(s.Schema.Schema)
	}
}

func TestStructs(t *testing.T) {
	type line struct {
		SKU   string
		Count uint16
	}
	type order struct {
		ID     uint64 `weir:"id"`
		Paid   bool
		Small  int8
		Ratio  float32
		At     time.Time
		Took   time.Duration
		Price  record.Fixed
		Note   *string
		Code   sql.NullInt64
		From   netip.Addr
		Blob   []byte
		Lines  []*line
		Labels map[string][]int
	}
	_, options := start(t)
	want := order{
		1 << 63, true, -3, 0.1, time.UnixMicro(5).UTC(), 1500 * time.Microsecond, record.Fixed{Small: 12_340_000_000, Scale: 9}, new("n"),
		sql.NullInt64{Int64: 4, Valid: true}, netip.MustParseAddr("::1"), []byte{0xff}, []*line{{"a", 1}, nil}, map[string][]int{"k": {1}},
	}
	data, err := avro.Of[order](options).NewMarshaler(t.Context(), "s")(nil, want)
	if err != nil {
		t.Fatal(err)
	}
	unmarshal := avro.Of[order](options).NewUnmarshaler(t.Context())
	got, err := unmarshal(data)
	clear(data)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
	_, err = avro.Of[struct{ V int8 }](avro.Options{Schema: oneField(`"int"`)}).NewUnmarshaler(t.Context())([]byte("\xd8\x04"))
	fails(t, err, fault.BadRecord, `field "v": 300 does not fit`)
	_, err = avro.Of[struct{ V chan int }](avro.Options{Schema: oneField(`"int"`)}).NewUnmarshaler(t.Context())([]byte{0})
	fails(t, err, fault.Fatal, "chan int")

	camel := avro.Of[struct{ OrderID int }](avro.Options{Schema: recordOf(`{"name":"orderId","type":"int"}`)})
	if data, err := camel.NewMarshaler(t.Context(), "")(nil, struct{ OrderID int }{1}); string(data) != "\x02" {
		t.Error(data, err)
	}
}

func TestSensorsStaySafeToKeepAndAllocateLittle(t *testing.T) {
	messages, library := sensorMessages(t), oracle.MustParse(sensors.Schema)
	structs, records := avro.Of[sensorBatch](sensorOptions).NewUnmarshaler(t.Context()), avro.Records(sensorOptions).NewUnmarshaler(t.Context())
	var kept []sensorBatch
	var buffer []byte
	for b, m := range messages {
		buffer = append(buffer[:0], m...)
		v, _ := structs(buffer)
		v.Events[1].Tags = append(v.Events[1].Tags, "mine")[:len(v.Events[1].Tags)]
		kept = append(kept, v)
		if r, err := records(m); r.String() != sensors.New()(int64(b)).String() {
			t.Fatal(r, err)
		}
	}
	for b, m := range messages {
		var want sensorBatch
		if _, err := library.Decode(m, &want); err != nil {
			t.Fatal(err)
		}
		if formattest.JSON(t, kept[b]) != strings.ReplaceAll(formattest.JSON(t, want), `"Tags":null`, `"Tags":[]`) {
			t.Fatalf("message %d differs", b)
		}
	}
	if n := testing.AllocsPerRun(100, func() { _, _ = records(messages[1]) }); n > 0 {
		t.Errorf("%v allocations for a record", n)
	}
	if n := testing.AllocsPerRun(100, func() { _, _ = structs(messages[1]) }); n > 5 {
		t.Errorf("%v allocations for a struct", n)
	}
}

func TestResolutionKeepsWhatNumbersMean(t *testing.T) {
	read := func(writer, reader, data string) (got string, asInteger int64, err error) {
		server, options := start(t)
		id := server.Add("s", oneField(writer))
		options.Schema = oneField(reader)
		message := frame(id, []byte(data))
		r, err := avro.Records(options).NewUnmarshaler(t.Context())(message)
		v, _ := avro.Of[struct{ V int64 }](options).NewUnmarshaler(t.Context())(message)
		return r.Get("v").String(), v.V, err
	}
	const millis, micros = `{"type":"long","logicalType":"timestamp-millis"}`, `{"type":"long","logicalType":"timestamp-micros"}`
	const date, clock = `{"type":"int","logicalType":"date"}`, `{"type":"int","logicalType":"time-millis"}`
	for _, c := range []struct {
		writer, reader, data string
		want                 int64
	}{
		{millis, micros, "\x02", 1000},
		{micros, millis, "\xd2\x0f", 1},
		{micros, millis, "\x01", -1},
		{date, millis, "\x02", 86_400_000},
		{clock, `{"type":"long","logicalType":"time-micros"}`, "\x02", 1000},
		{`"long"`, millis, "\x02", 1},
	} {
		if _, n, err := read(c.writer, c.reader, c.data); n != c.want || err != nil {
			t.Errorf("%s as %s: got %d, %v; want %d", c.writer, c.reader, n, err, c.want)
		}
	}
	const cents = `{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}`
	for _, c := range []struct{ writer, reader, data string }{
		{cents, strings.Replace(cents, "2", "4", 1), "\x04\x04\xd2"},
		{`{"type":"bytes","logicalType":"big-decimal"}`, cents, "\x08\x04\x04\xd2\x06"},
		{`"string"`, cents, "\x061.5"},
		{clock, millis, "\x02"},
		{clock, date, "\x02"},
	} {
		if got, _, err := read(c.writer, c.reader, c.data); err == nil {
			t.Errorf("%s as %s: got %s", c.writer, c.reader, got)
		}
	}
}
