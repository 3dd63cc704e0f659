package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/format/raw"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/registry"
)

func messageKeys(t *testing.T, side, keys string) (*messageFormats, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "v.avsc"), []byte("\ufeff"+`{"type":"record","name":"R","fields":[{"name":"v","type":"int"}]}`+"\r\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	n, err := config.Parse(filepath.Join(dir, "p.yaml"), []byte("{"+keys+"}"))
	if err != nil {
		t.Fatal(err)
	}
	m := new(messageFormats)
	if err := config.Decode(n, m); err != nil {
		return nil, err
	}
	return m, m.check(n, side)
}

func TestMessagesThereAndBack(t *testing.T) {
	server := registry.Start()
	defer server.Close()
	const one = `{"v":1}`
	for _, c := range []struct{ keys, in, value, out, key string }{
		{"key_format: json", one, one, one, `"k"`},
		{"format: raw, key_format: text", `{"a":1,"value":"é\n"}`, "é\n", `{"value":"w6kK"}`, "k"},
		{"format: lines", `{"v":"a\nb"}`, "a\nb", `{"line":"a\nb"}`, ""},
		{"format: avro, schema: v.avsc, key_format: avro, key_schema: '\"string\"'", one, "\x02", one, "\x02k"},
		{"format: avro, key_format: json, subject: a, types: {v: text}, registry: URL", one, "\x00\x00\x00\x00\x01\x02\x021", `{"v":"1"}`, `"k"`},
		{"key_format: json, registry: {url: URL}", one, "\x00\x00\x00\x00\x02" + one, one, "\x00\x00\x00\x00\x03\"k\""},
		{"registry: URL", `{"w":2}`, "\x00\x00\x00\x00\x02" + `{"w":2}`, `{"w":2}`, ""},
		{"registry: URL, subject: b, schema: '{}'", one, "\x00\x00\x00\x00\x04" + one, one, ""},
	} {
		m, err := messageKeys(t, "sink", strings.ReplaceAll(c.keys, "URL", `"`+server.URL+`"`))
		var r record.Record
		if err != nil || r.UnmarshalJSON([]byte(c.in)) != nil {
			t.Fatal(err)
		}
		value, err := m.values().NewMarshaler(t.Context(), "t-value")(nil, r)
		if back, _ := m.values().NewUnmarshaler(t.Context())(value); string(value) != c.value || back.String() != c.out {
			t.Errorf("%s: wrote %q, %v, and read %v", c.keys, value, err, back)
		}
		if (m.keys() == nil) != (c.key == "") {
			t.Fatalf("%s: keys are %v", c.keys, m.keys())
		} else if c.key == "" {
			continue
		}
		key, err := m.keys().NewMarshaler(t.Context(), "t-key")(nil, record.Text("k"))
		if back, _ := m.keys().NewUnmarshaler(t.Context())(key); string(key) != c.key || back.Text() != "k" {
			t.Errorf("%s: wrote the key %q, %v, and read %v", c.keys, key, err, back)
		}
	}

	m, _ := messageKeys(t, "sink", `registry: "`+server.URL+`"`)
	marshal := m.values().NewMarshaler(t.Context(), "t-value")
	server.Fail(503)
	if out, err := marshal(nil, record.Record{}); len(out) > 0 || fault.KindOf(err, fault.Fatal) != fault.Transient {
		t.Error(out, err)
	}
	server.Fail(0)
	if _, err := marshal(nil, record.Record{}); err != nil {
		t.Error(err)
	}
	if r, err := m.values().NewUnmarshaler(t.Context())([]byte(one)); r.String() != one {
		t.Errorf("without a frame: %v, %v", r, err)
	}
	if _, err := new(messageFormats).values().NewUnmarshaler(t.Context())([]byte("\x00\x00\x00\x00\x02" + one)); err == nil || !strings.Contains(err.Error(), "set registry") {
		t.Error(err)
	}
}

func TestRawBytesPassUnchanged(t *testing.T) {
	raw := (&messageFormats{Format: "raw"}).values()
	for _, message := range []string{"", "\x00\xff\n"} {
		r, _ := raw.NewUnmarshaler(t.Context())([]byte(message))
		if out, err := raw.NewMarshaler(t.Context(), "")(nil, r); err != nil || string(out) != message {
			t.Errorf("%q became %q, %v", message, out, err)
		}
	}
}

func TestMessageKeysWithoutEffectAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"source", "format: avro", "avro needs registry, or schema"},
		{"source", "key_format: avro", "or key_schema"},
		{"source", "format: raw, registry: URL", "remove it"},
		{"source", "registry: URL, subject: s", "a key of a sink"},
		{"source", "registry: URL, schema: v.avsc", "schema is for format: avro"},
		{"source", "registry: host", "not like http://"},
		{"source", "registry: {url: URL, ca_file: v.avsc}", "holds no PEM"},
		{"source", "format: avro, schema: w.avsc", "cannot read the schema"},
		{"source", "format: avro, schema: {type: int}", "put | after the key"},
		{"source", "format: avro, schema: '\"nope\"'", "not valid"},
		{"sink", "types: {a: text}", "format: avro"},
		{"sink", "format: avro, registry: URL, types: {a: txet}", `did you mean "text"`},
		{"sink", "format: avro, schema: v.avsc, types: {a: text}", "remove one"},
	} {
		if _, err := messageKeys(t, c[0], strings.ReplaceAll(c[1], "URL", `"http://127.0.0.1"`)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: %v", c[1], err)
		}
	}
}

func TestRawBytesAreSafeToKeep(t *testing.T) {
	message := []byte("a\x00\xff")
	kept, err := raw.Bytes().NewUnmarshaler(t.Context())(message)
	if clear(message); err != nil {
		t.Fatal(err)
	}
	if out, err := raw.Bytes().NewMarshaler(t.Context(), "")([]byte("<"), kept); err != nil || string(out) != "<a\x00\xff" {
		t.Errorf("%q, %v", out, err)
	}
}
