package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// bag is how an aggregate whose state grows keeps that: in bytes, which are also its stored form.
type bag struct {
	// check may be nil. add is given only values that it has passed.
	check func(record.Value) error
	// timed says that add needs the record's event time.
	timed  bool
	add    func(c *contents, v record.Value, at int64)
	merge  func(c, later *contents) // neither is empty
	result func(*contents) (record.Value, error)
}

type contents struct {
	data    []byte
	settled int // how long a set was when it last had no repeats
}

func (b *bag) accepts(v record.Value) error {
	if b.check == nil {
		return nil
	}
	return b.check(v)
}

// listBag holds a time and a value for each record, in the order of arrival.
var listBag = &bag{
	timed: true,
	add: func(c *contents, v record.Value, at int64) {
		c.data = pack.Append(pack.Append(c.data, record.Int(at)), v)
	},
	merge: func(c, later *contents) { c.data = append(c.data, later.data...) },
	result: func(c *contents) (record.Value, error) {
		type item struct {
			at    int64
			value record.Value
		}
		var items []item
		var r pack.Reader
		r.Start(c.data)
		for rest, err := r.Rest(); len(rest) > 0 || err != nil; rest, err = r.Rest() {
			if err != nil {
				return record.Value{}, errDamaged
			}
			items = append(items, item{r.Value().Int(), r.Value()})
		}
		if items == nil {
			return record.Value{}, nil
		}
		slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.at, b.at) })
		values := make([]record.Value, len(items))
		for i := range items {
			values[i] = items[i].value
		}
		return record.List(values), nil
	},
}

// setBag holds values as keys, each after its length. Repeats are taken out each time that it has doubled.
var setBag = &bag{
	add: func(c *contents, v record.Value, _ int64) {
		start := len(c.data)
		c.data = pack.AppendKey(c.data, v)
		var length [binary.MaxVarintLen64]byte
		c.data = slices.Insert(c.data, start, binary.AppendUvarint(length[:0], uint64(len(c.data)-start))...)
		c.settle()
	},
	merge: func(c, later *contents) {
		c.data, c.settled = append(c.data, later.data...), max(c.settled, later.settled)
		c.settle()
	},
	result: func(c *contents) (record.Value, error) {
		return record.Int(int64(eachDistinct(c.data, func([]byte) {}))), nil
	},
}

func (c *contents) settle() {
	if len(c.data) < 2*c.settled+256 {
		return
	}
	kept := make([]byte, 0, len(c.data))
	eachDistinct(c.data, func(member []byte) { kept = append(kept, member...) })
	c.data, c.settled = kept, len(kept)
}

// eachDistinct visits the members of a set once each, with their lengths, and returns how many there are.
func eachDistinct(data []byte, visit func([]byte)) int {
	seen := make(map[string]struct{}, len(data)/32)
	for len(data) > 0 {
		length, n := binary.Uvarint(data)
		end := max(n, 1) + int(min(length, uint64(len(data)-max(n, 1))))
		before := len(seen)
		if seen[unsafe.String(&data[0], end)] = struct{}{}; len(seen) > before {
			visit(data[:end])
		}
		data = data[end:]
	}
	return len(seen)
}
