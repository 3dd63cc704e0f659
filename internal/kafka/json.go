package kafka

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/record"
)

// AppendJSON appends a record as a JSON object without line breaks.
//
// A value that is JSON is embedded. Any other is a string, and "value_encoding"
// says "text" or "base64". No value at all is null, with "tombstone": true. Keys
// and headers are text or null, unless "key_encoding" or "value_encoding" says "base64".
func AppendJSON(dst []byte, r *kgo.Record) []byte {
	dst = appendText(append(dst, `{"topic":`...), r.Topic)
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = r.Timestamp.UTC().AppendFormat(append(dst, `,"timestamp":"`...), "2006-01-02T15:04:05.000Z")
	dst = appendBytes(append(dst, `",`...), "key", r.Key)
	dst = append(dst, `,"headers":[`...)
	for i, header := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendBytes(append(dst, '{'), "key", append([]byte{}, header.Key...))
		dst = append(appendBytes(append(dst, ','), "value", header.Value), '}')
	}
	dst = append(dst, "],"...)
	switch {
	case r.Value == nil:
		dst = append(dst, `"value":null,"tombstone":true`...)
	case !utf8.Valid(r.Value):
		dst = appendBytes(dst, "value", r.Value)
	case json.Valid(r.Value):
		dst = append(append(dst, `"value":`...), OneLine(r.Value)...)
	default:
		dst = append(appendBytes(dst, "value", r.Value), `,"value_encoding":"text"`...)
	}
	return append(dst, '}')
}

// OneLine returns a valid JSON value as it is, or compacted if it has line breaks.
func OneLine(value []byte) []byte {
	var compact bytes.Buffer
	if !bytes.ContainsAny(value, "\r\n") || json.Compact(&compact, value) != nil {
		return value
	}
	return compact.Bytes()
}

func appendBytes(dst []byte, name string, b []byte) []byte {
	dst = append(appendText(dst, name), ':')
	switch {
	case b == nil:
		return append(dst, "null"...)
	case utf8.Valid(b):
		return appendText(dst, string(b))
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, '"'), b)
	return append(append(append(dst, `","`...), name...), `_encoding":"base64"`...)
}

func appendText(dst []byte, text string) []byte { return record.Text(text).AppendJSON(dst) }
