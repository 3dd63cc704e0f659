package json

import (
	"bytes"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/line"
	"github.com/weir/weir/record"
)

// layout is how a stream holds its records. The names are saved.
type layout string

const (
	undecided layout = ""
	byLine    layout = "lines"
	inSeries  layout = "series" // objects, whatever the lines
	inArray   layout = "array"
)

// headSize is how much of a stream decides its layout.
const headSize = 1 << 20

// detect tells the layout of a stream that starts, after white space, with data.
// A live stream is decided as soon as it has a record to give.
func detect(data []byte, rest format.Rest) layout {
	if len(data) < headSize && rest == format.More {
		if startsByLine(data) {
			return byLine
		}
		return undecided
	}
	head := data[:min(len(data), headSize)]
	final := len(data) >= headSize || rest == format.End
	switch head[0] {
	case '{':
		return detectObjects(head, final)
	case '[':
		first := skipSpace(head, 1)
		switch {
		case hasObjectLine(head):
			return byLine
		case final || first < len(head) && head[first] == '{':
			return inArray
		}
		return undecided
	default:
		return byLine
	}
}

func detectObjects(head []byte, final bool) layout {
	firstLine, second := line.End(head, 0)
	oneLine := firstLine == len(head)
	end := nestedEnd(head, 0)
	closed := end != unfinished && end <= firstLine
	switch {
	case startsPretty(head):
		return inSeries
	case hasObjectLine(head):
		return byLine
	case closed && bytes.HasPrefix(head[skipGap(head[:firstLine], end):], []byte("{")):
		return inSeries
	case closed && !oneLine:
		return byLine
	case !final:
		return undecided
	case oneLine || isObject(head[second:]):
		return byLine
	default:
		return inSeries
	}
}

// few is how many objects are looked at for a pretty-printer's layout.
const few = 8

// startsByLine reports whether so many lines are an object each that the rest of the head cannot matter.
func startsByLine(data []byte) bool {
	for n, start := 0, 0; n < few; n++ {
		end, next := line.End(data, start)
		if next == len(data) || data[start] != '{' || !isObject(data[start:end]) {
			return false
		}
		start = next
	}
	return true
}

// startsPretty reports whether the first object spans lines, or one of the next
// few is laid out as a pretty-printer does it: those leave short ones on a line.
func startsPretty(head []byte) bool {
	for n, i := 0, 0; n < few && i < len(head); n++ {
		end := valueEnd(head, i, inSeries)
		if end == unfinished {
			break
		}
		first, _, broken := bytes.Cut(head[i:end], []byte("\n"))
		if broken && (n == 0 || lastToken(first) == '{') && isObject(head[i:end]) {
			return true
		}
		i = skipGap(head, end)
	}
	return false
}

// hasObjectLine reports whether a line after the first is an object that cannot
// be part of a larger value.
func hasObjectLine(head []byte) bool {
	for _, start := line.End(head, 0); start < len(head); {
		end, next := line.End(head, start)
		if head[start] == '{' && lastToken(head[start:end]) == '}' {
			before, after := lastToken(head[:start]), skipSpace(head, end)
			inside := before == ',' || before == '[' || before == ':' || after < len(head) && head[after] == ']'
			if !inside && isObject(head[start:end]) {
				return true
			}
		}
		start = next
	}
	return false
}

func isObject(text []byte) bool {
	v, n, err := new(record.Parser).Parse(text)
	return err == nil && n == len(text) && v.Kind() == record.KindObject
}
