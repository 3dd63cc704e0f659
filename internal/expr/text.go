package expr

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/record"
)

var textFunctions = []*function{
	{names: "length len char_length array_length", args: "x sequence", doc: "The number of characters, or of a list's items", run: length},
	{names: "strlen octet_length", args: "text blob", doc: "The number of bytes",
		run: func(c *call) record.Value { return record.Int(int64(len(c.text(0)))) }},
	{names: "lower lcase", args: "text", doc: "In lower case", run: changeCase('A', unicode.ToLower)},
	{names: "upper ucase", args: "text", doc: "In upper case", run: changeCase('a', toUpper)},
	{names: "trim", args: "text, [characters text]", doc: "Without spaces, or the given characters, at either end", run: trimmer(strings.TrimFunc, strings.Trim)},
	{names: "ltrim", args: "text, [characters text]", doc: "Trimmed at the start", run: trimmer(strings.TrimLeftFunc, strings.TrimLeft)},
	{names: "rtrim", args: "text, [characters text]", doc: "Trimmed at the end", run: trimmer(strings.TrimRightFunc, strings.TrimRight)},
	{names: "substring substr", args: "text, start integer, [length integer]", doc: "Characters from `start`, which counts from 1, or from the end if negative", run: substring},
	{names: "left", args: "text, n integer", doc: "The first `n` characters, or all but the last `-n`", run: left},
	{names: "right", args: "text, n integer", doc: "The last `n` characters, or all but the first `-n`", run: right},
	{names: "lpad", args: "text, length integer, padding text", doc: "Padded at the start, or cut, to that length", run: pad(true)},
	{names: "rpad", args: "text, length integer, padding text", doc: "Padded at the end, or cut, to that length", run: pad(false)},
	{names: "repeat", args: "text, n integer", doc: "The text `n` times", run: repeat},
	{names: "replace", args: "text, old text, new text", doc: "With every `old` replaced", run: replace},
	{names: "translate", args: "text, from text, to text", doc: "With each character of `from` replaced by its match in `to`, or dropped", run: translate},
	{names: "reverse", args: "text", doc: "The characters in reverse", run: reverse},
	{names: "concat", args: "value...", doc: "The values joined as text, or the lists joined; skips nulls", run: concat, takesNull: true},
	{names: "concat_ws", args: "separator text, value...", doc: "The values joined with a separator; skips nulls", run: concatWith, takesNull: true},
	{names: "contains", args: "x sequence, part value", doc: "Whether text has that part, or a list that item", run: contains},
	{names: "starts_with prefix", args: "text, start text", doc: "Whether the text starts so",
		run: func(c *call) record.Value { return record.Bool(strings.HasPrefix(c.text(0), c.text(1))) }},
	{names: "ends_with suffix", args: "text, end text", doc: "Whether the text ends so",
		run: func(c *call) record.Value { return record.Bool(strings.HasSuffix(c.text(0), c.text(1))) }},
	{names: "strpos instr", args: "text, part text", doc: "Where the part first is, from 1; or 0", run: strpos},
	{names: "split_part", args: "text, separator text, n integer", doc: "Part `n`, from 1, or from the end if negative; or `''`", run: splitPart},
	{names: "string_split split str_split string_to_array", args: "text, separator text", doc: "The list of parts", run: orUnsplit(split), takesNull: true},
	{names: "unicode ord", args: "text", doc: "The first character's code point; -1 for `''`", run: codePoint(-1)},
	{names: "ascii", args: "text", doc: "The first character's code point; 0 for `''`", run: codePoint(0)},
	{names: "chr", args: "code integer", doc: "The character with that code point", run: chr},
}

func runeCount(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// runeOffset returns where the character with index n starts, or the nearest end of s.
func runeOffset(s string, n int64) int {
	for i := range s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(s)
}

// runeSlice returns the characters with indexes from from and below to.
func runeSlice(s string, from, to int64) record.Value {
	from = max(from, 0)
	if to <= from {
		return record.Text("")
	}
	s = s[runeOffset(s, from):]
	return record.Text(s[:runeOffset(s, to-from)])
}

// count returns an integer argument, cut to a size past any text's that is safe to add and negate.
func (c *call) count(i int) int64 { return max(-math.MaxUint32, min(c.int(i), math.MaxUint32)) }

func size(v record.Value) int64 {
	if v.Kind() == record.KindList {
		return int64(len(v.List()))
	}
	return runeCount(v.Text())
}

func length(c *call) record.Value { return record.Int(size(c.args[0])) }

func toUpper(r rune) rune {
	if r == 'ß' { // as DuckDB has it; Go leaves it alone
		return 'ẞ'
	}
	return unicode.ToUpper(r)
}

// changeCase takes the first of the ASCII letters that change.
//
//go:noinline // or its closure would inline nothing
func changeCase(first rune, change func(rune) rune) func(*call) record.Value {
	return func(c *call) record.Value {
		text, ascii := c.text(0), 0
		b := slices.Grow(c.bytes.free, len(text))[:len(text)]
		for ; ascii < len(b) && text[ascii] < utf8.RuneSelf; ascii++ {
			if b[ascii] = text[ascii]; text[ascii]-byte(first) < 26 {
				b[ascii] ^= 0x20
			}
		}
		b = b[:ascii]
		for _, r := range text[ascii:] {
			switch {
			case r >= utf8.RuneSelf:
				b = utf8.AppendRune(b, change(r))
			case first <= r && r < first+26:
				b = append(b, byte(r)^0x20)
			default:
				b = append(b, byte(r))
			}
		}
		return c.newText(b)
	}
}

func isSpace(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }

func trimmer(byFunc func(string, func(rune) bool) string, bySet func(string, string) string) func(*call) record.Value {
	return func(c *call) record.Value {
		if c.has(1) {
			return record.Text(bySet(c.text(0), c.text(1)))
		}
		return record.Text(byFunc(c.text(0), isSpace))
	}
}

func substring(c *call) record.Value {
	s, from, n := c.text(0), c.count(1)-1, int64(math.MaxUint32)
	if c.has(2) {
		n = c.count(2)
	}
	if from < -1 {
		from += runeCount(s) + 1
	}
	return runeSlice(s, min(from, from+n), max(from, from+n))
}

func left(c *call) record.Value {
	s, n := c.text(0), c.count(1)
	if n < 0 {
		n += runeCount(s)
	}
	return runeSlice(s, 0, n)
}

func right(c *call) record.Value {
	s, from := c.text(0), -c.count(1)
	if from <= 0 {
		from += runeCount(s)
	}
	return record.Text(s[runeOffset(s, from):])
}

// appendRepeated reports false, having failed the evaluation, if the result is too big.
func (e *Evaluator) appendRepeated(b []byte, s string, n int64) ([]byte, bool) {
	if s == "" || n <= 0 {
		return b, true
	}
	if !e.room(int(min(min(n, maxBuilt+1)*int64(len(s)), maxBuilt+1))) {
		return b, false
	}
	for range n {
		b = append(b, s...)
	}
	return b, true
}

func pad(atStart bool) func(*call) record.Value {
	return func(c *call) record.Value {
		s, padding := c.text(0), c.text(2)
		missing, each := c.count(1)-runeCount(s), runeCount(padding)
		switch {
		case missing <= 0:
			return runeSlice(s, 0, c.count(1))
		case each == 0:
			return c.failf("the padding is empty")
		}
		b := c.bytes.free
		if !atStart {
			b, s = append(b, s...), ""
		}
		b, ok := c.appendRepeated(b, padding, missing/each)
		if !ok {
			return null
		}
		return c.newText(append(append(b, padding[:runeOffset(padding, missing%each)]...), s...))
	}
}

func repeat(c *call) record.Value {
	b, ok := c.appendRepeated(c.bytes.free, c.text(0), c.int(1))
	if !ok {
		return null
	}
	return c.newText(b)
}

func replace(c *call) record.Value {
	s, old := c.text(0), c.text(1)
	if old == "" {
		return c.args[0]
	}
	b := c.bytes.free
	for len(b) <= maxBuilt {
		before, after, found := strings.Cut(s, old)
		if b = append(b, before...); !found {
			break
		}
		b, s = append(b, c.text(2)...), after
	}
	return c.newText(b)
}

func translate(c *call) record.Value {
	b, from, to := c.bytes.free, c.text(1), c.text(2)
	for _, r := range c.text(0) {
		if i := strings.IndexRune(from, r); i >= 0 {
			n := runeCount(from[:i])
			b = append(b, runeSlice(to, n, n+1).Text()...)
		} else {
			b = utf8.AppendRune(b, r)
		}
	}
	return c.newText(b)
}

func reverse(c *call) record.Value {
	b := c.bytes.free
	for s := c.text(0); s != ""; {
		_, n := utf8.DecodeLastRuneInString(s)
		b, s = append(b, s[len(s)-n:]...), s[:len(s)-n]
	}
	return c.newText(b)
}

func concat(c *call) record.Value {
	var seen kinds
	for _, v := range c.args {
		seen |= 1 << v.Kind()
	}
	if seen&everything == lists {
		return c.concatLists(c.args)
	}
	return c.join(c.args, "")
}

func concatWith(c *call) record.Value {
	if c.args[0].IsNull() {
		return null
	}
	return c.join(c.args[1:], c.text(0))
}

func contains(c *call) record.Value {
	switch {
	case c.args[0].Kind() == record.KindList:
		return listContains(c)
	case c.args[1].Kind() != record.KindText:
		return c.failf("text can only contain text; cast the part, as in x::text")
	default:
		return record.Bool(strings.Contains(c.text(0), c.text(1)))
	}
}

func strpos(c *call) record.Value {
	i := strings.Index(c.text(0), c.text(1))
	if i < 0 {
		return record.Int(0)
	}
	return record.Int(runeCount(c.text(0)[:i]) + 1)
}

func splitPart(c *call) record.Value {
	s, separator, n := c.text(0), c.text(1), c.count(2)
	switch {
	case n < 0 && separator == "":
		n += runeCount(s) + 1
	case n < 0:
		n += int64(strings.Count(s, separator)) + 2
	}
	if separator == "" {
		return runeSlice(s, n-1, n)
	}
	for found := true; found && n > 0; n-- {
		var part string
		if part, s, found = strings.Cut(s, separator); n == 1 {
			return record.Text(part)
		}
	}
	return record.Text("")
}

// orUnsplit gives empty text, or text whose separator is null, as the only part.
func orUnsplit(split func(*call) record.Value) func(*call) record.Value {
	return func(c *call) record.Value {
		switch {
		case c.args[0].IsNull():
			return null
		case c.text(0) == "" || c.args[1].IsNull():
			return c.newList(append(c.items.free, c.args[0]))
		default:
			return split(c)
		}
	}
}

func split(c *call) record.Value {
	s, separator := c.text(0), c.text(1)
	if !c.room(strings.Count(s, separator) * valueSize) {
		return null
	}
	items := c.items.free
	for part := range strings.SplitSeq(s, separator) {
		items = append(items, record.Text(part))
	}
	return c.newList(items)
}

func codePoint(ofEmpty int64) func(*call) record.Value {
	return func(c *call) record.Value {
		for _, r := range c.text(0) {
			return record.Int(int64(r))
		}
		return record.Int(ofEmpty)
	}
}

func chr(c *call) record.Value {
	r := rune(c.int(0))
	if int64(r) != c.int(0) || !utf8.ValidRune(r) {
		return c.failf("no character has that code point")
	}
	return c.newText(utf8.AppendRune(c.bytes.free, r))
}
