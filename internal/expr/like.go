package expr

import (
	"errors"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/record"
)

// What a like pattern holds besides characters.
const (
	anyOne  rune = -1
	anyMany rune = -2
	noRune  rune = -3
)

func parseEscape(text, _ string) (rune, error) {
	switch r, n := utf8.DecodeRuneInString(text); {
	case text == "":
		return noRune, nil
	case n < len(text):
		return 0, errors.New("the escape must be one character")
	default:
		return r, nil
	}
}

func like(ignoreCase bool) func(*call) record.Value {
	parse := func(text, escape string) ([]rune, error) { return parseLike(text, escape, ignoreCase) }
	return func(c *call) record.Value {
		pattern, ok := remembered(c, c.text(1), c.textOr(2, ""), parse)
		return record.Bool(ok && matchLike(c.text(0), pattern, ignoreCase))
	}
}

func parseLike(text, escapeText string, ignoreCase bool) ([]rune, error) {
	escape, err := parseEscape(escapeText, "")
	if err != nil {
		return nil, err
	}
	var pattern []rune
	escaped := false
	for _, r := range text {
		switch {
		case r == escape && !escaped:
			escaped = true
			continue
		case r == '%' && !escaped:
			r = anyMany
		case r == '_' && !escaped:
			r = anyOne
		case ignoreCase:
			r = unicode.ToLower(r)
		}
		pattern, escaped = append(pattern, r), false
	}
	if escaped {
		return nil, errors.New("the pattern ends in its escape character")
	}
	return pattern, nil
}

// matchLike only ever goes back to the last %, so its time is at most the
// product of the two lengths.
func matchLike(s string, pattern []rune, ignoreCase bool) bool {
	p, afterMany, tried := 0, -1, 0
	for i := 0; i < len(s); {
		r, n := utf8.DecodeRuneInString(s[i:])
		if ignoreCase {
			r = unicode.ToLower(r)
		}
		switch {
		case p < len(pattern) && (pattern[p] == r || pattern[p] == anyOne):
			p, i = p+1, i+n
		case p < len(pattern) && pattern[p] == anyMany:
			if p++; p == len(pattern) {
				return true
			}
			afterMany, tried = p, i
		case afterMany < 0:
			return false
		default:
			_, n = utf8.DecodeRuneInString(s[tried:])
			tried += n
			p, i = afterMany, tried
		}
	}
	for p < len(pattern) && pattern[p] == anyMany {
		p++
	}
	return p == len(pattern)
}
