package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/weir/weir/record"
)

var regexpFunctions = []*function{
	{names: "regexp_matches", args: "text, pattern text, [options]", doc: "Whether the pattern matches anywhere",
		run: withRegexp(2, parseRegexp, regexpMatches), prepare: checkRegexp(2)},
	{names: "regexp_full_match", args: "text, pattern text, [options]", doc: "Whether the pattern matches all of the text",
		run: withRegexp(2, parseWholeRegexp, regexpMatches), prepare: checkRegexp(2)},
	{names: "regexp_extract", args: "text, pattern text, [group], [options]", doc: "The first match or that group of it, or `''`. A list of names in place of `group` gives an object of the groups",
		run: withRegexp(3, parseRegexp, regexpExtract), prepare: nameGroups},
	{names: "regexp_extract_all", args: "text, pattern text, [group integer], [options]", doc: "The list of all matches, or of that group of them",
		run: withRegexp(3, parseRegexp, regexpExtractAll), prepare: checkRegexp(3)},
	{names: "regexp_replace", args: "text, pattern text, replacement text, [options]", doc: "With the first match replaced, or all with option `g`. `\\1` stands for a group",
		run: withRegexp(3, parseRegexp, regexpReplace), prepare: checkRegexp(3)},
	{names: "regexp_split_to_array string_split_regex str_split_regex", args: "text, pattern text, [options]", doc: "The list of parts between matches",
		run: orUnsplit(withRegexp(2, parseRegexp, regexpSplit)), takesNull: true, prepare: checkRegexp(2)},
}

// maxPattern bounds the cost of compiling a pattern that comes from a record.
const maxPattern = 64 << 10

// maxMatches keeps the positions of all matches near the limit on what is built.
const maxMatches = 1_000_000

type regexpOptions struct{ ignoreCase, dotAll, literal bool }

func parseRegexpOptions(text, _ string) (o regexpOptions, err error) {
	for _, letter := range text {
		switch letter {
		case 'c', 'i':
			o.ignoreCase = letter == 'i'
		case 's', 'm', 'n', 'p':
			o.dotAll = letter == 's'
		case 'l':
			o.literal = true
		case 'g', ' ':
		default:
			return o, fmt.Errorf("unknown option %q; use i (ignore case), s (dot matches a newline), l (literal) or g (replace all)", letter)
		}
	}
	return o, nil
}

func compileRegexp(pattern, options, before, after string) (*regexp.Regexp, error) {
	o, err := parseRegexpOptions(options, "")
	switch {
	case err != nil:
		return nil, err
	case len(pattern) > maxPattern:
		return nil, fmt.Errorf("the pattern is longer than the limit of %d KiB", maxPattern>>10)
	case o.literal:
		pattern = regexp.QuoteMeta(pattern)
	}
	// On its own first: what goes around it could balance a stray parenthesis.
	var bad *syntax.Error
	if _, err := syntax.Parse(pattern, syntax.Perl); errors.As(err, &bad) {
		return nil, fmt.Errorf("bad regular expression (RE2 syntax): %s: %.40s", bad.Code, bad.Expr)
	}
	if o.ignoreCase {
		before += "(?i)"
	}
	if o.dotAll {
		before += "(?s)"
	}
	return regexp.Compile(before + pattern + after)
}

func parseRegexp(pattern, options string) (*regexp.Regexp, error) {
	return compileRegexp(pattern, options, "", "")
}

func parseWholeRegexp(pattern, options string) (*regexp.Regexp, error) {
	return compileRegexp(pattern, options, `\A(?:`, `)\z`)
}

// checkRegexp refuses a bad constant pattern, and constants that name a group which it lacks.
func checkRegexp(optionsAt int) func(*node) {
	return func(n *node) {
		pattern, options := n.args[1], ""
		if len(n.args) > optionsAt {
			if n.args[optionsAt].op != opConstant {
				return
			}
			options = n.args[optionsAt].value.Text()
		}
		if !pattern.is(record.KindText) {
			return
		}
		re, err := parseRegexp(pattern.value.Text(), options)
		if err != nil {
			refuse(pattern.offset, "%s: %v", n.fn.name, err)
		}
		if optionsAt > 2 && len(n.args) > 2 && n.args[2].op == opConstant {
			if err := checkGroups(re, n.args[2].value); err != nil {
				refuse(n.args[2].offset, "%s: %v", n.fn.name, err)
			}
		}
	}
}

// checkGroups takes a group's number, a list of names or a replacement.
func checkGroups(re *regexp.Regexp, v record.Value) error {
	last := max(v.Int(), int64(len(v.List())))
	for s := v.Text(); strings.Contains(s, `\`); s = s[1:] {
		switch _, s, _ = strings.Cut(s, `\`); {
		case s != "" && s[0]-'0' <= 9:
			last = max(last, int64(s[0]-'0'))
		case s == "" || s[0] != '\\':
			return errors.New(`a backslash in a replacement must start \0 to \9, or \\`)
		}
	}
	if v.Int() < 0 || last > int64(re.NumSubexp()) {
		return fmt.Errorf("the pattern has only %d groups in parentheses", re.NumSubexp())
	}
	return nil
}

func withRegexp(optionsAt int, parse func(string, string) (*regexp.Regexp, error), run func(*call, *regexp.Regexp) record.Value) func(*call) record.Value {
	return func(c *call) record.Value {
		re, ok := remembered(c, c.text(1), c.textOr(optionsAt, ""), parse)
		if !ok {
			return null
		}
		if optionsAt > 2 && c.has(2) {
			if err := checkGroups(re, c.args[2]); err != nil {
				return c.fail(err)
			}
		}
		return run(c, re)
	}
}

func regexpMatches(c *call, re *regexp.Regexp) record.Value {
	return record.Bool(re.MatchString(c.text(0)))
}

// group returns a group of a match, or null if it took no part.
func group(s string, match []int, n int64) record.Value {
	if match == nil || match[2*n] < 0 {
		return null
	}
	return record.Text(s[match[2*n]:match[2*n+1]])
}

func (c *call) allMatches(re *regexp.Regexp) [][]int {
	limit := maxMatches / (re.NumSubexp() + 1)
	matches := re.FindAllStringSubmatchIndex(c.text(0), limit+1)
	if len(matches) > limit {
		c.failf("more than the limit of %d matches and groups", maxMatches)
		return nil
	}
	return matches
}

func regexpExtract(c *call, re *regexp.Regexp) record.Value {
	s := c.text(0)
	if !c.has(2) {
		return record.Text(re.FindString(s))
	}
	match := re.FindStringSubmatchIndex(s)
	if c.args[2].Kind() == record.KindInt {
		return record.Text(group(s, match, c.int(2)).Text())
	}
	if c.node.shape == nil {
		return c.failf("the list of names must be a constant")
	}
	values := c.newItems(len(c.args[2].List()))
	for i := range values {
		values[i] = record.Text(group(s, match, int64(i+1)).Text())
	}
	return c.newObject(c.node.shape, values)
}

// nameGroups takes the shape of regexp_extract's result from its list of names.
func nameGroups(n *node) {
	checkRegexp(3)(n)
	if len(n.args) < 3 || !n.args[2].is(record.KindList) {
		return
	}
	var names []string
	for _, v := range n.args[2].value.List() {
		if v.Kind() != record.KindText || slices.Contains(names, v.Text()) {
			refuse(n.args[2].offset, "regexp_extract: the names of the groups must be different texts")
		}
		names = append(names, v.Text())
	}
	n.shape = record.NewShape(names...)
}

func regexpExtractAll(c *call, re *regexp.Regexp) record.Value {
	var n int64
	if c.has(2) {
		n = c.int(2)
	}
	items := c.items.free
	for _, match := range c.allMatches(re) {
		items = append(items, group(c.text(0), match, n))
	}
	return c.newList(items)
}

func regexpReplace(c *call, re *regexp.Regexp) record.Value {
	s := c.text(0)
	var matches [][]int
	if strings.Contains(c.textOr(3, ""), "g") {
		matches = c.allMatches(re)
	} else if match := re.FindStringSubmatchIndex(s); match != nil {
		matches = [][]int{match}
	}
	b, done := c.bytes.free, 0
	for _, match := range matches {
		b, done = append(b, s[done:match[0]]...), match[1]
		for rest := c.text(2); rest != ""; rest = rest[1:] {
			switch {
			case len(b) > maxBuilt:
				return c.newText(b)
			case rest[0] != '\\':
				b = append(b, rest[0])
			case rest[1] == '\\':
				b, rest = append(b, '\\'), rest[1:]
			default:
				b, rest = append(b, group(s, match, int64(rest[1]-'0')).Text()...), rest[1:]
			}
		}
	}
	return c.newText(append(b, s[done:]...))
}

func regexpSplit(c *call, re *regexp.Regexp) record.Value {
	s, items, done := c.text(0), c.items.free, 0
	for _, match := range c.allMatches(re) {
		if match[1] > 0 && match[0] < len(s) {
			items, done = append(items, record.Text(s[done:match[0]])), match[1]
		}
	}
	return c.newList(append(items, record.Text(s[done:])))
}
