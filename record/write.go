package record

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// AppendJSON appends r as a JSON object on one line.
func (r Record) AppendJSON(dst []byte) []byte {
	if len(r.values) == 0 {
		return append(dst, '{', '}')
	}
	keys := r.shape.keys[:len(r.values)]
	for i, v := range r.values {
		switch dst = append(dst, keys[i]...); v.tag & (kindMask | verbatim) {
		case tag(KindInt) | verbatim, tag(KindFloat) | verbatim:
			dst = append(dst, v.str()...)
		case tag(KindText) | verbatim:
			dst = append(append(append(dst, '"'), v.str()...), '"')
		case tag(KindInt):
			dst = appendInt(dst, int64(v.num))
		default:
			dst = v.AppendJSON(dst)
		}
	}
	return append(dst, '}')
}

// AppendJSON appends v as JSON on one line. What JSON has no type for (times,
// intervals, bytes, NaN and the infinities) becomes the string that
// [Value.AppendText] gives.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...)
	case KindText:
		if v.tag&verbatim != 0 {
			return append(append(append(dst, '"'), v.str()...), '"')
		}
		return appendQuoted(dst, v.str())
	case KindList, KindObject:
		return v.appendNested(dst)
	case KindFloat:
		if f := math.Float64frombits(v.num); math.IsNaN(f) || math.IsInf(f, 0) {
			break
		}
		fallthrough
	case KindBool, KindInt, KindUint:
		return v.AppendText(dst)
	case KindDecimal:
		return v.Decimal().appendText(dst)
	case KindBytes, KindDate, KindTimestamp, KindInterval:
	}
	return append(v.AppendText(append(dst, '"')), '"')
}

func (v Value) appendNested(dst []byte) []byte {
	if v.tag&verbatim != 0 {
		if s := (*span)(v.ptr); !s.loose {
			return append(dst, s.text...)
		}
	}
	if v.Kind() == KindObject {
		return v.Record().AppendJSON(dst)
	}
	dst = append(dst, '[')
	for i, item := range v.List() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = item.AppendJSON(dst)
	}
	return append(dst, ']')
}

// AppendText appends v as a cell of a table shows it: nothing for null, text
// without quotes, a timestamp in RFC 3339 and UTC, bytes in base64, and lists
// and objects as JSON.
func (v Value) AppendText(dst []byte) []byte {
	if digits, ok := v.Digits(); ok {
		return append(dst, digits...)
	}
	switch v.Kind() {
	case KindBool:
		return strconv.AppendBool(dst, v.num != 0)
	case KindInt:
		return appendInt(dst, int64(v.num))
	case KindUint:
		return strconv.AppendUint(dst, v.num, 10)
	case KindFloat:
		return appendFloat(dst, math.Float64frombits(v.num))
	case KindDecimal:
		return v.Decimal().appendText(dst)
	case KindText:
		return append(dst, v.str()...)
	case KindBytes:
		return base64.StdEncoding.AppendEncode(dst, []byte(v.str()))
	case KindDate:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case KindTimestamp:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	case KindInterval:
		return v.Interval().appendText(dst)
	case KindList, KindObject:
		return v.appendNested(dst)
	default:
		return dst
	}
}

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// MarshalJSON implements [encoding/json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (v *Value) UnmarshalJSON(text []byte) error {
	parsed, _, err := new(Parser).Parse(text)
	*v = parsed.Clone()
	return err
}

// appendFloat writes the fewest digits that read back as f, and as a float.
func appendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, '.', '0')
	}
	return dst
}

// shortEscape gives the letter that follows a backslash for the bytes that have one.
var shortEscape = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// appendQuoted writes s as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
func appendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainEnd(s, 0)
		dst, s = append(dst, s[:n]...), s[n:]
		if s == "" {
			return append(dst, '"')
		}
		size := 1
		switch c := s[0]; {
		case c >= utf8.RuneSelf:
			var r rune
			r, size = utf8.DecodeRuneInString(s)
			dst = utf8.AppendRune(dst, r)
		case shortEscape[c] != 0:
			dst = append(dst, '\\', shortEscape[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		s = s[size:]
	}
}
