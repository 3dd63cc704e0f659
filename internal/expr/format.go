package expr

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

var formatFunctions = []*function{
	{names: "printf", args: "template percentform, [value...]", doc: "Fills in `%s`, `%d`, `%x`, `%f` and `%e`, with flags, width and precision as in `%08.2f`", run: fill(parsePercentTemplate)},
	{names: "format", args: "template braceform, [value...]", doc: "Fills in `{}`, or the same specifiers written as `{:08.2f}`", run: fill(parseBraceTemplate)},
}

// template is text with holes. A hole holds a specifier for package fmt, or
// nothing for a cast to text.
type template struct {
	holes []string
	texts []string // before each hole, and after the last
}

// Three digits bound a width and a precision.
var (
	percentSyntax = regexp.MustCompile(`%%|%([-+ 0]*\d{0,3}(?:\.\d{1,3})?[sdxXfe])|%`)
	braceSyntax   = regexp.MustCompile(`\{\{|\}\}|\{(?::([+ ]?\d{0,4}(?:\.\d{1,3})?[dxXfe]))?\}|[{}]`)
)

func parsePercentTemplate(text, _ string) (*template, error) {
	return parseTemplate(text, percentSyntax, "%s, %d, %x, %f or %e, with a width of up to three digits; %% is a percent sign")
}

func parseBraceTemplate(text, _ string) (*template, error) {
	return parseTemplate(text, braceSyntax, "{}, or a number's specifier such as {:05d} or {:.2f}; {{ and }} are braces")
}

func parseTemplate(text string, syntax *regexp.Regexp, valid string) (*template, error) {
	t, done := new(template), 0
	var literal strings.Builder
	for _, match := range syntax.FindAllStringSubmatchIndex(text, -1) {
		literal.WriteString(text[done:match[0]])
		done = match[1]
		switch found := text[match[0]:done]; {
		case len(found) == 1:
			return nil, fmt.Errorf("cannot read the template at %s; use %s", cast.Show(record.Text(text[match[0]:])), valid)
		case found[0] == found[1]:
			literal.WriteByte(found[0])
		default:
			hole := group(text, match, 1).Text()
			if hole != "" {
				hole = "%" + hole
			}
			t.holes, t.texts = append(t.holes, hole), append(t.texts, literal.String())
			literal.Reset()
		}
	}
	t.texts = append(t.texts, literal.String()+text[done:])
	return t, nil
}

func fill(parse func(string, string) (*template, error)) func(*call) record.Value {
	return func(c *call) record.Value {
		t, ok := remembered(c, c.text(0), "", parse)
		switch {
		case !ok:
			return null
		case len(t.holes) >= len(c.args):
			return c.failf("the template takes %d values", len(t.holes))
		}
		b := c.bytes.free
		for i, hole := range t.holes {
			b = append(b, t.texts[i]...)
			v, verb := c.args[i+1], hole[max(len(hole)-1, 0):]
			switch float := verb == "f" || verb == "e"; {
			case len(b) > maxBuilt:
			case hole == "" || hole == "%s":
				b = cast.AppendText(b, v)
			case verb == "s":
				b = fmt.Appendf(b, hole, cast.AppendText(nil, v))
			case float && numbers.has(v.Kind()):
				b = fmt.Appendf(b, hole, v.Float())
			case v.Kind() == record.KindInt:
				b = fmt.Appendf(b, hole, v.Int())
			case v.Kind() == record.KindUint:
				b = fmt.Appendf(b, hole, v.Uint())
			default:
				return c.failf("%s cannot write %s", hole, described(v))
			}
		}
		return c.newText(append(b, t.texts[len(t.holes)]...))
	}
}
