package json

import (
	stdjson "encoding/json"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/suggest"
)

// document walks the JSON around an array of records, a token at a time, so
// that neither has to fit in memory. Documents may follow one another.
type document struct {
	Path    string `json:"path,omitempty"`
	Depth   int    `json:"depth,omitempty"`   // open brackets
	Matched int    `json:"matched,omitempty"` // how many of them keys of Path have opened, the array's aside
	InArray bool   `json:"in_array,omitempty"`
	Found   bool   `json:"found,omitempty"` // this document had the array
	Read    bool   `json:"read,omitempty"`  // this or an earlier one had
	// Keys holds the first keys of the object that is being searched, each ended
	// by a newline.
	Keys string `json:"keys,omitempty"`
}

// maxKeys is about how many bytes of keys are kept for a message.
const maxKeys = 400

func (d *document) path() []string {
	if d.Path == "" {
		return nil
	}
	return strings.Split(d.Path, ".")
}

func (d *document) valid() bool {
	return d.Depth >= 0 && d.Matched >= 0 && d.Matched <= len(d.path())
}

// seek passes what is no record. It stops inside the array, at a mistake, or
// before a token that is not whole.
func (d *document) seek(data []byte) (int, error) {
	i := 0
	if d.InArray {
		if len(data) == 0 || data[0] != ']' {
			return 0, nil
		}
		i, d.InArray, d.Depth = 1, false, d.Depth-1
	}
	path := d.path()
	for !d.InArray {
		if i = skipGap(data, i); i == len(data) {
			break
		}
		next, err := d.token(data, i, path)
		if err != nil || next == unfinished {
			return i, err
		}
		i = next
	}
	return i, nil
}

func (d *document) token(data []byte, i int, path []string) (next int, err error) {
	searched := d.Depth == d.Matched+1
	switch c := data[i]; {
	case d.Depth == 0:
		return i + 1, d.open(c)
	case c == '"' && searched:
		return d.member(data, i, path)
	case c == '"':
		return stringEnd(data, i), nil
	case c == '{' || c == '[':
		d.Depth++
	case c == '}' || c == ']':
		if searched && !d.Found {
			return i, d.notFound(path)
		}
		if d.Depth--; searched && d.Matched > 0 {
			d.Matched--
		}
	}
	return i + 1, nil
}

// open starts a document at its first byte.
func (d *document) open(c byte) error {
	switch {
	case d.Path == "" && c == '[':
		d.enterArray()
	case d.Path == "":
		return fmt.Errorf("%q follows the end of the JSON array; remove what follows, or a bracket that closes the array too early", c)
	case c == '{':
		d.Depth, d.Found = 1, false
	case c == '[':
		return fmt.Errorf("records_at is %q, but the document is an array itself; remove records_at", d.Path)
	default:
		return fmt.Errorf("records_at is %q, but the document starts with %q and is no JSON object", d.Path, c)
	}
	return nil
}

func (d *document) enterArray() {
	d.Depth++
	d.InArray, d.Found, d.Read, d.Keys = true, true, true, ""
}

// member takes a string in the object that is being searched and, if it is the
// path's next key, the opening of its value.
func (d *document) member(data []byte, i int, path []string) (next int, err error) {
	end := stringEnd(data, i)
	if end == unfinished {
		return unfinished, nil
	}
	colon := skipSpace(data, end)
	if colon < len(data) && data[colon] != ':' {
		return end, nil
	}
	value := skipSpace(data, colon+1)
	if value >= len(data) {
		return unfinished, nil
	}
	var key string
	if err := stdjson.Unmarshal(data[i:end], &key); err != nil {
		return i, fmt.Errorf("invalid JSON in the key %.40q: %w", data[i:end], err)
	}
	last := d.Matched == len(path)-1
	switch c := data[value]; {
	case d.Matched == len(path) || key != path[d.Matched]:
		if !d.Found && len(d.Keys) < maxKeys {
			d.Keys += fmt.Sprintf("%.100s\n", key)
		}
		return value, nil
	case c == '{':
		d.Depth, d.Matched, d.Keys = d.Depth+1, d.Matched+1, ""
	case c == '[' && last:
		d.enterArray()
	case c == 'n' && last: // null is how many programs write an empty list
		d.Found, d.Keys = true, ""
	case last:
		return i, fmt.Errorf("records_at: %q is not an array", d.Path)
	default:
		return i, fmt.Errorf("records_at: %q is not an object, so there is no %q", strings.Join(path[:d.Matched+1], "."), d.Path)
	}
	return value + 1, nil
}

func (d *document) notFound(path []string) error {
	keys := strings.Split(strings.TrimSuffix(d.Keys, "\n"), "\n")
	has := "no keys"
	if d.Keys != "" {
		has = fmt.Sprintf("the keys %q", keys)
	}
	if len(d.Keys) >= maxKeys {
		has += " and perhaps more"
	}
	if d.Matched == len(path) {
		return fmt.Errorf("records_at: %q is not an array but an object with %s", d.Path, has)
	}
	where, key := "the document", path[d.Matched]
	if d.Matched > 0 {
		where = fmt.Sprintf("%q", strings.Join(path[:d.Matched], "."))
	}
	return fmt.Errorf("records_at: there is no %q in %s, which has %s%s", key, where, has, suggest.Hint(key, keys))
}
