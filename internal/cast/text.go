package cast

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/record"
)

// AppendText appends v cast to text, and nothing for null. Unlike
// [record.Value.AppendText] it spells floats, timestamps and blobs as DuckDB
// does. Lists and objects become JSON.
func AppendText(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindFloat:
		if digits, ok := v.Digits(); ok {
			return append(dst, digits...)
		}
		return appendFloat(dst, v.Float())
	case record.KindTimestamp:
		return v.Time().AppendFormat(dst, "2006-01-02 15:04:05.999999999")
	case record.KindBytes:
		return appendBlob(dst, v.Text())
	default:
		return v.AppendText(dst)
	}
}

func appendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case abs != 0 && (abs < 1e-4 || abs >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendBlob(dst []byte, s string) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || strings.IndexByte(`\'"`, c) >= 0 {
			dst = append(dst, '\\', 'x', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
