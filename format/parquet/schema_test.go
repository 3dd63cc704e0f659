package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
)

func sketch(n *node) string {
	var inner []string
	for i, child := range n.inner {
		if inner = append(inner, sketch(child)); n.sort == structSort {
			inner[i] = n.shape.Names()[i] + ":" + inner[i]
		}
	}
	return fmt.Sprint(n.def, []string{"", "struct", "list", "map"}[n.sort], inner)
}

// The layouts are those of the specification's rules for backward compatibility.
func TestOlderLayoutsOfListsAndMaps(t *testing.T) {
	// An element is its repetition, name and number of children, and perhaps an annotation.
	for elements, want := range map[string]string{
		"?v 1 L, *list 1, ?element 0":      "v:1list[3[]]",
		"?v 1 L, *bag 1, !item 0":          "v:1list[2[]]",
		"?v 1 L, *element 0":               "v:1list[2[]]",
		"?v 1 L, *element 2, !a 0, ?b 0":   "v:1list[2struct[a:2[] b:3[]]]",
		"?v 1 L, *array 1, !a 0":           "v:1list[2struct[a:2[]]]",
		"?v 1 L, *v_tuple 1, !a 0":         "v:1list[2struct[a:2[]]]",
		"!v 1 L, *array 1 L, *array 0":     "v:0list[1list[2[]]]",
		"*v 0":                             "v:0list[1[]]",
		"*v 2, !a 0, *a 0":                 "v:0list[1struct[a:1[] a_2:1list[2[]]]]",
		"?v 1 K, *map 2, !key 0, ?value 0": "v:1map[2[] 3[]]",
		"?v 1 M, *key_value 1 K, !key 0":   "v:1map[2[]]",
	} {
		schema := []meta.SchemaElement{{NumChildren: thrift.New[int32](1)}}
		for text := range strings.SplitSeq(elements, ", ") {
			parts := strings.Fields(text)
			e := meta.SchemaElement{
				Name: parts[0][1:], RepetitionType: thrift.New(meta.FieldRepetitionType(strings.Index("!?*", text[:1]))),
				NumChildren: thrift.New(int32(parts[1][0] - '0')), Type: thrift.New(meta.Int32),
			}
			if len(parts) == 3 {
				e.ConvertedType.Set(map[string]deprecated.ConvertedType{"L": deprecated.List, "M": deprecated.Map, "K": deprecated.MapKeyValue}[parts[2]])
			}
			schema = append(schema, e)
		}
		if root, _, err := readSchema(schema); err != nil {
			t.Errorf("%s: %v", elements, err)
		} else if got := sketch(root); got != "0struct["+want+"]" {
			t.Errorf("%s: got %s, want %s", elements, got, want)
		}
	}
}

func TestBothKindsOfLZ4(t *testing.T) {
	const block = "\x30abc"
	for _, data := range []string{block, "\x00\x00\x00\x03\x00\x00\x00\x04" + block} {
		if out, err := expand(meta.Lz4, []byte(data), 3); string(out) != "abc" {
			t.Errorf("%q: %q, %v", data, out, err)
		}
	}
}

func TestAnEndlessRowIsRefusedBeforeItsNextPage(t *testing.T) {
	reps := bytes.Repeat([]byte{1}, maxItems+1)
	reps[0] = 0
	c := column{pages: pages{leaf: &leaf{rep: 1}, left: 1 << 40}, page: &page{entries: len(reps), reps: reps}}
	if _, err := c.take(1, new([]segment)); !errors.Is(err, errItems) {
		t.Error(err)
	}
}
