package clickhouse

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// add converts v to the column's type. After an error the column must be truncated.
func (c *column) add(v record.Value) error {
	switch kind := v.Kind(); {
	case kind == record.KindInt && c.kind == intKind:
		if c.addInt(v.Int()) {
			return nil
		}
	case kind == record.KindText && c.holdsKeys():
		c.putKey(v.Text())
		return nil
	case kind == record.KindFloat && c.kind == floatKind:
		if c.addFloat(v.Float()) {
			return nil
		}
	case kind == record.KindNull:
		return c.addNull()
	case c.kind >= nullableKind:
		return c.addNested(v)
	case c.addScalar(v):
		return nil
	}
	return c.misfit(v)
}

func (c *column) misfit(v record.Value) error {
	const longest = 100 // an enum's type lists all its values
	name := c.text
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "…"
	}
	return fmt.Errorf("%s does not fit %s", cast.Show(v), name)
}

func (c *column) addNull() error {
	if !c.nullable() && c.kind != arrayKind && c.kind != mapKind && c.kind != jsonKind {
		return fmt.Errorf("%w; give it a value with coalesce, or make the column Nullable or give it a DEFAULT", c.misfit(record.Value{}))
	}
	c.putZero()
	return nil
}

func isString(v record.Value) bool {
	return v.Kind() == record.KindText || v.Kind() == record.KindBytes
}

func (c *column) addScalar(v record.Value) bool {
	switch c.kind {
	case intKind:
		return c.addInteger(v)
	case boolKind:
		if v.Kind() == record.KindText {
			v, _ = cast.Boolean.Try(v) // null is no integer
		}
		return c.addInteger(v)
	case floatKind:
		v, ok := cast.Double.Try(v)
		return ok && c.addFloat(v.Float())
	case decimalKind:
		d, ok := exact(v)
		return ok && c.addDecimal(d)
	case dateKind, timeKind:
		return c.addTime(v)
	case stringKind:
		if isString(v) {
			c.putString(v.Text())
		} else {
			c.putSpelled(v)
		}
		return true
	case jsonKind:
		return c.addJSON(v)
	case fixedStringKind:
		if !isString(v) || len(v.Text()) > c.width {
			return false
		}
		c.data = append(append(c.data, v.Text()...), make([]byte, c.width-len(v.Text()))...)
		return true
	case enumKind:
		code, ok := c.codes[v.Text()]
		if v.Kind() != record.KindText {
			code = v.Int()
			_, ok = c.labels[code]
			ok = ok && v.Kind() == record.KindInt
		}
		c.putInt(code)
		return ok
	case uuidKind:
		return c.addUUID(v)
	default:
		return c.addAddress(v)
	}
}

// putSpelled stores v's text, which for a list or an object is JSON.
func (c *column) putSpelled(v record.Value) {
	start := len(c.data)
	c.data = v.AppendText(c.data)
	// The text is written once more after itself, and then moved down.
	end := len(c.data)
	c.putString(borrow(c.data[start:]))
	c.data = slices.Delete(c.data, start, end)
}

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (c *column) addJSON(v record.Value) bool {
	switch s := v.Text(); {
	case v.Kind() == record.KindObject:
		c.putSpelled(v)
	case strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid(unsafe.Slice(unsafe.StringData(s), len(s))):
		c.putString(s)
	default:
		return false
	}
	return true
}

func (c *column) addFloat(f float64) bool {
	if c.width == 8 {
		c.putLong(int64(math.Float64bits(f)))
		return true
	}
	c.data = little.AppendUint32(c.data, math.Float32bits(float32(f)))
	return math.IsInf(float64(float32(f)), 0) == math.IsInf(f, 0)
}

func (c *column) addUUID(v record.Value) bool {
	var id [16]byte
	var digits [32]byte
	s := v.Text()
	switch {
	case v.Kind() == record.KindBytes && len(s) == len(id):
		copy(id[:], s)
	case len(s) == len(digits) || len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-':
		n := 0
		for part := range strings.SplitSeq(s, "-") {
			n += copy(digits[n:], part)
		}
		if _, err := hex.Decode(id[:], digits[:]); err != nil {
			return false
		}
	default:
		return false
	}
	swapHalves(&id)
	c.data = append(c.data, id[:]...)
	return true
}

// swapHalves turns a UUID into ClickHouse's two little-endian numbers, and back.
func swapHalves(id *[16]byte) {
	slices.Reverse(id[:8])
	slices.Reverse(id[8:])
}

func (c *column) addAddress(v record.Value) bool {
	if v.Kind() == record.KindInt && c.kind == ipv4Kind {
		return c.addInt(v.Int())
	}
	var address netip.Addr
	if s := v.Text(); v.Kind() == record.KindBytes {
		address, _ = netip.AddrFromSlice(unsafe.Slice(unsafe.StringData(s), len(s)))
	} else {
		address, _ = netip.ParseAddr(s) // the zero address is not valid
	}
	switch b := address.As16(); {
	case !address.IsValid() || address.Zone() != "":
		return false
	case c.kind == ipv6Kind:
		c.data = append(c.data, b[:]...)
		return true
	default:
		c.data = append(c.data, b[15], b[14], b[13], b[12])
		return address.Unmap().Is4()
	}
}

func (c *column) addNested(v record.Value) error {
	switch kind := v.Kind(); {
	case c.kind == nullableKind:
		c.data = append(c.data, 0)
		return c.inner[0].add(v)
	case c.kind == dictionaryKind:
		return c.addToDictionary(v)
	case c.kind == arrayKind && kind == record.KindList:
		items, inner := v.List(), &c.inner[0]
		for i, item := range items {
			if err := inner.add(item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		c.putEnd(len(items))
		return nil
	case c.kind == mapKind && kind == record.KindObject:
		r := v.Record()
		for i, name := range r.Shape().Names() {
			if err := errors.Join(c.inner[0].add(record.Text(name)), c.inner[1].add(r.Values()[i])); err != nil {
				return fmt.Errorf("key %s: %w", cast.Show(record.Text(name)), err)
			}
		}
		c.putEnd(len(r.Values()))
		return nil
	case c.kind == tupleKind && kind == record.KindList && len(v.List()) == len(c.inner):
		for i, item := range v.List() {
			if err := c.inner[i].add(item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	case c.kind == tupleKind && kind == record.KindObject && c.names != nil:
		return c.addFields(v.Record())
	}
	return c.misfit(v)
}

// addToDictionary converts v behind the distinct values, where it is not kept.
func (c *column) addToDictionary(v record.Value) error {
	values := &c.inner[0]
	start := len(values.data)
	err := values.add(v)
	converted := native(values.data[start:])
	if values.data = values.data[:start]; err != nil {
		return err
	}
	if values.kind == stringKind {
		converted.uvarint()
	}
	c.putKey(borrow(converted))
	return nil
}

func (c *column) addFields(r record.Record) error {
	if r.Shape() != c.shape || c.slots == nil {
		for _, name := range r.Shape().Names() {
			if !slices.Contains(c.names, name) {
				return fmt.Errorf("the tuple has no element %s", cast.Show(record.Text(name)))
			}
		}
		c.shape, c.slots = r.Shape(), c.slots[:0]
		for _, name := range c.names {
			c.slots = append(c.slots, c.shape.Index(name))
		}
	}
	for i, slot := range c.slots {
		if slot < 0 {
			c.inner[i].putZero()
		} else if err := c.inner[i].add(r.Values()[slot]); err != nil {
			return fmt.Errorf("%s: %w", c.names[i], err)
		}
	}
	return nil
}
