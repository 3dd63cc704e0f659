package clickhouse

import (
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// exact returns a number, or the text of one, without passing it through a float.
func exact(v record.Value) (record.Fixed, bool) {
	switch v.Kind() {
	case record.KindInt, record.KindUint, record.KindDecimal:
		return cast.Exact(v), true
	case record.KindText:
		return parseNumber(strings.TrimSpace(v.Text()))
	case record.KindFloat:
		if digits, ok := v.Digits(); ok {
			return parseNumber(digits)
		}
		var digits [32]byte
		return parseNumber(borrow(strconv.AppendFloat(digits[:0], v.Float(), 'g', -1, 64)))
	default:
		return record.Fixed{}, false
	}
}

// longestNumber bounds a number's digits and its exponent. Every float is within it.
const longestNumber = 400

// parseNumber differs from the casts in that it reads the 77 digits of a UInt256.
func parseNumber(s string) (d record.Fixed, ok bool) {
	exponent := 0
	if at := strings.IndexAny(s, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(s[at+1:]); err != nil || exponent < -longestNumber || exponent > longestNumber {
			return d, false
		}
		s = s[:at]
	}
	negative := strings.HasPrefix(s, "-")
	if negative || strings.HasPrefix(s, "+") {
		s = s[1:]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	count := len(whole) + len(fraction)
	if count == 0 || count > longestNumber {
		return d, false
	}
	for _, part := range [...]string{whole, fraction} {
		for i := range len(part) {
			if part[i]-'0' > 9 {
				return d, false
			}
			d.Small = 10*d.Small + int64(part[i]-'0')
		}
	}
	if count >= len(powers) {
		n, _ := new(big.Int).SetString(strings.Clone(whole+fraction), 10)
		d = cast.FromBig(n, 0)
	}
	if negative {
		d = cast.Negate(d)
	}
	d.Scale = len(fraction) - exponent
	return cast.Rescale(d, max(d.Scale, 0)), true
}

// addInteger takes a whole number of any kind.
func (c *column) addInteger(v record.Value) bool {
	switch v.Kind() {
	case record.KindBool:
		if v.Bool() {
			return c.addInt(1)
		}
		return c.addInt(0)
	case record.KindUint:
		if c.width < 8 || c.width == 8 && c.least < 0 {
			return false
		}
		c.putWide(v.Uint(), 0)
		return true
	default:
	}
	d, ok := exact(v)
	if !ok {
		return false
	}
	switch d, cut, _ := cast.Truncate(d, 0); {
	case cut != 0:
		return false
	case d.Big == nil:
		return c.addInt(d.Small)
	case c.least == 0:
		return d.Big.Sign() >= 0 && d.Big.BitLen() <= 8*c.width && c.putBig(d.Big)
	default:
		magnitude := d.Big
		if magnitude.Sign() < 0 {
			magnitude = new(big.Int).Not(magnitude)
		}
		return magnitude.BitLen() < 8*c.width && c.putBig(d.Big)
	}
}

// putBig stores n, which fits, in two's complement.
func (c *column) putBig(n *big.Int) bool {
	if n.Sign() < 0 {
		n = new(big.Int).Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*c.width)))
	}
	c.data = append(c.data, make([]byte, c.width)...)
	slices.Reverse(n.FillBytes(c.data[len(c.data)-c.width:]))
	return true
}

// addDecimal rounds half away from zero.
func (c *column) addDecimal(d record.Fixed) bool {
	if more := c.scale - d.Scale; d.Big == nil && c.width > 8 && more >= 0 && more < len(powers) {
		high, low := bits.Mul64(uint64(d.Small), uint64(powers[more]))
		c.putWide(low, high-uint64(d.Small>>63&powers[more]))
		return cast.Fits(d, c.digits-more)
	}
	if d = cast.Rescale(d, c.scale); !cast.Fits(d, c.digits) {
		return false
	} else if d.Big != nil {
		return c.putBig(d.Big)
	}
	c.putInt(d.Small)
	return true
}

func (c *column) addTime(v record.Value) bool {
	switch v.Kind() {
	case record.KindInt:
		return c.addUnix(v.Int())
	case record.KindTimestamp, record.KindDate:
		t := v.Time()
		return c.addInstant(t.Unix(), int64(t.Nanosecond()))
	case record.KindText:
		to := cast.Timestamp
		if c.kind == dateKind {
			to = cast.Date
		}
		if parsed, ok := to.Try(v); ok {
			return c.addTime(parsed)
		}
		// These would be YYYYMMDD, perhaps with a clock, to their writer, and another time here.
		if n := len(v.Text()); n <= 8 || (n == 12 || n == 14) && strings.HasPrefix(v.Text(), "20") && !strings.Contains(v.Text(), ".") {
			return false
		}
	default:
	}
	d, ok := exact(v)
	if !ok {
		return false
	}
	whole, cut, _ := cast.Truncate(d, 0)
	if whole.Big != nil || cut == 0 {
		return whole.Big == nil && c.addUnix(whole.Small)
	}
	nanos := cast.Rescale(d, 9-cast.UnitDigits(whole.Small))
	seconds, rest := divide(nanos.Small, 1e9)
	return nanos.Big == nil && c.addInstant(seconds, rest)
}

// divide rounds down, also below 0.
func divide(n, by int64) (quotient, rest int64) {
	if quotient, rest = n/by, n%by; rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}

func (c *column) addUnix(n int64) bool {
	digits := cast.UnitDigits(n)
	if c.kind == dateKind && n >= firstDay && n < cast.CompactDates {
		return n <= lastDay && c.addInt(n)
	}
	seconds, rest := divide(n, powers[digits])
	return c.addInstant(seconds, rest*powers[9-digits])
}

// addInstant drops what is finer than the column's unit.
func (c *column) addInstant(seconds, nanos int64) bool {
	if c.kind == dateKind {
		day, _ := divide(seconds, daySeconds)
		return c.addInt(day)
	}
	if seconds < c.least || seconds > c.most {
		return false
	}
	c.putInt(seconds*powers[c.scale] + int64(uint32(nanos)/uint32(powers[9-c.scale])))
	return true
}
