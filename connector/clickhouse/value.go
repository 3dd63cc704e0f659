package clickhouse

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// value returns a row's value, for a dead letter.
func (c *column) value(row int) record.Value {
	cell := c.data[row*c.width:][:c.width]
	switch c.kind {
	case boolKind:
		return record.Bool(cell[0] != 0)
	case intKind, decimalKind:
		d := c.number(cell)
		if d.Big == nil && c.kind == intKind {
			return record.Int(d.Small)
		}
		return record.Decimal(d)
	case floatKind:
		if c.width == 4 {
			return record.Float(float64(math.Float32frombits(little.Uint32(cell))))
		}
		return record.Float(math.Float64frombits(little.Uint64(cell)))
	case dateKind:
		return record.Date(time.Unix(c.number(cell).Small*daySeconds, 0).UTC())
	case timeKind:
		seconds, rest := divide(c.number(cell).Small, powers[c.scale])
		return record.Timestamp(time.Unix(seconds, rest*powers[9-c.scale]))
	case enumKind:
		return record.Text(c.labels[c.number(cell).Small])
	case uuidKind:
		id := [16]byte(cell)
		swapHalves(&id)
		return record.Text(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	case ipv4Kind:
		return record.Text(netip.AddrFrom4([4]byte{cell[3], cell[2], cell[1], cell[0]}).String())
	case ipv6Kind:
		return record.Text(netip.AddrFrom16([16]byte(cell)).String())
	case fixedStringKind:
		return textOrBytes(bytes.TrimRight(cell, "\x00"))
	case stringKind, jsonKind:
		rest := native(c.data[c.seek(row):])
		text := rest.take(rest.uvarint())
		if v := new(record.Value); c.kind == jsonKind && v.UnmarshalJSON(text) == nil {
			return *v
		}
		return textOrBytes(text)
	default:
		return c.nestedValue(row)
	}
}

func textOrBytes(b []byte) record.Value {
	if utf8.Valid(b) {
		return record.BorrowText(b)
	}
	return record.Bytes(b)
}

func (c *column) number(cell []byte) record.Fixed {
	digits := slices.Clone(cell)
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if signed := c.least < 0 || c.kind == decimalKind; signed && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(cell))))
	}
	return cast.FromBig(n, c.scale)
}

func (c *column) nestedValue(row int) record.Value {
	var values []record.Value
	names := c.names
	switch c.kind {
	case nullableKind:
		if c.data[row] != 0 {
			return record.Value{}
		}
		return c.inner[0].value(row)
	case dictionaryKind:
		if c.hasNull && c.keys[row] == 0 {
			return record.Value{}
		}
		return c.inner[0].value(int(c.keys[row]))
	case tupleKind:
		for i := range c.inner {
			values = append(values, c.inner[i].value(row))
		}
	default:
		for i := c.innerRows(row); i < c.innerRows(row+1); i++ {
			if values = append(values, c.inner[len(c.inner)-1].value(i)); c.kind == mapKind {
				names = append(names, string(c.inner[0].value(i).AppendText(nil)))
			}
		}
	}
	if names == nil && c.kind != mapKind {
		return record.List(values)
	}
	r := record.New(record.NewShape(names...), values)
	return record.Object(&r)
}
