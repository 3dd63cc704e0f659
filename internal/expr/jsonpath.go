package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

type jsonPath []pathStep

// pathStep picks from an object, an array or, in a JSON pointer, from either.
type pathStep struct {
	name            string
	index           int64 // from 0, or from the end if negative
	byName, byIndex bool
	wildcard        bool
}

var (
	pathStepSyntax = regexp.MustCompile(`^(?:\."((?:[^"\\]|\\.)+)"|\.([^.\["][^.\[]*)|\[(\*|(?:#?-)?\d{1,18})\])`)
	quotedEscapes  = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
)

// parseJSONPath reads $.a[0], the JSON pointer /a/0, or a plain name.
func parseJSONPath(text, _ string) (jsonPath, error) {
	switch {
	case text == "":
		return nil, nil
	case text[0] == '/':
		return parsePointer(text[1:]), nil
	case text[0] != '$':
		return jsonPath{{name: text, byName: true}}, nil
	}
	var path jsonPath
	for rest := text[1:]; rest != ""; {
		m := pathStepSyntax.FindStringSubmatch(rest)
		if m == nil || m[2] != "*" && strings.HasPrefix(m[2], "*") {
			return nil, fmt.Errorf(`cannot read the JSON path at %s; write it like $.a."b c"[0] or $.a[*]`, cast.Show(record.Text(rest)))
		}
		index, _ := strconv.ParseInt(strings.TrimPrefix(m[3], "#"), 10, 64) // unused unless it is digits
		path = append(path, pathStep{
			name: quotedEscapes.Replace(m[1]) + m[2], index: index,
			byName: m[3] == "", byIndex: m[3] != "", wildcard: m[2] == "*" || m[3] == "*",
		})
		rest = rest[len(m[0]):]
	}
	return path, nil
}

func parsePointer(text string) (path jsonPath) {
	for name := range strings.SplitSeq(text, "/") {
		index, _ := strconv.ParseInt(name, 10, 64)
		isIndex := index >= 0 && strconv.FormatInt(index, 10) == name
		path = append(path, pathStep{name: pointerEscapes.Replace(name), index: index, byName: true, byIndex: isIndex})
	}
	return path
}

func checkJSONPath(v record.Value) error {
	_, err := parseJSONPath(v.Text(), "")
	return err
}

func (p jsonPath) hasWildcard() bool {
	return slices.ContainsFunc(p, func(s pathStep) bool { return s.wildcard })
}

func (p jsonPath) appendFound(found []record.Value, v record.Value) []record.Value {
	if len(p) == 0 {
		return append(found, v)
	}
	var children []record.Value
	step, i := p[0], p[0].index
	switch {
	case step.byName && v.Kind() == record.KindObject:
		children, i = v.Record().Values(), int64(v.Record().Shape().Index(step.name))
	case step.byIndex:
		if children = v.List(); i < 0 {
			i += int64(len(children))
		}
	}
	if step.wildcard {
		for _, child := range children {
			found = p[1:].appendFound(found, child)
		}
	} else if 0 <= i && i < int64(len(children)) {
		found = p[1:].appendFound(found, children[i])
	}
	return found
}
