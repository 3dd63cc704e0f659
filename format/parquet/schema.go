package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/record"
)

// maxDepth keeps every level within a byte.
const maxDepth = 100

type sort uint8

const (
	leafSort sort = iota
	structSort
	listSort
	mapSort
)

// node says how a value is put together from columns. It never changes.
type node struct {
	sort sort
	// def is the definition level from which it is not null. A list or map has items
	// from the next, and rep is the repetition level of all but its first.
	def, rep uint8
	// The columns under it are those from first up to end.
	first, end int
	inner      []*node // fields, an item, or a key and perhaps a value
	shape      *record.Shape
}

// leaf is a column.
type leaf struct {
	path     string
	physical meta.Type
	width    int // of a value, or 0 if that varies
	def, rep uint8
	convert  converter
}

// element is one of a file's schema, with those under it.
type element struct {
	*meta.SchemaElement
	children []element
}

func (e element) is(converted deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == converted
}

func (e element) repeated() bool { return e.RepetitionType.V == meta.Repeated }

var errSchema = errors.New("its elements do not form a tree")

// planner reads a file's schema.
type planner struct {
	rest   []meta.SchemaElement
	leaves []leaf
	err    error
}

func readSchema(elements []meta.SchemaElement) (*node, []leaf, error) {
	p := planner{rest: elements}
	root := p.element(0)
	if p.err != nil {
		return nil, nil, p.err
	} else if len(p.rest) > 0 {
		return nil, nil, errSchema
	}
	n := p.fields(root, "", 0, 0)
	return n, p.leaves, p.err
}

func (p *planner) element(depth int) (e element) {
	switch {
	case len(p.rest) == 0:
		p.err = errSchema
	case depth > maxDepth:
		p.err = unsupported(fmt.Sprintf("groups more than %d deep", maxDepth))
	default:
		e.SchemaElement, p.rest = &p.rest[0], p.rest[1:]
		for i := int32(0); i < e.NumChildren.V && p.err == nil; i++ {
			e.children = append(e.children, p.element(depth+1))
		}
	}
	return e
}

// field plans an element under one that has the given levels.
func (p *planner) field(e element, path string, def, rep uint8) *node {
	switch path = strings.TrimPrefix(path+"."+e.Name, "."); e.RepetitionType.V {
	case meta.Repeated: // a list without a wrapper
		return p.around(listSort, def, rep, func() []*node { return []*node{p.value(e, path, def+1, rep+1)} })
	case meta.Optional:
		def++
	default:
	}
	return p.value(e, path, def, rep)
}

func (p *planner) around(s sort, def, rep uint8, inner func() []*node) *node {
	n := &node{sort: s, def: def, rep: rep + 1, first: len(p.leaves)}
	n.inner = inner()
	n.end = len(p.leaves)
	return n
}

// value plans an element whose own repetition is already in the levels.
func (p *planner) value(e element, path string, def, rep uint8) *node {
	if len(e.children) == 0 {
		return p.around(leafSort, def, rep, func() []*node {
			l, err := newLeaf(e, path, def, rep)
			if p.leaves = append(p.leaves, l); err != nil {
				p.err = err
			}
			return nil
		})
	}
	_, isList := e.LogicalType.Value.(*meta.ListType)
	_, isMap := e.LogicalType.Value.(*meta.MapType)
	switch entry := e.children[0]; {
	case len(e.children) > 1 || !entry.repeated():
	case isList || e.is(deprecated.List):
		return p.around(listSort, def, rep, func() []*node {
			// Older writers made the repeated element itself the item.
			if len(entry.children) != 1 || entry.children[0].repeated() || entry.Name == "array" || entry.Name == e.Name+"_tuple" {
				return []*node{p.value(entry, path, def+1, rep+1)}
			}
			return []*node{p.field(entry.children[0], path, def+1, rep+1)}
		})
	case (isMap || e.is(deprecated.Map) || e.is(deprecated.MapKeyValue)) && (len(entry.children) == 1 || len(entry.children) == 2):
		return p.around(mapSort, def, rep, func() []*node { return p.fields(entry, path, def+1, rep+1).inner })
	}
	return p.fields(e, path, def, rep)
}

func (p *planner) fields(e element, path string, def, rep uint8) *node {
	names, taken := make([]string, len(e.children)), map[string]int{}
	n := p.around(structSort, def, rep, func() (inner []*node) {
		for i, child := range e.children {
			for names[i] = strings.Clone(child.Name); taken[names[i]] > 0; {
				taken[child.Name]++
				names[i] = fmt.Sprintf("%s_%d", child.Name, taken[child.Name])
			}
			taken[names[i]] = 1
			inner = append(inner, p.field(child, path, def, rep))
		}
		return inner
	})
	n.shape = record.NewShape(names...)
	return n
}
