// Package line finds lines that end in LF or CRLF, for the formats that have a
// record on each.
package line

import (
	"bytes"

	"github.com/weir/weir/format"
)

// Whole returns how many bytes at the front of data are whole lines.
func Whole(data []byte, rest format.Rest) int {
	if rest == format.End {
		return len(data)
	}
	return bytes.LastIndexByte(data, '\n') + 1
}

// End returns where the line at data[start] ends, before its terminator, and
// where the next one starts.
func End(data []byte, start int) (end, next int) {
	n := bytes.IndexByte(data[start:], '\n')
	switch end = start + n; {
	case n < 0:
		return len(data), len(data)
	case n > 0 && data[end-1] == '\r':
		return end - 1, end + 1
	default:
		return end, end + 1
	}
}
