package config

import (
	"regexp"
	"strings"
)

const commaHint = "inside { } and [ ] YAML splits at commas, so write one key to a line, without the braces"

// BlockHint says how to keep YAML's hands off any text.
const BlockHint = "write | after the key, and the value on the next line, indented"

// slips are the usual reasons why a line is not YAML, most telling first.
var slips = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "YAML is indented with spaces, not tabs"},
	{regexp.MustCompile("(^[ -]*|:)[\u00a0\u2000-\u200b\u3000]"), "the line has a non-breaking or other special space; use plain ones"},
	{regexp.MustCompile("^```"), "remove the lines of the Markdown fence"},
	{regexp.MustCompile(`: +- *$`), `a dash needs quotes: "-"`},
	{
		regexp.MustCompile(`(^[ -]*|[{,] *)[^\s'"]+: +('([^']|'')*'|"([^"\\]|\\.)*") *[^\s#,}\]'"]`),
		"YAML ends a value that starts with a quote at the closing one; put the whole expression in parentheses, or " + BlockHint,
	},
	{regexp.MustCompile(`: +"[^"]*\\[^"\\nrt]`), `in YAML's double quotes a backslash starts an escape; double it, or ` + BlockHint},
	{regexp.MustCompile(`(^[ -]*|: +)[{\[].*\$\{`), "inside { } and [ ] a variable needs double quotes; or write one key to a line"},
	{regexp.MustCompile(`(^[ -]*|: +)\{.*[(\['].*,`), commaHint},
	{regexp.MustCompile(`^[ -]*[^\s:]+: +[^\s{\['"].*:( |$)`), `YAML takes ": " for the start of a value; ` + BlockHint},
	{regexp.MustCompile("^[ -]*[^\\s:]+: +([@%`]|\\[.*\\] *[^\\s#])"), "YAML gives this value's first character a meaning of its own; " + BlockHint},
	{regexp.MustCompile(`^[ -]*\w+:[^\s/]`), "a key's colon needs a space after it"},
}

// syntaxMessage explains the parser's complaint, which may be about the line
// after the one that is wrong.
func syntaxMessage(at *Node, complaint string) string {
	message := "invalid YAML: " + strings.Join(strings.Fields(complaint), " ")
	if strings.Contains(complaint, "already defined") {
		return message
	}
	for _, n := range []int{at.line, at.line - 1} {
		for _, slip := range slips {
			if slip.line.MatchString(at.file.line(n)) {
				return "invalid YAML: " + slip.hint
			}
		}
	}
	return message + "; check the indentation, and that quotes and brackets are closed"
}
