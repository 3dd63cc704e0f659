package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/fault"
)

// The limits of a file.
const (
	maxSize  = 256 << 10
	maxDepth = 100
	maxNodes = 100_000 // with aliases expanded
)

// Read parses the file at path.
func Read(path string) (*Node, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, HintExtension(path, err)
	}
	data, err := io.ReadAll(io.LimitReader(in, maxSize+1))
	if err = errors.Join(err, in.Close()); err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// HintExtension adds to err, which is that of opening path, if that only lacks its extension.
func HintExtension(path string, err error) error {
	for _, name := range []string{path + ".yaml", path + ".yml"} {
		if _, missing := os.Stat(name); missing == nil {
			return fmt.Errorf("%w; did you mean %s?", err, name)
		}
	}
	return err
}

// Parse reads the one YAML document in data. name is the file's, for errors.
func Parse(name string, data []byte) (root *Node, err error) {
	if len(data) > maxSize {
		return nil, &Error{name, fmt.Sprintf("the file is larger than the limit of %d KiB; is it a pipeline file?", maxSize>>10)}
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data); err != nil {
		return nil, &Error{name, err.Error()}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	c := &converter{file: newFile(name, strings.Split(text, "\n")), anchors: map[string]*Node{}, sizes: map[*Node]int{}}
	for i, line := range c.file.lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, &Error{fmt.Sprintf("%s:%d", name, i+1), "the file is not UTF-8 text; save it as UTF-8"}
		}
	}
	err = fault.Call(func() (err error) {
		root, err = c.document(text)
		return err
	})
	if _, located := errors.AsType[*Error](err); err != nil && !located {
		return nil, &Error{name, "invalid YAML: " + err.Error()}
	}
	return root, err
}

// converter makes Nodes of the YAML library's tree.
type converter struct {
	file    *file
	anchors map[string]*Node
	sizes   map[*Node]int // of anchored nodes
	nodes   int
}

func (c *converter) at(t *token.Token) *Node {
	return &Node{file: c.file, line: t.Position.Line, column: t.Position.Column}
}

func (c *converter) document(text string) (*Node, error) {
	tokens := lexer.Tokenize(text)
	if err := c.checkDepth(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		at := c.at(syntax.GetToken())
		return nil, at.Errorf("%s", syntaxMessage(at, syntax.GetMessage()))
	} else if err != nil {
		return nil, err
	}
	var root *Node
	for _, doc := range parsed.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root != nil {
			return nil, c.at(doc.Body.GetToken()).Errorf("a file holds one pipeline; remove the --- above, or split the file")
		}
		if root, err = c.convert(doc.Body, false); err != nil {
			return nil, err
		}
	}
	if root == nil {
		root = &Node{file: c.file, line: 1, column: 1}
	}
	return root, nil
}

// checkDepth refuses what would take the parser quadratic time.
func (c *converter) checkDepth(tokens token.Tokens) error {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return c.at(t).Errorf("nesting is deeper than the limit of %d", maxDepth)
		}
	}
	return nil
}

func (c *converter) convert(from ast.Node, flow bool) (n *Node, err error) {
	t := from.GetToken()
	n = c.at(t)
	n.Flow = flow
	if c.nodes++; c.nodes > maxNodes {
		return nil, n.Errorf("with its aliases expanded, the file has more than the limit of %d values", maxNodes)
	}
	switch from := from.(type) {
	case *ast.AnchorNode:
		before := c.nodes
		n, err = c.convert(from.Value, flow)
		c.anchors[from.Name.GetToken().Value], c.sizes[n] = n, c.nodes-before
	case *ast.AliasNode:
		target := c.anchors[from.Value.GetToken().Value]
		if target == nil {
			return nil, n.Errorf("YAML takes a leading * for an alias; put the value in double quotes")
		}
		n, c.nodes = target, c.nodes+c.sizes[target]
	case *ast.TagNode:
		return nil, n.Errorf(`YAML takes a leading ! for a tag, and tags are not supported; in an expression, write "not"`)
	case *ast.MappingNode:
		n.Flow = flow || from.IsFlowStyle
		err = c.pairs(n, from.Values)
	case *ast.MappingValueNode:
		err = c.pairs(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		n.Kind, n.Flow, n.Items = List, flow || from.IsFlowStyle, make([]*Node, len(from.Values))
		for i := 0; i < len(from.Values) && err == nil; i++ {
			if n.Items[i], err = c.convert(from.Values[i], n.Flow); err == nil && n.Flow {
				rejoin(n.Items[i])
			}
		}
	case *ast.LiteralNode:
		n.Kind, n.Quote, n.Raw = Scalar, '|', from.Value.Value
	case ast.ScalarNode:
		scalar(n, t)
	default:
		return nil, n.Errorf("this YAML construct is not supported")
	}
	return n, err
}

var addressLike = regexp.MustCompile(`^[\w.-]+:[^\s,\[\]{}][^,\[\]{}]*`)

// rejoin mends an item such as host:9092, which the library takes for a key and its
// value in a list inside braces.
func rejoin(item *Node) {
	if item.Kind != Map || len(item.Keys) != 1 || item.Items[0].Kind != Scalar || item.Keys[0].Quote != 0 {
		return
	}
	if text, _, _ := strings.Cut(addressLike.FindString(item.Line()), " #"); strings.HasPrefix(text, item.Keys[0].Raw+":") {
		item.Kind, item.Raw, item.Keys, item.Items = Scalar, strings.TrimSpace(text), nil, nil
	}
}

func scalar(n *Node, t *token.Token) {
	n.Kind, n.Raw = Scalar, t.Value
	switch origin := strings.TrimSpace(t.Origin); {
	case t.Type == token.ImplicitNullType:
		n.Kind, n.Raw = Empty, ""
	case t.Type == token.SingleQuoteType:
		n.Quote = '\''
	case t.Type == token.DoubleQuoteType:
		n.Quote = '"'
	case strings.Contains(origin, "\t"): // the library drops tabs from plain text
		lines := strings.Split(origin, "\n")
		for i := range lines {
			lines[i] = strings.TrimSpace(lines[i])
		}
		n.Raw = strings.Join(lines, " ")
	}
}

func (c *converter) pairs(n *Node, pairs []*ast.MappingValueNode) error {
	n.Kind = Map
	var merged []*Node
	for i, pair := range pairs {
		key, err := c.convert(pair.Key, n.Flow)
		if err != nil {
			return err
		}
		value, err := c.convert(pair.Value, n.Flow)
		switch {
		case err != nil:
			return err
		case key.Kind != Scalar:
			return key.Errorf("a key must be a name")
		case value.Kind == Empty && n.Flow && i > 0:
			return key.Errorf("%q has no value; %s", key.Raw, commaHint)
		case pair.Key.IsMergeKey() && value.Kind == Map:
			merged = append(merged, value)
		case pair.Key.IsMergeKey() && value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			if value.Kind == Empty {
				value.line, value.column = key.line, key.column
			}
			n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
		}
		if i == 0 && !strings.HasPrefix(n.Line(), "{") {
			n.line, n.column = key.line, key.column
		}
	}
	for _, other := range merged {
		for i, key := range slices.Backward(other.Keys) {
			if n.Get(key.Raw) == nil {
				n.Keys, n.Items = slices.Insert(n.Keys, 0, key), slices.Insert(n.Items, 0, other.Items[i])
			}
		}
	}
	return nil
}
