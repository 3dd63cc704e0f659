package record

import (
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// This file checks JSON syntax. Its functions take the text and the index of a
// token's first byte, and return the index after the token, or failed.

const failed = -1

// These have the lowest and the highest bit of each byte.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// load8 returns s[i:i+8] as a little-endian word. The caller checks the bounds.
func load8(s string, i int) uint64 {
	b := (*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i))
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}

// plainEnd returns the index of the first quote, backslash, control character
// or non-ASCII byte from s[i] on, or len(s).
func plainEnd(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		// A subtraction borrows only from bytes above a match, so the lowest mark is exact.
		w := load8(s, i)
		if marks := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & highs; marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	for i < len(s) && s[i] != '"' && s[i] != '\\' && s[i] >= ' ' && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// at returns s[i], or 0 past the end.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func (p *Parser) skipSpace(s string, i int) int {
	for c := at(s, i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = at(s, i) {
		p.loose = true
		i++
	}
	return i
}

// skipString also reports whether the string has an escape.
func (p *Parser) skipString(s string, i int) (end int, escaped bool) {
	for i++; ; {
		i = plainEnd(s, i)
		switch c := at(s, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			_, size := unescape(s[i:])
			if size == 0 {
				return p.fail(s, i, `a backslash in a string must start an escape; write \\ for a backslash itself`), false
			}
			p.loose = p.loose || size > 2 || s[i+1] == '/'
			i, escaped = i+size, true
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 {
				return p.fail(s, i, "the text is not UTF-8; convert it, or set the source's encoding"), false
			}
			i += size
		case i == len(s) || c == '\n' || c == '\r':
			return p.fail(s, i, "a string has no closing quote"), false
		default:
			return p.fail(s, i, "a control character in a string must be escaped"), false
		}
	}
}

// unescape decodes the escape that starts s. The size is 0 if it is not valid.
func unescape(s string) (r rune, size int) {
	switch c := at(s, 1); c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	}
	r = codeUnit(s)
	switch {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(s[6:])); r != utf8.RuneError {
		return r, 12
	}
	return utf8.RuneError, 6
}

// codeUnit returns the number in the \uXXXX that starts s, or -1.
func codeUnit(s string) rune {
	if len(s) < 6 || s[:2] != `\u` {
		return -1
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

// scanWord reads a number, true, false or null.
func (p *Parser) scanWord(s string, i int) (Value, int) {
	switch rest := s[i:]; {
	case len(rest) >= 4 && rest[:4] == "null":
		return Value{}, i + 4
	case len(rest) >= 4 && rest[:4] == "true":
		return Bool(true), i + 4
	case len(rest) >= 5 && rest[:5] == "false":
		return Bool(false), i + 5
	}
	v, end := scanNumber(s, i)
	if end == failed {
		return v, p.expected(s, i, "a value")
	}
	return v, end
}

// nextMember reads what comes before a value in an object: from the opening
// brace, or from the end of the previous value. It returns the quoted name and
// the index of the value; or, at the closing brace, "" and the index after it.
func (p *Parser) nextMember(s string, i int, first bool) (name string, next int) {
	i, more := p.nextItem(s, i, first, '}')
	if !more {
		return "", i
	}
	if at(s, i) != '"' {
		return "", p.expected(s, i, "a field name in double quotes")
	}
	end, _ := p.skipString(s, i)
	if end == failed {
		return "", failed
	}
	colon := p.skipSpace(s, end)
	if at(s, colon) != ':' {
		return "", p.expected(s, colon, "a colon after the field name")
	}
	return s[i:end], p.skipSpace(s, colon+1)
}

// nextItem moves from an opening bracket, or from the end of an item, to the
// next item. If there is none it returns the index after the closing bracket.
func (p *Parser) nextItem(s string, i int, first bool, closing byte) (next int, more bool) {
	if first {
		i++
	}
	switch i = p.skipSpace(s, i); {
	case at(s, i) == closing:
		return i + 1, false
	case first:
		return i, true
	case at(s, i) == ',':
		return p.skipSpace(s, i+1), true
	default:
		return p.expected(s, i, "a comma or "+string(closing)), false
	}
}

// skip checks a value without building it.
func (p *Parser) skip(s string, i, depth int) int {
	c := at(s, i)
	switch {
	case c == '"':
		i, _ = p.skipString(s, i)
		return i
	case c != '{' && c != '[':
		_, i = p.scanWord(s, i)
		return i
	case depth >= maxDepth:
		return p.tooDeep(s, i)
	}
	for first := true; i != failed; first = false {
		var more bool
		if c == '[' {
			i, more = p.nextItem(s, i, first, ']')
		} else {
			var name string
			name, i = p.nextMember(s, i, first)
			more = name != ""
		}
		if !more {
			break
		}
		i = p.skip(s, i, depth+1)
	}
	return i
}
