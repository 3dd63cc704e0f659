package kafka

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
)

func TestRecordsAsJSON(t *testing.T) {
	const head = `{"topic":"t","partition":1,"offset":2,"timestamp":"1970-01-01T00:00:01.500Z",`
	for want, r := range map[string]kgo.Record{
		`"key":null,"headers":[],"value":null,"tombstone":true}`:                          {},
		`"key":"","headers":[],"value":"","value_encoding":"text"}`:                       {Key: []byte{}, Value: []byte{}},
		`"key":"1","headers":[],"value":null}`:                                            {Key: []byte("1"), Value: []byte("null")},
		`"key":null,"headers":[],"value":{"a":"b c","n":1.10}}`:                           {Value: []byte("{\"a\": \"b c\",\n \"n\": 1.10}")},
		`"key":null,"headers":[],"value":"a\n<b>","value_encoding":"text"}`:               {Value: []byte("a\n<b>")},
		`"key":null,"headers":[],"value":"Iv8i","value_encoding":"base64"}`:               {Value: []byte("\"\xff\"")},
		`"key":"/w==","key_encoding":"base64","headers":[],"value":1}`:                    {Key: []byte{0xff}, Value: []byte("1")},
		`"key":null,"headers":[{"key":"","value":null},{"key":"","value":""}],"value":1}`: {Headers: []kgo.RecordHeader{{}, {Value: []byte{}}}, Value: []byte("1")},
	} {
		r.Topic, r.Partition, r.Offset, r.Timestamp = "t", 1, 2, time.UnixMilli(1500)
		if got := string(AppendJSON(nil, &r)); got != head+want {
			t.Errorf("got  %s\nwant %s", got, head+want)
		}
	}
}

func TestAReaderGetsBackAnyValue(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{`"`, `\`, "\n", "1", "null", "[", "]", "\xff", "\x00", "é", "\u2028"})
		value := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "value"), ""))
		line := AppendJSON(nil, &kgo.Record{Value: value})
		var got struct {
			Value    json.RawMessage
			Encoding string `json:"value_encoding"`
		}
		if err := json.Unmarshal(line, &got); err != nil || bytes.Contains(line, []byte("\n")) {
			t.Fatalf("%s: %v", line, err)
		}
		var text string
		_ = json.Unmarshal(got.Value, &text)
		back := []byte(text)
		switch got.Encoding {
		case "":
			back, value = got.Value, bytes.ReplaceAll(value, []byte("\n"), nil)
		case "base64":
			back, _ = base64.StdEncoding.DecodeString(text)
		}
		if !bytes.Equal(back, value) {
			t.Fatalf("%q came back from %s as %q", value, line, back)
		}
	})
}

func TestParsePosition(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]Position{
		"earliest": Earliest, "Latest": Latest, "0": Earliest, "42": {offset: 42},
		"2026-03-01T13:00:00+01:00": {time: noon}, "2026-03-01 12:00": {time: noon}, "2026-03-01T12:00:00.000": {time: noon},
		"2026-03-01": {time: noon.Add(-12 * time.Hour)}, "90m": {time: noon.Add(-90 * time.Minute)}, "2d": {time: noon.Add(-48 * time.Hour)},
	} {
		if got, err := ParsePosition(text, noon); err != nil || got.offset != want.offset || !got.time.Equal(want.time) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "-1h", "yesterday", "1.5", "99999999999999999999", "2026-02-30"} {
		if got, err := ParsePosition(text, noon); err == nil {
			t.Errorf("%s: %v", text, got)
		}
	}
}

func TestBadConnectionsAreRefusedWithoutTheirSecrets(t *testing.T) {
	one := []string{"localhost:1"}
	for saying, c := range map[string]Connection{
		"no broker":     {},
		"broker 2":      {Brokers: []string{"localhost:1", "kafka://ada:hunter2@localhost:2"}},
		"needs a user":  {Brokers: one, Mechanism: "plain"},
		"scram-sha-512": {Brokers: one, User: "ada", Password: "hunter2", Mechanism: "gssapi"},
		"holds no PEM":  {Brokers: one, CAFile: "connection.go"},
		"missing.pem":   {Brokers: one, CAFile: "missing.pem"},
		"parse port":    {Brokers: []string{"localhost:port"}},
	} {
		if _, err := c.Options(); err == nil || !strings.Contains(err.Error(), saying) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", saying, err)
		}
	}
}
