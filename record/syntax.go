package record

import (
	"fmt"
	"strings"
)

// maxDepth is how many lists and objects may be inside one another.
const maxDepth = 1000

// fail notes a syntax error at s[i].
func (p *Parser) fail(s string, i int, problem string) int {
	const shown = 20
	p.failedAt = i
	if i == len(s) {
		p.err = fmt.Errorf("invalid JSON: %s", problem)
	} else {
		p.err = fmt.Errorf("invalid JSON at %q: %s", s[i:min(len(s), i+shown)], problem)
	}
	return failed
}

func (p *Parser) tooDeep(s string, i int) int {
	return p.fail(s, i, fmt.Sprintf("nesting is deeper than the limit of %d", maxDepth))
}

// expected notes that s[i] is not what the grammar needs, and names the usual cause.
func (p *Parser) expected(s string, i int, what string) int {
	problem := "expected " + what
	starts := func(words ...string) bool {
		for _, word := range words {
			if strings.HasPrefix(s[i:], word) {
				return true
			}
		}
		return false
	}
	switch {
	case i == len(s):
		problem = "the record is cut short; " + problem
	case starts("'", "“", "”"):
		problem += `; JSON takes only straight double quotes (")`
	case starts("}", "]") && strings.HasSuffix(strings.TrimSpace(s[:i]), ","):
		problem += "; JSON allows no trailing comma"
	case starts("//", "/*", "#"):
		problem += "; JSON allows no comments"
	case starts("```"):
		problem += "; remove the lines of the Markdown fence"
	case starts("NaN", "Infinity", "-Infinity"):
		problem += "; JSON has no NaN or Infinity, so write null or a string"
	case starts("True", "False", "None", "TRUE", "FALSE", "NULL"):
		problem += "; JSON spells these true, false and null"
	case starts("0", "-0") && at(s, i+1)-'0' <= 9:
		problem += "; a number has no leading zeros, so put it in quotes"
	}
	return p.fail(s, i, problem)
}
