package expr

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuoted // a name in double quotes
	tokenText
	tokenNumber
	tokenSymbol
)

type token struct {
	kind       tokenKind
	text       string // without its quotes
	key        string // a symbol, or a word in lower case; otherwise empty
	start, end int
}

// symbols lists each symbol before those that it starts with.
var symbols = strings.Fields("->> -> :: := == != <> <= >= << >> || // ** ^@ !~ + - * / % ^ = < > & | ~ ( ) [ ] { } , . :")

// habits answers what other languages write.
var habits = [][2]string{
	{"&&", `write "and" in place of &&`},
	{"===", "write = in place of ==="},
	{"!==", "write != in place of !=="},
	{"=~", "write regexp_matches(text, 'pattern') in place of =~"},
	{"=>", "write >= to compare, or lambda x: ... for a function"},
	{"??", "write coalesce(a, b) in place of a ?? b"},
	{"?.", "write a plain dot in place of ?.; a field of null is null"},
	{"?", "write if(condition, a, b) in place of condition ? a : b"},
	{"`", `back-ticks quote nothing here; write "name" for a field, or 'text' for text`},
	{"$", `write a field by its bare name, or in double quotes, as in "$id"; JSON paths go in json_extract(field, '$.a')`},
	{"@", `put a name with @ in double quotes, as in "@timestamp"`},
	{"‘", "write straight quotes (') in place of curly ones"},
	{"’", "write straight quotes (') in place of curly ones"},
	{"“", `write straight quotes in place of curly ones: "name" for a field, or 'text' for text`},
}

var numberSyntax = regexp.MustCompile(`^(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)([eE][-+]?\d+)?`)

func lex(src string) []token {
	if !utf8.ValidString(src) {
		refuse(0, "the expression is not UTF-8")
	}
	var tokens []token
	for i := skipBlank(src, 0); i < len(src); {
		t := nextToken(src, i)
		tokens, i = append(tokens, t), skipBlank(src, t.end)
	}
	return append(tokens, token{start: len(src), end: len(src)})
}

func skipBlank(src string, i int) int {
	for rest := src[i:]; ; {
		switch rest = strings.TrimLeftFunc(rest, unicode.IsSpace); {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				refuse(len(src)-len(rest), "this comment has no closing */")
			}
			rest = after
		default:
			return len(src) - len(rest)
		}
	}
}

func wordLength(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || r == '$' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}))
}

func nextToken(src string, i int) token {
	rest := src[i:]
	switch {
	case rest[0] == '\'':
		return quotedToken(tokenText, src, i, i)
	case rest[0] == '"':
		return quotedToken(tokenQuoted, src, i, i)
	case strings.HasPrefix(rest, "e'") || strings.HasPrefix(rest, "E'"):
		return quotedToken(tokenText, src, i, i+1)
	}
	if number := numberSyntax.FindString(rest); number != "" {
		if n := wordLength(rest[len(number):]); n > 0 {
			refuse(i, "%s is not a number; write a length of time as interval '5 minutes', and a name that starts with a digit in double quotes", rest[:len(number)+n])
		}
		return token{kind: tokenNumber, text: strings.ReplaceAll(number, "_", ""), start: i, end: i + len(number)}
	}
	for _, habit := range habits {
		if strings.HasPrefix(rest, habit[0]) {
			refuse(i, "%s", habit[1])
		}
	}
	if n := wordLength(rest); n > 0 {
		return token{tokenWord, rest[:n], strings.ToLower(rest[:n]), i, i + n}
	}
	for _, s := range symbols {
		if strings.HasPrefix(rest, s) {
			return token{tokenSymbol, s, s, i, i + len(s)}
		}
	}
	r, _ := utf8.DecodeRuneInString(rest)
	if r == '!' {
		refuse(i, `write "not" in place of !`)
	}
	refuse(i, "unexpected character %q", r)
	return token{}
}

// quotedToken reads from the quote at src[open]. An e before it turns on backslash escapes.
func quotedToken(kind tokenKind, src string, start, open int) token {
	const escapes, escaped = `ntrbf\'"`, "\n\t\r\b\f\\'\""
	quote := src[open]
	var text []byte
	for i := open + 1; i < len(src); i++ {
		switch c, more := src[i], i+1 < len(src); {
		case c == '\\' && open > start && more:
			n := strings.IndexByte(escapes, src[i+1])
			if n < 0 {
				refuse(i, `unknown escape; e'...' takes \n, \t, \r, \b, \f, \' and \\`)
			}
			text = append(text, escaped[n])
			i++
		case c != quote:
			text = append(text, c)
		case more && src[i+1] == quote:
			text = append(text, c)
			i++
		default:
			return token{kind: kind, text: string(text), start: start, end: i + 1}
		}
	}
	refuse(start, "this %c has no closing %[1]c; to have one inside the quotes, write it twice", quote)
	return token{}
}
