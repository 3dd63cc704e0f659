package expr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

var metaKeys = []string{"key", "topic", "partition", "offset", "timestamp", "headers", "tombstone", "time", "file", "source"}

func checkMetaKey(n *node) {
	key := n.args[0]
	if !key.is(record.KindText) {
		refuse(key.offset, "meta takes its key in single quotes, as in meta('file')")
	}
	if name := key.value.Text(); !slices.Contains(metaKeys, name) {
		refuse(key.offset, "%v", unknownName("meta key", name, metaKeys))
	}
}

func meta(c *call) record.Value {
	if c.from == nil {
		return null
	}
	from := c.from.Meta()
	switch key, m := c.text(0), from.Message; {
	case key == "offset":
		return record.Int(from.Offset)
	case key == "file":
		return unlessEmpty(from.File)
	case key == "source":
		return unlessEmpty(from.Source)
	case key == "tombstone":
		return record.Bool(from.Tombstone())
	case key == "time" && !from.Time.IsZero():
		return record.Timestamp(from.Time)
	case m == nil:
	case key == "topic":
		return unlessEmpty(m.Topic)
	case key == "partition" && m.Topic != "":
		return record.Int(int64(m.Partition))
	case key == "timestamp":
		return record.Timestamp(m.Timestamp)
	case key == "key" && !m.DecodedKey.IsNull():
		return m.DecodedKey
	case key == "key":
		return textOrBytes(m.Key)
	case key == "headers":
		if c.memo == nil {
			c.memo = new(headerObject)
		}
		return c.memo.(*headerObject).of(m.Headers)
	}
	return null
}

func unlessEmpty(text string) record.Value {
	if text == "" {
		return null
	}
	return record.Text(text)
}

func textOrBytes(b []byte) record.Value {
	switch {
	case b == nil:
		return null
	case utf8.Valid(b):
		return record.BorrowText(b)
	}
	return record.Bytes(b)
}

// headerObject shows headers as an object, in which the last of a name wins.
type headerObject struct {
	names  []string // of the last headers, with repeats
	slots  []int
	values []record.Value
	record record.Record
}

func (o *headerObject) of(headers []connector.Header) record.Value {
	if !slices.EqualFunc(headers, o.names, func(h connector.Header, name string) bool { return h.Name == name }) {
		var distinct []string
		slots := map[string]int{}
		o.names, o.slots = nil, nil
		for _, h := range headers {
			name := strings.Clone(h.Name)
			if _, seen := slots[name]; !seen {
				slots[name], distinct = len(distinct), append(distinct, name)
			}
			o.names, o.slots = append(o.names, name), append(o.slots, slots[name])
		}
		o.values = make([]record.Value, len(distinct))
		o.record = record.New(record.NewShape(distinct...), o.values)
	}
	for i, h := range headers {
		o.values[o.slots[i]] = textOrBytes(h.Value)
	}
	return record.Object(&o.record)
}
