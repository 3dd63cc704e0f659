package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
)

// field is a path to a field, as in ship.country. A name with a dot in it goes in
// double quotes.
type field struct {
	path []string
	// value reads the field, and notices if no record has it.
	value expression
}

var (
	pathStep = regexp.MustCompile(`^(?:"((?:[^"]|"")+)"|([^."]+))(\.|$)`)
	computed = regexp.MustCompile(`[(\[*+/|%=<>]| - `)
)

func parsePath(n *config.Node, text string) (path []string, err error) {
	for more := true; more; {
		match := pathStep.FindStringSubmatch(text)
		if match == nil {
			return nil, n.Errorf(`%q is not a field; put a name that has a dot in both kinds of quotes, as in '"a.b"'`, n.Raw)
		}
		path, text, more = append(path, strings.ReplaceAll(match[1], `""`, `"`)+match[2]), text[len(match[0]):], match[3] != ""
	}
	return path, nil
}

func (f *field) DecodeNode(n *config.Node) error {
	text, err := n.Text()
	if err != nil {
		return err
	}
	if n.Quote == 0 && computed.MatchString(text) {
		if _, err := expr.Parse(text); err == nil || strings.Count(text, "(") > strings.Count(text, ")") {
			return n.Errorf("expected a field; give an expression a name, as in NAME: EXPRESSION on a line of its own, or put a field's odd name in quotes")
		}
	}
	if n.Quote == 0 && !n.Flow && strings.Contains(text, ",") {
		return n.Errorf("expected a field; put a list in brackets, [%s], or a field's odd name in quotes", n.Raw)
	}
	if f.path, err = parsePath(n, text); err != nil {
		return err
	}
	quoted := slices.Clone(f.path)
	for i, name := range quoted {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	// Offsets in the quoted form mean nothing in the file.
	at := *n
	at.Raw = ""
	f.value.node = &at
	if f.value.Expr, err = expr.Parse(strings.Join(quoted, ".")); err != nil {
		return n.Errorf("%v", err)
	}
	return nil
}

func (*field) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Text, Name: "field"}
}

// assignment gives a field the value of an expression.
type assignment struct {
	path  []string
	value expression
}

// assignments is the value of set: NAME: EXPRESSION for each.
type assignments []assignment

func (a *assignments) DecodeNode(n *config.Node) error {
	var entries config.Ordered[expression]
	if err := entries.DecodeNode(n); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := a.add(entry.Key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

func (*assignments) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Pairs, Name: "FIELD: expression", Of: new(config.ShapeOf[expression]())}
}

func (a *assignments) add(name *config.Node, value expression) error {
	path, err := parsePath(name, name.Raw)
	*a = append(*a, assignment{path, value})
	return err
}

func (a assignments) values() []expression {
	values := make([]expression, len(a))
	for i := range a {
		values[i] = a[i].value
	}
	return values
}

// selection is the value of select: assignments, or a list of them and of fields.
type selection assignments

func (s *selection) DecodeNode(n *config.Node) error {
	items := []*config.Node{n}
	if n.Kind == config.List && len(n.Items) > 0 {
		items = n.Items
	}
	taken := map[string]bool{}
	for _, item := range items {
		var more assignments
		var f field
		if item.Kind != config.Scalar {
			if err := more.DecodeNode(item); err != nil {
				return err
			}
		} else if err := f.DecodeNode(item); err != nil {
			return err
		} else {
			more = assignments{{f.path[len(f.path)-1:], f.value}}
		}
		for _, a := range more {
			name := strings.Join(a.path, "\x00")
			if taken[name] {
				return item.Errorf("%q is selected twice; give one another name, as in NAME: %s", a.path[len(a.path)-1], a.value.node.String())
			}
			taken[name], *s = true, append(*s, a)
		}
	}
	return nil
}

func (*selection) NodeShape(string) config.Shape {
	return config.Shape{Form: config.Items, Name: "list of field, or of FIELD: expression", Of: &config.Shape{
		Form: config.Either, Choices: []config.Shape{config.ShapeOf[field](), config.ShapeOf[assignments]()},
	}}
}

func (s selection) key() key { return assignments(s).values() }
