package expr

import (
	"errors"

	"github.com/weir/weir/record"
)

var jsonFunctions = []*function{
	{names: "json", args: "json", doc: "The value in JSON text; the same as `::json`", prepare: gives(jsonValue),
		run: atPath(func(_ *call, v record.Value) record.Value { return v })},
	{names: "to_json", args: "value", doc: "The value as JSON text",
		run: func(c *call) record.Value { return c.newText(c.args[0].AppendJSON(c.bytes.free)) }},
	{names: "json_extract json_extract_path", args: "json, path", doc: "`json -> path`: the value there, or null", prepare: gives(jsonValue),
		run: atPath(func(_ *call, v record.Value) record.Value { return v })},
	{names: "json_extract_string json_extract_path_text", args: "json, path", doc: "`json ->> path`: the value there as text",
		run: atPath(func(c *call, v record.Value) record.Value { return c.asText(v) })},
	{names: "json_exists", args: "json, path", doc: "Whether there is a value at the path, null included", run: jsonExists},
	{names: "json_valid", args: "json", doc: "Whether text is JSON", run: jsonValid},
	{names: "json_type", args: "json, [path]", doc: "`OBJECT`, `ARRAY`, `VARCHAR`, `UBIGINT`, `BIGINT`, `DOUBLE`, `BOOLEAN` or `NULL`", run: atPath(jsonType)},
	{names: "json_keys", args: "json, [path]", doc: "The list of an object's field names", run: atPath(jsonKeys)},
	{names: "json_array_length", args: "json, [path]", doc: "The number of items in an array; 0 for anything else",
		run: atPath(func(_ *call, v record.Value) record.Value { return record.Int(int64(len(v.List()))) })},
	{names: "json_object", args: "['name' text], [value...]", doc: "`{name: value, ...}`"},
}

// document returns the value in JSON text. Anything else is a value already.
func (e *Evaluator) document(v record.Value, parsed bool) (record.Value, error) {
	if parsed || v.Kind() != record.KindText {
		return v, nil
	}
	value, n, err := e.newParser().Parse(bytesOf(v.Text()))
	switch {
	case err != nil:
		return null, err
	case n < len(v.Text()):
		return null, errors.New("invalid JSON: there is more text after the value")
	default:
		return value, nil
	}
}

func (c *call) documentArg() (record.Value, error) {
	return c.document(c.args[0], c.node.args[0].flavor == jsonValue)
}

// find returns the values at the call's path, and whether the path has a wildcard.
func (c *call) find() (found []record.Value, many bool) {
	doc, err := c.documentArg()
	if err != nil {
		c.fail(err)
		return nil, false
	}
	var path jsonPath
	switch {
	case !c.has(1):
	case c.args[1].Kind() == record.KindInt:
		path = jsonPath{{index: c.int(1), byIndex: true}}
	default:
		path, _ = remembered(c, c.text(1), "", parseJSONPath)
	}
	return c.newList(path.appendFound(c.items.free, doc)).List(), path.hasWildcard()
}

// atPath applies f to the value at the path or, with a wildcard, to each of them.
func atPath(f func(*call, record.Value) record.Value) func(*call) record.Value {
	return func(c *call) record.Value {
		found, many := c.find()
		for i, v := range found {
			found[i] = f(c, v)
		}
		switch {
		case many:
			return record.List(found)
		case len(found) == 0:
			return null
		default:
			return found[0]
		}
	}
}

func jsonExists(c *call) record.Value {
	found, _ := c.find()
	return record.Bool(len(found) > 0)
}

func jsonValid(c *call) record.Value {
	_, err := c.documentArg()
	return record.Bool(err == nil)
}

func jsonType(_ *call, v record.Value) record.Value {
	switch kind := v.Kind(); {
	case kind == record.KindList:
		return record.Text("ARRAY")
	case kind == record.KindObject:
		return record.Text("OBJECT")
	case kind == record.KindInt && v.Int() >= 0:
		return record.Text("UBIGINT")
	case kind == record.KindDecimal:
		return record.Text("DOUBLE")
	case kind > record.KindText:
		return record.Text("VARCHAR")
	default:
		return record.Text(typeNames[kind])
	}
}

func jsonKeys(c *call, v record.Value) record.Value {
	items := c.items.free
	for _, name := range v.Record().Shape().Names() {
		items = append(items, record.Text(name))
	}
	return c.newList(items)
}
