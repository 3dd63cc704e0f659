package avro

import (
	"errors"

	"github.com/weir/weir/record"
)

var (
	errSymbol = errors.New("the enum has no such symbol")
	errLacked = errors.New("the schema that is set lacks this symbol of the enum, and has no default")
)

// value reads what borrows from the data and the slab.
func (d *decoder) value(p *plan, i int) (v record.Value, _ int) {
	switch p.kind {
	case booleanKind:
		b, i := d.boolean(p, i)
		return record.Bool(b), i
	case intKind:
		n, i := d.int(p, i)
		return record.Int(n), i
	case longKind:
		n, i := d.long(p, i)
		return record.Int(n), i
	case floatKind:
		f, i := d.float(p, i)
		return record.Float(float64(f)), i
	case doubleKind:
		f, i := d.double(p, i)
		return record.Float(f), i
	case stringKind:
		b, i := d.text(p, i)
		return record.BorrowText(b), i
	case bytesKind:
		b, i := d.bytes(p, i)
		return record.Bytes(b), i
	case fixedKind:
		b, i := d.fixed(p, i, int64(p.size))
		return record.Bytes(b), i
	case enumKind:
		return d.symbol(p, i)
	case arrayKind:
		return d.array(p, i)
	case mapKind:
		return d.entries(p, i)
	case recordKind:
		one := d.slab.Values(1)
		i = d.records(p, i, one)
		return one[0], i
	case unionKind, optionalKind:
		branch, i := d.branch(p, i)
		if branch < 0 {
			return v, i
		}
		return d.value(p.branches[branch], i)
	case convertKind:
		if v, i = d.value(p.item, i); d.broken == nil {
			var err error
			if v, err = p.convert(d, v); err != nil {
				d.reject(p, err)
			}
		}
	case defaultKind:
		data := d.data
		d.data = p.data
		v, _ = d.value(p.item, 0)
		d.data = data
	default:
	}
	return v, i
}

func (d *decoder) symbol(p *plan, i int) (record.Value, int) {
	n, i := d.long(p, i)
	if uint64(n) >= uint64(len(p.symbols)) {
		return record.Value{}, d.fail(p, errSymbol)
	}
	if p.symbols[n].IsNull() {
		d.reject(p, errLacked)
	}
	return p.symbols[n], i
}

// records fills out with records. Most of the time goes here, so the usual fields
// are read in place.
func (d *decoder) records(of *plan, i int, out []record.Value) int {
	if !d.enter(of, len(out)) {
		clear(out)
		return len(d.data)
	}
	data, width := d.data, len(of.shape.Names())
	all, records := d.slab.Values(width*len(out)), d.slab.Records(len(out))
	for n := range out {
		values := all[n*width:][:width:width]
		for _, s := range of.steps {
			var v record.Value
			p := s.plan
			if p.kind == optionalKind && i < len(data) && data[i]&^2 == 0 {
				p = p.branches[data[i]>>1]
				i++
			}
			switch p.kind {
			case nullKind:
			case longKind:
				var n int64
				n, i = d.long(p, i)
				v = record.Int(n)
			case stringKind:
				var b []byte
				b, i = d.text(p, i)
				v = record.BorrowText(b)
			case arrayKind:
				v, i = d.array(p, i)
			default:
				v, i = d.value(p, i)
			}
			if s.slot >= 0 {
				values[s.slot] = v
			}
		}
		records[n] = record.New(of.shape, values)
		out[n] = record.Object(&records[n])
	}
	d.depth--
	return i
}

func (d *decoder) array(p *plan, i int) (record.Value, int) {
	var items []record.Value
	for i >= len(d.data) || d.data[i] != 0 {
		var n int
		if n, i = d.block(p, i); n == 0 {
			return record.List(items), i
		}
		if items == nil {
			items = d.slab.Values(n)
		} else {
			items = d.slab.Grow(items, n)
		}
		switch block := items[len(items)-n:]; p.item.kind {
		case recordKind:
			i = d.records(p.item, i, block)
		case stringKind:
			for n := range block {
				var b []byte
				b, i = d.text(p.item, i)
				block[n] = record.BorrowText(b)
			}
		default:
			for n := range block {
				block[n], i = d.value(p.item, i)
			}
		}
	}
	return record.List(items), i + 1
}

func (d *decoder) entries(p *plan, i int) (record.Value, int) {
	var pairs []record.Value
	for {
		var n int
		if n, i = d.block(p, i); n == 0 {
			break
		}
		pairs = d.slab.Grow(pairs, 2*n)
		for at := len(pairs) - 2*n; at < len(pairs); at += 2 {
			var key []byte
			if p.as == nil {
				key, i = d.bytes(p, i)
			} else {
				key, i = d.text(p, i)
			}
			pairs[at] = record.BorrowText(key)
			pairs[at+1], i = d.value(p.item, i)
		}
	}
	if p.as == nil || d.broken != nil {
		return record.Value{}, i
	}
	return d.slab.Map(pairs), i
}
