package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
)

// expression is an expression and its place in the file.
type expression struct {
	*expr.Expr
	node *config.Node
}

// loneWord matches text that nobody would put in quotes for YAML's sake.
var loneWord = regexp.MustCompile(`^[^\s'"()\[\]{}|=<>]*$`)

// dateOrCode matches text that, as an expression, would be a sum or lose its zeros.
var dateOrCode = regexp.MustCompile(`^(\d{4}[-/]\d\d?([-/]\d\d?)?|0\d+)$`)

func (e *expression) DecodeNode(n *config.Node) error { return e.decode(n, expr.Parse) }

func (*expression) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Code}
}

func (e *expression) decode(n *config.Node, parse func(string) (*expr.Expr, error)) error {
	switch {
	case n.Kind == config.Empty:
		return n.Errorf("expected an expression; for no value write null")
	case n.Kind != config.Scalar:
		return n.Errorf("expected an expression, but YAML reads this as %v; for a list or struct literal, %s", n.Kind, config.BlockHint)
	case n.Quote == '\'' && n.Raw == "", n.Quote == '"' && n.Raw == "":
		return n.Errorf(`YAML strips the quotes; for empty text write "''"`)
	case n.Quote == '\'' && loneWord.MatchString(n.Raw):
		return n.Errorf(`YAML strips the quotes from '%s'; write "'%[1]s'" for text, or %[1]s for the field or number`, n.Raw)
	}
	text, err := n.Text()
	if err != nil {
		return err
	}
	if dateOrCode.MatchString(text) {
		return n.Errorf(`%s would be read as a number or a sum; write "'%[1]s'" for text`, n.Raw)
	}
	e.node = n
	e.Expr, err = parse(text)
	if syntax, ok := errors.AsType[*expr.Error](err); ok {
		return n.At(syntax.Offset).Errorf("%s%s", n.Redact(syntax.Message), slipHint(n))
	}
	return err
}

// slipHint tells what YAML may have done to an expression that does not parse.
func slipHint(n *config.Node) string {
	rest, whole := strings.CutPrefix(n.Line(), n.Raw)
	switch quoted := n.Quote == '\'' || n.Quote == '"'; {
	case quoted && !strings.ContainsAny(n.Raw, `'"()=<>|`):
		return `; YAML strips the quotes, so write "'` + n.Raw + `'" for text, or '"` + n.Raw + `"' for a field`
	case quoted || !whole:
		return ""
	case n.Flow && strings.HasPrefix(strings.TrimSpace(rest), ",") && strings.Count(n.Raw, "(") > strings.Count(n.Raw, ")"):
		return "; inside { } and [ ] YAML splits at commas, so write one key to a line, without the braces"
	case strings.HasPrefix(strings.TrimSpace(rest), "#") && strings.Count(n.Raw, "'")%2 == 1:
		return `; YAML takes " #" for the start of a comment, so ` + config.BlockHint
	}
	return ""
}

// UnseenMessage words the warning about a field of e that no record had.
func UnseenMessage(e *expr.Expr, u expr.Unseen) string {
	message := fmt.Sprintf("no record has had the field %q", u.Field)
	_, lone := e.Path()
	switch {
	case u.Nearest != "":
		return fmt.Sprintf("%s; did you mean %q?", message, u.Nearest)
	case !lone && strings.HasPrefix(e.String()[u.Offset:], `"`):
		return fmt.Sprintf("%s; text goes in single quotes: '%s'", message, u.Field)
	}
	return message
}

// unseen returns a warning for each field of e that no record had.
func (e expression) unseen() (warnings []string) {
	for _, u := range e.Unseen() {
		message := UnseenMessage(e.Expr, u)
		if e.node.Quote == '"' && e.node.Raw == u.Field && u.Nearest == "" {
			message += fmt.Sprintf(`; for text write "'%s'"`, u.Field)
		}
		warnings = append(warnings, e.node.At(u.Offset).Position()+": "+e.node.Redact(message))
	}
	return warnings
}
