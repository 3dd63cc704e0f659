package json

import "bytes"

// This file finds where values end by their brackets and quotes alone. It is
// exact for valid JSON; for the rest it limits what a mistake takes with it.

// unfinished is the end of a value that runs past the data.
const unfinished = -1

const space = " \t\r\n"

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// skipGap passes what lies between records. A comma too many or too few there
// leaves no doubt about the records, so it is let through.
func skipGap(data []byte, i int) int {
	for i < len(data) && (isSpace(data[i]) || data[i] == ',') {
		i++
	}
	return i
}

// lastToken returns the last byte of data that is not white space, or 0.
func lastToken(data []byte) byte {
	if data = bytes.TrimRight(data, space); len(data) > 0 {
		return data[len(data)-1]
	}
	return 0
}

// stringEnd returns the index after the string that opens at data[i]. A string
// without a closing quote ends with its line.
func stringEnd(data []byte, i int) int {
	for i++; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i + 1
		case '\n':
			return i
		case '\\':
			if i+1 < len(data) && data[i+1] != '\n' {
				i++
			}
		}
	}
	return unfinished
}

// valueEnd returns the index after the value that starts at data[i].
func valueEnd(data []byte, i int, in layout) int {
	stops := "\n"
	switch c := data[i]; {
	case c == '{' || c == '[':
		return nestedEnd(data, i)
	case in == inArray && c == '"':
		return stringEnd(data, i)
	case in == inArray:
		stops = ",]\n"
	}
	if n := bytes.IndexAny(data[i+1:], stops); n >= 0 {
		return i + 1 + n
	}
	return unfinished
}

// nestedEnd ends an object that was never closed before the next one that starts
// a line, at a place where no value can be.
func nestedEnd(data []byte, i int) int {
	depth, lists := 0, 0
	for ; i < len(data); i++ {
		switch data[i] {
		case '"':
			if i = stringEnd(data, i); i == unfinished {
				return unfinished
			}
			i--
		case '[':
			depth, lists = depth+1, lists+1
		case '{':
			if depth > 0 && data[i-1] == '\n' {
				if c := lastToken(data[:i]); c != ':' && c != '[' && (c != ',' || lists == 0) {
					return i
				}
			}
			depth++
		case ']':
			lists--
			fallthrough
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return unfinished
}
